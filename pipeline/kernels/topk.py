"""The best k of each row, of a dense block or of a sum of sparse products."""

from collections.abc import Sequence

import numpy as np
from numba import njit, uint32, uint64

from pipeline.kernels.products import Rows

LOWEST = np.float32(-np.inf)
LANES = 256
NOTHING = np.empty(0, np.float32)


def top_k(
    scores: np.ndarray, k: int, barred: np.ndarray | None = None, above: float = -np.inf
) -> tuple[np.ndarray, np.ndarray]:
    """Columns and scores, best first and ties by column, of cells above `above` that are not barred.

    A cell is barred where `barred` is positive. Short rows end in column -1.
    """
    out = _empty(len(scores), k)
    _of_block(scores, _bars(barred, scores.shape[1]), np.float32(above), *out)
    return out


def top_of_products(
    base: np.ndarray,
    products: Sequence[tuple[Rows, Rows]],
    k: int,
    barred: np.ndarray | None = None,
    above: float = -np.inf,
    diagonal: bool = True,
    scale: np.ndarray = NOTHING,
) -> tuple[np.ndarray, np.ndarray]:
    """`top_k` of `base` plus each `left @ right`, through one row that stays in the fastest cache.

    A `right` with no data holds ones. `scale`, if given, multiplies the columns.
    """
    out = _empty(len(products[0][0].indptr) - 1, k)
    _of_products(base, tuple(products), scale, diagonal, _bars(barred, len(base)), np.float32(above), *out)
    return out


def _empty(rows: int, k: int) -> tuple[np.ndarray, np.ndarray]:
    return np.full((rows, k), -1, np.int32), np.zeros((rows, k), np.float32)


def _bars(barred: np.ndarray | None, width: int) -> np.ndarray:
    return np.zeros((1, width), np.int8) if barred is None else barred


@njit(cache=True, nogil=True)
def _of_block(
    scores: np.ndarray, barred: np.ndarray, above: np.float32, columns: np.ndarray, best: np.ndarray
) -> None:
    room = _room(scores.shape[1], columns.shape[1])
    for row in range(len(scores)):
        _select(scores[row], barred[min(row, len(barred) - 1)], above, room, columns[row], best[row])


@njit(cache=True, nogil=True)
def _of_products(
    base: np.ndarray,
    products: tuple,
    scale: np.ndarray,
    diagonal: bool,
    barred: np.ndarray,
    above: np.float32,
    columns: np.ndarray,
    best: np.ndarray,
) -> None:
    sums = np.empty_like(base)
    room = _room(len(base), columns.shape[1])
    needs_a_product = above >= 0 and not base.any()
    for row in range(len(columns)):
        entries = 0
        for left, _ in products:
            entries += left.indptr[row + 1] - left.indptr[row]
        if needs_a_product and not entries:
            continue
        for column in range(len(base)):
            sums[column] = base[column]
        for left, right in products:
            indptr, indices, data = right
            for entry in range(uint64(left.indptr[row]), uint64(left.indptr[row + 1])):
                middle = uint32(left.indices[entry])
                weight = left.data[entry]
                cells = range(uint64(indptr[middle]), uint64(indptr[middle + 1]))
                if len(data):
                    for cell in cells:
                        sums[uint32(indices[cell])] += weight * data[cell]
                else:
                    for cell in cells:
                        sums[uint32(indices[cell])] += weight
        for column in range(len(scale)):
            sums[column] *= scale[column]
        if not diagonal:
            sums[row] = LOWEST
        _select(sums, barred[min(row, len(barred) - 1)], above, room, columns[row], best[row])


@njit(cache=True, nogil=True)
def _room(width: int, k: int) -> tuple[np.ndarray, ...]:
    lanes = min(width, LANES * (1 + 3 * k // LANES + width // 16_384))
    return (
        np.empty(lanes, np.float32),
        np.empty(lanes, np.int32),
        np.empty(width + 1, np.uint32),
        np.empty(width + 1, np.int64),
    )


@njit(cache=True, nogil=True, inline="always")
def _ordered(value: np.float32) -> np.int32:
    """An integer that orders as the number does."""
    bits = np.float32(value + np.float32(0)).view(np.int32)
    return np.int32(bits ^ ((bits >> 31) & 0x7FFFFFFF))


@njit(cache=True, nogil=True)
def _select(
    values: np.ndarray,
    bars: np.ndarray,
    above: np.float32,
    room: tuple,
    columns: np.ndarray,
    best: np.ndarray,
) -> None:
    # Deal the columns into lanes. A level that k lanes reach is a floor under the k-th best score, and only
    # those lanes need a second look. These steps vectorise, where a heap would branch.
    peaks, heights, found, keys = room
    k = len(columns)
    width = len(values)
    lanes = len(peaks)
    for lane in range(lanes):
        peaks[lane] = LOWEST
    for start in range(0, width, max(lanes, 1)):
        for lane in range(uint64(min(lanes, width - start))):
            value = values[uint64(start) + lane]
            value = value if bars[uint64(start) + lane] <= 0 else LOWEST
            peak = peaks[lane]
            peaks[lane] = value if value > peak else peak
    floor = np.int64(_ordered(above)) + 1
    ceiling = floor
    for lane in range(lanes):
        heights[lane] = _ordered(peaks[lane])
        ceiling = max(ceiling, heights[lane] + 1)
    while ceiling - floor > 1:
        middle = np.int32((floor + ceiling) >> 1)
        reached = np.int32(0)
        for lane in range(lanes):
            reached = np.int32(reached + np.int32(heights[lane] >= middle))
        if reached >= k:
            floor = np.int64(middle)
        else:
            ceiling = np.int64(middle)
        if k <= reached <= k + 4 + k // 16:
            break
    lowest = np.int32(floor ^ ((floor >> 63) & 0x7FFFFFFF)).view(np.float32)
    tall = 0
    for lane in range(lanes):
        keys[uint64(tall)] = lane
        tall += heights[lane] >= floor
    count = 0
    for start in range(0, width, max(lanes, 1)):
        for place in range(tall):
            column = uint64(start + keys[place])
            if column < width:
                found[uint64(count)] = column
                count += (values[column] >= lowest) & (bars[column] <= 0)
    for place in range(count):
        keys[place] = (np.int64(_ordered(values[found[place]])) << 32) | (0x7FFFFFFF - found[place])
    for place in range(count):
        key = keys[place]
        rank = 0
        for start in range(0, count, 512):
            for other in range(uint64(start), uint64(min(start + 512, count))):
                rank += keys[other] > key
            if rank >= k:
                break
        if rank < k:
            columns[rank] = found[place]
            best[rank] = values[found[place]]
