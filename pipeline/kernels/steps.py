"""Order in time within each student's rows."""

import numpy as np
from numba import njit


@njit(cache=True, nogil=True)
def steps_back(indptr: np.ndarray, time: np.ndarray) -> np.ndarray:
    """For each entry, how many distinct later times its row holds."""
    ages = np.empty(len(time), np.int32)
    distinct = np.empty(len(time) + 1, np.int32)
    for row in range(len(indptr) - 1):
        count = 0
        for entry in range(indptr[row], indptr[row + 1]):
            seen = False
            for other in range(count):
                seen |= distinct[other] == time[entry]
            distinct[count] = time[entry]
            count += not seen
        for entry in range(indptr[row], indptr[row + 1]):
            later = 0
            for other in range(count):
                later += distinct[other] > time[entry]
            ages[entry] = later
    return ages


@njit(cache=True, nogil=True)
def last_of_each(indptr: np.ndarray, item: np.ndarray, counted: np.ndarray) -> np.ndarray:
    """Marks the last counted entry of each item, in rows that are sorted by item."""
    last = np.empty(len(item), np.bool_)
    for row in range(len(indptr) - 1):
        marked = -1
        for entry in range(indptr[row + 1] - 1, indptr[row] - 1, -1):
            last[entry] = counted[entry] and item[entry] != marked
            marked = item[entry] if counted[entry] else marked
    return last
