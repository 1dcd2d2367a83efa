"""FKGCF's similarity between TransE vectors, and its fusion with cosines."""

import numpy as np
from numba import njit

from pipeline.kernels.products import Rows


@njit(cache=True, nogil=True)
def closeness(dots: np.ndarray) -> np.ndarray:
    """1 / (1 + distance), from the dot products of unit vectors."""
    one = np.float32(1)
    return one / (one + np.sqrt(np.maximum((one - dots) * np.float32(2), np.float32(0))))


@njit(cache=True, nogil=True, fastmath=True)
def fuse(
    cosines: np.ndarray, first: int, near: Rows, vectors: np.ndarray, known: np.ndarray, mix: np.ndarray
) -> None:
    """Replace the cosines of the items from `first` on by a · cosine + b · max(closeness - c, 0), with a, b
    and c from `mix`. A cell that has no cosine and is not in `near` stays 0."""
    width = cosines.shape[1]
    wanted = np.empty(width, np.bool_)
    columns = np.empty(width + 1, np.uint32)
    dots = np.empty(width, np.float32)
    for row in range(len(cosines)):
        item = first + row
        cells = cosines[row]
        count = 0
        for column in range(width):
            wanted[column] = (cells[column] > 0) & known[column]
            cells[column] *= mix[0]
        if not known[item]:
            continue
        wanted[near.indices[near.indptr[item] : near.indptr[item + 1]]] = True
        for column in range(width):
            columns[count] = column
            count += wanted[column]
        for place in range(count):
            other = columns[place]
            total = np.float32(0)
            for k in range(vectors.shape[1]):
                total += vectors[item, k] * vectors[other, k]
            dots[place] = total
        for place, value in enumerate(closeness(dots[:count])):
            cells[columns[place]] += mix[1] * max(value - mix[2], np.float32(0))
