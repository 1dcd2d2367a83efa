"""What a night compares, and whether it tunes afresh."""

import logging
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from pipeline.datasets.dataset import Dataset
from pipeline.datasets.splits import PERIOD_DAYS, cut
from pipeline.errors import BadInput, suggest
from pipeline.evaluation.comparison import Comparison, has_few_items, protocols_for
from pipeline.evaluation.measuring import StoredDataset
from pipeline.models.registry import ALWAYS, EVERY_NIGHT, MODELS, Recipe
from pipeline.packing import digest
from pipeline.runs.events import Champion, TuningKey
from pipeline.runs.request import Request
from pipeline.settings import Settings
from pipeline.store import code_version

log = logging.getLogger(__name__)

MOVED_SHARE = 0.1
"""The share by which a target's rows may grow or shrink before tuning and the rerankers are redone."""
MOVED_DAYS = PERIOD_DAYS // 4
"""Without terms, the held-out period moves with every new row. This is how far it may."""


@dataclass(frozen=True)
class Comparisons:
    by_target: dict[str, Comparison]
    incumbents: dict[str, str]
    """By target, the label of the champion's recipe."""


def check_model_name(model: str) -> None:
    if model not in MODELS:
        raise BadInput(f'There is no model "{model}". {suggest(model, MODELS)}')


def check_named_models(settings: Settings, request: Request) -> None:
    for model in request.named_models.values():
        check_model_name(model)
        if not Recipe.of(model, settings.models).publishable:
            raise BadInput(
                f"{model} keeps a state for each student, so it is never published. Use `nextterm evaluate`."
            )


def new_tuning_key(
    settings: Settings, request: Request, data: Dataset, dataset: str, targets: list[str]
) -> TuningKey:
    """The key for tuning on tonight's data."""
    setup = digest(code_version(), settings.models, settings.seed, request.model, targets)
    splits = {target: cut(data, target) for target in targets}
    return TuningKey(
        name=digest(setup, dataset),
        setup=setup,
        choices={target: len(data.students.choices(target).item) for target in targets},
        cuts={target: split.start if split else None for target, split in splits.items()},
    )


def still_holds(earlier: TuningKey, tonight: TuningKey, data: Dataset) -> bool:
    """Whether what was tuned on an earlier night may serve tonight."""
    if earlier.setup != tonight.setup:
        return False
    for target, rows in earlier.choices.items():
        if abs(tonight.choices[target] - rows) > MOVED_SHARE * rows:
            return False
        then = earlier.cuts[target]
        now = tonight.cuts[target]
        if then is not None and now is not None and data.catalogue.items[target].clock == "dates":
            # It must never move back, or tuning would have seen rows that are now held out.
            if not then <= now <= then + MOVED_DAYS:
                return False
        elif now != then:
            return False
    return True


def models_of_a_night(request: Request, targets: list[str], tunes_afresh: bool) -> dict[str, Collection[str]]:
    """By target, the models that are compared with its champion."""
    usual = list(MODELS) if tunes_afresh else EVERY_NIGHT
    named = request.named_models
    return {target: (*ALWAYS, named[target]) if target in named else usual for target in targets}


def choose_comparisons(
    settings: Settings,
    dataset: StoredDataset,
    models: Mapping[str, Collection[str]],
    champions: Mapping[str, Champion],
    tunes_afresh: bool = True,
) -> Comparisons:
    """Of each target's `models` and its champion, those that its data can serve."""
    chosen = Comparisons({}, {})
    for target, names in models.items():
        usual = {name: Recipe.of(name, settings.models) for name in MODELS}
        incumbent = None
        if target in champions:
            recipe = champions[target].recipe.renewed()
            incumbent = recipe.model if recipe == usual[recipe.model] else "incumbent"
            usual[incumbent] = recipe
        wanted = {label: recipe for label, recipe in usual.items() if label in names or label == incumbent}
        recipes = _able_to_run(wanted, dataset.data, target)
        if recipes:
            chosen.by_target[target] = Comparison(
                recipes=recipes,
                protocols=protocols_for(dataset, target),
                has_few_items=has_few_items(dataset, target),
                tunes_afresh=tunes_afresh,
            )
        if incumbent and incumbent in recipes:
            chosen.incumbents[target] = incumbent
    return chosen


def check_named_models_run(request: Request, comparisons: Mapping[str, Comparison]) -> None:
    for model in set(request.named_models.values()):
        targets: Sequence[str] = [target for target, name in request.named_models.items() if name == model]
        if not any(model in comparisons[target].recipes for target in targets if target in comparisons):
            which = targets[0] if len(targets) == 1 else "any target"
            raise BadInput(f"{model} cannot run on {which} of this source. Choose another model.")


def _able_to_run(recipes: dict[str, Recipe], data: Dataset, target: str) -> dict[str, Recipe]:
    able = {}
    for label, recipe in recipes.items():
        lack = MODELS[recipe.model].lacks(data, target)
        if lack:
            log.info("Skipping %s for the %s target: %s.", label, target, lack)
        else:
            able[label] = recipe
    return able
