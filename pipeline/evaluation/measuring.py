"""A recipe on one split: fit on what is left, rank every candidate, compare with what was hidden."""

from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np
from pydantic import Field

from pipeline.config import Config
from pipeline.datasets.dataset import Dataset
from pipeline.datasets.splits import FOLDS
from pipeline.kernels.neighbours import spans
from pipeline.models.base import ModelConfig, Recommender
from pipeline.models.ratings import Scale
from pipeline.models.registry import Recipe
from pipeline.models.training_set import SAMPLE, FitContext, Holdout, TrainingSet
from pipeline.ranking.lists import BLOCK_CELLS, blocks
from pipeline.ranking.metrics import coverage, ranking_metrics
from pipeline.store import step_name

STEPS = {"kfold": [f"fold{number}" for number in range(FOLDS)], "next": ["next"]}
"""The splits of each protocol."""


class Evaluation(Config):
    k: int = Field(10, ge=1, le=1000)
    """The length of the lists that are measured."""
    students: int = Field(10_000, ge=20)
    """The most students that a split is measured on: a seeded sample. Lists are published for all."""


@dataclass(frozen=True)
class StoredDataset:
    """A reference to a stored dataset, from which any worker can rebuild any split."""

    context: FitContext
    dataset: str

    @property
    def key(self) -> tuple[str, str, int]:
        """With a recipe, all that decides what is learned."""
        return self.dataset, self.context.tuning_key, self.context.seed

    @property
    def data(self) -> Dataset:
        return self.context.store.shared(self.dataset, Dataset)

    def training_set(
        self, target: str, path: tuple[str, ...] = (), configs: dict[str, ModelConfig] | None = None
    ) -> TrainingSet:
        training_set = TrainingSet(self.data, target, self.context, configs or {})
        for step in path:
            if step == SAMPLE:
                training_set = training_set.sampled()
                continue
            holdout = training_set.hide(step)
            assert holdout
            training_set = holdout.training_set
        return training_set


@dataclass(frozen=True)
class SplitMetrics:
    """One recipe on one split. Arrays run over the sampled students, by position and never by ID."""

    students: np.ndarray
    slices: dict[str, np.ndarray]
    """Metrics by students, for "all" and for parts such as "new_students". NaN where a student is outside."""
    totals: dict[str, float]
    tuned: dict[str, Any]


def measure_split(
    source: StoredDataset, target: str, step: str, recipes: dict[str, Recipe], config: Evaluation
) -> dict[str, SplitMetrics]:
    """Recipes are judged together, so that the blend shares its members' fits."""
    whole = cache(lambda: source.training_set(target, (SAMPLE,)))

    def compute(recipe: Recipe) -> SplitMetrics:
        everyone = whole().hide(step)
        assert everyone
        holdout = whole().once(lambda: everyone.among(config.students), "sample")
        try:
            return replace(
                measure(holdout, recipe.fit(holdout.training_set), config.k),
                tuned=recipe.tuned(holdout.training_set),
            )
        except np.linalg.LinAlgError:
            return measure(holdout, None, config.k)

    store = source.context.store
    return {
        label: store.keep(
            split_metrics_name(source, target, step, recipe, config), SplitMetrics, partial(compute, recipe)
        )
        for label, recipe in recipes.items()
    }


def split_metrics_name(
    source: StoredDataset, target: str, step: str, recipe: Recipe, config: Evaluation
) -> str:
    return step_name("judgement", source.key, target, step, recipe, config)


def measure(holdout: Holdout, model: Recommender | None, k: int) -> SplitMetrics:
    """A model that could not be fitted serves nobody, and that counts against it."""
    training_set, held = holdout.training_set, holdout.held
    lists = holdout.lists(model, k) if model else np.full((len(holdout.students), k), -1, np.int32)
    slices = {"all": ranking_metrics(lists, held.rows())}
    totals = {f"coverage_at_{k}": coverage(lists, training_set.items)}
    if holdout.rules.course_rules:
        slices["new_students"] = np.where(
            holdout.students.choices(training_set.target).lengths == 0, slices["all"], np.nan
        )
        slices["new_items"] = ranking_metrics(
            lists, held.where(training_set.popularity.counts[held.item] == 0).rows()
        )
        totals["ineligible_share"] = training_set.once(
            lambda: _ineligible_share(holdout), "ineligible", len(holdout.students)
        )
    elif model and Scale.of(training_set.choices) and len(errors := _rating_errors(holdout, model)):
        totals |= {"rmse": float(np.sqrt(np.mean(errors**2))), "mae": float(np.mean(np.abs(errors)))}
    return SplitMetrics(holdout.students.position, slices, totals, {})


def _ineligible_share(holdout: Holdout) -> float:
    barred = 0
    for span, _, standing in blocks(holdout.students, holdout.training_set.data.catalogue, holdout.rules):
        held = holdout.held[span]
        barred += int(np.sum(standing[held.student, held.item] > 0))
    return barred / max(len(holdout.held.item), 1)


def _rating_errors(holdout: Holdout, model: Recommender) -> np.ndarray:
    rated, errors = holdout.held.where(~np.isnan(holdout.held.rating)), [np.empty(0)]
    for span in spans(len(holdout.students), holdout.training_set.items, BLOCK_CELLS):
        if (predicted := model.ratings(holdout.students[span])) is None:
            break
        held = rated[span]
        errors.append(predicted[held.student, held.item] - held.rating)
    errors_found = np.concatenate(errors)
    return errors_found[np.isfinite(errors_found)]
