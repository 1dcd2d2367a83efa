"""Ranking metrics for each student, and how sure their means are."""

import numpy as np
from numba import njit

from pipeline.kernels.products import Rows

RANKING = ("precision", "recall", "f1", "ndcg", "mrr", "hit_rate")
NDCG = RANKING.index("ndcg")
RESAMPLES = 1000


@njit(cache=True, nogil=True)
def ranking_metrics(lists: np.ndarray, relevant: Rows) -> np.ndarray:
    """Metrics by students, at the lists' length k. A short list still has k places to fill.

    Students with nothing relevant get NaN.
    """
    k = lists.shape[1]
    gains = 1 / np.log2(np.arange(2, k + 2))
    ideal = np.cumsum(gains)
    values = np.full((len(RANKING), len(lists)), np.nan)
    for student in range(len(lists)):
        start = relevant.indptr[student]
        stop = relevant.indptr[student + 1]
        if start == stop:
            continue
        hits = 0
        gain = 0.0
        reciprocal = 0.0
        for place in range(k):
            hit = False
            for entry in range(start, stop):
                hit |= relevant.indices[entry] == lists[student, place]
            if hit:
                hits += 1
                gain += gains[place]
                reciprocal = max(reciprocal, 1 / (place + 1))
        wanted = stop - start
        # In the order of RANKING.
        values[0, student] = hits / k
        values[1, student] = hits / wanted
        values[2, student] = 2 * hits / (k + wanted)
        values[3, student] = gain / ideal[min(k, wanted) - 1]
        values[4, student] = reciprocal
        values[5, student] = hits > 0
    return values


def coverage(lists: np.ndarray, items: int) -> float:
    """The share of the catalogue that is in anyone's list."""
    return np.count_nonzero(np.bincount(lists[lists >= 0], minlength=items)) / items


def bootstrap(sums: np.ndarray, counts: np.ndarray, seed: int) -> np.ndarray:
    """The 95% interval of each row's Σ sums / Σ counts, resampling the columns: [low, high] by rows."""
    random = np.random.default_rng(seed)
    size = len(counts)
    draws = np.empty((RESAMPLES, size), np.float32)
    for draw in draws:
        draw[:] = np.bincount(random.integers(size, size=size), minlength=size)
    resampled_sums = draws @ sums.T.astype(np.float32)
    resampled_counts = draws @ counts.astype(np.float32)
    return np.percentile(resampled_sums / resampled_counts[:, None], [2.5, 97.5], axis=0)
