"""The rules that the simulated students register under. Compiled; courses and students are records."""

from typing import Any

import numpy as np
from numba import njit

from pipeline.demo.curriculum import MIN_GRADE, MIN_SCORE, NONE
from pipeline.demo.names import GRADUATE
from pipeline.demo.people import DECLARED_BY

Record = Any  # One element of a NumPy record array.

# In rising order of what they allow. Transfer credit has no grade, and meets any minimum.
GRADES = ("W", "F", "P", "D", "C-", "C", "C+", "B-", "B", "B+", "A-", "A", None)
WITHDRAWN = GRADES.index("W")
FAILED = GRADES.index("F")
PASSED = GRADES.index("P")
GOOD = GRADES.index(MIN_GRADE)
TRANSFERRED = GRADES.index(None)
GRADUATE_YEAR = 5


@njit(cache=True)
def may_take(
    course: Record, position: int, student: Record, step: int, credits: int, best: np.ndarray
) -> bool:
    """Whether a student with these credits and best grades may register, `step` main terms in."""
    is_done = best[position] >= (GOOD if course.is_core else PASSED)
    if is_done and not course.repeatable:
        return False
    if position == student.dismissed:
        return False
    if course.barred_by != NONE and best[course.barred_by] >= PASSED:
        return False
    if position == student.waived:
        return True
    return _is_prepared(course, student, best) and _is_admitted(course, student, step, credits)


@njit(cache=True)
def _is_prepared(course: Record, student: Record, best: np.ndarray) -> bool:
    needed = GOOD if course.needs_grade else PASSED
    if course.required == NONE or best[course.required] >= needed:
        return True
    if course.alternative != NONE and best[course.alternative] >= needed:
        return True
    return course.by_placement and student.test_score >= MIN_SCORE


@njit(cache=True)
def _is_admitted(course: Record, student: Record, step: int, credits: int) -> bool:
    is_graduate = student.career == GRADUATE
    in_major = not is_graduate and course.subject in (student.home, student.second_home)
    year = GRADUATE_YEAR if is_graduate else step // 2 + 1
    if course.majors_only and not (in_major and step >= DECLARED_BY):
        return False
    if course.not_for_majors and in_major:
        return False
    return (
        course.program in (NONE, student.program)
        and course.career in (NONE, student.career)
        and course.campus in (NONE, student.campus)
        and year >= course.min_year
        and credits >= course.min_credits
        and not course.needs_consent
    )


@njit(cache=True)
def overlap(courses: np.ndarray, one: int, other: int) -> bool:
    """Whether two courses cover the same ground, so that nobody takes both in one term."""
    if one == other:
        return True
    if other in (courses[one].counts_as, courses[one].barred_by):
        return True
    return one in (courses[other].counts_as, courses[other].barred_by)
