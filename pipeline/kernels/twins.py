"""Of cross-listed courses, keeping the first."""

import numpy as np
from numba import njit

from pipeline.kernels.products import Rows


@njit(cache=True, nogil=True)
def twins_of_earlier(items: np.ndarray, twins: Rows) -> np.ndarray:
    """The places whose item is a twin of one that stands earlier in the row. -1 pads a row."""
    repeated = np.zeros(items.shape, np.bool_)
    seen_in_row = np.full(len(twins.indptr) - 1, -1)
    for row in range(len(items)):
        for place, item in enumerate(items[row]):
            if item >= 0:
                repeated[row, place] = seen_in_row[item] == row
                seen_in_row[twins.indices[twins.indptr[item] : twins.indptr[item + 1]]] = row
    return repeated
