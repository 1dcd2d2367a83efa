"""The links between items that a model's reasons rest on, each with a statement that is true of it."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from pipeline.academics.catalogue import Catalogue
from pipeline.datasets.dataset import Dataset
from pipeline.kernels.neighbours import product, values_at
from pipeline.kernels.products import Rows, offsets, overlaps, rows_of
from pipeline.ranking.codes import REASONS
from pipeline.ranking.popularity import SMALLEST_GROUP

CODE = {name: np.int8(position) for position, name in enumerate(REASONS)}
UNSAYABLE = np.int8(-1)
"""In place of a code: nothing may be said of the link."""
Drivers = dict[str, np.ndarray | float]
"""How much each kind of link, or "popular", added to each pick's score."""


@dataclass(frozen=True)
class ReasonLinks:
    """Links from each item to others that a student may have chosen."""

    links: csr_array
    codes: np.ndarray
    """The reason that each link gives, in the order of `links.data`."""
    source: str
    """The target whose items the links lead to."""
    decay: float = 1
    """How much a choice fades with each step back in the student's history."""

    @classmethod
    def of(cls, links: csr_array, codes: np.ndarray, source: str, decay: float = 1) -> ReasonLinks:
        """Only the links that speak for an item, and may be said."""
        kept = (codes != UNSAYABLE) & (links.data > 0)
        rows = Rows(offsets(kept)[links.indptr], links.indices[kept], links.data[kept])
        return cls(rows.matrix(links.shape[1]), codes[kept], source, decay)


def supported(counts: np.ndarray, code: str) -> np.ndarray:
    """The code where enough students stand behind it, even if one of them is the student who reads it."""
    return np.where(counts > SMALLEST_GROUP, CODE[code], UNSAYABLE)


def chosen_together(data: Dataset, target: str, links: csr_array, source: str | None = None) -> np.ndarray:
    """A code for each link whose two items enough students have chosen. `source` is another target."""
    linked_from = _choices(data, target)
    linked_to = _choices(data, source or target)
    chose_both = values_at(product(linked_from.T.tocsr(), linked_to), links)
    return supported(chose_both, "related_choice" if source else "taken_together")


def shared_fact(catalogue: Catalogue, target: str, links: csr_array) -> np.ndarray:
    """For each link, the code of the most telling fact that its two items have in common."""
    facts = catalogue.items[target].facts
    most_telling_first = {
        "instructor": "same_instructor",
        "subject": "same_subject",
        "category": "same_subject",
        **{name: "similar_content" for name in facts if name.startswith("tag:")},
        "required_course": "similar_content",
        "department": "same_department",
    }
    codes = np.full(links.nnz, UNSAYABLE)
    for name, code in most_telling_first.items():
        if name in facts:
            shared = in_common(facts[name], links) > 0
            codes = either(codes, np.where(shared, CODE[code], UNSAYABLE))
    return codes


def in_common(features: csr_array, links: csr_array) -> np.ndarray:
    """For each link, the dot product of its two items' features."""
    return overlaps(rows_of(features), features.shape[1], rows_of(links))


def either(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The first code of each link, or the second where the first cannot be said."""
    return np.where(first != UNSAYABLE, first, second)


def _choices(data: Dataset, target: str) -> csr_array:
    return data.students.choices(target).rows().matrix(len(data.catalogue.items[target]))
