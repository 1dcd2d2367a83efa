"""Where a run stands in time, and so how far along each term is."""

from dataclasses import dataclass
from datetime import date, datetime
from enum import IntEnum

import numpy as np
import pyarrow as pa

from pipeline.academics.calendar import UNDATED, Calendar, day_number, day_numbers
from pipeline.academics.grades import Grades
from pipeline.academics.term_sizes import YEAR
from pipeline.data.schema import TARGETS, Tables, table_of
from pipeline.ids import distinct, positions

ABSENT_DAYS = 2 * YEAR + 1
"""A student with no row in this long has left."""


class Phase(IntEnum):
    """How far along a row's term is on the as-of date."""

    COMING = 0
    RUNNING = 1
    GRADING = 2
    """Grades are final, and a missing one may yet come: until the next main term starts."""
    OVER = 3
    LONG_OVER = 4
    """So long that an incomplete has lapsed."""
    COMING_BUT_SINCE_ENDED = 5
    """The run looks back: the export holds results that nobody knew on the as-of date."""
    RUNNING_BUT_SINCE_ENDED = 6
    """Likewise."""
    NO_TERM = 7


@dataclass(frozen=True)
class PointInTime:
    """All that reading one student's rows needs to know of the day and of everyone else's rows."""

    calendar: Calendar
    as_of: int
    now: int | None
    """Where enrolments are dated, the day that models look back from: `StudentBatch.now`."""
    target_start: int | None
    """The first day of the target term, where the calendar has one."""
    mostly_graded: np.ndarray
    """For each term, whether most of its rows have a grade."""
    ended_by_export: np.ndarray
    """For each term, whether it had ended when the source was exported."""
    lapse_days: int
    """How long after its term's end an unfinished row lapses."""
    active_since: int
    """A student whose rows all lie before this day has left."""

    @property
    def first_day(self) -> int:
        """The start of the target term or, without one, the as-of date."""
        return self.as_of if self.target_start is None else self.target_start

    @property
    def term_phases(self) -> np.ndarray:
        """Each term's phase. The first that fits decides."""
        calendar = self.calendar
        coming = self.as_of < calendar.starts
        ended = self.as_of > calendar.ends
        graded_early = self.mostly_graded & (calendar.stated_ends == UNDATED)
        phases = {
            Phase.COMING_BUT_SINCE_ENDED: coming & self.ended_by_export,
            Phase.COMING: coming,
            Phase.RUNNING_BUT_SINCE_ENDED: ~ended & self.ended_by_export,
            Phase.RUNNING: ~ended & ~graded_early,
            Phase.LONG_OVER: self.as_of - calendar.ends > self.lapse_days,
            Phase.OVER: ended & (self.as_of >= calendar.next_main_starts),
        }
        return np.select(list(phases.values()), list(phases), Phase.GRADING).astype(np.int8)


def locate(
    tables: Tables,
    calendar: Calendar,
    grades: Grades,
    as_of: date,
    term: str | None,
    exported_at: datetime | None,
) -> PointInTime:
    """The point in time of a run on `as_of`. An export that states no time is taken to be of now."""
    day = day_number(as_of)
    export_day = day_number(exported_at.astimezone().date() if exported_at else date.today())
    target_start = calendar.start_of(term) if term else None
    # A mistyped year in one row must not make everyone else look long gone.
    latest = _latest_row(tables, calendar, up_to=max(day, target_start or day))
    return PointInTime(
        calendar=calendar,
        as_of=day,
        now=None,
        target_start=target_start,
        mostly_graded=_mostly_graded(table_of(tables, "enrollments"), calendar, grades),
        ended_by_export=calendar.ends < export_day,
        lapse_days=grades.lapse_days,
        active_since=latest - ABSENT_DAYS,
    )


def row_days(rows: pa.Table, target: str, calendar: Calendar) -> np.ndarray:
    """When each row took place: at its term's start, else on its own date, else UNDATED."""
    date_column = TARGETS[target].date_column
    if date_column is None:
        return np.full(len(rows), UNDATED, np.int32)
    term = positions(rows["term_id"], calendar.terms)
    term_start = np.append(calendar.starts, np.int32(UNDATED))[term]
    return np.where(term >= 0, term_start, day_numbers(rows[date_column]))


def _latest_row(tables: Tables, calendar: Calendar, up_to: int) -> int:
    latest = UNDATED
    for target, names in TARGETS.items():
        days = row_days(table_of(tables, names.interactions), target, calendar)
        latest = max(latest, int(np.max(days, where=days <= up_to, initial=UNDATED)))
    return latest


def _mostly_graded(enrollments: pa.Table, calendar: Calendar, grades: Grades) -> np.ndarray:
    """Withdrawals and transfer credit come in at any time, so they say nothing of whether grading is done."""
    written = distinct([enrollments["grade"]]).to_pylist()
    outcomes = {grade: meaning[1] for grade in written if (meaning := grades.read(grade))}
    final = [grade for grade, outcome in outcomes.items() if outcome in ("pass", "fail")]
    leaving = [grade for grade, outcome in outcomes.items() if outcome in ("withdrawn", "audit")]

    term = positions(enrollments["term_id"], calendar.terms)
    absent = _is_in(enrollments["status"], ["dropped", "waitlisted", "withdrawn", "transferred"])
    attending = (term >= 0) & ~absent & ~_is_in(enrollments["grade"], leaving)
    graded = attending & _is_in(enrollments["grade"], final)
    terms = len(calendar.terms)
    return 2 * np.bincount(term[graded], minlength=terms) > np.bincount(term[attending], minlength=terms)


def _is_in(column: pa.ChunkedArray, values: list[str]) -> np.ndarray:
    return positions(column, pa.array(values, pa.string())) >= 0
