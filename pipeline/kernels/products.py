"""Matrix products that add into a dense block."""

from typing import NamedTuple

import numpy as np
from numba import njit, uint32, uint64
from scipy.sparse import csr_array

PANEL = 256


class Rows(NamedTuple):
    """A CSR matrix without SciPy's checks, which cost more than scoring a block does."""

    indptr: np.ndarray
    indices: np.ndarray
    data: np.ndarray

    def matrix(self, columns: int) -> csr_array:
        return csr_array((self.data, self.indices, self.indptr), shape=(len(self.indptr) - 1, columns))


def rows_of(matrix: csr_array, start: int = 0, stop: int | None = None) -> Rows:
    indptr = matrix.indptr[start : None if stop is None else stop + 1]
    return Rows(indptr, matrix.indices, matrix.data)


def pattern_of(picks: np.ndarray) -> Rows:
    """Each row's picks as the entries of a matrix without values."""
    indptr = np.arange(len(picks) + 1, dtype=np.int32) * np.int32(picks.shape[1])
    return Rows(indptr, picks.ravel(), np.empty(0, np.float32))


def owners(indptr: np.ndarray) -> np.ndarray:
    """The row of each entry."""
    return np.repeat(np.arange(len(indptr) - 1, dtype=np.int32), np.diff(indptr))


def unit(rows: Rows) -> Rows:
    """Each row scaled to sum to 1."""
    row = owners(rows.indptr)
    sums = np.bincount(row, rows.data, len(rows.indptr) - 1)
    return rows._replace(data=(rows.data / np.maximum(sums, 1e-30)[row]).astype(np.float32))


def offsets(lengths: np.ndarray) -> np.ndarray:
    """The `indptr` of rows with these lengths."""
    indptr = np.zeros(len(lengths) + 1, np.int32)
    np.cumsum(lengths, out=indptr[1:])
    return indptr


def sparse(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> csr_array:
    """Ones at the given cells. A cell with a negative coordinate is left out."""
    known = (rows >= 0) & (columns >= 0)
    cells = rows[known].astype(np.int32), columns[known].astype(np.int32)
    matrix = csr_array((np.ones(len(cells[0]), np.float32), cells), shape=shape)
    matrix.data[:] = 1
    return matrix


@njit(cache=True, nogil=True)
def add_sparse_sparse(left: Rows, right: Rows, out: np.ndarray) -> None:
    for row in range(len(out)):
        sums = out[row]
        for entry in range(uint64(left.indptr[row]), uint64(left.indptr[row + 1])):
            middle = uint32(left.indices[entry])
            weight = left.data[entry]
            for cell in range(uint64(right.indptr[middle]), uint64(right.indptr[middle + 1])):
                sums[uint32(right.indices[cell])] += weight * right.data[cell]


@njit(cache=True, nogil=True)
def product_at(left: Rows, right: Rows, width: int, pattern: Rows) -> np.ndarray:
    """`left @ right` at the entries of `pattern`, through one row that stays in the cache."""
    out = np.empty(len(pattern.indices), np.float32)
    sums = np.zeros((1, width), np.float32)
    for row in range(len(pattern.indptr) - 1):
        entries = range(pattern.indptr[row], pattern.indptr[row + 1])
        if not len(entries):
            continue
        # The other cells are never read, so they need no clearing.
        for entry in entries:
            sums[0, pattern.indices[entry]] = 0
        add_sparse_sparse(Rows(left.indptr[row : row + 2], left.indices, left.data), right, sums)
        for entry in entries:
            out[entry] = sums[0, pattern.indices[entry]]
    return out


@njit(cache=True, nogil=True)
def add_sparse_dense(left: Rows, right: np.ndarray, out: np.ndarray) -> None:
    for row in range(len(out)):
        sums = out[row]
        for entry in range(left.indptr[row], left.indptr[row + 1]):
            vector = right[left.indices[entry]]
            weight = left.data[entry]
            for column in range(len(sums)):
                sums[column] += weight * vector[column]


@njit(cache=True, nogil=True)
def add_to_rows(vectors: np.ndarray, rows: np.ndarray, out: np.ndarray) -> None:
    """`out[rows] += vectors`, in which a row may come several times."""
    for place, row in enumerate(rows):
        for column in range(out.shape[1]):
            out[row, column] += vectors[place, column]


@njit(cache=True, nogil=True, fastmath={"contract"})
def add_dense_dense(left: np.ndarray, right: np.ndarray, out: np.ndarray) -> None:
    """BLAS would round one row differently from many. Three rows by four terms share their loads here, over
    a panel of columns that stays in the cache. Zeros pad the last rows and terms."""
    depth = len(right)
    weights = np.zeros((len(left) + 2, depth + 3), np.float32)
    panel = np.zeros((depth + 3, PANEL), np.float32)
    sums = np.empty((3, PANEL), np.float32)
    for row in range(len(left)):
        for k in range(depth):
            weights[row, k] = left[row, k]
    for start in range(0, out.shape[1], PANEL):
        first = uint64(start)
        width = uint64(min(PANEL, out.shape[1] - start))
        for k in range(depth):
            for j in range(width):
                panel[k, j] = right[k, first + j]
        for row in range(0, len(out), 3):
            sums[:] = 0
            for k in range(0, depth, 4):
                p = _four(weights[row], k)
                q = _four(weights[row + 1], k)
                r = _four(weights[row + 2], k)
                for j in range(width):
                    a = panel[k, j]
                    b = panel[k + 1, j]
                    c = panel[k + 2, j]
                    d = panel[k + 3, j]
                    sums[0, j] = sums[0, j] + p[0] * a + p[1] * b + p[2] * c + p[3] * d
                    sums[1, j] = sums[1, j] + q[0] * a + q[1] * b + q[2] * c + q[3] * d
                    sums[2, j] = sums[2, j] + r[0] * a + r[1] * b + r[2] * c + r[3] * d
            for i in range(min(3, len(out) - row)):
                for j in range(width):
                    out[row + i, first + j] += sums[i, j]


@njit(cache=True, nogil=True, inline="always")
def _four(values: np.ndarray, k: int) -> tuple[float, float, float, float]:
    return values[k], values[k + 1], values[k + 2], values[k + 3]


@njit(cache=True, nogil=True, fastmath=True)
def entry_dots(rows: Rows, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """`left @ right.T` at the entries of `rows` alone."""
    dots = np.empty(len(rows.indices), np.float32)
    for row in range(len(left)):
        a = left[row]
        for entry in range(rows.indptr[row], rows.indptr[row + 1]):
            b = right[rows.indices[entry]]
            total = np.float32(0)
            for k in range(len(a)):
                total += a[k] * b[k]
            dots[entry] = total
    return dots


@njit(cache=True, nogil=True)
def overlaps(features: Rows, width: int, pattern: Rows) -> np.ndarray:
    """`features @ features.T` at the entries of `pattern` alone."""
    dots = np.zeros(len(pattern.indices), np.float32)
    own = np.zeros(width, np.float32)
    for row in range(len(pattern.indptr) - 1):
        cells = slice(features.indptr[row], features.indptr[row + 1])
        own[features.indices[cells]] = features.data[cells]
        for entry in range(pattern.indptr[row], pattern.indptr[row + 1]):
            other = pattern.indices[entry]
            for cell in range(features.indptr[other], features.indptr[other + 1]):
                dots[entry] += own[features.indices[cell]] * features.data[cell]
        own[features.indices[cells]] = 0
    return dots
