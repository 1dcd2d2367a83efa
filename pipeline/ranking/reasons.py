"""Why an item is in a list: the strongest driver of its score that is true and may be said."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from pipeline.kernels.neighbours import product, values_at
from pipeline.kernels.products import Rows, largest_terms, offsets, overlaps, rows_of
from pipeline.ranking.codes import REASONS
from pipeline.ranking.popularity import SMALLEST_GROUP, Popularity
from pipeline.snapshot.catalogue import Catalogue
from pipeline.snapshot.cohort import Cohort, State
from pipeline.snapshot.dataset import Dataset

CODE = {name: np.int8(place) for place, name in enumerate(REASONS)}
UNSAYABLE = np.int8(-1)
Drivers = dict[str, np.ndarray | float]
"""How much each ground, or "popular", added to each pick's score."""


@dataclass(frozen=True)
class Ground:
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
    ) -> "Ground":
        kept = (codes != UNSAYABLE) & (links.data > 0)
        rows = Rows(offsets(kept)[links.indptr], links.indices[kept], links.data[kept])
        return cls(
            rows.matrix(links.shape[1]), np.broadcast_to(codes, kept.shape)[kept], source, through, decay
        )

    def held_by(self, cohort: Cohort) -> Rows:
        if self.through == "declared":
            return cohort.declared
        if self.through == "unfinished":
            history = cohort.histories[self.source]
            unfinished = np.isin(history.state, (State.FAILED, State.WITHDRAWN))
            pair = history.student.astype(np.int64) << 32 | history.item
            return history.where(unfinished & ~np.isin(pair, pair[~unfinished])).rows()
        return cohort.choices(self.source).recent(self.decay)


def supported(counts: np.ndarray, code: str) -> np.ndarray:
    """The code where enough students stand behind it, even if one of them is the student who reads it."""
    return np.where(counts > SMALLEST_GROUP, CODE[code], UNSAYABLE)


def chosen_together(data: Dataset, target: str, links: csr_array, source: str | None = None) -> np.ndarray:
    items, cohort = data.catalogue.items, data.cohort
    left, right = (
        cohort.choices(name).rows().matrix(len(items[name])) for name in (target, source or target)
    )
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
    grounds: dict[str, Ground],
    drivers: Drivers,
    popularity: Popularity,
    catalogue: Catalogue,
    cohort: Cohort,
    picks: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Each pick's code, and the item that it names: its place among all targets' items, or -1."""
    in_program = popularity.count_in_program(cohort, picks)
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
    for name, ground in grounds.items():
        _, cells = largest_terms(ground.held_by(cohort), rows_of(ground.links), ground.links.shape[1], picks)
        wins = (cells >= 0) & (drivers[name] > strongest)
        strongest, codes[wins] = np.where(wins, drivers[name], strongest), ground.codes[cells[wins]]
        because[wins] = first[ground.source] + ground.links.indices[cells[wins]]
    return codes, because
