"""A kernel ridge regression from content to choices: each item as a weighted mix of items that have takers.

With F the content features and h marking the items that have any, K = F Fᵀ + h hᵀ + 1, and a text model adds
2T, where T = max(cosine, 0)³. Over the items that have takers, P = (K + 3I)⁻¹. Any other item's mix is P k,
k being its column of K. The mix of an item with takers is -P / diag(P) off the diagonal, which is exactly the
regression with that item left out, so it is described just as a new one would be.

An item then inherits from its mix: being in the record, being chosen with the record, and being popular.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np
from scipy.sparse import csr_array

from pipeline.academics.students import StudentBatch
from pipeline.kernels.blockwise import ItemBlock, blocks_of, invert_positive, join_blocks, largest_in_size
from pipeline.kernels.neighbours import Product, keep_top, product, spans, spread
from pipeline.kernels.products import Rows
from pipeline.models.blend.content import Content
from pipeline.models.blend.member import Feature, Guess, Member, Nomination, Shortlist
from pipeline.models.blend.text import text_vectors
from pipeline.models.ratings import unit_length
from pipeline.models.training_set import TrainingSet

if TYPE_CHECKING:
    from pipeline.models.blend.config import BlendConfig

RIDGE = 3
TEXT_WEIGHT = 2
EXACT_UP_TO = 4000
BLOCK_ITEMS = 1000
"""A larger catalogue is solved in overlapping blocks of items that are alike in content."""
KEPT_IN_MIX = 200
KEPT_LINKS = 300
MOST_RARE_SHARE = 0.1
GUESS_WEIGHT = 10
"""Beside the content member's guess, which then decides only for a student with little record."""


@dataclass(frozen=True)
class RidgeMember(Member):
    name = "ridge"

    target: str
    in_mix: csr_array
    """From an item in the record to the items whose mixes hold it."""
    chosen_with_mix: csr_array
    """From an item in the record to the items whose mixes are often chosen with it."""
    log_takers: np.ndarray
    """Of each item's mix."""
    alike_in_text: csr_array | None
    rare_weights: np.ndarray
    """Above 0 for the items that have takers, but too few to learn from."""
    rare_share: float
    """Of the candidates."""

    @classmethod
    def fit(cls, training_set: TrainingSet, config: BlendConfig) -> Self | None:
        content = Content.of_target(training_set)
        text = None
        if config.text_model:
            text = text_vectors(training_set.context.store, training_set.catalogue_items, config.text_model)
        if text is None and not content.features.nnz:
            return None
        counts = training_set.popularity.counts
        mixes, log_takers = _mixes(_Kernel(content, text), counts)
        shape = mixes.shape
        together = _together(training_set)
        chosen_with_mix = keep_top(product(mixes, together), shape, KEPT_LINKS)
        alike = None
        if text is not None:
            alike = keep_top(lambda span: _text_likeness(text[span], text), shape, KEPT_LINKS).T.tocsr()
        rare_counts = np.where(counts < training_set.context.fewest_takers, counts, 0)
        return cls(
            target=training_set.target,
            in_mix=mixes.T.tocsr(),
            chosen_with_mix=chosen_with_mix.T.tocsr(),
            log_takers=log_takers,
            alike_in_text=alike,
            rare_weights=np.sqrt(rare_counts),
            rare_share=min(MOST_RARE_SHARE, float(2 * rare_counts.sum() / max(counts.sum(), 1))),
        )

    def nominations(self, batch: StudentBatch) -> Iterator[Nomination]:
        """No model has links to a rare item, so only its content can make it a candidate."""
        yield Nomination("ridge:rare", self._rare_guess.scores(batch), self.rare_share, reason="content")

    def guess(self, items: np.ndarray) -> Guess:
        links = self.chosen_with_mix[:, items] + self.in_mix[:, items] * np.float32(0.1)
        return Guess(np.zeros(len(items), np.float32), self._record, links * np.float32(GUESS_WEIGHT))

    @cached_property
    def _rare_guess(self) -> Guess:
        items = len(self.rare_weights)
        rare = np.flatnonzero(self.rare_weights)
        links = spread(self.guess(rare).links, np.arange(items), rare, items)
        links.data *= self.rare_weights[links.indices]
        # Where the record says nothing, the small constant leaves them in order of their takers.
        return Guess(np.float32(0.01) * self.rare_weights, self._record, links)

    def _record(self, batch: StudentBatch) -> Rows:
        return unit_length(batch.choices(self.target))

    def cold_features(self, shortlist: Shortlist) -> Iterator[Feature]:
        record = self._record(shortlist.batch)
        yield Feature("ridge:record", shortlist.product(record, self.in_mix), "content", monotone=True)
        together = shortlist.product(record, self.chosen_with_mix)
        yield Feature("ridge:together", together, "content", monotone=True)
        yield Feature("ridge:takers", self.log_takers[shortlist.picks], monotone=True, of_item_alone=True)
        if self.alike_in_text is not None:
            yield Feature(
                "ridge:text", shortlist.product(record, self.alike_in_text), "content", monotone=True
            )


