"""A snapshot in the form that models learn from."""

from dataclasses import dataclass, replace
from datetime import date

import numpy as np

from pipeline.academics.calendar import Calendar, build_calendar, day_number, target_term
from pipeline.academics.catalogue import Catalogue
from pipeline.academics.course_rules import CourseRules, build_course_rules
from pipeline.academics.record import PointInTime, encode, student_ids, written_later
from pipeline.academics.students import State, StudentBatch
from pipeline.data.schema import TARGETS, Tables


@dataclass(frozen=True)
class Dataset:
    """It holds nothing that describes only today (the date, seats, who is active), so its digest stays
    the same through quiet nights."""

    catalogue: Catalogue
    calendar: Calendar
    course_rules: dict[str, CourseRules]
    students: StudentBatch


@dataclass(frozen=True)
class Encoded:
    dataset: Dataset
    point_in_time: PointInTime
    term: str | None


def build_dataset(tables: Tables, catalogue: Catalogue, as_of: date, term: str | None = None) -> Encoded:
    """What a night on `as_of` knows. An older model's catalogue gives tonight's data in its positions."""
    calendar, today = build_calendar(tables), day_number(as_of)
    term = target_term(tables, calendar, as_of, term)
    backfill = written_later(tables, calendar, today)
    point_in_time = PointInTime(calendar, today, None, calendar.running(today) if backfill else None)
    batch = encode(tables, student_ids(tables), catalogue, point_in_time)
    if catalogue.dated:
        courses = batch.histories["course"]
        latest = int(np.max(courses.time, where=courses.state < State.UPCOMING, initial=0))
        start = calendar.start_of(term) if term else None
        point_in_time = replace(point_in_time, now=latest + 1 if start is None else start)
    course_rules = {target: build_course_rules(tables, catalogue, calendar, target) for target in TARGETS}
    return Encoded(
        Dataset(catalogue, calendar, course_rules, replace(batch, now=point_in_time.now)), point_in_time, term
    )


def visible_to(target: str, batch: StudentBatch, catalogue: Catalogue) -> StudentBatch:
    """The cohort less what would give the target's label away."""
    if target != "major":
        return batch
    telling = np.append(catalogue.names_major, False)[batch.program]
    return replace(batch, major=np.full_like(batch.major, -1), program=np.where(telling, -1, batch.program))
