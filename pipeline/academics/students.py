"""Students' records as arrays: everyone for training, a block for scoring, one for a query."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from pipeline.academics.calendar import UNDATED
from pipeline.academics.catalogue import YEARS_OF_STUDY
from pipeline.academics.facts import Facts
from pipeline.academics.history import History
from pipeline.academics.term_sizes import YEAR
from pipeline.kernels.products import Rows

EARLY_START_DAYS = 45
"""A year of study may begin this long before the anniversary of a student's first day."""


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
    """A hash of the ID, for seeded samples."""

    # What models learn from, as positions in the catalogue.
    program: np.ndarray
    major: np.ndarray
    """The first major."""
    stated_level: np.ndarray
    gpa: np.ndarray
    """As the source states it, for students who have no graded rows to derive it from."""
    band: np.ndarray
    """Of monthly spending."""

    # What rules and plans read.
    majors: Facts
    """All that are declared, as positions in the catalogue, each with its catalogue year."""
    attributes: dict[str, Facts]
    """The source's own values of major, program, level, career and campus."""
    test_scores: Facts
    overrides: dict[str, Facts]
    """Those in force. Read them with `overrides_of`."""
    load: np.ndarray
    """The credits that the student wants in a term."""
    catalog_year: np.ndarray
    graduates_soon: np.ndarray
    """Within a year of the target term's start, by `students.graduates_on`."""

    def __len__(self) -> int:
        return len(self.key)

    def __getitem__(self, students: slice | np.ndarray) -> StudentBatch:
        selected = {field.name: _select(getattr(self, field.name), students) for field in fields(self)}
        return StudentBatch(**selected)

    def choices(self, target: str) -> History:
        """What models learn from: the latest attempt at each item that a student has taken up."""
        return self.histories[target].choices

    def with_history(self, target: str, history: History) -> StudentBatch:
        return replace(self, histories=self.histories | {target: history})

    def overrides_of(self, action: str, target: str) -> Facts:
        """The items to allow, deny or pin, as positions in the catalogue. Rules are named by their IDs."""
        return self.overrides.get(override_key(action, target)) or Facts.none(len(self))

    @property
    def declared(self) -> Rows:
        """Students by majors: 1 for each that is declared."""
        return self.majors.rows()

    @cached_property
    def first_day(self) -> np.ndarray:
        """When each student first enrolled; NaN without a dated row."""
        courses = self.choices("course")
        days = np.where(courses.time == UNDATED, np.nan, courses.time)
        earliest = np.fmin.reduceat(np.append(days, np.nan), courses.indptr[:-1])
        return np.where(courses.lengths > 0, earliest, np.nan)

    @cached_property
    def level(self) -> np.ndarray:
        """The year of study, from 0. Where rows are dated it follows from them, so a cut moves it back."""
        if self.now is None:
            return self.stated_level
        years = (self.now - self.first_day + EARLY_START_DAYS) // YEAR
        years = np.clip(years, 0, YEARS_OF_STUDY - 1)
        return np.where(np.isnan(years), self.stated_level, years).astype(np.int32)


def override_key(action: str, target: str) -> str:
    return f"{action} {target}"


def _select(field: Any, students: slice | np.ndarray) -> Any:
    """Some of the students' part of one field."""
    if isinstance(field, dict):
        return {name: part[students] for name, part in field.items()}
    if isinstance(field, pa.Array):
        return field[students] if isinstance(students, slice) else field.take(students)
    if isinstance(field, np.ndarray | Facts):
        return field[students]
    return field
