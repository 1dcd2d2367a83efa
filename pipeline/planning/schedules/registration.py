"""The target term's sections, and what each student has booked and has room for."""

import logging
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.academics.catalogue import column_for, numbers_in
from pipeline.academics.degrees.compiling import course_credits
from pipeline.data.schema import conform, table_of
from pipeline.ids import draw, keys, positions
from pipeline.kernels.schedules import Wishes
from pipeline.planning.enrolments import Enrolments
from pipeline.planning.schedules.sections import Sections, build_sections
from pipeline.planning.schedules.wish_lists import FIRST_COURSE, WishLists

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Registration:
    """The students are in an order drawn by lot."""

    students: pa.Array
    courses: pa.Array
    sections: Sections
    listed: np.ndarray
    """For each course that wish lists can hold, its position in `courses`, or -1."""
    room: np.ndarray
    busy: np.ndarray
    floor: np.ndarray
    """These three are as in `Wishes`."""

    @classmethod
    def of(
        cls,
        enrolments: Enrolments,
        students: pa.Array,
        listed_courses: pa.Array,
        default_load: float,
        seed: int,
    ) -> Registration:
        """Wish lists hold positions in `listed_courses`, the catalogue of a model that may be older."""
        tables = enrolments.tables
        # Drawn anew for each term, so that nobody loses every tie for four years.
        students = students.take(np.argsort(draw(keys(students), f"seats-{enrolments.term}-{seed}")))
        courses = enrolments.course_ids
        credits = course_credits(enrolments.catalogue)
        sections = build_sections(tables["offerings"], enrolments.term, courses, credits)

        booked = conform("enrollments", enrolments.rows.filter(enrolments.booked))
        booked = booked.filter(pc.is_in(booked["student_id"], value_set=students))
        student = positions(booked["student_id"], students)
        course = positions(booked["course_id"], courses)
        own_credits = numbers_in(booked["credits"], np.float64)
        row_credits = np.where(np.isnan(own_credits), credits[course], own_credits)
        loads = numbers_in(
            column_for(table_of(tables, "students"), "student_id", students, "load"), np.float64
        )
        if np.median(credits) > default_load and np.isnan(loads).any():
            log.warning(
                "Most courses have more hours than planning.load, and so fit in no schedule. Raise it."
            )
        loads = np.where(np.isnan(loads), default_load, loads)
        return cls(
            students=students,
            courses=courses,
            sections=sections,
            listed=positions(listed_courses, courses),
            room=(loads - _booked_credits(len(students), student, course, row_credits)).round(2),
            busy=sections.booked_times(len(students), student, course, booked["section_id"].combine_chunks()),
            floor=np.where(np.bincount(student, minlength=len(students)) > 0, 0, FIRST_COURSE),
        )

    def wishes(self, students: np.ndarray, lists: WishLists) -> Wishes:
        """Of the students at these positions, from their lists in the same order."""
        lists.check_students(self.students.take(students))
        used = slice(np.flatnonzero((lists.courses >= 0).any(axis=0)).max(initial=0) + 1)
        return Wishes(
            courses=np.ascontiguousarray(np.append(self.listed, np.int32(-1))[lists.courses[:, used]]),
            values=np.ascontiguousarray(lists.values[:, used], np.float64),
            needs=np.ascontiguousarray(lists.needs[:, used]),
            bars=np.ascontiguousarray(lists.bars[:, used]),
            room=self.room[students],
            busy=self.busy[students],
            floor=self.floor[students],
        )

    def rows(self, held: np.ndarray) -> pa.Table:
        """From `Allocation.sections`."""
        student, slot = np.nonzero(held >= 0)
        section = held[student, slot]
        return pa.table(
            {
                "student_id": self.students.take(student),
                "course_id": self.courses.take(self.sections.courses[section]),
                "section_id": self.sections.ids.take(section),
                "component": self.sections.components.take(section).fill_null(""),
            }
        )


def _booked_credits(
    students: int, student: np.ndarray, course: np.ndarray, credits: np.ndarray
) -> np.ndarray:
    """A course counts once, however many of its sections are booked."""
    rows = pa.table({"student": student, "course": course, "credits": credits})
    courses = rows.group_by(["student", "course"]).aggregate([("credits", "max")])
    return np.bincount(courses["student"].to_numpy(), courses["credits_max"].to_numpy(), students)
