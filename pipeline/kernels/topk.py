"""The best k of each row."""

import numpy as np
from numba import njit, uint64

LOWEST = np.float32(-np.inf)


def top_k(
    scores: np.ndarray, k: int, barred: np.ndarray | None = None, above: float = -np.inf
) -> tuple[np.ndarray, np.ndarray]:
    """Columns and scores, best first and ties by column, of cells above `above` that are not barred.

    A cell is barred where `barred` is positive. Short rows end in column -1.
    """
    columns, best = np.full((len(scores), k), -1, np.int32), np.zeros((len(scores), k), np.float32)
    if barred is None:
        barred = np.zeros((1, scores.shape[1]), np.int8)
    _select(scores, barred, np.float32(above), columns, best)
    return columns, best


@njit(cache=True, nogil=True)
def _select(
    scores: np.ndarray, barred: np.ndarray, above: np.float32, columns: np.ndarray, best: np.ndarray
) -> None:
    # Deal the columns into lanes. The k-th largest lane maximum is a floor under the k-th best score,
    # and only lanes that reach it need a second look. Both steps vectorise; a heap would branch.
    k, width = columns.shape[1], scores.shape[1]
    lanes = max(64, (2 * k + 63) // 64 * 64)
    peaks, found = np.empty(lanes, np.float32), np.empty(width + 1, np.int32)
    keys = np.empty(width, np.int64)
    for row in range(len(scores)):
        values, bars = scores[row], barred[row if len(barred) > 1 else 0]
        peaks[:] = LOWEST
        for start in range(0, width, lanes):
            for lane in range(uint64(min(lanes, width - start))):
                column = uint64(start) + lane
                value = values[column]
                value = value if bars[column] <= 0 else LOWEST
                peak = peaks[lane]
                peaks[lane] = value if value > peak else peak
        floor = np.nextafter(above, np.float32(np.inf))
        for lane in range(lanes):
            peak = peaks[lane]
            if peak > floor:
                reached = np.int32(0)
                for other in range(lanes):
                    reached = np.int32(reached + np.int32(peaks[other] >= peak))
                floor = peak if reached >= k else floor
        count = 0
        for lane in range(lanes):
            if peaks[lane] >= floor:
                for place in range(lane, width, lanes):
                    column = uint64(place)
                    found[uint64(count)] = column
                    count += (values[column] >= floor) & (bars[column] <= 0)
        for place in range(count):
            # As integers, these keys order by score and then by lower column.
            bits = np.int64(np.float32(values[found[place]] + np.float32(0)).view(np.int32))
            keys[place] = ((bits ^ ((bits >> 31) & 0x7FFFFFFF)) << 32) | (0x7FFFFFFF - found[place])
        for place in range(count):
            key, rank = keys[place], 0
            for start in range(0, count, 256):
                for other in range(uint64(start), uint64(min(start + 256, count))):
                    rank += keys[other] > key
                if rank >= k:
                    break
            if rank < k:
                columns[row, rank], best[row, rank] = found[place], values[found[place]]
