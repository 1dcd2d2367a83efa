"""The rows of `enrollments` that ask for a seat: in the past, or in the target term."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from pipeline.academics.attempts import IGNORED, read_attempts
from pipeline.academics.calendar import Calendar
from pipeline.academics.catalogue import Catalogue
from pipeline.academics.history import State
from pipeline.academics.point_in_time import PointInTime
from pipeline.data.schema import Tables, table_of
from pipeline.ids import positions


@dataclass(frozen=True)
class Enrolments:
    """A snapshot, read for one target term. Each array has a value for each row of `enrollments`.

    A student may have a row for each section of one course.
    """

    tables: Tables
    catalogue: Catalogue
    calendar: Calendar
    term: str | None
    course: np.ndarray
    time: np.ndarray
    past: np.ndarray
    """The student had a seat in an earlier term, or waited for one."""
    booked: np.ndarray
    """The student has a seat in the target term."""
    waitlisted: np.ndarray
    """The student waits for one."""

    @classmethod
    def read(
        cls, tables: Tables, catalogue: Catalogue, point_in_time: PointInTime, term: str | None
    ) -> Enrolments:
        rows = table_of(tables, "enrollments")
        attempts = read_attempts(rows, "course", catalogue, point_in_time)
        state = attempts.state
        course = positions(rows["course_id"], catalogue.items["course"].ids)
        # Credit from elsewhere never took a seat here.
        here = (course >= 0) & ~_equals(rows["status"], "transferred")
        coming = np.isin(state, (State.UPCOMING, State.WAITLISTED, State.REGISTERED))
        no_term = np.asarray(rows["term_id"].is_null())
        for_target = coming if term is None else _equals(rows["term_id"], term) | (coming & no_term)

        waiting = _equals(rows["status"], "waitlisted")
        left = np.isin(state, (IGNORED, State.WITHDRAWN))
        return cls(
            tables=tables,
            catalogue=catalogue,
            calendar=point_in_time.calendar,
            term=term,
            course=course,
            time=attempts.time,
            past=here & ~for_target & ~coming & ((state != IGNORED) | (waiting & ~no_term)),
            booked=here & for_target & ~waiting & ~left,
            waitlisted=here & for_target & (state == State.WAITLISTED),
        )

    @property
    def rows(self) -> pa.Table:
        return table_of(self.tables, "enrollments")

    @property
    def course_ids(self) -> pa.Array:
        return self.catalogue.items["course"].ids

    def students_by_course(self, marked: np.ndarray) -> np.ndarray:
        """How many students have a marked row in each course."""
        pairs = pa.table({"student": self.rows["student_id"].filter(marked), "course": self.course[marked]})
        distinct_pairs = pairs.group_by(["student", "course"]).aggregate([])
        return np.bincount(distinct_pairs["course"].to_numpy(), minlength=len(self.course_ids))


def _equals(column: pa.ChunkedArray, value: str) -> np.ndarray:
    return positions(column, pa.array([value])) >= 0
