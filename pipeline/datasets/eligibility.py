"""The eligibility that applies to a dataset: in the target term, or in an evaluation's split."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.academics.catalogue import column_for
from pipeline.academics.eligibility import Eligibility
from pipeline.data.schema import TARGETS, Tables, table_of
from pipeline.datasets.dataset import Dataset
from pipeline.datasets.splits import Split
from pipeline.errors import BadInput
from pipeline.ids import positions
from pipeline.kernels.eligibility import EligibilityCode


def term_eligibility(
    tables: Tables, data: Dataset, target: str, term: str | None, blocked: list[str]
) -> Eligibility:
    ids, names = data.catalogue.items[target].ids, TARGETS[target]
    closed = np.zeros(len(ids), np.int8)
    if target == "course" and "offerings" in tables:
        offered = tables["offerings"].filter(pc.equal(tables["offerings"]["term_id"], term))
        seated = offered.filter(pc.greater(offered["seats_left"], 0).fill_null(True))
        closed[~_among(ids, seated["course_id"])] = EligibilityCode.FULL
        closed[~_among(ids, offered["course_id"])] = EligibilityCode.NOT_OFFERED
    if names.catalogue in tables:
        active = column_for(table_of(tables, names.catalogue), names.column, ids, "active").fill_null(True)
        closed[~(np.asarray(active) & _among(ids, tables[names.catalogue][names.column]))] = (
            EligibilityCode.INACTIVE
        )
    closed[_among(ids, pa.chunked_array([blocked], pa.string()))] = EligibilityCode.BLOCKED
    if target == "course" and (closed > 0).all():
        raise BadInput(
            "No course is open: each is inactive, blocked, full or not offered. Every list would be empty. "
            "Check courses.active, the offerings and the setting blocked."
        )
    return Eligibility(target, closed, data.course_rules[target])


def split_eligibility(split: Split, target: str) -> Eligibility:
    """The rules of an evaluation, which leave out what describes only today."""
    data = split.train
    closed = np.zeros(len(data.catalogue.items[target]), np.int8)
    if split.protocol == "kfold":
        return Eligibility(target, closed)
    offered = data.course_rules[target].offered[np.flatnonzero(data.calendar.starts == split.start)]
    if offered.nnz:
        closed[:] = EligibilityCode.NOT_OFFERED
        closed[offered.indices] = EligibilityCode.ELIGIBLE
    return Eligibility(target, closed, data.course_rules[target])


def _among(ids: pa.Array, column: pa.ChunkedArray) -> np.ndarray:
    return positions(ids, column.combine_chunks()) >= 0
