"""Students' records as arrays: everyone for training, a block for scoring, one for a query."""

from dataclasses import dataclass, fields, replace
from enum import IntEnum
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa

from pipeline.academics.catalogue import YEARS_OF_STUDY
from pipeline.kernels.products import Rows, offsets, owners
from pipeline.kernels.steps import last_of_each, steps_back

UNDATED = -(2**30)
"""The time of a row that has none, such as transfer credit: before all others."""


class State(IntEnum):
    """Where an attempt stands. Models learn from the states up to FAILED."""

    PASSED = 0
    PENDING = 1
    REGISTERED = 2
    FAILED = 3
    WITHDRAWN = 4
    UPCOMING = 5
    """Booked for a term that starts after the as-of date."""
    WAITLISTED = 6
    """For such a term."""


@dataclass(frozen=True)
class History:
    """One target's rows, sorted by student, item and time."""

    indptr: np.ndarray
    item: np.ndarray
    time: np.ndarray
    """Days since 1970 on a calendar; otherwise the student's own sequence."""
    state: np.ndarray
    mark: np.ndarray
    rating: np.ndarray

    @cached_property
    def student(self) -> np.ndarray:
        return owners(self.indptr)

    @cached_property
    def lengths(self) -> np.ndarray:
        return np.diff(self.indptr)

    @cached_property
    def age(self) -> np.ndarray:
        """Steps back from the student's latest row. Rows of one term share an age."""
        return steps_back(self.indptr, self.time)

    @cached_property
    def choices(self) -> "History":
        """What models learn from: the latest attempt at each item that a student has taken up."""
        chosen = self.where(last_of_each(self.indptr, self.item, self.state <= State.FAILED))
        # A copy, since an object that caches itself is freed only by the garbage collector.
        return replace(chosen)

    def rows(self, weights: np.ndarray | None = None) -> Rows:
        data = (
            np.ones(len(self.item), np.float32) if weights is None else weights.astype(np.float32, copy=False)
        )
        return Rows(self.indptr, self.item, data)

    def recent(self, decay: float) -> Rows:
        """Rows that fade by `decay` with each step back."""
        return self.rows(np.float32(decay) ** self.age.astype(np.float32))

    def mean(self, values: np.ndarray, prior: float = np.nan, weight: float = 0) -> np.ndarray:
        """Each student's mean of the values that are not NaN, drawn toward `prior` as by `weight` rows."""
        return group_means(self.student, values, len(self.lengths), prior, weight)

    def where(self, kept: np.ndarray) -> Self:
        if kept.all():
            return self
        return self._entries(offsets(kept)[self.indptr], np.flatnonzero(kept))

    def __getitem__(self, students: slice | np.ndarray) -> Self:
        if isinstance(students, slice):
            indptr = self.indptr[students.start : students.stop + 1]
            return self._entries(indptr - indptr[0], slice(indptr[0], indptr[-1]))
        lengths = self.lengths[students]
        indptr = offsets(lengths)
        return self._entries(
            indptr, np.repeat(self.indptr[students] - indptr[:-1], lengths) + np.arange(indptr[-1])
        )

    def _entries(self, indptr: np.ndarray, at: slice | np.ndarray) -> Self:
        columns = self.item, self.time, self.state, self.mark, self.rating
        return type(self)(indptr, *(part[at] if isinstance(at, slice) else part.take(at) for part in columns))


@dataclass(frozen=True)
class StudentBatch:
    """Students in order of ID. A code of -1 and a NaN mean unknown."""

    ids: pa.Array
    histories: dict[str, History]
    now: int | None
    """The day that lists are for, where enrolments are dated."""
    position: np.ndarray
    """In the whole snapshot, for the methods that keep a state for each student."""
    key: np.ndarray
    program: np.ndarray
    major: np.ndarray
    stated_level: np.ndarray
    gpa: np.ndarray
    """As the source states it, for students who have no graded rows to derive it from."""
    band: np.ndarray

    def __len__(self) -> int:
        return len(self.key)

    def __getitem__(self, students: slice | np.ndarray) -> "StudentBatch":
        histories = {target: history[students] for target, history in self.histories.items()}
        ids = self.ids[students] if isinstance(students, slice) else self.ids.take(students)
        columns = {name: column[students] for name, column in self._columns().items()}
        return replace(self, histories=histories, ids=ids, **columns)

    def _columns(self) -> dict[str, Any]:
        """The arrays that hold one value for each student."""
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: value for name, value in values.items() if isinstance(value, np.ndarray)}

    def choices(self, target: str) -> History:
        return self.histories[target].choices

    def with_history(self, target: str, history: History) -> "StudentBatch":
        return replace(self, histories=self.histories | {target: history})

    @property
    def declared(self) -> Rows:
        """Students by majors: 1 for the declared one."""
        known = self.major >= 0
        return Rows(offsets(known), self.major[known], np.ones(known.sum(), np.float32))

    @cached_property
    def first_day(self) -> np.ndarray:
        """When each student first enrolled; NaN without a dated row."""
        courses = self.choices("course")
        days = np.append(np.where(courses.time == UNDATED, np.nan, courses.time), np.nan)
        return np.where(courses.lengths > 0, np.fmin.reduceat(days, courses.indptr[:-1]), np.nan)

    @cached_property
    def level(self) -> np.ndarray:
        """The year of study where rows are dated, so that a cut in time moves it back."""
        if self.now is None:
            return self.stated_level
        # Terms drift by a few weeks from year to year.
        years = np.clip((self.now - self.first_day + 45) // 365, 0, YEARS_OF_STUDY - 1)
        return np.where(np.isnan(years), self.stated_level, years).astype(np.int32)


def group_means(
    group: np.ndarray, values: np.ndarray, groups: int, prior: float, weight: float = 0
) -> np.ndarray:
    """Each group's mean of the values that are not NaN, drawn toward `prior` as by `weight` values."""
    known = ~np.isnan(values)
    counts = np.bincount(group[known], minlength=groups) + weight
    sums = np.bincount(group[known], values[known], groups) + (weight * prior if weight else 0)
    return np.divide(sums, counts, out=np.full(groups, float(prior)), where=counts > 0).astype(np.float32)
