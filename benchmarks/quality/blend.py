"""The blend against the strongest peers, and against itself without the papers' methods."""

from benchmarks.bench import Bench, held_out
from benchmarks.contenders import Fit, against_best, ours
from benchmarks.quality import peers, sasrec
from benchmarks.rows import Row, worst

TASKS = {"xuetangx": "next", "canvas-network": "next", "coco": "next", "xuetangx-10k": "kfold"}
FOR_NEXT: dict[str, Fit] = {"EASE": peers.ease, "transitions": peers.transitions}


def next_xuetangx(bench: Bench) -> list[Row]:
    return [_row(bench, "next_xuetangx", "xuetangx", FOR_NEXT)]


def next_canvas(bench: Bench) -> list[Row]:
    return [_row(bench, "next_canvas", "canvas-network", FOR_NEXT)]


def next_coco(bench: Bench) -> list[Row]:
    """One cut in time for everyone, so courses that are new at the cut compete with known ones."""
    return [_row(bench, "next_coco", "coco", FOR_NEXT)]


def kfold_blend(bench: Bench) -> list[Row]:
    field: dict[str, Fit] = {"implicit ALS": peers.als, "implicit item kNN": peers.item_knn, **peers.EASES}
    return [_row(bench, "kfold_blend", "xuetangx-10k", field | {"itemknn": ours("itemknn")})]


def next_sasrec(bench: Bench) -> list[Row]:
    holdout = held_out(bench.training_set(bench.dataset("xuetangx", sasrec.LEARNERS)), "next")
    epochs = bench.repeats(sasrec.EPOCHS)
    field = FOR_NEXT | {
        "RecTools SASRec, untuned": lambda training_set: peers.from_lists(
            training_set, sasrec.lists(training_set, epochs)
        )
    }
    notes = {"data": f"xuetangx, {len(holdout.training_set.students):,} learners"}
    settings = sasrec.SETTINGS | {"epochs": epochs}
    return [against_best("next_sasrec", [holdout], ours("blend"), field, 10, peer_settings=settings, **notes)]


def blend_parts(bench: Bench) -> list[Row]:
    """A ratio above 1 is what the part adds. One split of each set is used."""
    rows = []
    trials = {data: bench.trials(data, TASKS[data])[:1] for data in ("canvas-network", "xuetangx-10k")}
    for parts in ["when"], ["fkgcf"], ["when", "fkgcf"]:
        name = "blend_without_" + "_".join(parts)
        field: dict[str, Fit] = {f"blend without {' and '.join(parts)}": ours("blend", without=parts)}
        rows.append(
            worst({data: against_best(name, split, ours("blend"), field) for data, split in trials.items()})
        )
    return rows


def _row(bench: Bench, name: str, data: str, field: dict[str, Fit]) -> Row:
    trials = bench.trials(data, TASKS[data])
    return against_best(name, trials, ours("blend"), field, data=data, protocol=TASKS[data])
