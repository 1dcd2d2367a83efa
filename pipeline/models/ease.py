"""EASE (Steck, WWW 2019): B = -P / diag(P) off the diagonal, where P = (XᵀX + λI)⁻¹."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from pydantic import Field
from scipy.sparse import csr_array

from pipeline.kernels.blockwise import ItemBlock, blocks_of, invert_positive, join_blocks, largest_in_size
from pipeline.kernels.neighbours import cosine, keep_top, product, spans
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
        limit = config.exact_up_to
        blocks = training_set.once(lambda: _blocks(training_set.matrix, limit), "blocks", limit)
        parts = [part for block in blocks for part in _solve(training_set.takers, block, config)]
        weights = join_blocks(blocks, parts, training_set.items)
        return cls(training_set.target, training_set.popularity, weights)


def _blocks(choices: csr_array, exact_up_to: int) -> list[ItemBlock]:
    """An item without takers has no weights, so it is in none."""
    items = choices.shape[1]
    counts = np.bincount(choices.indices, minlength=items)
    if items <= exact_up_to and counts.any():
        return [ItemBlock.alone(np.flatnonzero(counts))]
    nearest = keep_top(cosine(choices), (items, items), 50)
    return list(blocks_of(nearest, counts, min(BLOCK_ITEMS, exact_up_to // 2)))


def _solve(takers: csr_array, block: ItemBlock, config: EaseConfig) -> list[csr_array]:
    """The rows of B for the block's own items, a few at a time."""
    size = len(block.items)
    takers_in_block = takers[block.items]
    gram = product(takers_in_block, takers_in_block.T.tocsr())(slice(0, size))
    # With little regularisation, items that are always taken together are too alike for single precision.
    if gram.max() >= 1e4 * config.regularisation:
        gram = gram.astype(np.float64)
    gram[np.diag_indices_from(gram)] += config.regularisation
    inverse = invert_positive(gram)
    scale = -1 / inverse.diagonal()
    parts = []
    for span in spans(block.own, size):
        weights = (inverse[span] * scale).astype(np.float32, copy=False)
        np.fill_diagonal(weights[:, span], 0)
        parts.append(largest_in_size(weights, config.keep, block.items, takers.shape[0]))
    return parts
