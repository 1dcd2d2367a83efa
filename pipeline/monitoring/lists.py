"""Published lists, measured: how personal, full and spread they are, their churn, and demand for seats."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.academics.catalogue import Items
from pipeline.ids import positions
from pipeline.monitoring.summary import FEWEST, Change, Crowded, Demand, ListHealth

IMPERSONAL = pa.array(["popular", "popular_in_program", "available"])
CURVE_STEPS, CHURN_STUDENTS, CROWDED_SHOWN = 50, 20_000, 8


@dataclass(frozen=True)
class Lists:
    """Arrays over some students, in their order."""

    items: np.ndarray
    """By rank. -1 ends a short list, and an item that has left the catalogue stands one past its end."""
    personal: np.ndarray
    """Whether any reason rests on the student's own record."""
    catalogue_size: int

    @classmethod
    def of(cls, table: pa.Table, column: str, students: pa.Array, ids: pa.Array, n: int) -> "Lists":
        """From a recommendation table, whose rows are in order of student and rank."""
        place = table["rank"].to_numpy() - 1
        # Looking up only each list's first row spares nine lookups in ten.
        first = place == 0
        student = positions(table["student_id"].filter(pa.array(first)), students)[np.cumsum(first) - 1]
        item, wanted = positions(table[column], ids), student >= 0
        items, personal = np.full((len(students), n), -1, np.int32), np.zeros(len(students), bool)
        items[student[wanted], place[wanted]] = np.where(item < 0, len(ids), item)[wanted]
        personal[student[wanted & (positions(table["reason_code"], IMPERSONAL) < 0)]] = True
        return cls(items, personal, len(ids))

    @property
    def listed(self) -> np.ndarray:
        return self.items[:, 0] >= 0

    @property
    def fallback(self) -> np.ndarray:
        return self.listed & ~self.personal

    @property
    def short(self) -> np.ndarray:
        return self.items[:, -1] < 0

    @cached_property
    def counts(self) -> np.ndarray:
        """How many lists each item is in."""
        return np.bincount(self.items[self.items >= 0], minlength=self.catalogue_size)

    def pairs(self, students: np.ndarray) -> np.ndarray:
        """A number for each student and item in these students' lists."""
        items = self.items[students]
        return (students[:, None].astype(np.int64) << 32 | items)[items >= 0]


def health(lists: Lists, open_items: np.ndarray) -> ListHealth | None:
    counts = np.sort(lists.counts[open_items])[::-1]
    if len(lists.items) < FEWEST or not counts.any():
        return None
    gathered, size = np.append(0, np.cumsum(counts) / counts.sum()), len(counts)
    return ListHealth(
        fallback=lists.fallback.mean(),
        short=lists.short.mean(),
        coverage=np.count_nonzero(counts) / size,
        gini=2 * np.trapezoid(gathered) / size - 1,
        curve=np.interp(np.linspace(0, size, CURVE_STEPS + 1), np.arange(size + 1), gathered)
        .round(3)
        .tolist(),
    )


def change(now: Lists, before: Lists) -> Change | None:
    returning = np.flatnonzero(before.listed)
    if len(returning) < FEWEST:
        return None
    some = returning[:: -(-len(returning) // CHURN_STUDENTS)]
    tonight = now.pairs(some)
    kept = np.isin(tonight, before.pairs(some), assume_unique=True)
    return Change(
        churn=np.count_nonzero(~kept) / max(len(tonight), 1),
        fallback_rise=now.fallback[returning].mean() - before.fallback[returning].mean(),
        short_rise=now.short[returning].mean() - before.short[returning].mean(),
    )


def demand(
    lists: Lists, courses: Items, offerings: pa.Table, term: str | None, take_up: float
) -> Demand | None:
    """A course's expected takers are its recommendations times the share of those that students follow."""
    offered = offerings.filter(pc.equal(offerings["term_id"], pa.scalar(term, pa.string())))
    course, left = positions(offered["course_id"], courses.ids), offered["seats_left"].to_numpy()
    # A row with no number of seats has no limit, and its NaN spreads to the course.
    seats = np.bincount(course[course >= 0], np.maximum(left[course >= 0], 0), len(courses))
    expected = lists.counts * take_up
    if np.isnan(left).all() or not expected.any():
        return None
    excess = np.nan_to_num(expected - seats).clip(min=0)
    worst = np.argsort(-excess, kind="stable")[:CROWDED_SHOWN]
    return Demand(
        overflow=excess.sum() / expected.sum(),
        courses=[
            Crowded(
                course=label(courses, at), listed=lists.counts[at], expected=expected[at], seats=seats[at]
            )
            for at in worst
            if excess[at] >= 1 and lists.counts[at] >= FEWEST
        ],
    )


def label(items: Items, place: int) -> str:
    item, title = items.ids[place].as_py(), items.titles[place].as_py()
    return f"{title[:80]} ({item})" if title else item
