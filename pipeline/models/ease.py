"""EASE (Steck, WWW 2019): B = -P / diag(P) off the diagonal, where P = (XᵀX + λI)⁻¹."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from pydantic import Field
from scipy.linalg import lapack
from scipy.sparse import csr_array, vstack

from pipeline.kernels.neighbours import cosine, from_picks, keep_top, product, spans
from pipeline.kernels.topk import top_k
from pipeline.models.base import ItemToItem, ModelConfig
from pipeline.models.training_set import TrainingSet

BLOCK_ITEMS = 1000


class EaseConfig(ModelConfig):
    regularisation: float = Field(100, ge=1)
    """λ."""
    keep: int = Field(200, ge=1)
    """The weights kept for each item, largest in size first."""
    exact_up_to: int = Field(4000, ge=2)
    """A larger catalogue is solved in overlapping blocks of related items."""
    tune: dict[str, list[float]] = {"regularisation": [3, 10, 30, 100, 300, 1000, 3000, 10_000]}  # noqa: RUF012


@dataclass(frozen=True)
class Ease(ItemToItem):
    name = "ease"
    Config = EaseConfig

    @classmethod
    def fit(cls, training_set: TrainingSet, config: EaseConfig) -> Self:
        blocks = training_set.once(
            lambda: list(_blocks(training_set.matrix, config.exact_up_to)), "blocks", config.exact_up_to
        )
        solved = vstack(
            [_solve(training_set.takers, block, core, config) for block, core in blocks], format="csr"
        )
        order = np.argsort(np.concatenate([block[:core] for block, core in blocks]))
        return cls(training_set.target, training_set.popularity, solved[order])


def _solve(columns: csr_array, block: np.ndarray, core: int, config: EaseConfig) -> csr_array:
    """The rows of B for the first `core` items of the block."""
    part = columns[block]
    gram = product(part, part.T.tocsr())(slice(0, len(block)))
    # With little regularisation, items that are always taken together are too alike for single precision.
    gram = gram.astype(np.float32 if gram.max() < 1e4 * config.regularisation else np.float64, copy=False)
    gram[np.diag_indices_from(gram)] += config.regularisation
    factor, invert = lapack.get_lapack_funcs(("potrf", "potri"), (gram,))
    upper = invert(factor(gram.T, lower=True, overwrite_a=True)[0], lower=True, overwrite_c=True)[0].T
    scale, parts = -1 / upper.diagonal(), []
    for span in spans(core, len(block)):
        weights = ((upper[span] + upper[:, span].T) * scale).astype(np.float32, copy=False)
        np.fill_diagonal(weights[:, span], 0)
        picks, _ = top_k(np.abs(weights), min(config.keep, len(block)), above=0)
        rows = from_picks(picks, np.take_along_axis(weights, picks, axis=1))
        parts.append(rows._replace(indices=block[rows.indices]).matrix(columns.shape[0]))
    return vstack(parts, format="csr")


def _blocks(matrix: csr_array, exact_up_to: int) -> Iterator[tuple[np.ndarray, int]]:
    """Groups of related items, each followed by the outsiders nearest to it, and each group's own size."""
    items = matrix.shape[1]
    if items <= exact_up_to:
        yield np.arange(items, dtype=np.int32), items
        return
    size = min(BLOCK_ITEMS, exact_up_to // 2)
    nearest = keep_top(cosine(matrix), (items, items), 50)
    counts, free = np.bincount(matrix.indices, minlength=items), np.ones(items, bool)
    while free.any():
        reach = np.zeros(items)
        reach[np.argmax(np.where(free, counts, -1))] = 1
        for _ in range(6):
            reach += nearest @ reach / np.maximum(nearest.sum(axis=1), 1e-9)
        core = np.argsort(np.where(free, -reach, np.inf), kind="stable")[: min(size, free.sum())]
        free[core] = False
        pull = nearest[core].sum(axis=0) + nearest[:, core].sum(axis=1)
        pull[core] = -1
        yield np.concatenate([core, np.argsort(-pull, kind="stable")[:size]]).astype(np.int32), len(core)
