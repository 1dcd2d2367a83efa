"""Colleges of a few hundred to a few thousand students: the blend against the best of its own members."""

import numpy as np

from benchmarks.bench import SYNTHETIC, Bench, held_out
from benchmarks.contenders import against_best, ours
from benchmarks.rows import Row, higher
from pipeline.evaluation.comparison import FEWEST_FOR_NEXT_TO_DECIDE
from pipeline.evaluation.measuring import STEPS
from pipeline.models.registry import MODELS
from pipeline.models.training_set import Holdout, TrainingSet

SETS = ("xuetangx-10k", "canvas-network", "coco")
SIZES = (300, 1000, 3000)
MEMBERS = ("popular", "itemknn", "ease", "transitions", "when", "fkgcf")


def small_colleges(bench: Bench) -> list[Row]:
    """A row for each sample, and one for their mean. The best member is picked with hindsight."""
    samples = [(SYNTHETIC, 1500, "activity")]
    if not bench.quick:
        samples += [(data, size, "course") for data in SETS for size in SIZES]
    rows = [_row(bench, *sample) for sample in samples]
    mean = float(np.mean([row["ratio"] for row in rows]))
    worst = min(row["ratio"] for row in rows)
    return [*rows, higher("small_colleges", mean, 1, "its best member", "mean ratio", worst=worst)]


def _row(bench: Bench, data: str, students: int, target: str) -> Row:
    training_set = bench.training_set(bench.dataset(data, students), target)
    members = {name: ours(name) for name in MEMBERS if not MODELS[name].lacks(training_set.data, target)}
    name = f"small_colleges/{data}/{students}"
    return against_best(name, _deciding_splits(training_set), ours("blend"), members, data=data)


def _deciding_splits(training_set: TrainingSet) -> list[Holdout]:
    """Those that a night would pick its champion on."""
    holdout = training_set.hide("next")
    in_time = holdout is not None and np.count_nonzero(holdout.held.lengths) >= FEWEST_FOR_NEXT_TO_DECIDE
    return [held_out(training_set, step) for step in STEPS["next" if in_time else "kfold"]]
