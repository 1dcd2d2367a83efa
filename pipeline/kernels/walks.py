"""Random walks along a metapath."""

from typing import NamedTuple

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
def _mix(state: int) -> int:
    state = (state ^ (state >> uint64(30))) * uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> uint64(27))) * uint64(0x94D049BB133111EB)
    return state ^ (state >> uint64(31))


@njit(cache=True, nogil=True)
def walk(steps: Steps, starts: np.ndarray, length: int, seed: int, first: int) -> np.ndarray:
    """One row of `length` nodes for each start, -1 after a dead end.

    Row r is walk number `first + r` of the seed, so blocks can be walked apart. Walkers advance together,
    which lets the processor overlap their cache misses.
    """
    period = len(steps.first_row)
    walks = np.empty((len(starts), length), np.int32)
    states, dice = np.empty(WALKERS, np.uint64), np.empty(WALKERS, np.uint64)
    edges, nodes = np.empty(WALKERS, np.int64), np.empty(WALKERS, np.int32)
    taken = np.zeros((period, WALKERS), np.int32)
    weighted = (steps.mirror >= 0).any()
    for start in range(0, len(starts), WALKERS):
        block = walks[start : start + WALKERS]
        for walker in range(len(block)):
            states[walker] = _mix(_mix(uint64(seed)) + uint64(first + start + walker))
            nodes[walker] = block[walker, 0] = starts[start + walker]
        for place in range(1, length):
            step = (place - 1) % period
            indptr, mirror = steps.indptr[steps.first_row[step] :], steps.mirror[step]
            for walker in range(len(block)):
                dice[walker] = _mix(states[walker] + uint64(place) * uint64(0x9E3779B97F4A7C15)) >> uint64(32)
            for walker in range(len(block)):
                node, edge = nodes[walker], -1
                if node >= 0:
                    row = uint64(node * WEIGHTS + taken[mirror, walker] if mirror >= 0 else node)
                    low, high = indptr[row], indptr[row + uint64(1)]
                    if high > low:
                        edge = low + np.int64((dice[walker] * uint64(high - low)) >> uint64(32))
                edges[walker] = edge
            for walker in range(len(block)):
                edge = edges[walker]
                nodes[walker] = block[walker, place] = steps.indices[uint64(edge)] if edge >= 0 else -1
                if weighted and edge >= 0:
                    taken[step, walker] = steps.weights[edge]
    return walks
