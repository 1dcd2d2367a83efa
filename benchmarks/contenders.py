"""Our models and outside ones on a split, judged by the same ranking path and the same metrics."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from benchmarks.rows import Row, higher
from pipeline.evaluation.judging import measure
from pipeline.kernels.topk import top_k
from pipeline.metrics import NDCG, bootstrap, ranking_metrics
from pipeline.models.base import Recommender
from pipeline.models.registry import ModelSettings, Recipe
from pipeline.models.task import TUNING_STUDENTS, Task, Trial
from pipeline.ranking.lists import Scorer
from pipeline.snapshot.cohort import Cohort

Fit = Callable[[Task], Scorer]


@dataclass(frozen=True)
class Outsider:
    """An outside model, as a function from students' positions to their scores for every item.

    Like ours, it falls back on popularity where it has no evidence.
    """

    task: Task
    predict: Callable[[np.ndarray], np.ndarray]

    def ratings(self, cohort: Cohort) -> np.ndarray:
        given = self.task.choices.rating
        return self.predict(cohort.position).clip(np.nanmin(given), np.nanmax(given))

    def top(self, cohort: Cohort, standing: np.ndarray, n: int) -> tuple[np.ndarray, np.ndarray]:
        scores = self.predict(cohort.position) + 1e-8 * self.task.popularity.overall
        return top_k(np.ascontiguousarray(scores, np.float32), n, standing)


def ours(model: str, **changes: Any) -> Callable[[Task], Recommender]:
    """As a night fits it, tuning included."""
    return Recipe.of(model, ModelSettings.model_validate({model: changes})).fit


def choose(grid: Mapping[str, Sequence[Any]], quality: Callable[..., float]) -> dict[str, Any]:
    """From the middle of the grid, try every value of one setting at a time, until nothing improves."""
    best, tried = {name: values[len(values) // 2] for name, values in grid.items()}, {}

    def known(settings: dict[str, Any]) -> float:
        if (key := tuple(settings.values())) not in tried:
            tried[key] = quality(**settings)
        return tried[key]

    while True:
        before = best
        for name, values in grid.items():
            best = max([best, *(best | {name: value} for value in values)], key=known)
        if best == before:
            return best


def tuning(task: Task, fit: Callable[..., Scorer], grid: Mapping[str, Sequence[Any]]) -> dict[str, Any]:
    """A peer's settings, chosen on the inner split that ours are chosen on."""

    def search() -> dict[str, Any]:
        inner = task.inner.among(TUNING_STUDENTS)
        return choose(grid, lambda **settings: inner.ndcg(fit(inner.task, **settings)))

    return task.once(search, "peer", fit.__name__)


def ndcg(trials: list[Trial], fit: Fit, k: int = 10) -> np.ndarray:
    """For each student of each split in turn."""
    found = [ranking_metrics(trial.lists(fit(trial.task), k), trial.held.rows()) for trial in trials]
    return np.hstack(found)[NDCG]


def errors(trials: list[Trial], fit: Callable[[Task], Any]) -> dict[str, float]:
    """RMSE and MAE, as means over the splits."""
    totals = [measure(trial, fit(trial.task), 10).totals for trial in trials]
    return {name: float(np.mean([found[name] for found in totals])) for name in ("rmse", "mae")}


def against_best(
    name: str, trials: list[Trial], mine: Fit, peers: Mapping[str, Fit], k: int = 10, **notes: Any
) -> Row:
    """Our NDCG over the best peer's, with a 95% interval from resampling students."""
    own, theirs = ndcg(trials, mine, k), {peer: ndcg(trials, fit, k) for peer, fit in peers.items()}
    means = {peer: float(values.mean()) for peer, values in theirs.items()}
    best = max(means, key=lambda peer: means[peer])
    student = np.unique(np.concatenate([trial.cohort.key for trial in trials]), return_inverse=True)[1]
    interval = bootstrap(np.bincount(student, own)[None], np.bincount(student, theirs[best]), 0).ravel()
    notes |= {"peers": means, "students": int(student.max()) + 1}
    notes["ratio_interval"] = interval.tolist() if np.isfinite(interval).all() else None
    return higher(name, own.mean(), means[best], best, f"NDCG@{k}", **notes)
