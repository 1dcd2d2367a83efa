"""Published lists, measured: how personal, full and spread they are, and their churn."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from pipeline.academics.catalogue import Items
from pipeline.ids import positions
from pipeline.monitoring.summary import Change, ListHealth
from pipeline.ranking.popularity import SMALLEST_GROUP

IMPERSONAL = ("popular", "popular_in_program", "available")
CURVE_STEPS = 50
CHURN_STUDENTS = 20_000


@dataclass(frozen=True)
class Lists:
    """Arrays over some students, in their order."""

    items: np.ndarray
    """By rank. -1 ends a short list, and an item that has left the catalogue stands one past its end."""
    personal: np.ndarray
    """Whether any reason rests on the student's own record."""
    catalogue_size: int

    @classmethod
    def of(cls, table: pa.Table, column: str, students: pa.Array, ids: pa.Array, n: int) -> Lists:
        """From a recommendation table, whose rows are in order of student and rank."""
        place = table["rank"].to_numpy() - 1
        # Looking up only each list's first row spares nine lookups in ten.
        is_first = place == 0
        owner_of_list = positions(table["student_id"].filter(pa.array(is_first)), students)
        student = owner_of_list[np.cumsum(is_first) - 1]
        wanted = student >= 0
        item = positions(table[column], ids)
        items = np.full((len(students), n), -1, np.int32)
        items[student[wanted], place[wanted]] = np.where(item < 0, len(ids), item)[wanted]
        is_personal = positions(table["reason_code"], pa.array(IMPERSONAL)) < 0
        personal = np.zeros(len(students), bool)
        personal[student[wanted & is_personal]] = True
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
    if len(lists.items) < SMALLEST_GROUP:
        return None
    can_be_full = lists.catalogue_size >= 2 * lists.items.shape[1]
    if not counts.any():
        return ListHealth(fallback=0, short=1, coverage=0, gini=0, can_be_full=can_be_full, curve=[])
    size = len(counts)
    gathered = np.append(0, np.cumsum(counts) / counts.sum())
    curve = np.interp(np.linspace(0, size, CURVE_STEPS + 1), np.arange(size + 1), gathered)
    return ListHealth(
        fallback=lists.fallback.mean(),
        short=lists.short.mean(),
        coverage=np.count_nonzero(counts) / size,
        gini=2 * np.trapezoid(gathered) / size - 1,
        can_be_full=can_be_full,
        curve=curve.round(3).tolist(),
    )


def change(now: Lists, before: Lists) -> Change | None:
    returning = np.flatnonzero(before.listed)
    if len(returning) < SMALLEST_GROUP:
        return None
    some = returning[:: math.ceil(len(returning) / CHURN_STUDENTS)]
    tonight = now.pairs(some)
    kept = np.isin(tonight, before.pairs(some), assume_unique=True)
    return Change(
        churn=np.count_nonzero(~kept) / max(len(tonight), 1),
        fallback_rise=now.fallback[returning].mean() - before.fallback[returning].mean(),
        short_rise=now.short[returning].mean() - before.short[returning].mean(),
    )


def label(items: Items, place: int) -> str:
    item = items.ids[place].as_py()
    title = items.titles[place].as_py()
    return f"{title[:80]} ({item})" if title else item
