"""Recipes compared over the splits of both protocols, in parallel."""

from collections import defaultdict
from dataclasses import dataclass
from functools import partial
from itertools import product

import numpy as np
from pydantic import BaseModel

from pipeline.datasets.dataset import Dataset
from pipeline.datasets.splits import cut
from pipeline.evaluation.measuring import STEPS, Evaluation, SplitMetrics, StoredDataset, measure_split
from pipeline.evaluation.results import Estimate, Result
from pipeline.models.registry import EVERY_NIGHT, Recipe
from pipeline.models.training_set import SAMPLE, SMALL_SAMPLE
from pipeline.parallel import Pool
from pipeline.ranking.metrics import NDCG, RANKING, bootstrap
from pipeline.ranking.popularity import SMALLEST_GROUP

FEWEST_ROWS = 50
FEWEST_STUDENTS = 10
FEWEST_ITEMS = 2
FEWEST_FOR_NEXT_TO_DECIDE = 100
"""Where the hidden term has fewer students, the five folds pick the champion: they measure everyone."""
AMPLE_CHOICES = 500
"""Of the average item. More would hardly change which recipe wins."""


class Comparison(BaseModel, frozen=True):
    """What is compared on one target."""

    recipes: dict[str, Recipe]
    protocols: list[str]
    """The last one picks the champion."""
    has_few_items: bool = False
    """Whether even the smaller sample of students holds many choices of each item."""
    tunes_afresh: bool = True

    @property
    def steps(self) -> list[str]:
        """The splits of all its protocols."""
        return [step for protocol in self.protocols for step in STEPS[protocol]]

    def recipes_for(self, step: str) -> dict[str, Recipe]:
        """Until tuning is redone, folds that decide nothing are only for the models of every night."""
        if self.tunes_afresh or not self._is_only_reported(step):
            return self.recipes
        return {label: recipe for label, recipe in self.recipes.items() if recipe.model in EVERY_NIGHT}

    def sample_for(self, step: str) -> str:
        """A smaller sample of students serves for folds that are only reported, or are of few items."""
        is_of_few_items = step in STEPS["kfold"] and self.has_few_items
        return SMALL_SAMPLE if self._is_only_reported(step) or is_of_few_items else SAMPLE

    def _is_only_reported(self, step: str) -> bool:
        return step in STEPS["kfold"] and self.protocols[-1] != "kfold"


