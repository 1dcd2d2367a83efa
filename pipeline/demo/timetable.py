"""Which courses run in each term, in which sections, at what times and with how many seats."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from pipeline.demo.calendar import Term, term_ids
from pipeline.demo.catalogue import course_ids
from pipeline.demo.curriculum import INTRO, METHODS, NONE, TOPIC_TERMS, Course, Curriculum
from pipeline.demo.dice import Dice

COMPONENTS = ("lecture", "lab")
LECTURE, LAB = range(len(COMPONENTS))
MOST_SECTIONS = 4  # Of one component.
FULL_SHARE = 0.07


@dataclass(frozen=True)
class Meeting:
    """A weekly time. An online section has none."""

    days: str | None = None
    start: str | None = None
    end: str | None = None

    def clashes_with(self, other: Meeting) -> bool:
        if not (self.days and self.start and self.end and other.days and other.start and other.end):
            return False
        share_a_day = bool(set(self.days) & set(other.days))
        return share_a_day and self.start < other.end and other.start < self.end


LECTURE_TIMES = [
    *(Meeting("MWF", f"{hour:02}:00", f"{hour:02}:50") for hour in range(8, 17)),
    *(Meeting("TR", f"{hour:02}:00", f"{hour + 1:02}:15") for hour in (8, 11, 14, 17)),
    *(Meeting("TR", f"{hour:02}:30", f"{hour + 1:02}:45") for hour in (9, 12, 15)),
    Meeting(),
]
LAB_TIMES = [Meeting(day, f"{hour}:00", f"{hour + 1}:50") for day in "MTWRF" for hour in (13, 15, 18)]
MEETINGS = LECTURE_TIMES + LAB_TIMES


class Timetable(NamedTuple):
    """Sections lie in order of course and component. Terms and courses are given by position."""

    offered: np.ndarray  # By term and course.
    first_section: np.ndarray  # By course and component.
    section_count: np.ndarray  # By course and component.
    course: np.ndarray  # By section.
    component: np.ndarray  # By section.
    ordinal: np.ndarray  # By section: its place among those of its component.
    meeting: np.ndarray  # By term and section: a position in MEETINGS.
    clashes: np.ndarray  # By meeting and meeting.


def plan_timetable(curriculum: Curriculum, seed: int, terms: list[Term]) -> Timetable:
    """The sections of every course, with new times in each term."""
    section_count = np.array([_count_sections(course) for course in curriculum.courses])
    counts = section_count.ravel()
    first_section = (np.cumsum(counts) - counts).reshape(section_count.shape)
    course, component = np.divmod(np.repeat(np.arange(len(counts)), counts), len(COMPONENTS))
    ordinal = np.arange(len(course)) - first_section[course, component]

    serial = np.array([each.serial for each in curriculum.courses])
    is_lab_course = np.array([each.is_lab for each in curriculum.courses])
    meets_in_lab = (component == LAB) | is_lab_course[course]
    dice = Dice(seed, serial[course] * len(COMPONENTS) + component)
    meetings = []
    for term in terms:
        # The sections of one component are spread over the week, four times apart.
        turn = dice.below(f"time {term.term_id}", len(LECTURE_TIMES) * len(LAB_TIMES)) + 4 * ordinal
        lab_time = len(LECTURE_TIMES) + turn % len(LAB_TIMES)
        meetings.append(np.where(meets_in_lab, lab_time, turn % len(LECTURE_TIMES)))

    return Timetable(
        offered=np.array([[_runs_in(each, term) for each in curriculum.courses] for term in terms]),
        first_section=first_section,
        section_count=section_count,
        course=course,
        component=component,
        ordinal=ordinal,
        meeting=np.stack(meetings),
        clashes=np.array([[one.clashes_with(other) for other in MEETINGS] for one in MEETINGS]),
    )


def _count_sections(course: Course) -> tuple[int, int]:
    if course.place == INTRO or course.is_lab:
        lectures = MOST_SECTIONS
    elif course.level == 0 or course.is_core:
        lectures = 2
    else:
        lectures = 1
    labs = 3 if course.has_lab_sections else 0
    return lectures, labs


def _runs_in(course: Course, term: Term) -> bool:
    if term.minor:
        return course.place in (INTRO, METHODS) or course.is_lab
    if course.place == NONE:
        return course.debut <= term.number < course.debut + TOPIC_TERMS
    return course.season in (NONE, term.number % 2)


def section_ids(timetable: Timetable) -> pa.Array:
    """Each section's ID, which is unique within its course."""
    prefixes = [COMPONENTS[component][:3].upper() for component in timetable.component]
    return pa.array([f"{prefix}{n + 1}" for prefix, n in zip(prefixes, timetable.ordinal, strict=True)])


def seats_left(
    timetable: Timetable, dice: Dice, term: Term, last_year: np.ndarray, booked: np.ndarray
) -> np.ndarray:
    """The seats left in each section of the coming term.

    A course is planned for about the takers that it had `last_year`, less those `booked` in each section.
    `dice` throws for each course.
    """
    typical = np.median(last_year[last_year > 0])
    expected = np.where(last_year > 0, last_year, typical)
    planned = expected * (0.8 + 0.8 * dice.uniform(f"seats {term.term_id}")) + 5
    sections = timetable.section_count[timetable.course, timetable.component]
    capacity = np.ceil(planned[timetable.course] / sections).astype(np.int64)
    # A course is full when its lectures are, though its labs still have room.
    is_full = dice.chance(f"full {term.term_id}", FULL_SHARE)[timetable.course]
    capacity[is_full & (timetable.component == LECTURE)] = 0
    return np.maximum(capacity - booked, 0)


def offerings_table(
    curriculum: Curriculum, timetable: Timetable, terms: list[Term], seats: np.ndarray
) -> pa.Table:
    """A row for each section in each term. Only the coming term has seats."""
    term, section = np.nonzero(timetable.offered[:, timetable.course])
    meeting = timetable.meeting[term, section]
    return pa.table(
        {
            "course_id": pa.array(course_ids(curriculum)).take(timetable.course[section]),
            "term_id": term_ids(terms).take(term),
            "seats_left": pa.array(seats[section], mask=term < len(terms) - 1),
            "section_id": section_ids(timetable).take(section),
            "component": pa.array(COMPONENTS).take(timetable.component[section]),
            "days": pa.array([each.days for each in MEETINGS]).take(meeting),
            "start_time": pa.array([each.start for each in MEETINGS]).take(meeting),
            "end_time": pa.array([each.end for each in MEETINGS]).take(meeting),
        }
    )