@dataclass(frozen=True)
class _Kernel:
    content: Content
    text: np.ndarray | None

    def among(self, items: np.ndarray) -> np.ndarray:
        features = self.content.features[items]
        kernel = product(features, features.T.tocsr())(slice(0, len(items)))
        described = np.diff(features.indptr) > 0
        kernel += described[:, None] & described
        kernel += 1
        if self.text is not None:
            kernel += TEXT_WEIGHT * _text_likeness(self.text[items], self.text[items])
        return kernel


def _text_likeness(some: np.ndarray, others: np.ndarray) -> np.ndarray:
    cosines = np.maximum(some @ others.T, 0)
    return cosines * cosines * cosines


def _mixes(kernel: _Kernel, takers: np.ndarray) -> tuple[csr_array, np.ndarray]:
    """Each item's mix as a row, and the log count of takers that its whole mix gives it."""
    items = len(takers)
    blocks = [ItemBlock.alone(np.arange(items))]
    if items > EXACT_UP_TO:
        blocks = list(blocks_of(kernel.content.nearest, takers + 1, BLOCK_ITEMS))
    rows = []
    log_takers = np.zeros(items, np.float32)
    for block in blocks:
        has_takers = takers[block.items] > 0
        sources = block.items[has_takers]
        mixes = _solve(kernel.among(block.items), has_takers)[: block.own]
        log_takers[block.items[: block.own]] = mixes @ np.log1p(takers[sources], dtype=np.float32)
        rows += [largest_in_size(mixes[span], KEPT_IN_MIX, sources, items) for span in spans(*mixes.shape)]
    return join_blocks(blocks, rows, items), log_takers


def _solve(kernel: np.ndarray, has_takers: np.ndarray) -> np.ndarray:
    """All of a block's items by those that have takers."""
    mixes = np.zeros((len(kernel), has_takers.sum()), np.float32)
    if not has_takers.any():
        return mixes
    regularised = kernel[np.ix_(has_takers, has_takers)]
    regularised[np.diag_indices_from(regularised)] += RIDGE
    inverse = invert_positive(regularised)
    mixes[~has_takers] = kernel[np.ix_(~has_takers, has_takers)] @ inverse
    left_out = inverse / -inverse.diagonal()[:, None]
    np.fill_diagonal(left_out, 0)
    mixes[has_takers] = left_out
    return mixes


def _together(training_set: TrainingSet) -> csr_array:
    """Row j: how strongly each item in a record speaks for j. The root holds popular items back."""
    items = training_set.items
    records = unit_length(training_set.choices).matrix(items)
    shrunk_takers = training_set.popularity.counts + 10
    together = keep_top(Product(records.T.tocsr(), records, 1 / shrunk_takers), (items, items), KEPT_LINKS)
    np.sqrt(together.data, out=together.data)
    return together
