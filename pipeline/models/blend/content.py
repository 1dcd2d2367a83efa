"""What an item is like before anyone has chosen it: its facts and its wording, in any language."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array, hstack

from pipeline.academics.catalogue import Catalogue, Items
from pipeline.kernels.neighbours import keep_top, product
from pipeline.kernels.picks import facet_dots
from pipeline.kernels.products import Rows, offsets, owners, rows_of
from pipeline.models.training_set import TrainingSet
from pipeline.ranking.reasons import CODE, UNSAYABLE, ReasonLinks, either, in_common, shared_fact
from pipeline.store import step_name

FACT_FACETS = {
    "instructor": ("instructor",),
    "subject": ("subject", "category"),
    "department": ("department",),
    "tags": ("tag:", "required_course"),
}
"""Each with the beginnings of the names of the catalogue's relations that it holds."""
FACETS = (*FACT_FACETS, "title", "description")
NEAREST = 40
MOST_TERMS = 48
MOST_CHARACTERS = 1000
ALIKE_IN_WORDING = 0.3
WORD = r"(?=([\u0e00-\u0eff\u3040-\u9fff\uac00-\ud7af]{2}|\b[^\W\d_]{4,}))"
"""Four letters or more; or any two characters, in scripts that have short words or no spaces."""


@dataclass(frozen=True)
class Content:
    features: csr_array
    """Items by the tf-idf columns of every facet, of unit length within each."""
    facet: np.ndarray
    """Each column's place in FACETS."""
    nearest: csr_array

    @classmethod
    def of_target(cls, training_set: TrainingSet) -> Content:
        """It holds no student, so every split shares it."""
        items = training_set.catalogue_items
        return training_set.context.store.keep(step_name("content", items), cls, lambda: cls.of(items))

    @classmethod
    def of(cls, items: Items) -> Content:
        counts = [_facts(items, relations) for relations in FACT_FACETS.values()]
        # Runs of one to three characters need no knowledge of where a language's words end.
        for texts in (items.titles, items.descriptions):
            counts.append(_terms(texts, analyzer="char_wb", ngram_range=(1, 3)))
        parts = [_tf_idf(matrix) for matrix in counts]
        features = hstack(parts, format="csr")
        facet = np.repeat(np.arange(len(parts), dtype=np.int8), [part.shape[1] for part in parts])
        nearest = keep_top(product(features, features.T.tocsr()), (len(items), len(items)), NEAREST)
        return cls(features, facet, nearest)

    def similarity(self, record: Rows, other_weights: np.ndarray, picks: np.ndarray) -> np.ndarray:
        """The weighted sum of each pick's cosines with the record, under its own weights and under the
        others: [weighting, facet, student, pick]."""
        return facet_dots(record, other_weights, self._by_facet, len(FACETS), len(self.facet), picks)

    @cached_property
    def _by_facet(self) -> Rows:
        """The features, with a row for each item and facet."""
        features = self.features.sorted_indices()
        row = owners(features.indptr) * len(FACETS) + self.facet[features.indices]
        lengths = np.bincount(row, minlength=features.shape[0] * len(FACETS))
        return rows_of(features)._replace(indptr=offsets(lengths))

    def mean_of_others(self, values: np.ndarray) -> np.ndarray:
        """Facets by items: the mean of `values` over other items, weighted by similarity; -1 with none."""
        means = np.full((len(FACETS), len(values)), -1, np.float32)
        for facet, mean in enumerate(means):
            part = self.features[:, np.flatnonzero(self.facet == facet)].astype(np.float64)
            with_itself = part.multiply(part).sum(axis=1)
            total = part @ (values @ part) - with_itself * values
            weight = part @ part.sum(axis=0) - with_itself
            np.divide(total, weight, out=mean, where=weight > 1e-3)
        return means

    def reason_links(self, catalogue: Catalogue, target: str) -> ReasonLinks:
        wording = self.features[:, np.flatnonzero(self.facet >= len(FACT_FACETS))]
        # Shared letters make a fair guess but no statement: Sociology is not like Biology.
        words = _terms(full_texts(catalogue.items[target]), token_pattern=WORD)
        alike = (in_common(wording, self.nearest) >= ALIKE_IN_WORDING) & (in_common(words, self.nearest) > 0)
        by_wording = np.where(alike, CODE["similar_content"], UNSAYABLE)
        codes = either(shared_fact(catalogue, target, self.nearest), by_wording)
        return ReasonLinks.of(self.nearest, codes, target)


def full_texts(items: Items) -> pa.Array:
    """Each item's title and description, joined."""
    return pc.binary_join_element_wise(items.titles, items.descriptions, " ", null_handling="replace")


def _facts(items: Items, relations: tuple[str, ...]) -> csr_array:
    nothing = csr_array((len(items), 0), dtype=np.float32)
    parts = [facts for name, facts in items.facts.items() if name.startswith(relations)]
    return hstack([nothing, *parts], format="csr")


def _terms(texts: pa.Array, **splitting: Any) -> csr_array:
    """Items by the terms of their texts, less those that too many items have to tell any apart."""
    if texts.null_count == len(texts):
        return csr_array((len(texts), 0), dtype=np.float32)
    from sklearn.feature_extraction.text import HashingVectorizer

    hasher = HashingVectorizer(binary=True, norm=None, dtype=np.float32, **splitting)
    beginnings = [text[:MOST_CHARACTERS] for text in texts.fill_null("").to_pylist()]
    counts = csr_array(hasher.transform(beginnings))
    holders = np.bincount(counts.indices, minlength=counts.shape[1])
    most_holders = max(min(len(texts) // 2, 200), len(texts) // 10)
    return counts[:, np.flatnonzero((holders > 1) & (holders <= most_holders))]


def _tf_idf(counts: csr_array) -> csr_array:
    """The most telling terms of each item, leaving out those that no other item has."""
    items = counts.shape[0]
    holders = np.bincount(counts.indices, minlength=counts.shape[1])
    rarity = np.log1p(items / np.maximum(holders, 1)).astype(np.float32)
    shared = np.flatnonzero(holders > 1)
    matrix = counts[:, shared]

    weight = rarity[shared][matrix.indices]
    item = owners(matrix.indptr)
    rarest_first = np.lexsort((-weight, item))
    place_in_item = np.arange(len(item)) - matrix.indptr[item]
    kept = np.sort(rarest_first[place_in_item < MOST_TERMS])

    lengths = np.sqrt(np.bincount(item[kept], weight[kept] ** 2, items)).astype(np.float32)
    indptr = offsets(np.bincount(item[kept], minlength=items))
    rows = Rows(indptr, matrix.indices[kept].astype(np.int32), weight[kept] / lengths[item[kept]])
    return rows.matrix(len(shared))
