"""Sums over small decision trees, by QuickScorer (Lucchese et al., SIGIR 2015)."""

import numpy as np
from numba import njit
from numba.cpython.unsafe.numbers import trailing_zeros

ROWS = 512


@njit(cache=True, nogil=True)
def sum_leaves(
    features: np.ndarray, column: np.ndarray, threshold: np.ndarray, survivors: np.ndarray, leaves: np.ndarray
) -> np.ndarray:
    """For features laid out [feature, row], each table's and row's sum of `leaves[table, tree, leaf]`.

    A test that sends a row right rules out the leaves on its left, and `survivors[tree, test]` has a bit
    for each of the others. The row's leaf is the leftmost that survives all tests, so nothing branches.
    """
    sums = np.zeros((len(leaves), features.shape[1]), np.float32)
    alive = np.empty(ROWS, np.uint32)
    for start in range(0, features.shape[1], ROWS):
        for tree in range(len(column)):
            alive[:] = 0xFFFFFFFF
            for test in range(column.shape[1]):
                values = features[column[tree, test], start : start + ROWS]
                limit = threshold[tree, test]
                mask = survivors[tree, test]
                for row in range(len(values)):
                    alive[row] &= mask if values[row] > limit else np.uint32(0xFFFFFFFF)
            for table in range(len(leaves)):
                block = sums[table, start : start + ROWS]
                values = leaves[table, tree]
                for row in range(len(block)):
                    block[row] += values[trailing_zeros(alive[row])]  # type: ignore[call-arg]
    return sums
