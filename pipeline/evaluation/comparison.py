"""Recipes compared over the splits of both protocols, in parallel."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from pydantic import BaseModel

from pipeline.datasets.dataset import Dataset
from pipeline.datasets.splits import cut
from pipeline.evaluation.measuring import STEPS, Evaluation, SplitMetrics, StoredDataset, measure_split
from pipeline.evaluation.results import Estimate, Result
from pipeline.models.registry import Recipe
from pipeline.parallel import Pool
from pipeline.ranking.metrics import NDCG, RANKING, bootstrap
from pipeline.ranking.popularity import SMALLEST_GROUP

FEWEST_ROWS, FEWEST_STUDENTS, FEWEST_ITEMS = 50, 10, 2


class Comparison(BaseModel, frozen=True):
    """What is compared on one target."""

    recipes: dict[str, Recipe]
    protocols: list[str]
    """The last one picks the champion."""

    @property
    def steps(self) -> list[str]:
        return [step for protocol in self.protocols for step in STEPS[protocol]]


@dataclass(frozen=True)
class Outcome:
    contest: Comparison
    split_metrics: dict[str, dict[str, SplitMetrics]]
    """By step and label."""
    k: int
    seed: int

    @property
    def metric(self) -> str:
        return f"{self.contest.protocols[-1]}/ndcg_at_{self.k}"

    def results(self) -> dict[str, Result]:
        labels = list(self.contest.recipes)
        metrics: dict[str, dict[str, Estimate]] = {label: {} for label in labels}
        for protocol in self.contest.protocols:
            splits = [self.split_metrics[step] for step in STEPS[protocol]]
            for part in splits[0][labels[0]].slices:
                prefix = protocol if part == "all" else f"{protocol}/{part}"
                values = [np.concatenate([split[label].slices[part] for label in labels]) for split in splits]
                names = [(label, f"{prefix}/{metric}_at_{self.k}") for label in labels for metric in RANKING]
                for (label, name), estimate in zip(
                    names,
                    self._estimates(protocol, values, 1 if part == "all" else SMALLEST_GROUP),
                    strict=False,
                ):
                    metrics[label][name] = estimate
            for label in labels:
                for name in {name: None for split in splits for name in split[label].totals}:
                    found = [split[label].totals[name] for split in splits if name in split[label].totals]
                    metrics[label][f"{protocol}/{name}"] = _over_folds(np.array(found))
        deciding = self.split_metrics[self.contest.steps[-1]]
        return {
            label: Result(
                model=recipe.model,
                settings=recipe.settings,
                tuned=deciding[label].tuned,
                metrics=metrics[label],
            )
            for label, recipe in self.contest.recipes.items()
        }

    def lead(self, first: str, second: str) -> Estimate:
        """How far one is ahead of the other in the deciding metric, paired by student."""
        protocol = self.contest.protocols[-1]
        splits = (self.split_metrics[step] for step in STEPS[protocol])
        gaps = [(split[first].slices["all"] - split[second].slices["all"])[[NDCG]] for split in splits]
        return self._estimates(protocol, gaps)[0]

    def _estimates(self, protocol: str, values: list[np.ndarray], fewest: int = 1) -> list[Estimate]:
        """One for each row of the splits' arrays; none where too few students are measured."""
        students = np.concatenate(
            [next(iter(self.split_metrics[step].values())).students for step in STEPS[protocol]]
        )
        pooled = np.hstack(values)
        measured = ~np.isnan(pooled[0])
        if measured.sum() < fewest:
            return []
        # A student is in several folds, and is resampled with all of them.
        student = np.unique(students[measured], return_inverse=True)[1]
        sums = np.array([np.bincount(student, row) for row in pooled[:, measured]])
        lows, highs = bootstrap(sums, np.bincount(student), self.seed)
        means = np.array([np.nanmean(split, axis=1) for split in values if not np.isnan(split).all()])
        return [
            _over_folds(folds).model_copy(update={"low": float(low), "high": float(high)})
            for folds, low, high in zip(means.T, lows, highs, strict=True)
        ]


def _over_folds(values: np.ndarray) -> Estimate:
    several = len(values) > 1
    return Estimate(
        mean=values.mean(),
        spread=values.std(ddof=1) if several else 0,
        folds=values.tolist() if several else [],
    )


def too_small(data: Dataset, target: str) -> str | None:
    """Why the target cannot be evaluated, if it cannot."""
    choices = data.students.choices(target)
    rows, students, items = (
        len(choices.item),
        np.count_nonzero(choices.lengths),
        np.count_nonzero(np.bincount(choices.item)),
    )
    if rows >= FEWEST_ROWS and students >= FEWEST_STUDENTS and items >= FEWEST_ITEMS:
        return None
    return (
        f"it has {rows} usable rows of {students} students on {items} items, and evaluation needs "
        f"{FEWEST_ROWS} rows of {FEWEST_STUDENTS} students on {FEWEST_ITEMS} items"
    )


def protocols_for(dataset: StoredDataset, target: str) -> list[str]:
    """The protocols that the target's rows allow. The last one picks the champion."""
    compared = dataset.training_set(target).sampled()
    return ["kfold", "next"] if cut(compared.data, target) else ["kfold"]


def compare(
    source: StoredDataset, contests: dict[str, Comparison], config: Evaluation, pool: Pool
) -> dict[str, Outcome]:
    splits = [(target, step) for target, contest in contests.items() for step in contest.steps]
    jobs = [
        partial(measure_split, source, target, step, contests[target].recipes, config)
        for target, step in splits
    ]
    judged = dict(zip(splits, pool.map("evaluate", jobs), strict=True))
    return {
        target: Outcome(
            contest, {step: judged[target, step] for step in contest.steps}, config.k, source.context.seed
        )
        for target, contest in contests.items()
    }
