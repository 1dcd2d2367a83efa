"""Random walks along a metapath."""

from typing import Any, NamedTuple

import numpy as np
from numba import njit, uint64

WEIGHTS = 4
"""Edge weights are 0 to 3."""
WALKERS = 256


class Steps(NamedTuple):
    """The adjacency lists of every step of a metapath, stacked.

    A step's row for a node is `first_row[step] + node`. Where `mirror[step]` names an earlier step, the
    walker must leave by the weight that it took there, and the row is `first_row + node * WEIGHTS + weight`.
    """

    indptr: np.ndarray
    indices: np.ndarray
    weights: np.ndarray
    first_row: np.ndarray
    mirror: np.ndarray


@njit(cache=True, nogil=True, inline="always")
def _mix(state: Any) -> Any:
    state = (state ^ (state >> uint64(30))) * uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> uint64(27))) * uint64(0x94D049BB133111EB)
    return state ^ (state >> uint64(31))


@njit(cache=True, nogil=True)
def walk(steps: Steps, starts: np.ndarray, shift: np.ndarray, seed: int, first: int) -> np.ndarray:
    """One row for each start: the node at each place plus that place's `shift`, and -1 after a dead end.

    A place whose shift is negative is walked through and left out. Row r is walk number `first + r` of the
    seed, so blocks can be walked apart. Walkers advance together, which overlaps their cache misses.
    """
    period = len(steps.first_row)
    weighted = (steps.mirror >= 0).any()
    walks = np.empty((len(starts), (shift >= 0).sum()), np.int32)
    states = np.empty(WALKERS, np.uint64)
    dice = np.empty(WALKERS, np.uint32)
    rows = np.empty(WALKERS, np.uint32)
    edges = np.empty(WALKERS, np.uint32)
    nodes = np.zeros(WALKERS, np.int32)
    low = np.zeros(WALKERS, np.uint32)
    degree = np.zeros(WALKERS, np.uint32)
    taken = np.zeros((period, WALKERS), np.int32)
    tokens = np.empty((walks.shape[1], WALKERS), np.int32)
    for start in range(0, len(starts), WALKERS):
        count = min(WALKERS, len(starts) - start)
        column = 0
        for walker in range(count):
            states[walker] = _mix(_mix(uint64(seed)) + uint64(first + start + walker))
            nodes[walker] = starts[start + walker]
        for place in range(len(shift)):
            if place:
                # Short loops without branches: the arithmetic vectorises, and the loads do not wait.
                step = (place - 1) % period
                indptr = steps.indptr[steps.first_row[step] :]
                mirror = steps.mirror[step]
                for walker in range(count):
                    dice[walker] = _mix(
                        states[walker] + uint64(place) * uint64(0x9E3779B97F4A7C15)
                    ) >> uint64(32)
                    rows[walker] = max(nodes[walker], 0)
                if mirror >= 0:
                    for walker in range(count):
                        rows[walker] = rows[walker] * WEIGHTS + taken[mirror, walker]
                for walker in range(count):
                    row = uint64(rows[walker])
                    low[walker] = indptr[row]
                    degree[walker] = indptr[row + uint64(1)] - indptr[row]
                for walker in range(count):
                    alive = (nodes[walker] >= 0) & (degree[walker] > 0)
                    edge = low[walker] + ((uint64(dice[walker]) * uint64(degree[walker])) >> uint64(32))
                    edges[walker] = edge * alive
                    nodes[walker] = alive - 1
                for walker in range(count):
                    nodes[walker] |= steps.indices[edges[walker]]
                if weighted:
                    for walker in range(count):
                        taken[step, walker] = steps.weights[edges[walker]]
            added = shift[place]
            if added >= 0:
                for walker in range(count):
                    tokens[column, walker] = (nodes[walker] + added) | (nodes[walker] >> 31)
                column += 1
        for walker in range(count):
            for kept in range(len(tokens)):
                walks[start + walker, kept] = tokens[kept, walker]
    return walks
