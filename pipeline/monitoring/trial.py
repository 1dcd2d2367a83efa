"""Comparing the two arms of a randomised trial."""

import math

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.academics.history import State
from pipeline.datasets.dataset import Dataset
from pipeline.ids import positions
from pipeline.monitoring.summary import Effect, TrialResult
from pipeline.ranking.popularity import SMALLEST_GROUP

POWER = 1.96 + 0.84
"""Standard errors: an effect of this size passes a 95% interval in 80% of trials."""
GRADED = 0.9
"""Credits passed are compared once this share of the term's enrolments has a result."""


def compare_arms(enrolled: pa.Table, data: Dataset, as_of: int) -> TrialResult | None:
    """`enrolled` is one term of one trial: each student's `arm`, and the `courses` of their first list.

    A later list would leave out what the student had booked by then, perhaps because of the lists.
    """
    trial = enrolled["trial"][0].as_py()
    term = enrolled["term_id"][0].as_py()
    student = positions(enrolled["student_id"], data.students.ids)
    enrolled = enrolled.filter(pa.array(student >= 0))
    is_shown = np.asarray(pc.equal(enrolled["arm"], "shown"), bool)
    shown = int(is_shown.sum())
    holdout = len(is_shown) - shown
    if min(shown, holdout) < SMALLEST_GROUP:
        return None
    # A share varies most at one half, so this holds whatever the share turns out to be.
    detectable = POWER * 0.5 * math.sqrt(1 / shown + 1 / holdout)
    start = data.calendar.start_of(term)
    measures = {}
    if start is not None and start <= as_of:
        measures = _measures(enrolled, student[student >= 0], data, start)
    effects = {name: effect(values[is_shown], values[~is_shown]) for name, values in measures.items()}
    return TrialResult(
        trial=trial, term=term, shown=shown, holdout=holdout, detectable=detectable, effects=effects
    )


def effect(shown: np.ndarray, holdout: np.ndarray) -> Effect:
    """By Welch's interval."""
    from scipy.stats import ttest_ind

    difference = shown.mean() - holdout.mean()
    interval = (difference, difference)
    if np.ptp(shown) or np.ptp(holdout):
        interval = ttest_ind(shown, holdout, equal_var=False).confidence_interval()
    return Effect(shown=shown.mean(), holdout=holdout.mean(), low=interval[0], high=interval[1])


def _measures(enrolled: pa.Table, students: np.ndarray, data: Dataset, start: int) -> dict[str, np.ndarray]:
    """By name, a number for each student in the trial. Those who took nothing count too."""
    history = data.students.histories["course"][students]
    taken = history.where((history.time == start) & (history.state <= State.LAPSED))
    if not len(taken.item):
        return {}
    courses = data.catalogue.items["course"].ids
    lists = enrolled["courses"].combine_chunks()
    listed = np.asarray(pc.list_parent_indices(lists), np.int64) * (len(courses) + 1) + positions(
        lists.flatten(), courses
    )
    was_listed = np.isin(taken.student.astype(np.int64) * (len(courses) + 1) + taken.item, listed)

    def total(values: np.ndarray) -> np.ndarray:
        return np.bincount(taken.student, values, len(students))

    measures = {"took_listed": (total(was_listed) > 0).astype(float)}
    if taken.credits is not None and not np.isnan(taken.credits).all():
        credits = np.nan_to_num(taken.credits)
        measures["credits_registered"] = total(credits)
        if np.mean(taken.state != State.PENDING) >= GRADED:
            measures["credits_passed"] = total(credits * (taken.state == State.PASSED))
    return measures
