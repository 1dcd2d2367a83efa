"""The attempts in students' records that can count toward a degree."""

import numpy as np

from pipeline.academics.degrees.rules import DegreeRules
from pipeline.academics.history import History, State
from pipeline.academics.progress import BEST_MARK
from pipeline.kernels.degrees.formulation import FIRST_ATTEMPT, REPEAT_TAKEN
from pipeline.kernels.degrees.lots import IN_PROGRESS_COST, PASSED_COST, Holdings
from pipeline.kernels.products import offsets

UNDER_WAY = (State.PENDING, State.REGISTERED, State.UPCOMING)


def holdings_of(rules: DegreeRules, history: History) -> Holdings:
    """Of each course, the best pass and an attempt under way; of a repeatable course, every one of both.

    Two-way equivalents are one course.
    """
    rows = counting_rows(history)
    under_way = history.state[rows] != State.PASSED
    student = history.student[rows]
    item = history.item[rows]
    course = rules.family[item]
    mark = marks_of(history)[rows]
    credits = attempt_credits(rules, history)[rows]

    order = np.lexsort((-credits, -mark, under_way, course, student))
    pair = (student.astype(np.int64) << 32 | course)[order]
    first = np.diff(pair, prepend=-1) != 0
    first_under_way = np.diff(under_way[order].astype(np.int8), prepend=0) > 0
    repeatable = rules.repeatable[item[order]]
    counts = first | first_under_way | repeatable
    kept = order[counts]
    return Holdings(
        indptr=offsets(np.bincount(student[kept], minlength=len(history.lengths))),
        item=item[kept].astype(np.int64),
        course=course[kept],
        credits=credits[kept],
        mark=mark[kept].astype(np.float64),
        cost=np.where(under_way[kept], float(IN_PROGRESS_COST), float(PASSED_COST)),
        attempt=np.where(repeatable & ~first, REPEAT_TAKEN, FIRST_ATTEMPT)[counts],
    )


def counting_rows(history: History) -> np.ndarray:
    """The rows that are passed or under way. Of the rows for the sections of one attempt, only the first."""
    under_way = np.isin(history.state, UNDER_WAY)
    same_attempt = np.zeros(len(under_way), bool)
    same_attempt[1:] = under_way[:-1]
    for column in (history.student, history.item, history.time):
        same_attempt[1:] &= column[1:] == column[:-1]
    return np.flatnonzero((under_way & ~same_attempt) | (history.state == State.PASSED))


def marks_of(history: History) -> np.ndarray:
    """A pass with no mark, such as transfer credit, meets any minimum. So does a course under way."""
    return np.where(history.state == State.PASSED, np.fmin(history.mark, BEST_MARK), BEST_MARK)


def attempt_credits(rules: DegreeRules, history: History) -> np.ndarray:
    """Each attempt's own credits, else its course's."""
    usual = rules.credits[history.item]
    if history.credits is None:
        return usual
    return np.where(np.isnan(history.credits), usual, history.credits.astype(np.float64).round(2))
