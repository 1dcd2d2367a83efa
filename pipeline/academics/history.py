"""Students' attempts at courses, and their choices of activities and majors, as arrays."""

from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property
from typing import Self

import numpy as np

from pipeline.academics.facts import entries_of
from pipeline.kernels.products import Rows, offsets, owners
from pipeline.kernels.steps import last_of_each, steps_back


class State(IntEnum):
    """Where an attempt stands. Models learn from the states up to FAILED."""

    PASSED = 0
    PENDING = 1
    """In progress, or waiting for its grade."""
    REGISTERED = 2
    """Booked, in a source that does not say for which term."""
    FAILED = 3
    WITHDRAWN = 4
    LAPSED = 5
    """Pending for so long that no grade will come."""
    UPCOMING = 6
    """Booked for a term that starts after the as-of date."""
    WAITLISTED = 7
    """For such a term."""


@dataclass(frozen=True)
class History:
    """One target's rows, sorted by student, item and time."""

    indptr: np.ndarray
    """Student s has the rows from `indptr[s]` up to `indptr[s + 1]`."""
    item: np.ndarray
    time: np.ndarray
    """Days since 1970 on a calendar; otherwise the student's own sequence."""
    state: np.ndarray
    mark: np.ndarray
    rating: np.ndarray
    credits: np.ndarray | None = None
    """Only courses have them. NaN where they are unknown."""

    @cached_property
    def student(self) -> np.ndarray:
        """Whose each row is."""
        return owners(self.indptr)

    @cached_property
    def lengths(self) -> np.ndarray:
        """How many rows each student has."""
        return np.diff(self.indptr)

    @cached_property
    def age(self) -> np.ndarray:
        """Steps back from the student's latest row. Rows of one term share an age."""
        return steps_back(self.indptr, self.time)

    @cached_property
    def choices(self) -> History:
        """What models learn from: the latest attempt at each item that a student has taken up."""
        chosen = self.where(last_of_each(self.indptr, self.item, self.state <= State.FAILED))
        # A copy, since an object that caches itself is freed only by the garbage collector.
        return replace(chosen)

    @property
    def unsuccessful(self) -> np.ndarray:
        """The attempts that ended with no pass: failed, withdrawn or lapsed."""
        return (self.state >= State.FAILED) & (self.state <= State.LAPSED)

    def rows(self, weights: np.ndarray | None = None) -> Rows:
        """Students by items, with a weight for each row; by default 1."""
        if weights is None:
            weights = np.ones(len(self.item), np.float32)
        return Rows(self.indptr, self.item, weights.astype(np.float32, copy=False))

    def recent(self, decay: float) -> Rows:
        """Rows that fade by `decay` with each step back."""
        return self.rows(np.float32(decay) ** self.age.astype(np.float32))

    def mean(self, values: np.ndarray, prior: float = np.nan, weight: float = 0) -> np.ndarray:
        """Each student's mean of the values that are not NaN, drawn toward `prior` as by `weight` rows."""
        return group_means(self.student, values, len(self.lengths), prior, weight)

    def where(self, kept: np.ndarray) -> Self:
        """The same students, with only the marked rows."""
        if kept.all():
            return self
        return self._select(offsets(kept)[self.indptr], np.flatnonzero(kept))

    def only_of(self, students: np.ndarray) -> Self:
        """The same students, with rows for only the marked ones."""
        _, rows = entries_of(self.indptr, np.flatnonzero(students))
        return self._select(offsets(self.lengths * students), rows)

    def ungraded_from(self, start: int) -> Self:
        """The rows since `start` as they stood before any grade or rating came in."""
        running = (self.time >= start) & (self.state < State.UPCOMING)
        return replace(
            self,
            state=np.where(running, np.int8(State.PENDING), self.state),
            mark=np.where(running, np.float32(np.nan), self.mark),
            rating=np.where(running, np.float32(np.nan), self.rating),
        )

    def __getitem__(self, students: slice | np.ndarray) -> Self:
        return self._select(*entries_of(self.indptr, students))

    def _select(self, indptr: np.ndarray, rows: slice | np.ndarray) -> Self:
        def select(column: np.ndarray) -> np.ndarray:
            return column[rows] if isinstance(rows, slice) else column.take(rows)

        columns = map(select, (self.item, self.time, self.state, self.mark, self.rating))
        credits = None if self.credits is None else select(self.credits)
        return type(self)(indptr, *columns, credits=credits)  # type: ignore[misc]


def group_means(
    group: np.ndarray, values: np.ndarray, groups: int, prior: float, weight: float = 0
) -> np.ndarray:
    """Each group's mean of the values that are not NaN, drawn toward `prior` as by `weight` values."""
    known = ~np.isnan(values)
    counts = np.bincount(group[known], minlength=groups) + weight
    sums = np.bincount(group[known], values[known], groups) + (weight * prior if weight else 0)
    return np.divide(sums, counts, out=np.full(groups, float(prior)), where=counts > 0).astype(np.float32)
