"""What one student holds of a curriculum's courses, and what they could still take."""

from typing import NamedTuple

import numpy as np
from numba import njit
from numba.extending import register_jitable

from pipeline.kernels.degrees.formulation import (
    FIRST_ATTEMPT,
    REPEAT_TO_TAKE,
    Lots,
    RuleTree,
)

PASSED_COST, IN_PROGRESS_COST, CREDIT_COST = 0, 1, 1000
"""An audit asks for the fewest further credits, and then leans on the fewest courses in progress."""
TIE_BREAK = 0.004
MOST_REPEATS = 12


class Choices(NamedTuple):
    """Each curriculum's courses, in sets that have the same credits and are accepted by the same rules."""

    first_choice: np.ndarray
    course: np.ndarray
    """One course of the set."""
    size: np.ndarray
    credits: np.ndarray
    repeatable: np.ndarray
    highest_min_mark: np.ndarray
    least_breadth: np.ndarray
    entry_choice: np.ndarray
    """The set of each entry of the rule tree."""


class Holdings(NamedTuple):
    """The attempts that can count, sorted by student and course."""

    indptr: np.ndarray
    item: np.ndarray
    """The course that was taken."""
    course: np.ndarray
    """The first of its two-way equivalents."""
    credits: np.ndarray
    mark: np.ndarray
    cost: np.ndarray
    attempt: np.ndarray


@njit(cache=True, nogil=True)
def audit_lots(tree: RuleTree, choices: Choices, curriculum: int, holdings: Holdings, student: int) -> Lots:
    """What the student holds of the curriculum's courses, and all that they could still take."""
    start = tree.first_entry[curriculum]
    accepted = tree.entry_course[start : tree.first_entry[curriculum + 1]]
    first_choice = choices.first_choice[curriculum]
    untaken = choices.size[first_choice : choices.first_choice[curriculum + 1]].copy()
    stop = holdings.indptr[student + 1]
    most = 2 * (stop - holdings.indptr[student] + len(untaken))
    lots = Lots(
        np.empty(most, np.int64),
        np.full(most, -1),
        np.ones(most),
        np.empty(most),
        np.full(most, np.inf),
        np.empty(most),
        np.full(most, FIRST_ATTEMPT),
        np.arange(most),
    )
    size = 0
    first_attempt = -1
    for held in range(holdings.indptr[student], stop):
        course = holdings.course[held]
        entry = _position(accepted, course)
        if entry < 0:
            continue
        choice = choices.entry_choice[start + entry]
        if first_attempt < 0 or lots.course[first_attempt] != course:
            first_attempt = size
            untaken[choice - first_choice] -= 1
        _put(lots, size, course, holdings.credits[held], holdings.cost[held])
        lots.item[size] = holdings.item[held]
        lots.mark[size] = holdings.mark[held]
        lots.attempt[size] = holdings.attempt[held]
        if holdings.attempt[held] == FIRST_ATTEMPT:
            lots.rival[size] = first_attempt
        size += 1
        if first_attempt == size - 1 and holdings.mark[held] < choices.highest_min_mark[choice]:
            # The pass is too low for some rule, so the course may be taken again.
            _put(lots, size, course, choices.credits[choice], _price(choices, choice))
            lots.rival[size] = first_attempt
            size += 1
    for choice in range(first_choice, first_choice + len(untaken)):
        credits = choices.credits[choice]
        if untaken[choice - first_choice]:
            _put(lots, size, choices.course[choice], credits, _price(choices, choice))
            lots.size[size] = untaken[choice - first_choice]
            size += 1
        if choices.repeatable[choice]:
            _put(lots, size, choices.course[choice], credits, _price(choices, choice))
            lots.size[size] = MOST_REPEATS
            lots.attempt[size] = REPEAT_TO_TAKE
            size += 1
    return Lots(
        lots.course[:size],
        lots.item[:size],
        lots.size[:size],
        lots.credits[:size],
        lots.mark[:size],
        lots.cost[:size],
        lots.attempt[:size],
        lots.rival[:size],
    )


@njit(cache=True, nogil=True)
def audit_keys(
    tree: RuleTree, choices: Choices, curricula: np.ndarray, holdings: Holdings, students: np.ndarray
) -> np.ndarray:
    """For pairs of a curriculum and a student, a 64-bit hash of all that decides the credits to go."""
    keys = np.empty(len(students), np.int64)
    for pair, curriculum in enumerate(curricula):
        start = tree.first_entry[curriculum]
        accepted = tree.entry_course[start : tree.first_entry[curriculum + 1]]
        key = curriculum + 1
        previous = -1
        for held in range(holdings.indptr[students[pair]], holdings.indptr[students[pair] + 1]):
            course = holdings.course[held]
            entry = _position(accepted, course)
            if entry < 0:
                continue
            choice = choices.entry_choice[start + entry]
            mark = min(holdings.mark[held], choices.highest_min_mark[choice])
            attempt = 2 * holdings.attempt[held] + (course == previous)
            for part in (choice, attempt, int(mark * 2**24), int(holdings.credits[held] * 2**24)):
                key = (key ^ part ^ key >> 32) * 0x5851F42D4C957F2D + 1
            previous = course
        keys[pair] = key
    return keys


@register_jitable
def _position(courses: np.ndarray, course: int) -> int:
    """The course's first place among sorted courses, or -1."""
    place = np.searchsorted(courses, course)
    return place if place < len(courses) and courses[place] == course else -1  # type: ignore[return-value]


@register_jitable
def _put(lots: Lots, lot: int, course: int, credits: float, cost: float) -> None:
    lots.course[lot] = course
    lots.credits[lot] = credits
    lots.cost[lot] = cost


@register_jitable
def _price(choices: Choices, choice: int) -> float:
    """Even a course without credits is dearer than one in progress.

    A tie goes to the broader rule's courses, so what a student holds meets the rules with least choice.
    """
    whole = max(np.rint(CREDIT_COST * choices.credits[choice]), CREDIT_COST / 10)
    return whole + TIE_BREAK / np.sqrt(1 + choices.least_breadth[choice])


@njit(cache=True, nogil=True)
def credits_to_take(lots: Lots, values: np.ndarray) -> float:
    """The credits of the solution's courses that are neither passed nor in progress."""
    total = 0.0
    for lot, cost in enumerate(lots.cost):
        if cost > IN_PROGRESS_COST:
            total += lots.credits[lot] * values[lot]
    return np.round(total, 2)
