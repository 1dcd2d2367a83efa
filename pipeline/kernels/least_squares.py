"""One small ridge regression for each row of a sparse matrix."""

import numpy as np
from numba import njit, uint32

from pipeline.kernels.products import Rows


@njit(cache=True, nogil=True, fastmath=True, inline="always")
def _dot(a: np.ndarray, b: np.ndarray) -> np.float32:
    total = np.float32(0)
    for k in range(len(a)):
        total += a[k] * b[k]
    return total


@njit(cache=True, nogil=True, fastmath=True)
def solve_rows(rows: Rows, vectors: np.ndarray, weights: np.ndarray, steps: int, out: np.ndarray) -> None:
    """Replace each row b of `out` by the x with (I + Σ weight · v vᵀ) x = b + Σ data · v.

    The sums run over the row's entries, v being the entry's row of `vectors`. Conjugate gradients need
    few steps here, because the caller has whitened the vectors.
    """
    size = out.shape[1]
    residual = np.empty(size, np.float32)
    direction = np.empty(size, np.float32)
    image = np.empty(size, np.float32)
    for row in range(len(out)):
        x = out[row]
        start = rows.indptr[row]
        stop = rows.indptr[row + 1]
        for entry in range(start, stop):
            index = rows.indices[entry]
            share = rows.data[entry]
            for k in range(size):
                x[k] += share * vectors[index, k]
        for k in range(size):
            residual[k] = direction[k] = x[k]
            x[k] = 0
        error = _dot(residual, residual)
        enough = error * np.float32(1e-6)
        for _ in range(steps):
            if error <= enough or error < 1e-30:
                break
            for k in range(size):
                image[k] = direction[k]
            # Four entries at a time share their loads and overlap their sums. Spare places weigh nothing.
            for entry in range(start, stop, 4):
                second = min(entry + 1, stop - 1)
                third = min(entry + 2, stop - 1)
                fourth = min(entry + 3, stop - 1)
                a = uint32(rows.indices[entry])
                b = uint32(rows.indices[second])
                c = uint32(rows.indices[third])
                d = uint32(rows.indices[fourth])
                wa = wb = wc = wd = np.float32(0)
                for k in range(size):
                    wa += vectors[a, k] * direction[k]
                    wb += vectors[b, k] * direction[k]
                    wc += vectors[c, k] * direction[k]
                    wd += vectors[d, k] * direction[k]
                wa *= weights[entry]
                wb *= weights[second] * np.float32(entry + 1 < stop)
                wc *= weights[third] * np.float32(entry + 2 < stop)
                wd *= weights[fourth] * np.float32(entry + 3 < stop)
                for k in range(size):
                    image[k] += (
                        wa * vectors[a, k] + wb * vectors[b, k] + wc * vectors[c, k] + wd * vectors[d, k]
                    )
            length = error / _dot(direction, image)
            for k in range(size):
                x[k] += length * direction[k]
                residual[k] -= length * image[k]
            previous = error
            error = _dot(residual, residual)
            for k in range(size):
                direction[k] = residual[k] + error / previous * direction[k]
