"""A snapshot in the form that models learn from."""

from dataclasses import dataclass, replace
from datetime import date, datetime
from functools import cached_property

import numpy as np

from pipeline.academics.calendar import Calendar, build_calendar, target_term
from pipeline.academics.catalogue import Catalogue
from pipeline.academics.course_rules import CourseRules, build_course_rules
from pipeline.academics.degrees.compiling import build_degree_rules
from pipeline.academics.degrees.rules import DegreeRules
from pipeline.academics.facts import Facts
from pipeline.academics.history import State
from pipeline.academics.institutions import find_institutions
from pipeline.academics.point_in_time import PointInTime, locate
from pipeline.academics.record import encode, student_ids
from pipeline.academics.students import StudentBatch
from pipeline.data.schema import TARGETS, Tables


@dataclass(frozen=True)
class Dataset:
    """Everyone's records, with the catalogue, the calendar and each target's rules.

    It holds nothing that describes only today (the date, seats, who is active), so its digest stays the same
    through quiet nights.
    """

    catalogue: Catalogue
    calendar: Calendar
    course_rules: dict[str, CourseRules]
    students: StudentBatch
    degree_rules: DegreeRules | None = None

    @cached_property
    def institutions(self) -> np.ndarray | None:
        """Each course's institution. None where there is only one."""
        return find_institutions(self.students.histories["course"], self.catalogue.items["course"])


@dataclass(frozen=True)
class Encoded:
    """A dataset, with the day that it describes and the target term."""

    dataset: Dataset
    point_in_time: PointInTime
    term: str | None


def build_dataset(
    tables: Tables,
    catalogue: Catalogue,
    as_of: date,
    term: str | None = None,
    exported_at: datetime | None = None,
) -> Encoded:
    """What a night on `as_of` knows, of a source that was exported at `exported_at`, or else now.

    An older model's catalogue gives tonight's data in that model's positions.
    """
    calendar = build_calendar(tables, as_of)
    term = target_term(tables, calendar, as_of, term)
    point_in_time = locate(tables, calendar, catalogue.grades, as_of, term, exported_at)
    students = encode(tables, student_ids(tables), catalogue, point_in_time)
    now = _day_of_lists(students, point_in_time) if catalogue.dated else None
    course_rules = {target: build_course_rules(tables, catalogue, calendar, target) for target in TARGETS}
    degree_rules = build_degree_rules(tables, catalogue, course_rules["course"])
    dataset = Dataset(catalogue, calendar, course_rules, replace(students, now=now), degree_rules)
    return Encoded(dataset, replace(point_in_time, now=now), term)


def visible_to(target: str, batch: StudentBatch, catalogue: Catalogue) -> StudentBatch:
    """The batch less what would give away the choices that the target's models are to predict."""
    if target != "major":
        return batch
    telling = np.append(catalogue.names_major, False)[batch.program]
    return replace(
        batch,
        major=np.full_like(batch.major, -1),
        majors=Facts.none(len(batch)),
        program=np.where(telling, -1, batch.program),
    )


def _day_of_lists(students: StudentBatch, point_in_time: PointInTime) -> int:
    """The target term's start, else the day after the latest enrolment."""
    if point_in_time.target_start is not None:
        return point_in_time.target_start
    courses = students.histories["course"]
    return int(np.max(courses.time, where=courses.state < State.UPCOMING, initial=0)) + 1
