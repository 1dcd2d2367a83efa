"""Rows that share a key become one: sections, changed grades and repeats. What cannot be settled blocks."""

import math
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.academics.grades import Grades
from pipeline.data.coded import Coded, distinct_rows, row_keys, runs, spread_runs
from pipeline.sources.mapping.frame import AUDIT, LATEST, SECTION, Frame

# Each from the row that says least about what the student achieved to the one that says most.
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


@dataclass(frozen=True)
class _Groups:
    """The rows of a sorted frame that share a key."""

    starts: np.ndarray
    rows: int

    def highest(self, values: np.ndarray) -> np.ndarray:
        """For each group."""
        return np.maximum.reduceat(values, self.starts)

    def to_rows(self, per_group: np.ndarray) -> np.ndarray:
        return spread_runs(per_group, self.starts, self.rows)

    def has(self, marked: np.ndarray) -> np.ndarray:
        """For each row, whether any row of its group is marked."""
        return self.to_rows(self.highest(marked))

    def is_highest(self, values: np.ndarray) -> np.ndarray:
        return values == self.to_rows(self.highest(values))


def deduplicate(frame: Frame, grades: Grades) -> Frame:
    """The frame with one row for each key, apart from the sections that a timetable needs."""
    before = len(frame)
    if not before:
        return frame
    if frame.mapping.latest_by:
        frame = _newest(frame)
    if frame.name == "offerings":
        frame = _meetings(frame)
    else:
        frame, groups = _grouped(frame, _key(frame))
        if len(groups.starts) < len(frame):
            frame = (
                _attempts(frame, groups, grades) if frame.name == "enrollments" else _merged(frame, groups)
            )
    folded = before - len(frame)
    if folded:
        kind = "sections, changed grades or repeats" if frame.name == "enrollments" else "repeats of a key"
        frame.place.say(
            f"{folded:,} of {before:,} rows are {kind}, and are folded into the others.", count=folded
        )
    return frame


def _key(frame: Frame, *more: str) -> np.ndarray:
    columns = [frame.codes(name) for name in frame.layout.key or frame.layout.columns]
    if frame.name == "enrollments":
        # Without a term, only the date or the sequence tells a retake from a second section.
        termless = ~frame.filled("term_id")
        columns += [np.where(termless, frame.codes(name), -1) for name in ("enrolled_at", "sequence")]
    return row_keys([*columns, *map(frame.codes, more)])


def _grouped(frame: Frame, key: np.ndarray) -> tuple[Frame, _Groups]:
    order, starts = runs(key)
    return frame.take(order), _Groups(starts, len(frame))


def _newest(frame: Frame) -> Frame:
    frame, groups = _grouped(frame, _key(frame, SECTION, "section_id"))
    recency = row_keys(coded.codes for coded in frame.extras(LATEST).values())
    return frame.take(groups.is_highest(recency))


