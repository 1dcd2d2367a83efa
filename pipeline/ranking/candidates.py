"""Each student's best eligible items. A model scores them once; lists, plans and schedules read them."""

from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np
import pyarrow as pa

from pipeline.ranking.reasons import CODE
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
    supporters: np.ndarray
    """How many students a reason of popularity rests on; 0 for any other reason."""

    @staticmethod
    def blank(ids: pa.Array, places: int) -> Candidates:
        """Rows in which no place is filled."""
        shape = (len(ids), places)
        return Candidates(
            ids=ids,
            items=np.full(shape, -1, np.int32),
            scores=np.zeros(shape, np.float32),
            chances=np.full(shape, np.nan, np.float32),
            conditional=np.zeros(shape, bool),
            priority=np.full(shape, Priority.ORDINARY, np.int8),
            reason_codes=np.full(shape, CODE["available"], np.int8),
            because=np.full(shape, -1, np.int32),
            supporters=np.zeros(shape, np.int32),
        )

    def beside(self, others: Candidates) -> Candidates:
        """Each row followed by the same student's row of the others."""
        theirs = others.arrays()
        return replace(self, **{name: np.hstack([own, theirs[name]]) for name, own in self.arrays().items()})

    def at_places(self, places: np.ndarray) -> Candidates:
        """Each row's entries at its own places. A place of -1 is left empty."""
        empty = Candidates.blank(self.ids, 1).arrays()
        is_empty = places < 0
        cells = places + self.items.shape[1] * np.arange(len(self))[:, None]
        taken = {
            name: np.where(is_empty, empty[name], rows.take(cells)) for name, rows in self.arrays().items()
        }
        return replace(self, **taken)
