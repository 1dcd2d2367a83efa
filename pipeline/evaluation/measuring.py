"""A recipe on one split: fit on what is left, rank every candidate, compare with what was hidden."""

import logging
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
from pipeline.models.training_set import (
    OTHER_STUDENTS,
    SAMPLE,
    SAMPLE_SIZES,
    FitContext,
    Holdout,
    TrainingSet,
)
from pipeline.ranking.lists import BLOCK_CELLS, blocks
from pipeline.ranking.metrics import coverage, ranking_metrics
from pipeline.store import step_name

log = logging.getLogger(__name__)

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
        """What is left of the dataset after the splits of `path`."""
        training_set = TrainingSet(self.data, target, self.context, configs or {})
        for step in path:
            if step in SAMPLE_SIZES:
                training_set = training_set.sampled(step)
            elif step == OTHER_STUDENTS:
                training_set = training_set.other_students()
            else:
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
    dataset: StoredDataset,
    target: str,
    step: str,
    recipes: dict[str, Recipe],
    config: Evaluation,
    sample: str,
) -> dict[str, SplitMetrics]:
    """By label. Recipes are measured together, so that the blend shares its members' fits."""

    @cache
    def holdout() -> Holdout:
        """Built only if some recipe is not in the cache."""
        everyone = dataset.training_set(target, (sample,)).hide(step)
        assert everyone
        is_fold_of_many = everyone.training_set.tuned_on is not None
        return everyone.among(config.students // FOLDS if is_fold_of_many else config.students)

    def fit_and_measure(recipe: Recipe) -> SplitMetrics:
        training_set = holdout().training_set
        metrics = measure(holdout(), recipe.fit(training_set), config.k)
        return replace(metrics, tuned=recipe.tuned(training_set))

    measured = {}
    for label, recipe in recipes.items():
        name = split_metrics_name(dataset, target, step, recipe, config, sample)
        try:
            measured[label] = dataset.context.store.keep(name, SplitMetrics, partial(fit_and_measure, recipe))
        except np.linalg.LinAlgError as error:
            # This stays out of the cache, so that the next run tries again and says so again.
            log.warning(
                "%s could not be fitted on the %s split of the %s target, and scores 0 there: %s",
                label,
                step,
                target,
                error,
            )
            measured[label] = measure(holdout(), None, config.k)
    return measured


def split_metrics_name(
    dataset: StoredDataset, target: str, step: str, recipe: Recipe, config: Evaluation, sample: str = SAMPLE
) -> str:
    """Where a recipe's metrics on a split are cached."""
    return step_name("split_metrics", dataset.key, target, sample, step, recipe, config)


def measure(holdout: Holdout, model: Recommender | None, k: int) -> SplitMetrics:
    """A model that could not be fitted serves nobody, and that counts against it."""
    training_set = holdout.training_set
    held = holdout.held
    lists = holdout.lists(model, k) if model else np.full((len(holdout.students), k), -1, np.int32)
    slices = {"all": ranking_metrics(lists, held.rows())}
    totals = {f"coverage_at_{k}": coverage(lists, training_set.items)}
    if holdout.in_time:
        is_new_student = holdout.students.choices(training_set.target).lengths == 0
        slices["new_students"] = np.where(is_new_student, slices["all"], np.nan)
        is_new_item = training_set.popularity.counts[held.item] == 0
        slices["new_items"] = ranking_metrics(lists, held.where(is_new_item).rows())
        totals["ineligible_share"] = training_set.once(
            lambda: _ineligible_share(holdout), "ineligible", len(holdout.students)
        )
    elif model and Scale.of(training_set.choices):
        totals |= _rating_errors(holdout, model)
    return SplitMetrics(holdout.students.position, slices, totals, {})


def _ineligible_share(holdout: Holdout) -> float:
    ineligible = 0
    for span, _, barred in blocks(holdout.students, holdout.training_set.data.catalogue, holdout.rules):
        held = holdout.held[span]
        ineligible += int(np.sum(barred[held.student, held.item] > 0))
    return ineligible / max(len(holdout.held.item), 1)


def _rating_errors(holdout: Holdout, model: Recommender) -> dict[str, float]:
    """RMSE and MAE, from a model that predicts ratings."""
    rated = holdout.held.where(~np.isnan(holdout.held.rating))
    parts = [np.empty(0)]
    for span in spans(len(holdout.students), holdout.training_set.items, BLOCK_CELLS):
        predicted = model.ratings(holdout.students[span])
        if predicted is None:
            return {}
        held = rated[span]
        parts.append(predicted[held.student, held.item] - held.rating)
    errors = np.concatenate(parts)
    if not len(errors):
        return {}
    return {"rmse": float(np.sqrt(np.mean(errors**2))), "mae": float(np.mean(np.abs(errors)))}
