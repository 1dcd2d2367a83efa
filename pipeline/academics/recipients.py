"""Who is owed a list."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from pipeline.academics.calendar import NEVER, UNDATED, day_numbers
from pipeline.academics.catalogue import column_for
from pipeline.academics.point_in_time import PointInTime, row_days
from pipeline.data.schema import TARGETS, Tables, table_of
from pipeline.ids import positions


@dataclass(frozen=True)
class Exclusions:
    """Why students get no list: each a flag for each student."""

    opted_out: np.ndarray
    unlisted: np.ndarray
    inactive: np.ndarray
    graduated: np.ndarray
    long_absent: np.ndarray

    def in_words(self) -> dict[str, np.ndarray]:
        return {
            "the student has opted out": self.opted_out,
            "the student has left: they are not in the table students": self.unlisted,
            "the student is not active": self.inactive,
            "the student graduates before the target term": self.graduated,
            "the student has no row in the source's last two years": self.long_absent,
        }


def exclusions(tables: Tables, ids: pa.Array, point_in_time: PointInTime) -> Exclusions:
    students = table_of(tables, "students")
    is_listed = positions(ids, students["student_id"].combine_chunks()) >= 0
    active = column_for(students, "student_id", ids, "active")
    opt_out = column_for(students, "student_id", ids, "opt_out")
    graduates_on = day_numbers(column_for(students, "student_id", ids, "graduates_on"), missing=NEVER)
    last_seen = _last_seen(tables, ids, point_in_time)
    absent = (last_seen != UNDATED) & (last_seen < point_in_time.active_since)
    return Exclusions(
        opted_out=np.asarray(opt_out.fill_null(False)),
        unlisted=~is_listed & ("students" in tables),
        inactive=~np.asarray(active.fill_null(True)),
        graduated=graduates_on < point_in_time.first_day,
        long_absent=absent & np.asarray(active.is_null()),
    )


def owed_a_list(tables: Tables, ids: pa.Array, point_in_time: PointInTime) -> np.ndarray:
    """The positions in `ids` of the students who get lists."""
    flags = list(exclusions(tables, ids, point_in_time).in_words().values())
    return np.flatnonzero(~np.any(flags, axis=0))


def why_no_list(tables: Tables, ids: pa.Array, point_in_time: PointInTime) -> list[str | None]:
    """For each student, why they get no list; None for those who get one."""
    reasons = exclusions(tables, ids, point_in_time).in_words()
    return [
        next((reason for reason, applies in reasons.items() if applies[student]), None)
        for student in range(len(ids))
    ]


def _last_seen(tables: Tables, ids: pa.Array, point_in_time: PointInTime) -> np.ndarray:
    """The day of each student's latest row; UNDATED for those who have none."""
    last_seen = np.full(len(ids), UNDATED, np.int32)
    for target, names in TARGETS.items():
        rows = table_of(tables, names.interactions)
        student = positions(rows["student_id"], ids)
        days = row_days(rows, target, point_in_time.calendar)
        if target == "course":
            # An entrant's transfer credit may be dated by the years in which it was earned.
            transferred = positions(rows["status"], pa.array(["transferred"])) >= 0
            days[transferred] = UNDATED
        np.maximum.at(last_seen, student[student >= 0], days[student >= 0])
    return last_seen
