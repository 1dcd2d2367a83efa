"""Solving a problem over all pairs of items in overlapping blocks, so that a large catalogue fits."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack
from scipy.sparse import csr_array, vstack

from pipeline.kernels.neighbours import from_picks, spans, spread
from pipeline.kernels.topk import top_k

SPREADING_ROUNDS = 6


@dataclass(frozen=True)
class ItemBlock:
    """A group of related items, followed by the outsiders that are nearest to it."""

    items: np.ndarray
    own: int
    """How many are the group's own. No item is that of two blocks."""

    @classmethod
    def alone(cls, items: np.ndarray) -> ItemBlock:
        """With no outsiders."""
        return cls(items.astype(np.int32), len(items))


def blocks_of(nearest: csr_array, priority: np.ndarray, size: int) -> Iterator[ItemBlock]:
    """Blocks of `size` own items and up to as many outsiders. Each grows, along the links of `nearest`, from
    the item of highest priority that has no block yet. An item of priority 0 gets none."""
    free = priority > 0
    link_totals = np.maximum(nearest.sum(axis=1), 1e-9)
    both_ways = nearest + nearest.T
    while free.any():
        reach = np.zeros(len(priority), np.float32)
        reach[np.argmax(np.where(free, priority, -1))] = 1
        for _ in range(SPREADING_ROUNDS):
            reach += nearest @ reach / link_totals
        own = _highest(reach, free, size)
        free[own] = False

        pull = both_ways[own].sum(axis=0)
        pull[own] = 0
        outsiders = _highest(pull, pull > 0, size)
        yield ItemBlock(np.concatenate([own, outsiders]).astype(np.int32), len(own))


def _highest(values: np.ndarray, among: np.ndarray, most: int) -> np.ndarray:
    marked = np.flatnonzero(among)
    return marked[np.argsort(-values[marked], kind="stable")[:most]]


def invert_positive(matrix: np.ndarray) -> np.ndarray:
    """The inverse of a symmetric, positive definite matrix, which is overwritten."""
    factorise, invert = lapack.get_lapack_funcs(("potrf", "potri"), (matrix,))
    # The transpose is the same matrix in LAPACK's own order, so nothing is copied.
    factor, status = factorise(matrix.T, lower=True, overwrite_a=True)
    if status == 0:
        factor, status = invert(factor, lower=True, overwrite_c=True)
    if status != 0:
        raise np.linalg.LinAlgError("The matrix is not positive definite.")
    # LAPACK fills one triangle, and leaves zeros in the other.
    inverse = factor.T
    diagonal = inverse.diagonal().copy()
    for span in spans(*inverse.shape):
        inverse[span, : span.stop] += inverse[: span.stop, span].T
    np.fill_diagonal(inverse, diagonal)
    return inverse


def largest_in_size(weights: np.ndarray, keep: int, items: np.ndarray, width: int) -> csr_array:
    """Each row's `keep` weights furthest from zero. Column j of `weights` becomes column `items[j]`."""
    picks, _ = top_k(np.abs(weights), min(keep, len(items)), above=0)
    rows = from_picks(picks, np.take_along_axis(weights, picks, axis=1))
    return rows._replace(indices=items[rows.indices]).matrix(width)


def join_blocks(blocks: list[ItemBlock], rows: list[csr_array], items: int) -> csr_array:
    """From the rows of each block's own items, block after block, to a row for each item in order."""
    if not rows:
        return csr_array((items, items), dtype=np.float32)
    own_items = np.concatenate([block.items[: block.own] for block in blocks])
    return spread(vstack(rows, format="csr"), own_items, np.arange(items), items)
