"""A recipe on one split: fit on what is left, rank every candidate, compare with what was hidden."""

from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np
from pydantic import Field

from pipeline.config import Config
from pipeline.kernels.neighbours import spans
from pipeline.metrics import coverage, ranking_metrics
from pipeline.models.base import ModelConfig, Recommender
from pipeline.models.ratings import Scale
from pipeline.models.registry import Recipe
from pipeline.models.task import SAMPLE, Task, Trial, Workshop
from pipeline.ranking.lists import BLOCK_CELLS, blocks
from pipeline.snapshot.dataset import Dataset
from pipeline.snapshot.splits import FOLDS
from pipeline.store import step_name

STEPS = {"kfold": [f"fold{number}" for number in range(FOLDS)], "next": ["next"]}
"""The splits of each protocol."""


class Evaluation(Config):
    k: int = Field(10, ge=1, le=1000)
    """The length of the lists that are measured."""
    students: int = Field(10_000, ge=20)
    """The most students that a split is measured on: a seeded sample. Lists are published for all."""


@dataclass(frozen=True)
class Source:
    """A reference to a stored dataset, from which any worker can rebuild any split."""

    workshop: Workshop
    dataset: str

    @property
    def key(self) -> tuple[str, str, int]:
        """With a recipe, all that decides what is learned."""
        return self.dataset, self.workshop.lessons, self.workshop.seed

    @property
    def data(self) -> Dataset:
        return self.workshop.store.shared(self.dataset, Dataset)

    def task(
        self, target: str, path: tuple[str, ...] = (), configs: dict[str, ModelConfig] | None = None
    ) -> Task:
        task = Task(self.data, target, self.workshop, configs or {})
        for step in path:
            if step == SAMPLE:
                task = task.sampled()
                continue
            trial = task.hide(step)
            assert trial
            task = trial.task
        return task


@dataclass(frozen=True)
class Judgement:
    """One recipe on one split. Arrays run over the sampled students, by position and never by ID."""

    students: np.ndarray
    slices: dict[str, np.ndarray]
    """Metrics by students, for "all" and for parts such as "new_students". NaN where a student is outside."""
    totals: dict[str, float]
    tuned: dict[str, Any]


def judge(
    source: Source, target: str, step: str, recipes: dict[str, Recipe], config: Evaluation
) -> dict[str, Judgement]:
    """Recipes are judged together, so that the blend shares its members' fits."""
    whole = cache(lambda: source.task(target, (SAMPLE,)))

    def compute(recipe: Recipe) -> Judgement:
        everyone = whole().hide(step)
        assert everyone
        trial = whole().once(lambda: everyone.among(config.students), "sample")
        try:
            return replace(measure(trial, recipe.fit(trial.task), config.k), tuned=recipe.tuned(trial.task))
        except np.linalg.LinAlgError:
            return measure(trial, None, config.k)

    store = source.workshop.store
    return {
        label: store.keep(
            judgement_name(source, target, step, recipe, config), Judgement, partial(compute, recipe)
        )
        for label, recipe in recipes.items()
    }


def judgement_name(source: Source, target: str, step: str, recipe: Recipe, config: Evaluation) -> str:
    return step_name("judgement", source.key, target, step, recipe, config)


def measure(trial: Trial, model: Recommender | None, k: int) -> Judgement:
    """A model that could not be fitted serves nobody, and that counts against it."""
    task, held = trial.task, trial.held
    lists = trial.lists(model, k) if model else np.full((len(trial.cohort), k), -1, np.int32)
    slices = {"all": ranking_metrics(lists, held.rows())}
    totals = {f"coverage_at_{k}": coverage(lists, task.items)}
    if trial.rules.regulations:
        slices["new_students"] = np.where(
            trial.cohort.choices(task.target).lengths == 0, slices["all"], np.nan
        )
        slices["new_items"] = ranking_metrics(
            lists, held.where(task.popularity.counts[held.item] == 0).rows()
        )
        totals["ineligible_share"] = task.once(
            lambda: _ineligible_share(trial), "ineligible", len(trial.cohort)
        )
    elif model and Scale.of(task.choices) and len(errors := _rating_errors(trial, model)):
        totals |= {"rmse": float(np.sqrt(np.mean(errors**2))), "mae": float(np.mean(np.abs(errors)))}
    return Judgement(trial.cohort.position, slices, totals, {})


def _ineligible_share(trial: Trial) -> float:
    barred = 0
    for span, _, standing in blocks(trial.cohort, trial.task.data.catalogue, trial.rules):
        held = trial.held[span]
        barred += int(np.sum(standing[held.student, held.item] > 0))
    return barred / max(len(trial.held.item), 1)


def _rating_errors(trial: Trial, model: Recommender) -> np.ndarray:
    rated, errors = trial.held.where(~np.isnan(trial.held.rating)), [np.empty(0)]
    for span in spans(len(trial.cohort), trial.task.items, BLOCK_CELLS):
        if (predicted := model.ratings(trial.cohort[span])) is None:
            break
        held = rated[span]
        errors.append(predicted[held.student, held.item] - held.rating)
    errors_found = np.concatenate(errors)
    return errors_found[np.isfinite(errors_found)]
