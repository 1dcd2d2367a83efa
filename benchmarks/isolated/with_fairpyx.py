"""fairpyx's side. Run in its own virtualenv, it reads given.npz and writes answer.npz."""

import sys
import time

import fairpyx
import numpy as np


def iterated_matching(
    values: np.ndarray, loads: np.ndarray, seats: np.ndarray, conflicts: np.ndarray, repeats: int
) -> dict:
    students = [f"s{number}" for number in range(len(loads))]
    sections = [f"c{number}" for number in range(len(seats))]

    def named(marked: np.ndarray) -> set[str]:
        return {sections[number] for number in np.flatnonzero(marked)}

    others = conflicts & ~np.eye(len(seats), dtype=bool)
    instance = fairpyx.Instance(
        valuations={
            name: dict(zip(sections, row.tolist(), strict=True))
            for name, row in zip(students, values, strict=True)
        },
        agent_capacities=dict(zip(students, loads.tolist(), strict=True)),
        item_capacities=dict(zip(sections, seats.tolist(), strict=True)),
        agent_conflicts={name: named(row == 0) for name, row in zip(students, values, strict=True)},
        item_conflicts={name: named(row) for name, row in zip(sections, others, strict=True)},
    )
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        bundles = fairpyx.divide(fairpyx.algorithms.iterated_maximum_matching, instance=instance)
        seconds.append(time.perf_counter() - start)
    taken = np.array([np.isin(sections, list(bundles[name])) for name in students])
    return {"taken": taken, "seconds": np.median(seconds)}


if __name__ == "__main__":
    np.savez("answer.npz", **globals()[sys.argv[1]](**np.load("given.npz")))
