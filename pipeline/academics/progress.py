"""What students' attempts give them toward the rules: seats, marks, grades to come and credits."""

import numpy as np

from pipeline.academics.calendar import UNDATED
from pipeline.academics.course_rules import CourseRules
from pipeline.academics.history import History, State
from pipeline.academics.students import StudentBatch
from pipeline.kernels.eligibility import BOOKED, FREE, HELD
from pipeline.kernels.prerequisites import GRADE_TO_COME, NO_MARK, SAME_TERM, UNDER_WAY, UNSUCCESSFUL, Records
from pipeline.kernels.products import Rows
from pipeline.kernels.steps import last_of_each

BEST_MARK = 100

# What an attempt in each state gives: outside the target term, and in it.
# fmt: off
HOLDS = {
    State.PASSED:     (HELD,   HELD),
    State.PENDING:    (HELD,   BOOKED),
    State.REGISTERED: (BOOKED, BOOKED),
    State.FAILED:     (FREE,   FREE),
    State.WITHDRAWN:  (FREE,   FREE),
    State.LAPSED:     (FREE,   FREE),
    State.UPCOMING:   (HELD,   BOOKED),
    State.WAITLISTED: (BOOKED, BOOKED),
}
FLAGS = {
    State.PASSED:     (0,                         0),
    State.PENDING:    (UNDER_WAY | GRADE_TO_COME, UNDER_WAY | SAME_TERM),
    State.REGISTERED: (UNDER_WAY | SAME_TERM,     UNDER_WAY | SAME_TERM),
    State.FAILED:     (UNSUCCESSFUL,              UNSUCCESSFUL),
    State.WITHDRAWN:  (UNSUCCESSFUL,              UNSUCCESSFUL),
    State.LAPSED:     (UNSUCCESSFUL,              UNSUCCESSFUL),
    State.UPCOMING:   (UNDER_WAY | GRADE_TO_COME, UNDER_WAY | SAME_TERM),
    State.WAITLISTED: (UNDER_WAY,                 UNDER_WAY),
}
# fmt: on


def holds_of(batch: StudentBatch, target: str) -> Rows:
    """Students by items: how each attempt holds its item."""
    history = batch.histories[target]
    return history.rows(_look_up(HOLDS, history, batch.now))


def records_of(batch: StudentBatch, rules: CourseRules) -> Records:
    """What the students have toward prerequisites."""
    history = batch.histories["course"]
    # A pass with no mark, such as transfer credit, meets any minimum.
    marks = np.where(history.state == State.PASSED, np.fmin(history.mark, BEST_MARK), np.float32(NO_MARK))
    flags = _look_up(FLAGS, history, batch.now)
    # The grade of a course that is booked for a later term comes too late.
    too_late = (history.state == State.UPCOMING) & (history.time >= (batch.now or UNDATED))
    flags[too_late] &= ~GRADE_TO_COME
    return Records(history.rows(marks), flags, rules.prerequisites.scores(batch.test_scores))


def credits_of(batch: StudentBatch, rules: CourseRules) -> np.ndarray:
    """Each student's credits, earned or in progress. A course counts once, unless it is repeatable."""
    history = batch.histories["course"]
    assert history.credits is not None
    earning = history.state <= State.PENDING
    counted = last_of_each(history.indptr, history.item, earning)

    # Rows that share their course and time with the next are sections of one attempt.
    repeats = earning & rules.repeatable[history.item]
    same_course = (history.student[:-1] == history.student[1:]) & (history.item[:-1] == history.item[1:])
    repeats[:-1] &= ~(same_course & (history.time[:-1] == history.time[1:]))

    credits = np.where(counted | repeats, np.fmax(history.credits, 0), 0)
    # Rounded, since thirds of a credit would otherwise fall just short of a whole number.
    return np.bincount(history.student, credits, len(batch)).round(3).astype(np.float32)


def _look_up(table: dict[State, tuple[int, int]], history: History, now: int | None) -> np.ndarray:
    by_state = np.array([table[state] for state in State], np.int8)
    in_target_term = history.time == now if now is not None else False
    return by_state.take(2 * history.state + in_target_term)
