"""From the students' wish lists and a snapshot to the rows of their schedules."""

import logging
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.academics.catalogue import column_for, numbers_in
from pipeline.academics.degrees.compiling import course_credits
from pipeline.data.schema import table_of
from pipeline.ids import draw, keys, positions
from pipeline.kernels.schedules import Wishes
from pipeline.planning.enrolments import Enrolments
from pipeline.planning.schedules.sections import Sections, build_sections
from pipeline.planning.schedules.wish_lists import FIRST_COURSE, WishLists

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Registration:
    """The target term's sections, and the students who ask for seats in them, in an order drawn by lot."""

    students: pa.Array
    courses: pa.Array
    sections: Sections
    wishes: Wishes

    @classmethod
    def of(
        cls,
        enrolments: Enrolments,
        lists: WishLists,
        listed_courses: pa.Array,
        default_load: float,
        seed: int,
    ) -> "Registration":
        """The lists hold positions in `listed_courses`, the catalogue of a model that may be older."""
        tables = enrolments.tables
        term = enrolments.term
        # Drawn anew for each term, so that nobody loses every tie for four years.
        lists = lists[np.argsort(draw(keys(lists.ids), f"seats-{term}-{seed}"))]
        courses = enrolments.course_ids
        credits = course_credits(enrolments.catalogue)
        sections = build_sections(tables["offerings"], term, courses, credits)

        booked = enrolments.rows.filter(enrolments.booked)
        booked = booked.filter(pc.is_in(booked["student_id"], value_set=lists.ids))
        student = positions(booked["student_id"], lists.ids)
        course = positions(booked["course_id"], courses)
        own_credits = numbers_in(booked["credits"], np.float64)
        row_credits = np.where(np.isnan(own_credits), credits[course], own_credits)
        loads = numbers_in(
            column_for(table_of(tables, "students"), "student_id", lists.ids, "load"), np.float64
        )
        loads = np.where(np.isnan(loads), default_load, loads)
        if np.median(credits) > default_load and (loads == default_load).any():
            log.warning(
                "Most courses have more hours than planning.load, and so fit in no schedule. Raise it."
            )

        position_now = np.append(positions(listed_courses, courses), np.int32(-1))
        used_places = slice(np.flatnonzero((lists.courses >= 0).any(axis=0)).max(initial=0) + 1)
        wishes = Wishes(
            courses=position_now[lists.courses[:, used_places]],
            values=lists.values[:, used_places].astype(np.float64),
            needs=lists.needs[:, used_places].copy(),
            bars=lists.bars[:, used_places].copy(),
            room=loads - _booked_credits(len(lists), student, course, row_credits),
            busy=sections.booked_times(len(lists), student, course, booked["section_id"].combine_chunks()),
            floor=np.where(np.bincount(student, minlength=len(lists)) > 0, 0, FIRST_COURSE),
        )
        return cls(lists.ids, courses, sections, wishes)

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
