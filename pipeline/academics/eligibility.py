"""Eligibility: what each student may be recommended."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pipeline.academics.course_rules import CourseRules
from pipeline.academics.students import UNDATED, History, State, StudentBatch
from pipeline.kernels.eligibility import (
    BOOKED,
    GRADE_TO_COME,
    HELD,
    NOTHING,
    SAME_TERM,
    EligibilityCode,
    bar_own,
    bar_unprepared,
)
from pipeline.kernels.products import rows_of


@dataclass(frozen=True)
class Eligibility:
    target: str
    closed: np.ndarray
    """Each item's standing before any student is considered."""
    course_rules: CourseRules | None = None
    """Without them, only the student's own choices are barred."""

    def standing(self, batch: StudentBatch) -> np.ndarray:
        """A `Standing` for each student and item."""
        standing = np.empty((len(batch), len(self.closed)), np.int8)
        standing[:] = self.closed
        if self.course_rules is None:
            choices = batch.choices(self.target)
            standing[choices.student, choices.item] = EligibilityCode.IN_RECORD
            return standing
        history, equivalents = batch.histories[self.target], rows_of(self.course_rules.equivalents)
        promises = _promises(history, batch.now)
        holds = np.where((history.state == State.FAILED) | (history.state == State.WITHDRAWN), 0, HELD)
        holds[(promises == SAME_TERM) | (history.state == State.WAITLISTED)] = BOOKED
        bar_own(history.rows(holds), equivalents, self.course_rules.repeatable, standing)
        if self.target == "major":
            declared = np.flatnonzero(batch.major >= 0)
            standing[declared, batch.major[declared]] = EligibilityCode.IN_RECORD
        if len(self._gated):
            # A pass with no mark, such as transfer credit, meets any minimum.
            marks = np.where(history.state == State.PASSED, np.nan_to_num(history.mark, nan=100), -1)
            needs = self.course_rules.prerequisites
            arrays = needs.groups, needs.options, needs.required, needs.min_mark, needs.concurrent
            bar_unprepared(history.rows(marks), promises, equivalents, self._gated, arrays, standing)
        return standing

    @cached_property
    def _gated(self) -> np.ndarray:
        assert self.course_rules
        return np.flatnonzero((np.diff(self.course_rules.prerequisites.groups) > 0) & (self.closed <= 0))


def _promises(history: History, day: int | None) -> np.ndarray:
    now = UNDATED if day is None else day
    upcoming = history.state == State.UPCOMING
    pending, in_target_term = history.state == State.PENDING, (history.time == now) & (now != UNDATED)
    alongside = (history.state == State.REGISTERED) | ((upcoming | pending) & in_target_term)
    earlier = pending | (upcoming & (history.time < now))
    return np.select([alongside, earlier], [SAME_TERM, GRADE_TO_COME], NOTHING).astype(np.int8)
