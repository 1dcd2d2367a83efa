"""Everyone's schedule: from their wish lists first, and then from further down the model's order."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from pipeline.ids import positions
from pipeline.kernels.products import owners, sparse
from pipeline.kernels.schedules import MOST_SECTIONS, Timetable, Wishes
from pipeline.planning.schedules.registration import Registration
from pipeline.planning.schedules.sharing import share_seats
from pipeline.planning.schedules.wish_lists import PLANNED, WishLists
from pipeline.ranking.student_rows import at_items

TRIES_TO_FILL = 3
"""For students with room for another course. Those with nothing are tried for as long as that helps."""

LookFurther = Callable[[pa.Array, np.ndarray, csr_array], WishLists]
"""Given students, the courses that have filled, and bonuses: wish lists with candidates among the others."""


def with_room(registration: Registration) -> np.ndarray:
    """The students who have room for any course that has seats."""
    timetable = registration.sections.timetable
    least_credits = timetable.credits[_has_seats(timetable)].min(initial=np.inf)
    return np.flatnonzero(registration.room >= least_credits)


def propose(registration: Registration, lists: WishLists, look_further: LookFurther) -> np.ndarray:
    """The registration's students by slots: their sections, padded with -1."""
    timetable = registration.sections.timetable
    students = with_room(registration)
    lists = lists[positions(registration.students.take(students), lists.ids)]
    wishes = registration.wishes(students, lists)
    held = np.full((len(registration.students), MOST_SECTIONS), -1, np.int32)
    held[students] = share_seats(timetable, wishes).sections

    tries = 0
    while True:
        tries += 1
        taken = _taken(registration, held[students])
        has_nothing = (held[students, 0] < 0) & (wishes.floor > 0) & (wishes.room > 0)
        has_room = wishes.room - taken @ timetable.credits >= np.median(timetable.credits)
        wanting = np.flatnonzero(has_nothing | (has_room & (tries <= TRIES_TO_FILL)))
        is_open = _has_seats(_with_seats_left(timetable, held))
        if not len(wanting) or not is_open.any():
            return held

        bonuses = _worth_keeping(lists, wishes, taken, len(registration.listed))[wanting]
        students = students[wanting]
        filled = ~np.append(is_open, False)[registration.listed]
        lists = look_further(registration.students.take(students), filled, bonuses)
        wishes = registration.wishes(students, lists)
        others = np.delete(held, students, axis=0)
        again = share_seats(_with_seats_left(timetable, others), wishes).sections
        if _fullness(registration, again) <= _fullness(registration, held[students]):
            return held
        held[students] = again


def _taken(registration: Registration, held: np.ndarray) -> csr_array:
    """Students by courses."""
    student, slot = np.nonzero(held >= 0)
    course = registration.sections.courses[held[student, slot]]
    return sparse(student, course, (len(held), len(registration.courses)))


def _fullness(registration: Registration, held: np.ndarray) -> tuple[int, float]:
    """How many students have a course, and their credits."""
    credits = _taken(registration, held) @ registration.sections.timetable.credits
    return int((held[:, 0] >= 0).sum()), float(credits.sum())


def _with_seats_left(timetable: Timetable, held: np.ndarray) -> Timetable:
    filled = np.bincount(held[held >= 0], minlength=len(timetable.seats))
    return timetable._replace(seats=timetable.seats - filled)


def _has_seats(timetable: Timetable) -> np.ndarray:
    """For each course, whether it is offered and every component has a seat."""
    courses = len(timetable.credits)
    full = np.bincount(owners(timetable.sections), timetable.seats) == 0
    has_full_component = np.bincount(owners(timetable.components), full, courses) > 0
    return (np.diff(timetable.components) > 0) & ~has_full_component


def _worth_keeping(lists: WishLists, wishes: Wishes, taken: csr_array, courses: int) -> csr_array:
    """As bonuses: the courses that students hold or need, each worth more than any further candidate."""
    needed = (wishes.courses >= 0) & (wishes.values > PLANNED)
    student, place = np.nonzero(needed | (at_items(taken, wishes.courses) > 0))
    values = np.maximum(wishes.values[student, place], PLANNED)
    return csr_array((values, (student, lists.courses[student, place])), shape=(len(lists), courses))
