"""What has become of the enrolments of the students who are still there."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from pipeline.continuity.baseline import Baseline
from pipeline.ids import distinct, positions

FEWEST_IN_A_TERM = 5
"""With fewer rows, a term can empty by add and drop alone."""


@dataclass(frozen=True)
class Changes:
    finished: int
    """How many finished enrolments these students had."""
    lost: int
    """Of those, how many are gone, or have lost their grade."""
    regraded: int
    emptied_records: int
    """Students who had several finished enrolments, and have kept none."""
    lost_by_term: dict[str, int]
    vanished_terms: dict[str, tuple[int, int]]
    """For each term that lost most of its rows, finished or not, how many it had and has."""


def compare_enrollments(before: Baseline, now: Baseline, stayers: pa.Array) -> Changes:
    known = {
        "student_id": stayers,
        **{column: _values(column, before, now) for column in ("course_id", "term_id", "result")},
    }
    old = _Rows.of(before, known)
    new = _Rows.of(now, known)
    is_there = _among(old.attempt, new.attempt)
    lost_grade = (old.result > 0) & ~_among(old.attempt, new.attempt[new.result > 0])
    lost = old.finished & (~is_there | lost_grade)
    results = len(known["result"]) + 1
    same_result = _among(old.attempt * results + old.result, new.attempt * results + new.result)
    regraded = old.finished & (old.result > 0) & ~lost & ~same_result

    finished_of_student = np.bincount(old.student[old.finished], minlength=len(stayers))
    lost_of_student = np.bincount(old.student[lost], minlength=len(stayers))
    emptied = (finished_of_student > 2) & (lost_of_student == finished_of_student)

    terms = known["term_id"].to_pylist()
    lost_of_term = np.bincount(old.term[lost], minlength=len(terms) + 1)[1:]
    had = np.bincount(old.term, minlength=len(terms) + 1)[1:]
    has = np.bincount(new.term, minlength=len(terms) + 1)[1:]
    vanished = ((had >= FEWEST_IN_A_TERM) | (lost_of_term > 1)) & (has == 0)
    vanished |= (had >= 4 * FEWEST_IN_A_TERM) & (has < had / 2)
    return Changes(
        finished=int(old.finished.sum()),
        lost=int(lost.sum()),
        regraded=int(regraded.sum()),
        emptied_records=int(emptied.sum()),
        lost_by_term={terms[term]: int(lost_of_term[term]) for term in np.flatnonzero(lost_of_term)},
        vanished_terms={terms[term]: (int(had[term]), int(has[term])) for term in np.flatnonzero(vanished)},
    )


@dataclass(frozen=True)
class _Rows:
    """The stayers' enrolments as numbers that mean the same in both sources. 0 is no term, or no result."""

    student: np.ndarray
    term: np.ndarray
    attempt: np.ndarray
    """One number for the student, course and term together."""
    result: np.ndarray
    finished: np.ndarray

    @classmethod
    def of(cls, baseline: Baseline, known: dict[str, pa.Array]) -> _Rows:
        codes = {column: _codes(baseline.enrollments[column], values) for column, values in known.items()}
        stays = codes["student_id"] > 0
        student = codes["student_id"][stays] - 1
        term = codes["term_id"][stays]
        pair = student * (len(known["course_id"]) + 1) + codes["course_id"][stays]
        attempt = pair * (len(known["term_id"]) + 1) + term
        finished = np.asarray(baseline.enrollments["finished"], bool)[stays]
        return cls(student, term, attempt, codes["result"][stays], finished)


def _values(column: str, *baselines: Baseline) -> pa.Array:
    return distinct(baseline.enrollments[column].combine_chunks().dictionary for baseline in baselines)


def _codes(column: pa.ChunkedArray, values: pa.Array) -> np.ndarray:
    """1 for the first of the values; 0 for a null, or for any other."""
    return positions(column, values).astype(np.int64) + 1


def _among(numbers: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Like `np.isin`, and far quicker on numbers that are nearly in order already."""
    ordered = np.append(np.sort(others, kind="stable"), -1)
    return ordered[np.searchsorted(ordered[:-1], numbers)] == numbers
