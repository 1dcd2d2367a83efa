"""What an item is like before anyone has chosen it: its facts and its wording, in any language."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array, hstack

from pipeline.academics.catalogue import Catalogue, Items
from pipeline.kernels.neighbours import keep_top, product
from pipeline.kernels.products import Rows, grouped_dots, offsets, owners, rows_of
from pipeline.ranking.reasons import CODE, UNSAYABLE, ReasonLinks, either, in_common, shared_fact
from pipeline.store import Store, step_name

FACETS = {
    "instructor": ("instructor",),
    "subject": ("subject", "category"),
    "department": ("department",),
    "tags": ("tag:", "required_course"),
    "title": (),
    "description": (),
}
"""Each with the beginnings of the names of the relations that it holds."""
NEAREST, TERMS, CHARACTERS = 40, 48, 1000
ALIKE_IN_WORDING = 0.3
WORD = r"(?=([\u0e00-\u0eff\u3040-\u9fff\uac00-\ud7af]{2}|\b[^\W\d_]{4,}))"
"""Four letters or more; or any two characters, in scripts that have short words or no spaces."""


@dataclass(frozen=True)
class Content:
    features: csr_array
    """Items by the tf-idf columns of every facet, of unit length within each."""
    facet: np.ndarray
    nearest: csr_array

    @classmethod
    def stored(cls, store: Store, items: Items) -> "Content":
        return store.keep(step_name("content", items), cls, lambda: cls.of(items))

    @classmethod
    def of(cls, items: Items) -> "Content":
        nothing = csr_array((len(items), 0), dtype=np.float32)
        counts = {
            facet: hstack(
                [nothing, *(facts for name, facts in items.facts.items() if name.startswith(relations))],
                format="csr",
            )
            for facet, relations in FACETS.items()
        }
        # Runs of one to three characters need no knowledge of where a language's words end.
        texts = {"title": items.titles, "description": items.descriptions}
        counts |= {
            facet: _terms(text, analyzer="char_wb", ngram_range=(1, 3)) for facet, text in texts.items()
        }
        parts = [_tf_idf(matrix) for matrix in counts.values()]
        features = hstack(parts, format="csr")
        facet = np.repeat(np.arange(len(parts), dtype=np.int8), [part.shape[1] for part in parts])
        return cls(
            features, facet, keep_top(product(features, features.T.tocsr()), (len(items),) * 2, NEAREST)
        )

    def similarity(self, history: Rows, picks: np.ndarray) -> np.ndarray:
        """Facets by students by picks: the weighted sum of each pick's cosines with the history."""
        out = np.zeros((len(FACETS), *picks.shape), np.float32)
        grouped_dots(history, rows_of(self.features), self.facet, picks, out)
        return out

    def of_others(self, values: np.ndarray) -> np.ndarray:
        """Facets by items: the mean of `values` over other items, weighted by similarity; -1 with none."""
        means = np.full((len(FACETS), len(values)), -1, np.float32)
        for facet, mean in enumerate(means):
            part = self.features[:, np.flatnonzero(self.facet == facet)].astype(np.float64)
            own = part.multiply(part).sum(axis=1)
            total, weight = part @ (values @ part) - own * values, part @ part.sum(axis=0) - own
            np.divide(total, weight, out=mean, where=weight > 1e-3)
        return means

    def ground(self, catalogue: Catalogue, target: str) -> ReasonLinks:
        items, nearest = catalogue.items[target], self.nearest
        wording = self.features[:, np.flatnonzero(self.facet >= list(FACETS).index("title"))]
        # Shared letters make a fair guess but no statement: Sociology is not like Biology.
        words = _terms(
            pc.binary_join_element_wise(items.titles, items.descriptions, " ", null_handling="replace"),
            token_pattern=WORD,
        )
        alike = (in_common(wording, nearest) >= ALIKE_IN_WORDING) & (in_common(words, nearest) > 0)
        codes = either(
            shared_fact(catalogue, target, nearest), np.where(alike, CODE["similar_content"], UNSAYABLE)
        )
        return ReasonLinks.of(nearest, codes, target)


def _terms(texts: pa.Array, **splitting: Any) -> csr_array:
    """Items by the terms of their texts, less those that too many items have to tell any apart."""
    if texts.null_count == len(texts):
        return csr_array((len(texts), 0), dtype=np.float32)
    from sklearn.feature_extraction.text import HashingVectorizer

    hasher = HashingVectorizer(binary=True, norm=None, dtype=np.float32, **splitting)
    counts = csr_array(hasher.transform([text[:CHARACTERS] for text in texts.fill_null("").to_pylist()]))
    holders = np.bincount(counts.indices, minlength=counts.shape[1])
    return counts[
        :, np.flatnonzero((holders > 1) & (holders <= max(min(len(texts) // 2, 200), len(texts) // 10)))
    ]


def _tf_idf(counts: csr_array) -> csr_array:
    """The most telling terms of each item, leaving out those that no other item has."""
    holders = np.bincount(counts.indices, minlength=counts.shape[1])
    rarity = np.log1p(counts.shape[0] / np.maximum(holders, 1)).astype(np.float32)
    shared = np.flatnonzero(holders > 1)
    matrix = counts[:, shared]
    weight, row = rarity[shared][matrix.indices], owners(matrix.indptr)
    order = np.lexsort((-weight, row))
    kept = np.sort(order[np.arange(len(order)) - matrix.indptr[row] < TERMS])
    lengths = np.sqrt(np.bincount(row[kept], weight[kept] ** 2, counts.shape[0])).astype(np.float32)
    indptr = offsets(np.bincount(row[kept], minlength=counts.shape[0]))
    return Rows(indptr, matrix.indices[kept].astype(np.int32), weight[kept] / lengths[row[kept]]).matrix(
        len(shared)
    )