@dataclass(frozen=True)
class Outcome:
    """What a comparison measured, student by student."""

    comparison: Comparison
    split_metrics: dict[str, dict[str, SplitMetrics]]
    """By step and label."""
    k: int
    seed: int

    @property
    def metric(self) -> str:
        return f"{self.comparison.protocols[-1]}/ndcg_at_{self.k}"

    @property
    def deciding_students(self) -> int:
        """How many students the deciding metric rests on."""
        return len(np.unique(self._students(self.comparison.protocols[-1])))

    def results(self) -> dict[str, Result]:
        """By label."""
        metrics: dict[str, dict[str, Estimate]] = {label: {} for label in self.comparison.recipes}
        for protocol in self.comparison.protocols:
            for label, estimates in self._ranking_estimates(protocol).items():
                metrics[label] |= estimates | self._totals(protocol, label)
        deciding = self.split_metrics[self.comparison.steps[-1]]
        return {
            label: Result(
                model=recipe.model,
                settings=recipe.settings,
                tuned=deciding[label].tuned,
                metrics=metrics[label],
            )
            for label, recipe in self.comparison.recipes.items()
        }

    def lead(self, first: str, second: str) -> Estimate:
        """How far one is ahead of the other in the deciding metric, paired by student."""
        protocol = self.comparison.protocols[-1]
        gaps = [split[first].slices["all"] - split[second].slices["all"] for split in self._splits(protocol)]
        [lead] = self._estimates(protocol, [gap[[NDCG]] for gap in gaps])
        return lead

    def _splits(self, protocol: str) -> list[dict[str, SplitMetrics]]:
        return [self.split_metrics[step] for step in STEPS[protocol]]

    def _students(self, protocol: str) -> np.ndarray:
        """Those measured in each split in turn. They are the same for every recipe."""
        return np.concatenate([next(iter(split.values())).students for split in self._splits(protocol)])

    def _ranking_estimates(self, protocol: str) -> dict[str, dict[str, Estimate]]:
        """By label and metric. All recipes are resampled together, which is far quicker than one by one."""
        splits = self._splits(protocol)
        labels = list(splits[0])
        found: dict[str, dict[str, Estimate]] = {label: {} for label in labels}
        for part in splits[0][labels[0]].slices:
            prefix = protocol if part == "all" else f"{protocol}/{part}"
            values = [np.concatenate([split[label].slices[part] for label in labels]) for split in splits]
            estimates = self._estimates(protocol, values, fewest=1 if part == "all" else SMALLEST_GROUP)
            for (label, metric), estimate in zip(product(labels, RANKING), estimates, strict=False):
                found[label][f"{prefix}/{metric}_at_{self.k}"] = estimate
        return found

    def _totals(self, protocol: str, label: str) -> dict[str, Estimate]:
        by_name = defaultdict(list)
        for split in self._splits(protocol):
            for name, value in split[label].totals.items():
                by_name[name].append(value)
        return {f"{protocol}/{name}": _over_folds(np.array(values)) for name, values in by_name.items()}

    def _estimates(self, protocol: str, values: list[np.ndarray], fewest: int = 1) -> list[Estimate]:
        """One for each row of the splits' arrays; none where too few students are measured."""
        pooled = np.hstack(values)
        measured = ~np.isnan(pooled[0])
        if measured.sum() < fewest:
            return []
        # A student is in several folds, and is resampled with all of them.
        _, student = np.unique(self._students(protocol)[measured], return_inverse=True)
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
    rows = len(choices.item)
    students = np.count_nonzero(choices.lengths)
    items = np.count_nonzero(np.bincount(choices.item))
    if rows >= FEWEST_ROWS and students >= FEWEST_STUDENTS and items >= FEWEST_ITEMS:
        return None
    return (
        f"it has {rows} usable rows of {students} students on {items} items, and evaluation needs "
        f"{FEWEST_ROWS} rows of {FEWEST_STUDENTS} students on {FEWEST_ITEMS} items"
    )


def protocols_for(dataset: StoredDataset, target: str) -> list[str]:
    """The protocols that the target's rows allow. The last one picks the champion."""
    compared = dataset.training_set(target).sampled()
    split = cut(compared.data, target)
    if split is None:
        return ["kfold"]
    if np.count_nonzero(split.held.lengths) < FEWEST_FOR_NEXT_TO_DECIDE:
        return ["next", "kfold"]
    return ["kfold", "next"]


def has_few_items(dataset: StoredDataset, target: str) -> bool:
    small = dataset.training_set(target).sampled(SMALL_SAMPLE)
    return len(small.data.students.choices(target).item) >= AMPLE_CHOICES * small.items


def compare(
    dataset: StoredDataset, comparisons: dict[str, Comparison], config: Evaluation, pool: Pool
) -> dict[str, Outcome]:
    """Measure every recipe on every split, by target."""
    splits = [(target, step) for target, comparison in comparisons.items() for step in comparison.steps]
    # The longest jobs start first. Later folds come last, since they may wait for the first one's tuning.
    splits.sort(key=lambda split: split[1] not in ("next", "fold0"))
    jobs = []
    for target, step in splits:
        comparison = comparisons[target]
        sample = comparison.sample_for(step)
        recipes = comparison.recipes_for(step)
        jobs.append(partial(measure_split, dataset, target, step, recipes, config, sample))
    measured = dict(zip(splits, pool.map("evaluate", jobs), strict=True))
    outcomes = {}
    for target, comparison in comparisons.items():
        by_step = {step: measured[target, step] for step in comparison.steps}
        outcomes[target] = Outcome(comparison, by_step, config.k, dataset.context.seed)
    return outcomes
