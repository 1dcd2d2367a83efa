"""Eligibility: what each student may be recommended."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.errors import BadInput
from pipeline.ids import positions
from pipeline.kernels.eligibility import (
    BOOKED,
    GRADE_TO_COME,
    HELD,
    NOTHING,
    SAME_TERM,
    Standing,
    bar_own,
    bar_unprepared,
)
from pipeline.kernels.products import rows_of
from pipeline.snapshot.catalogue import column_for
from pipeline.snapshot.cohort import UNDATED, Cohort, History, State
from pipeline.snapshot.dataset import Dataset
from pipeline.snapshot.regulations import Regulations
from pipeline.snapshot.schema import TARGETS, Tables, table_of
from pipeline.snapshot.splits import Split


@dataclass(frozen=True)
class Rules:
    target: str
    closed: np.ndarray
    """Each item's standing before any student is considered."""
    regulations: Regulations | None = None
    """Without them, only the student's own choices are barred."""

    def standing(self, cohort: Cohort) -> np.ndarray:
        """A `Standing` for each student and item."""
        standing = np.empty((len(cohort), len(self.closed)), np.int8)
        standing[:] = self.closed
        if self.regulations is None:
            choices = cohort.choices(self.target)
            standing[choices.student, choices.item] = Standing.IN_RECORD
            return standing
        history, equivalents = cohort.histories[self.target], rows_of(self.regulations.equivalents)
        promises = _promises(history, cohort.now)
        holds = np.where((history.state == State.FAILED) | (history.state == State.WITHDRAWN), 0, HELD)
        holds[(promises == SAME_TERM) | (history.state == State.WAITLISTED)] = BOOKED
        bar_own(history.rows(holds), equivalents, self.regulations.repeatable, standing)
        if self.target == "major":
            declared = np.flatnonzero(cohort.major >= 0)
            standing[declared, cohort.major[declared]] = Standing.IN_RECORD
        if len(self._gated):
            # A pass with no mark, such as transfer credit, meets any minimum.
            marks = np.where(history.state == State.PASSED, np.nan_to_num(history.mark, nan=100), -1)
            needs = self.regulations.prerequisites
            arrays = needs.groups, needs.options, needs.required, needs.min_mark, needs.concurrent
            bar_unprepared(history.rows(marks), promises, equivalents, self._gated, arrays, standing)
        return standing

    @cached_property
    def _gated(self) -> np.ndarray:
        assert self.regulations
        return np.flatnonzero((np.diff(self.regulations.prerequisites.groups) > 0) & (self.closed <= 0))


def _promises(history: History, day: int | None) -> np.ndarray:
    now = UNDATED if day is None else day
    upcoming = history.state == State.UPCOMING
    pending, in_target_term = history.state == State.PENDING, (history.time == now) & (now != UNDATED)
    alongside = (history.state == State.REGISTERED) | ((upcoming | pending) & in_target_term)
    earlier = pending | (upcoming & (history.time < now))
    return np.select([alongside, earlier], [SAME_TERM, GRADE_TO_COME], NOTHING).astype(np.int8)


def rules_tonight(tables: Tables, data: Dataset, target: str, term: str | None, blocked: list[str]) -> Rules:
    ids, names = data.catalogue.items[target].ids, TARGETS[target]
    closed = np.zeros(len(ids), np.int8)
    if target == "course" and "offerings" in tables:
        offered = tables["offerings"].filter(pc.equal(tables["offerings"]["term_id"], term))
        seated = offered.filter(pc.greater(offered["seats_left"], 0).fill_null(True))
        closed[~_among(ids, seated["course_id"])] = Standing.FULL
        closed[~_among(ids, offered["course_id"])] = Standing.NOT_OFFERED
    if names.catalogue in tables:
        active = column_for(table_of(tables, names.catalogue), names.column, ids, "active").fill_null(True)
        closed[~(np.asarray(active) & _among(ids, tables[names.catalogue][names.column]))] = Standing.INACTIVE
    closed[_among(ids, pa.chunked_array([blocked], pa.string()))] = Standing.BLOCKED
    if target == "course" and (closed > 0).all():
        raise BadInput(
            "No course is open: each is inactive, blocked, full or not offered. Every list would be empty. "
            "Check courses.active, the offerings and the setting blocked."
        )
    return Rules(target, closed, data.regulations[target])


def rules_then(split: Split, target: str) -> Rules:
    """The rules of an evaluation, which leave out what describes only today."""
    data = split.train
    closed = np.zeros(len(data.catalogue.items[target]), np.int8)
    if split.protocol == "kfold":
        return Rules(target, closed)
    offered = data.regulations[target].offered[np.flatnonzero(data.calendar.starts == split.start)]
    if offered.nnz:
        closed[:] = Standing.NOT_OFFERED
        closed[offered.indices] = Standing.ELIGIBLE
    return Rules(target, closed, data.regulations[target])


def _among(ids: pa.Array, column: pa.ChunkedArray) -> np.ndarray:
    return positions(ids, column.combine_chunks()) >= 0
