"""Why an item is in a list: the strongest driver of its score that is true and may be said."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from pipeline.academics.catalogue import Catalogue
from pipeline.academics.students import State, StudentBatch
from pipeline.datasets.dataset import Dataset
from pipeline.kernels.neighbours import product, values_at
from pipeline.kernels.products import Rows, largest_terms, offsets, overlaps, rows_of
from pipeline.ranking.codes import REASONS
from pipeline.ranking.popularity import SMALLEST_GROUP, Popularity

CODE = {name: np.int8(place) for place, name in enumerate(REASONS)}
UNSAYABLE = np.int8(-1)
Drivers = dict[str, np.ndarray | float]
"""How much each ground, or "popular", added to each pick's score."""


@dataclass(frozen=True)
class ReasonLinks:
    """Links from each item to things that a student may have, each with a statement that is true of it."""

    links: csr_array
    codes: np.ndarray
    source: str
    """The target whose items the links lead to."""
    through: str = "choices"
    """What the student must have: "choices", "declared" or "unfinished"."""
    decay: float = 1

    @classmethod
    def of(
        cls,
        links: csr_array,
        codes: np.ndarray | np.int8,
        source: str,
        through: str = "choices",
        decay: float = 1,
    ) -> "ReasonLinks":
        kept = (codes != UNSAYABLE) & (links.data > 0)
        rows = Rows(offsets(kept)[links.indptr], links.indices[kept], links.data[kept])
        return cls(
            rows.matrix(links.shape[1]), np.broadcast_to(codes, kept.shape)[kept], source, through, decay
        )

    def held_by(self, batch: StudentBatch) -> Rows:
        if self.through == "declared":
            return batch.declared
        if self.through == "unfinished":
            history = batch.histories[self.source]
            unfinished = np.isin(history.state, (State.FAILED, State.WITHDRAWN))
            pair = history.student.astype(np.int64) << 32 | history.item
            return history.where(unfinished & ~np.isin(pair, pair[~unfinished])).rows()
        return batch.choices(self.source).recent(self.decay)


def supported(counts: np.ndarray, code: str) -> np.ndarray:
    """The code where enough students stand behind it, even if one of them is the student who reads it."""
    return np.where(counts > SMALLEST_GROUP, CODE[code], UNSAYABLE)


def chosen_together(data: Dataset, target: str, links: csr_array, source: str | None = None) -> np.ndarray:
    items, batch = data.catalogue.items, data.students
    left, right = (batch.choices(name).rows().matrix(len(items[name])) for name in (target, source or target))
    return supported(
        values_at(product(left.T.tocsr(), right), links), "related_choice" if source else "taken_together"
    )


def shared_fact(catalogue: Catalogue, target: str, links: csr_array) -> np.ndarray:
    """For each link, the most telling fact that its two items have in common."""
    facts = catalogue.items[target].facts
    telling = {"instructor": "same_instructor", "subject": "same_subject", "category": "same_subject"}
    telling |= {
        name: "similar_content" for name in facts if name.startswith("tag:") or name == "required_course"
    }
    telling |= {"department": "same_department"}
    codes = np.full(links.nnz, UNSAYABLE)
    for name, code in telling.items():
        if name in facts:
            codes = either(codes, np.where(in_common(facts[name], links) > 0, CODE[code], UNSAYABLE))
    return codes


def in_common(features: csr_array, links: csr_array) -> np.ndarray:
    return overlaps(rows_of(features), features.shape[1], rows_of(links))


def either(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.where(first != UNSAYABLE, first, second)


def find_reasons(
    reason_links: dict[str, ReasonLinks],
    drivers: Drivers,
    popularity: Popularity,
    catalogue: Catalogue,
    batch: StudentBatch,
    picks: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Each pick's code, and the item that it names: its place among all targets' items, or -1."""
    in_program = popularity.count_in_program(batch, picks)
    codes = either(
        supported(in_program, "popular_in_program"), supported(popularity.counts[picks], "popular")
    )
    strongest = np.where(codes != UNSAYABLE, np.maximum(drivers.get("popular", 0), 0), 0)
    codes, because = (
        either(codes, np.full(picks.shape, CODE["available"])),
        np.full(picks.shape, -1, np.int32),
    )
    first = dict(
        zip(
            catalogue.items,
            offsets(np.array([len(items) for items in catalogue.items.values()])),
            strict=False,
        )
    )
    for name, ground in reason_links.items():
        _, cells = largest_terms(ground.held_by(batch), rows_of(ground.links), ground.links.shape[1], picks)
        wins = (cells >= 0) & (drivers[name] > strongest)
        strongest, codes[wins] = np.where(wins, drivers[name], strongest), ground.codes[cells[wins]]
        because[wins] = first[ground.source] + ground.links.indices[cells[wins]]
    return codes, because
