"""Each student's best eligible items. A model scores them once; lists, plans and schedules read them."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from pipeline.ranking.student_rows import StudentRows

SPARE_CANDIDATES = 20
"""Candidates beyond the length of a list, for plans, schedules and crowding to choose among."""


class Priority(IntEnum):
    """What puts an item ahead of the model's order. The lowest comes first."""

    PINNED = 0
    CRITICAL = 1
    """Only in final lists, since degree plans are made from the candidates."""
    RETAKE = 2
    """Passed, but too low for a course that follows."""
    ORDINARY = 3


@dataclass(frozen=True)
class Candidates(StudentRows):
    """Arrays of students by places, in order of priority and then of score."""

    items: np.ndarray
    """Positions in the catalogue. A short row ends in -1."""
    scores: np.ndarray
    chances: np.ndarray
    """That the student chooses the item; NaN where the model gives none."""
    conditional: np.ndarray
    priority: np.ndarray
    reason_codes: np.ndarray
    """What the model has to say for the item, as a position in `REASONS`."""
    because: np.ndarray
    """The item that the reason cites, as a position among all targets' items, or -1."""
