"""Courses that no longer run, as far as transcripts alone can tell."""

import numpy as np
import pyarrow as pa

from pipeline.academics.calendar import UNDATED
from pipeline.academics.history import History
from pipeline.academics.point_in_time import ABSENT_DAYS

ABSENT_TERMS = 4
"""Stands for two years where terms have no dates, in enrolments of the largest term."""
MOST_CHANCE = 0.01
"""A small course may go untaken by chance."""


def terms_have_one_order(enrollments: pa.Table) -> bool:
    """Whether `sequence` numbers the terms, and not each student's own steps."""
    sequenced = enrollments.filter(enrollments["sequence"].is_valid())
    terms = sequenced.group_by(["term_id", "sequence"]).aggregate([])["term_id"]
    return not terms.null_count and len(terms.unique()) == len(terms)


def long_untaken(history: History, institutions: np.ndarray, today: int | None) -> np.ndarray:
    """For each course, whether its takers stopped two years ago, and too abruptly for chance.

    `today` is None where the history's times are terms in their order, and not days.
    """
    untaken = np.zeros(len(institutions), bool)
    for institution in np.unique(institutions):
        rows = (institutions[history.item] == institution) & (history.time != UNDATED)
        if rows.any():
            untaken |= _long_untaken(history.item[rows], history.time[rows], len(untaken), today)
    return untaken


def _long_untaken(course: np.ndarray, time: np.ndarray, courses: int, today: int | None) -> np.ndarray:
    """Among the enrolments of one institution."""
    first = np.full(courses, time.max())
    last = np.full(courses, time.min())
    np.minimum.at(first, course, time)
    np.maximum.at(last, course, time)

    in_order = np.sort(time)
    enrolments_since_first = len(time) - np.searchsorted(in_order, first)
    enrolments_after_last = len(time) - np.searchsorted(in_order, last, side="right")
    if today is None:
        is_long_ago = enrolments_after_last >= ABSENT_TERMS * np.bincount(time).max()
    else:
        is_long_ago = last < min(today, time.max()) - ABSENT_DAYS

    # Had the course gone on, each taker after its first would have been this likely to come so early.
    early_share = np.clip(1 - enrolments_after_last / enrolments_since_first, 0, 1)
    later_takers = np.maximum(np.bincount(course, minlength=courses) - 1, 0)
    return is_long_ago & (early_share**later_takers < MOST_CHANCE)
