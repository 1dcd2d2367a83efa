"""Telling students who have left, and whom `students` no longer lists, from IDs that fail to join."""

from datetime import date

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.data.coded import Coded
from pipeline.ids import positions
from pipeline.sources.mapping.frame import Frame


def find_leavers(history: Frame, roster: pa.Array, terms: Frame | None, as_of: date) -> pa.Array:
    """The students of an interaction table whom the roster lacks because they have left."""
    student = history.columns["student_id"]
    ids = student.values
    unlisted = positions(ids, roster) < 0
    if not unlisted.any():
        return ids[:0]
    # Leavers may well outnumber the roster, and entrants those with a history, but not both at once.
    joined = len(ids) - unlisted.sum()
    if 2 * joined < min(len(ids), len(roster)):
        return ids[:0]
    respelt = positions(_loosely(ids), _loosely(roster)) >= 0
    studying = np.zeros(len(ids), bool)
    studying[student.codes[_under_way(history, terms, as_of) & (student.codes >= 0)]] = True
    return ids.filter(unlisted & ~respelt & ~studying)


def _loosely(ids: pa.Array) -> pa.Array:
    """IDs without what exports lose or add: case, punctuation, leading zeros and a closing .0."""
    ids = pc.replace_substring_regex(pc.utf8_lower(ids), r"\.0$|[^\pL\pN]", "")
    return pc.utf8_ltrim(ids, "0")


def _under_way(history: Frame, terms: Frame | None, as_of: date) -> np.ndarray:
    """The rows of courses that are being taken now, or are booked."""
    if terms is None or history.name != "enrollments":
        return np.zeros(len(history), bool)
    graded = history.filled("grade")
    unfinished = history.column("status").among(pa.array(["registered", "in_progress"]))
    if 2 * graded.sum() > len(history):
        unfinished |= ~history.filled("status")
    return unfinished & ~graded & _in_open_terms(history.column("term_id"), terms, as_of)


def _in_open_terms(term_ids: Coded, terms: Frame, as_of: date) -> np.ndarray:
    dated = [term for term in terms.to_table().to_pylist() if term["start_date"]]
    last_start = max((term["start_date"] for term in dated if term["start_date"] <= as_of), default=as_of)
    open_terms = [
        term["term_id"]
        for term in dated
        if (term["end_date"] >= as_of if term["end_date"] else term["start_date"] >= last_start)
    ]
    return term_ids.among(pa.array(open_terms, pa.string()))
