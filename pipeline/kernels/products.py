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
def product_at(left: Rows, right: Rows, width: int, picks: np.ndarray) -> np.ndarray:
    """`left @ right` at each row's picks, through one row that stays in the cache."""
    out = np.empty(picks.shape, np.float32)
    sums = np.empty((1, width), np.float32)
    for row in range(len(picks)):
        sums[:] = 0
        add_sparse_sparse(Rows(left.indptr[row : row + 2], left.indices, left.data), right, sums)
        for place in range(picks.shape[1]):
            out[row, place] = sums[0, picks[row, place]]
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


@njit(cache=True, nogil=True, fastmath={"contract"})
def add_dense_dense(left: np.ndarray, right: np.ndarray, out: np.ndarray) -> None:
    """BLAS would round one row differently from many. Four rows by four terms share their loads here."""
    depth = len(right)
    sums = np.empty((4, PANEL), np.float32)
    w = np.zeros((4, len(right) + 3), np.float32)
    for start in range(0, out.shape[1], PANEL):
        first = uint64(start)
        width = uint64(min(PANEL, out.shape[1] - start))
        for row in range(0, len(out), 4):
            rows = min(4, len(out) - row)
            for i in range(rows):
                for k in range(depth):
                    w[i, k] = left[row + i, k]
            sums[:] = 0
            for k in range(0, depth, 4):
                k1 = min(k + 1, depth - 1)
                k2 = min(k + 2, depth - 1)
                k3 = min(k + 3, depth - 1)
                p = _four(w[0], k)
                q = _four(w[1], k)
                r = _four(w[2], k)
                s = _four(w[3], k)
                for j in range(width):
                    at = first + j
                    a = right[k, at]
                    b = right[k1, at]
                    c = right[k2, at]
                    d = right[k3, at]
                    sums[0, j] = sums[0, j] + p[0] * a + p[1] * b + p[2] * c + p[3] * d
                    sums[1, j] = sums[1, j] + q[0] * a + q[1] * b + q[2] * c + q[3] * d
                    sums[2, j] = sums[2, j] + r[0] * a + r[1] * b + r[2] * c + r[3] * d
                    sums[3, j] = sums[3, j] + s[0] * a + s[1] * b + s[2] * c + s[3] * d
            for i in range(rows):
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


@njit(cache=True, nogil=True)
def grouped_dots(
    profiles: Rows, features: Rows, group: np.ndarray, picks: np.ndarray, out: np.ndarray
) -> None:
    """`profiles @ features @ features.T` at each row's picks, summed apart for each group of columns."""
    profile = np.zeros(len(group), np.float32)
    for row in range(len(picks)):
        for entry in range(profiles.indptr[row], profiles.indptr[row + 1]):
            item = profiles.indices[entry]
            for cell in range(uint64(features.indptr[item]), uint64(features.indptr[item + 1])):
                profile[uint32(features.indices[cell])] += profiles.data[entry] * features.data[cell]
        for place, item in enumerate(picks[row]):
            if item >= 0:
                for cell in range(uint64(features.indptr[item]), uint64(features.indptr[item + 1])):
                    column = uint32(features.indices[cell])
                    if profile[column] != 0:
                        out[group[column], row, place] += profile[column] * features.data[cell]
        for item in profiles.indices[profiles.indptr[row] : profiles.indptr[row + 1]]:
            for cell in range(uint64(features.indptr[item]), uint64(features.indptr[item + 1])):
                profile[uint32(features.indices[cell])] = 0


@njit(cache=True, nogil=True)
def pick_dots(scores: np.ndarray, links: Rows, picks: np.ndarray) -> np.ndarray:
    """`scores @ links.T` at each row's picks."""
    dots = np.zeros(picks.shape, np.float32)
    for row in range(len(picks)):
        for place, item in enumerate(picks[row]):
            if item >= 0:
                total = np.float32(0)
                for cell in range(uint64(links.indptr[item]), uint64(links.indptr[item + 1])):
                    total += links.data[cell] * scores[row, uint32(links.indices[cell])]
                dots[row, place] = total
    return dots


@njit(cache=True, nogil=True)
def largest_terms(history: Rows, links: Rows, width: int, picks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The largest positive term of `history @ links.T` at each pick, and its entry in `links` (or -1)."""
    terms = np.zeros(picks.shape, np.float32)
    cells = np.full(picks.shape, -1, np.int32)
    weights = np.zeros(width, np.float32)
    for row in range(len(picks)):
        start = history.indptr[row]
        stop = history.indptr[row + 1]
        for entry in range(start, stop):
            weights[history.indices[entry]] = history.data[entry]
        for place, item in enumerate(picks[row]):
            if item >= 0:
                for cell in range(links.indptr[item], links.indptr[item + 1]):
                    term = links.data[cell] * weights[uint32(links.indices[cell])]
                    if term > terms[row, place]:
                        terms[row, place] = term
                        cells[row, place] = cell
        for entry in range(start, stop):
            weights[history.indices[entry]] = 0
    return terms, cells
