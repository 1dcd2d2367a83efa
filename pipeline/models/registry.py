"""Every model by name, and recipes: a model with the settings that it is fitted from."""

from dataclasses import replace
from typing import Any

from pydantic import BaseModel, create_model

from pipeline.config import Config
from pipeline.models.base import ModelConfig, Recommender
from pipeline.models.blend.model import Blend
from pipeline.models.ease import Ease
from pipeline.models.fkgcf.model import Fkgcf
from pipeline.models.itemknn import ItemKnn
from pipeline.models.popular import Popular
from pipeline.models.training_set import TrainingSet
from pipeline.models.transitions import Transitions
from pipeline.models.userknn import UserKnn
from pipeline.models.when.model import When

# Simplest first: of two that score the same, the earlier is published.
_ALL: list[type[Recommender]] = [Popular, ItemKnn, UserKnn, Ease, Transitions, Fkgcf, When, Blend]
MODELS = {model.name: model for model in _ALL}
EVERY_NIGHT = [model.name for model in _ALL if model.nightly]
ALIASED = [model.name for model in _ALL if model.aliased]
ALWAYS = [Popular.name, Fkgcf.name]
"""Compared even when the operator names a model: the baseline, and the source of similar courses."""

_sections: dict[str, Any] = {
    name: (model.Config, model.Config.model_validate({})) for name, model in MODELS.items()
}
ModelSettings = create_model("ModelSettings", __base__=Config, **_sections)


class Recipe(BaseModel, frozen=True):
    """What the promotion gate compares: how to fit, never fitted weights."""

    model: str
    settings: dict[str, dict[str, Any]]
    """Of the model and of those that it is built from."""

    @classmethod
    def of(cls, model: str, settings: Config) -> Recipe:
        names = [model, *getattr(settings, model).built_from]
        return cls(
            model=model, settings={name: getattr(settings, name).model_dump(mode="json") for name in names}
        )

    @property
    def configs(self) -> dict[str, ModelConfig]:
        return {name: MODELS[name].Config.model_validate(given) for name, given in self.settings.items()}

    def renewed(self) -> Recipe:
        """A stored recipe, with the defaults of settings that a later release has added."""
        return Recipe(
            model=self.model,
            settings={name: config.model_dump(mode="json") for name, config in self.configs.items()},
        )

    @property
    def publishable(self) -> bool:
        return not any(config.keeps_students for config in self.configs.values())

    def on(self, training_set: TrainingSet) -> TrainingSet:
        """The training set under this recipe's settings."""
        return replace(training_set, configs=self.configs)

    def fit(self, training_set: TrainingSet) -> Recommender:
        return self.on(training_set).fitted(MODELS[self.model])

    def tuned(self, training_set: TrainingSet) -> dict[str, Any]:
        """The values that tuning chose, by `model.setting`."""
        training_set = self.on(training_set)
        chosen: dict[str, Any] = {}
        for name, config in training_set.configs.items():
            if MODELS[name].lacks(training_set.data, training_set.target):
                continue
            tuned = training_set.tuned(MODELS[name])
            chosen |= {f"{name}.{setting}": getattr(tuned, setting) for setting in config.tune}
        return chosen
