"""The expensive steps that a comparison will ask for, computed ahead of it and side by side."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import get_args

from pipeline.evaluation.comparison import Comparison
from pipeline.evaluation.measuring import Evaluation, StoredDataset, split_metrics_name
from pipeline.models.base import ModelConfig
from pipeline.models.registry import MODELS
from pipeline.models.steps import Stage, Step
from pipeline.models.training_set import TrainingSet
from pipeline.parallel import Pool
from pipeline.ranking.popularity import SMALLEST_GROUP

log = logging.getLogger(__name__)


def pending_steps(
    dataset: StoredDataset, comparisons: dict[str, Comparison], config: Evaluation, pool: Pool
) -> list[Step]:
    """What the full fit and every split will ask for, with their inner splits if they tune. A quiet night
    has none. Says in the log which parts of the methods lack their data."""
    jobs = []
    for target, comparison in comparisons.items():
        if _is_measured(dataset, target, comparison, config):
            continue
        paths = [(), *((comparison.sample_for(split), split) for split in comparison.steps)]
        jobs += [partial(_plan, dataset, target, path, comparison) for path in paths]
    by_name: dict[str, Step] = {}
    for steps, notes in pool.map("plan", jobs):
        by_name |= {step.name: step for step in steps}
        for note in notes:
            log.info("%s", note)
    return list(by_name.values())


def compute(dataset: StoredDataset, steps: Sequence[Step], pool: Pool) -> None:
    """Put the steps' results in the cache, stage after stage."""
    for stage in get_args(Stage):
        # Building a split can take longer than a step on it, so each split's steps are one job.
        by_split = defaultdict(list)
        for step in steps:
            if step.stage == stage:
                by_split[step.target, step.path].append(step)
        largest_first = sorted(by_split.values(), key=lambda group: -sum(step.size for step in group))
        pool.map(stage, [partial(_compute, dataset, group) for group in largest_first])


def declared_parts(comparisons: dict[str, Comparison]) -> set[str]:
    """Every metapath that the comparisons name, including those with nothing left to compute."""
    return {
        part
        for target, comparison in comparisons.items()
        for name, config in _configs(comparison)
        for part in MODELS[name].parts(target, config)
    }


def _is_measured(dataset: StoredDataset, target: str, comparison: Comparison, config: Evaluation) -> bool:
    return all(
        dataset.context.store.exists(
            split_metrics_name(dataset, target, step, recipe, config, comparison.sample_for(step))
        )
        for step in comparison.steps
        for recipe in comparison.recipes_for(step).values()
    )


def _configs(comparison: Comparison) -> list[tuple[str, ModelConfig]]:
    """Each model with each of its settings, once, whether it runs alone or as a member of another."""
    found: list[tuple[str, ModelConfig]] = []
    for recipe in comparison.recipes.values():
        found += [entry for entry in recipe.configs.items() if entry not in found]
    return found


def _plan(
    dataset: StoredDataset, target: str, path: tuple[str, ...], comparison: Comparison
) -> tuple[list[Step], list[str]]:
    """The steps of one split, and for the whole dataset also the notes for the log."""
    training_set = dataset.training_set(target, path)
    steps = [
        step
        for name, config in _configs(comparison)
        for step in MODELS[name].steps(training_set, config, comparison.tunes_afresh)
    ]
    return steps, [] if path else list(_notes(training_set, comparison))


def _notes(training_set: TrainingSet, comparison: Comparison) -> Iterator[str]:
    target = training_set.target
    gaps = {}
    if "next" not in comparison.protocols:
        gaps["the next protocol"] = "too few of its rows have an order in time"
    elif comparison.protocols[-1] != "next":
        yield f"The hidden term of the {target} target has few students, so the folds pick its champion."
    for name, config in _configs(comparison):
        gaps |= MODELS[name].gaps(training_set, config)
    for part, reason in gaps.items():
        yield f"Skipping {part} for the {target} target: {reason}."
    takers = training_set.popularity.counts
    rare = int(((takers > 0) & (takers < SMALLEST_GROUP)).sum())
    if rare:
        yield (
            f"{rare} of the {target} target's items have under {SMALLEST_GROUP} students, "
            "so only their counts and content are used."
        )


def _compute(dataset: StoredDataset, steps: list[Step]) -> None:
    """The steps are all of one split."""
    split = dataset.training_set(steps[0].target, steps[0].path)
    for step in steps:
        model = MODELS[step.model]
        config = model.Config.model_validate(step.settings)
        model.compute_step(replace(split, configs={step.model: config}), config, step)
