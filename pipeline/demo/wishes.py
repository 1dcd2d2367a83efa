"""Why a student wants a course: the structure that a model can find, and the noise that it cannot."""

from typing import NamedTuple

import numpy as np
from numba import njit

from pipeline.demo.curriculum import NONE, Curriculum
from pipeline.demo.registration import PASSED, Record
from pipeline.demo.timetable import Timetable

SEQUEL, INSTRUCTOR, HOME, INTEREST, THEME, TOPIC, FAMOUS, NOISE = range(8)
MOTIVE_BOUNDS = np.cumsum([0.25, 0.11, 0.16, 0.13, 0.16, 0.09, 0.05])  # The rest is noise.


class Groups(NamedTuple):
    """Items by the value of an attribute: those of value v lie from starts[v] to starts[v + 1]."""

    starts: np.ndarray
    items: np.ndarray


class Pools(NamedTuple):
    """The courses that each motive draws from."""

    by_subject: Groups
    by_theme: Groups
    by_instructor: Groups
    topics_by_term: Groups
    standing: int
    subjects: int


def group_by(values: np.ndarray, least: int = 0) -> Groups:
    """Positions, grouped by their value. There are at least `least` groups."""
    sizes = np.bincount(values, minlength=least)
    starts = np.concatenate([[0], np.cumsum(sizes)])
    return Groups(starts, np.argsort(values, kind="stable"))


def course_pools(courses: np.ndarray, curriculum: Curriculum, timetable: Timetable) -> Pools:
    """Standing courses by their attributes, and special topics by the terms in which they run."""
    standing = courses[: curriculum.standing]
    term, topic = np.nonzero(timetable.offered[:, curriculum.standing :])
    by_term = group_by(term, len(timetable.offered))
    return Pools(
        by_subject=group_by(standing["subject"]),
        by_theme=group_by(standing["theme"]),
        by_instructor=group_by(standing["instructor"], courses["instructor"].max() + 1),
        topics_by_term=Groups(by_term.starts, curriculum.standing + topic[by_term.items]),
        standing=curriculum.standing,
        subjects=curriculum.subjects,
    )


@njit(cache=True)
def wish(
    student: Record, best: np.ndarray, recent: np.ndarray, term: int, courses: np.ndarray, pools: Pools
) -> int:
    """A course that the student thinks of, or NONE. `recent` holds their last main term's attempts."""
    motive = np.searchsorted(MOTIVE_BOUNDS, np.random.random())
    if motive in (SEQUEL, INSTRUCTOR):
        if len(recent) == 0:
            return NONE
        last = int(recent[np.random.randint(len(recent))].course)
        if motive == INSTRUCTOR:
            return _pick(pools.by_instructor, courses[last].instructor)
        once_more = best[last] < PASSED or courses[last].repeatable
        return last if once_more else courses[last].sequel
    if motive == HOME:
        return _pick(pools.by_subject, student.home)
    if motive == INTEREST:
        return _pick(pools.by_subject, student.interest)
    if motive == THEME:
        return _pick(pools.by_theme, student.theme)
    if motive == TOPIC:
        return _appealing_topic(student, term, courses, pools.topics_by_term)
    if motive == FAMOUS:
        # The introductions come first in the catalogue, and everyone has heard of the first few.
        return int(np.random.random() ** 3 * pools.subjects)
    if np.random.random() < 0.1:
        return _pick(pools.topics_by_term, term)
    return np.random.randint(pools.standing)


@njit(cache=True)
def _appealing_topic(student: Record, term: int, courses: np.ndarray, topics_by_term: Groups) -> int:
    for _ in range(4):
        topic = _pick(topics_by_term, term)
        if topic == NONE:
            break
        if (
            courses[topic].subject in (student.home, student.interest)
            or courses[topic].theme == student.theme
        ):
            return topic
    return NONE


@njit(cache=True)
def _pick(groups: Groups, value: int) -> int:
    start = groups.starts[value]
    end = groups.starts[value + 1]
    return groups.items[np.random.randint(start, end)] if start < end else NONE