def _attempts(frame: Frame, groups: _Groups, grades: Grades) -> Frame:
    """Of each attempt's rows, the one that tells best how it went."""
    status = frame.column("status")
    grade = frame.column("grade")
    meanings = [grades.read(name) or (math.nan, None) for name in grade.values.to_pylist()]
    marks = Coded.of(pa.array([mark for mark, _ in meanings], pa.float64(), from_pandas=True))
    mark = grade.spread(marks.codes, -1)
    outcome = grade.spread([_OUTCOMES.index(outcome) for _, outcome in meanings], _OUTCOMES.index(None))
    progress = status.spread(
        [_STATUSES.index(name) for name in status.values.to_pylist()], _STATUSES.index(None)
    )

    attended = progress > _STATUSES.index("dropped")
    stayed = (progress > _STATUSES.index("withdrawn")) & (outcome != _OUTCOMES.index("withdrawn"))
    counts = ~_overruled(frame, groups, progress, outcome)
    # The first of these in which two rows differ decides between them.
    merit = row_keys(
        [
            counts,
            stayed,
            attended,
            mark >= 0,
            outcome,
            mark,
            progress,
            grade.codes,
            frame.codes("credits"),
            frame.codes("section_id").max() - frame.codes("section_id"),
        ]
    )
    tied_for_best = np.flatnonzero(groups.is_highest(merit))
    best = tied_for_best[np.searchsorted(tied_for_best, groups.starts)]

    attempts = frame.take(best)
    for name in frame.columns.keys() & {"enrolled_at", "sequence"}:
        # As an unsigned number, null is the greatest.
        earliest = np.minimum.reduceat(frame.codes(name).astype(np.uint32), groups.starts)
        attempts.columns[name] = Coded(earliest.astype(np.int32), frame.columns[name].values)
    if "rating" in frame.columns:
        attempts.columns["rating"] = Coded(
            groups.highest(frame.codes("rating")), frame.columns["rating"].values
        )
    if "credits" in frame.columns:
        # Exports put a course's credits on its lecture alone, or on every section, so they are not added up.
        as_good = stayed == groups.to_rows(stayed[best])
        most = groups.highest(np.where(as_good, frame.codes("credits"), -1))
        credits = Coded(most, frame.columns["credits"].values)
        # A blank stands for the course's own hours, which are more than a lab's 0.
        has_blank = groups.highest(as_good & ~frame.filled("credits"))
        attempts.columns["credits"] = credits.emptied(has_blank & credits.among(pa.array([0.0])))

    if "section_id" not in frame.columns:
        return attempts
    # A timetable must keep clear of a booked course's lab as well as its lecture.
    unfinished = (outcome == _OUTCOMES.index(None)) & (progress <= _STATUSES.index(None))
    booked = groups.to_rows(unfinished[best]) & counts & stayed & frame.filled("section_id")
    booked[best] = True
    attempt = groups.to_rows(np.arange(len(best)))
    rows = np.flatnonzero(booked)[distinct_rows([attempt[booked], frame.codes("section_id")[booked]])]
    sections = attempts.take(attempt[rows])
    sections.columns["section_id"] = frame.columns["section_id"].take(rows)
    return sections


def _overruled(frame: Frame, groups: _Groups, progress: np.ndarray, outcome: np.ndarray) -> np.ndarray:
    """Ungraded rows, such as a lab's, of a course that another row shows to be withdrawn or audited."""
    if not frame.filled("grade").any():
        # Where nothing is graded, a row beside a withdrawal is the section that the student moved to.
        return np.zeros(len(frame), bool)
    left = progress <= _STATUSES.index("withdrawn")
    under_way = np.isin(progress, (_STATUSES.index("registered"), _STATUSES.index("in_progress")))
    ungraded = ~frame.filled("grade") & ~left & (progress != _STATUSES.index("transferred"))
    graded_w_or_au = outcome <= _OUTCOMES.index("audit")

    course_ended = groups.has(graded_w_or_au & ~left)
    # Where the status says that one section was left, and that another is under way, the student has moved.
    section_left = groups.has(graded_w_or_au | (progress == _STATUSES.index("withdrawn")))
    return ungraded & (course_ended | (section_left & ~under_way))


def _meetings(frame: Frame) -> Frame:
    """Each meeting of each section once, with the seats of the section on all its rows."""
    if "seats_left" in frame.columns:
        frame, sections = _grouped(frame, _key(frame))
        seats = frame.columns["seats_left"]
        unknown = sections.has(seats.codes < 0)
        of_section = np.where(unknown, -1, sections.to_rows(sections.highest(seats.codes)))
        # Without a section_id, each row is a section of its own.
        codes = np.where(frame.filled("section_id"), of_section, seats.codes)
        # An overfull section takes no seat from another.
        frame.columns["seats_left"] = Coded(codes, seats.values).recode(pc.max_element_wise(seats.values, 0))
    return frame.take(distinct_rows(map(frame.codes, frame.layout.columns)))


def _merged(frame: Frame, groups: _Groups) -> Frame:
    """Rows may fill each other's empty cells, but not disagree."""
    merged = frame.take(groups.starts)
    key = " and ".join(frame.layout.key)
    for name, coded in frame.columns.items():
        if name not in frame.layout.columns and not name.startswith(AUDIT):
            continue
        disputed = groups.has((coded.codes >= 0) & ~groups.is_highest(coded.codes))
        frame.report(
            name,
            disputed,
            f"a shared {key} but different values of {name.removeprefix(AUDIT)}",
            f"Correct them, or name the column that says which is newer in tables.{frame.name}.latest_by.",
        )
        merged.columns[name] = Coded(groups.highest(coded.codes), coded.values)
        if name in frame.tentative:
            merged.columns[name] = merged.columns[name].emptied(disputed[groups.starts])
    return merged
