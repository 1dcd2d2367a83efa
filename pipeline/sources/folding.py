"""Rows that share a key become one: sections, changed grades and repeats. What cannot be settled blocks."""

import math

import numpy as np
import pyarrow as pa

from pipeline.academics.grades import Grades
from pipeline.data.coded import Coded, row_keys, runs, spread_runs
from pipeline.data.schema import LAYOUTS
from pipeline.sources.mapping import AUDIT, LATEST, SECTION, Frame

KEYS = {
    "students": ["student_id"],
    "courses": ["course_id"],
    "activities": ["activity_id"],
    "majors": ["major_id"],
    "terms": ["term_id"],
    "major_preferences": ["student_id", "major_id"],
    "offerings": ["course_id", "term_id"],
}
# From the row that says least about what the student achieved to the one that says most.
_STATUSES = (
    "waitlisted",
    "dropped",
    "withdrawn",
    "registered",
    "in_progress",
    None,
    "transferred",
    "completed",
)
_OUTCOMES = ("withdrawn", "audit", None, "pending", "fail", "pass")


def fold(frame: Frame, grades: Grades) -> Frame:
    name, before = frame.place.table, len(frame)
    if not before:
        return frame
    if frame.mapping.latest_by:
        frame = _newest(frame)
    order, starts = runs(_key(frame))
    frame = frame.take(order)
    if len(starts) < len(frame):
        if name == "enrollments":
            frame = _best_row(frame, starts, grades)
        elif name == "offerings":
            frame = _all_sections(frame)
        else:
            frame = _merged(frame, starts)
    if folded := before - len(frame):
        kind = "sections, changed grades or repeats" if name == "enrollments" else "repeats of a key"
        frame.place.say(
            f"{folded:,} of {before:,} rows are {kind}, and are folded into the others.", count=folded
        )
    return frame


def _key(frame: Frame, *more: str) -> np.ndarray:
    name = frame.place.table
    if name != "enrollments":
        return row_keys(map(frame.codes, [*KEYS.get(name, LAYOUTS[name].schema.names), *more]))
    # Without a term, only the date or the sequence tells a retake from a second section.
    termless = frame.codes("term_id") < 0
    times = [np.where(termless, frame.codes(column), -1) for column in ("enrolled_at", "sequence")]
    return row_keys(
        [*map(frame.codes, ("student_id", "course_id", "term_id")), *times, *map(frame.codes, more)]
    )


def _newest(frame: Frame) -> Frame:
    order, starts = runs(_key(frame, SECTION))
    recency = row_keys(coded.codes for coded in frame.extras(LATEST).values())[order]
    return frame.take(order[recency == spread_runs(np.maximum.reduceat(recency, starts), starts, len(frame))])


def _best_row(frame: Frame, starts: np.ndarray, grades: Grades) -> Frame:
    """The row that was not left, with the most telling grade; dated by the first, rated by the highest."""
    nothing = Coded.constant(None, len(frame), pa.string())
    status, grade = frame.columns.get("status", nothing), frame.columns.get("grade", nothing)
    standing = status.spread(
        [_STATUSES.index(name) for name in status.values.to_pylist()], _STATUSES.index(None)
    )
    read = [grades.read(name) or (math.nan, None) for name in grade.values.to_pylist()]
    outcome = grade.spread([_OUTCOMES.index(outcome) for _, outcome in read], _OUTCOMES.index(None))
    mark = grade.spread(
        Coded.of(pa.array([mark for mark, _ in read], pa.float64(), from_pandas=True)).codes, -1
    )
    stayed = (standing > _STATUSES.index("withdrawn")) & (outcome != _OUTCOMES.index("withdrawn"))
    attended = standing > _STATUSES.index("dropped")
    merit = row_keys([stayed, attended, mark >= 0, outcome, mark, standing, grade.codes])
    best = np.flatnonzero(merit == spread_runs(np.maximum.reduceat(merit, starts), starts, len(frame)))
    folded = frame.take(best[np.searchsorted(best, starts)])
    for name in frame.columns.keys() & {"enrolled_at", "sequence", "rating"}:
        coded = frame.columns[name]
        if name == "rating":
            codes = np.maximum.reduceat(coded.codes, starts)
        else:  # As an unsigned number, null is the greatest.
            codes = np.minimum.reduceat(coded.codes.astype(np.uint32), starts).astype(np.int32)
        folded.columns[name] = Coded(codes, coded.values)
    return folded


def _all_sections(frame: Frame) -> Frame:
    """A course has the seats of all its sections, and an unknown number if any section has."""
    order, starts = runs(_key(frame, SECTION, "seats_left"))
    frame = frame.take(order[starts])
    _, starts = runs(_key(frame))
    folded = frame.take(starts)
    if seats := frame.columns.get("seats_left"):
        # An overfull section takes no seat from another.
        total = np.add.reduceat(np.maximum(seats.spread(seats.values, 0), 0), starts)
        unknown = np.minimum.reduceat(seats.codes, starts) < 0
        folded.columns["seats_left"] = Coded.of(pa.array(total, pa.int64(), mask=unknown))
    return folded


def _merged(frame: Frame, starts: np.ndarray) -> Frame:
    """Rows may fill each other's empty cells, but not disagree."""
    name, folded = frame.place.table, frame.take(starts)
    key = " and ".join(KEYS.get(name, []))
    for column, coded in frame.columns.items():
        if column.startswith("@") and not column.startswith(AUDIT):
            continue
        codes = np.maximum.reduceat(coded.codes, starts)
        differs = (coded.codes >= 0) & (coded.codes != spread_runs(codes, starts, len(frame)))
        frame.place.rows(
            frame.lines[spread_runs(np.logical_or.reduceat(differs, starts), starts, len(frame))],
            f"a shared {key} but different values of {column.removeprefix(AUDIT)}",
            f"Correct them, or name the column that says which is newer in tables.{name}.latest_by.",
            column=column.removeprefix(AUDIT),
            blocking=True,
        )
        folded.columns[column] = Coded(codes, coded.values)
    return folded
