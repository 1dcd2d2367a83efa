"""Our models and outside ones on a split, judged by the same ranking path and the same metrics."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from benchmarks.rows import Row, higher
from pipeline.academics.students import StudentBatch
from pipeline.evaluation.measuring import measure
from pipeline.kernels.topk import top_k
from pipeline.models.base import Recommender
from pipeline.models.registry import ModelSettings, Recipe
from pipeline.models.training_set import TUNING_STUDENTS, Holdout, TrainingSet
from pipeline.ranking.lists import Scorer
from pipeline.ranking.metrics import NDCG, bootstrap, ranking_metrics

Fit = Callable[[TrainingSet], Scorer]


@dataclass(frozen=True)
class Outsider:
    """An outside model, as a function from students' positions to their scores for every item.

    Like ours, it falls back on popularity where it has no evidence.
    """

    training_set: TrainingSet
    predict: Callable[[np.ndarray], np.ndarray]

    def ratings(self, batch: StudentBatch) -> np.ndarray:
        given = self.training_set.choices.rating
        return self.predict(batch.position).clip(np.nanmin(given), np.nanmax(given))

    def top(self, batch: StudentBatch, barred: np.ndarray, n: int) -> tuple[np.ndarray, np.ndarray]:
        scores = self.predict(batch.position) + 1e-8 * self.training_set.popularity.overall
        return top_k(np.ascontiguousarray(scores, np.float32), n, barred)


@dataclass(frozen=True)
class Ours:
    """Marks a fit that learns, as a published model does, nothing from items that few students chose."""

    fit: Callable[[TrainingSet], Recommender]

    def __call__(self, training_set: TrainingSet) -> Recommender:
        return self.fit(training_set)


def ours(model: str, **changes: Any) -> Ours:
    """As a night fits it, tuning included."""
    return Ours(Recipe.of(model, ModelSettings.model_validate({model: changes})).fit)


def fitted(fit: Callable[[TrainingSet], Any], holdout: Holdout) -> Any:
    """A peer learns from every row, so the price of our privacy rule counts against us."""
    return fit(holdout.training_set if isinstance(fit, Ours) else holdout.training_set.with_rare_items())


def choose(grid: Mapping[str, Sequence[Any]], quality: Callable[..., float]) -> dict[str, Any]:
    """From the middle of the grid, try every value of one setting at a time, until nothing improves."""
    best = {name: values[len(values) // 2] for name, values in grid.items()}
    tried = {}

    def known(settings: dict[str, Any]) -> float:
        key = tuple(settings.values())
        if key not in tried:
            tried[key] = quality(**settings)
        return tried[key]

    while True:
        before = best
        for name, values in grid.items():
            best = max([best, *(best | {name: value} for value in values)], key=known)
        if best == before:
            return best


def tuning(
    training_set: TrainingSet, fit: Callable[..., Scorer], grid: Mapping[str, Sequence[Any]]
) -> dict[str, Any]:
    """A peer's settings, chosen on the inner split that ours are chosen on."""

    def search() -> dict[str, Any]:
        inner = training_set.inner.among(TUNING_STUDENTS)
        return choose(grid, lambda **settings: inner.ndcg(fit(inner.training_set, **settings)))

    return training_set.once(search, "peer", fit.__name__)


def ndcg(holdouts: list[Holdout], fit: Fit, k: int = 10) -> np.ndarray:
    """For each student of each split in turn."""
    found = [
        ranking_metrics(holdout.lists(fitted(fit, holdout), k), holdout.held.rows()) for holdout in holdouts
    ]
    return np.hstack(found)[NDCG]


def errors(holdouts: list[Holdout], fit: Callable[[TrainingSet], Any]) -> dict[str, float]:
    """RMSE and MAE, as means over the splits."""
    totals = [measure(holdout, fitted(fit, holdout), 10).totals for holdout in holdouts]
    return {name: float(np.mean([found[name] for found in totals])) for name in ("rmse", "mae")}


def against_best(
    name: str, holdouts: list[Holdout], mine: Fit, peers: Mapping[str, Fit], k: int = 10, **notes: Any
) -> Row:
    """Our NDCG over the best peer's, with a 95% interval from resampling students."""
    own = ndcg(holdouts, mine, k)
    theirs = {peer: ndcg(holdouts, fit, k) for peer, fit in peers.items()}
    means = {peer: float(values.mean()) for peer, values in theirs.items()}
    best = max(means, key=lambda peer: means[peer])
    student = np.unique(np.concatenate([holdout.students.key for holdout in holdouts]), return_inverse=True)[
        1
    ]
    interval = bootstrap(np.bincount(student, own)[None], np.bincount(student, theirs[best]), 0).ravel()
    notes |= {"peers": means, "students": int(student.max()) + 1}
    notes["ratio_interval"] = interval.tolist() if np.isfinite(interval).all() else None
    return higher(name, own.mean(), means[best], best, f"NDCG@{k}", **notes)
