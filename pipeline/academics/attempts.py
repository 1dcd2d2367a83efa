"""What each row of the source amounts to on the as-of date: passed, failed, pending, and so on."""

from collections.abc import Collection
from datetime import date, datetime
from functools import cache
from typing import NamedTuple, get_args

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.academics.calendar import UNDATED, build_calendar, day_numbers
from pipeline.academics.catalogue import CALENDARS, Catalogue, build_catalogue, column_for
from pipeline.academics.grades import Grades, Outcome
from pipeline.academics.history import State
from pipeline.academics.point_in_time import Phase, PointInTime, locate, row_days
from pipeline.academics.term_sizes import YEAR
from pipeline.data.schema import STATUSES, TARGETS, Tables, table_of
from pipeline.errors import BadInput
from pipeline.ids import distinct, positions

IGNORED = -1
"""In place of a state: the row counts for nothing."""
LATER_TERMS_TO_LAPSE = 3
"""Where terms have no dates, one is long over when the student has rows in this many later ones."""

# The values that the table's columns choose from.
BLANK = "blank"
UNGRADED = "ungraded"  # Blank, in a source that has no grades at all.
ANY_STATUS = (*STATUSES, BLANK)
ANY_GRADE = (*get_args(Outcome), UNGRADED, BLANK)
ANY_TERM = tuple(Phase)
NO_GRADE = (BLANK, UNGRADED)
ENROLLED = ("in_progress", "registered")
NOT_BEGUN = (Phase.COMING, Phase.COMING_BUT_SINCE_ENDED)


class Rule(NamedTuple):
    status: Collection[str]
    grade: Collection[str]
    term: Collection[Phase]
    state: int


# The first line that fits a row decides. docs/eligibility.md has the same table in words.
# fmt: off
RULES = [
    #    Status             Grade                   Term                             The row is
    Rule(["dropped"],       ANY_GRADE,              ANY_TERM,                        IGNORED),
    Rule(["waitlisted"],    ANY_GRADE,              NOT_BEGUN,                       State.WAITLISTED),
    Rule(["waitlisted"],    ANY_GRADE,              ANY_TERM,                        IGNORED),
    Rule(ANY_STATUS,        ["audit"],              ANY_TERM,                        IGNORED),
    Rule(["transferred"],   ANY_GRADE,              [Phase.COMING_BUT_SINCE_ENDED],  IGNORED),
    Rule(["transferred"],   ["pass", *NO_GRADE],    ANY_TERM,                        State.PASSED),

    # A term that has not begun. Looking back, a row that has a result tells the future.
    Rule(["withdrawn"],     ANY_GRADE,              NOT_BEGUN,                       IGNORED),
    Rule(ANY_STATUS,        ["fail", "withdrawn"],  NOT_BEGUN,                       IGNORED),
    Rule(["completed"],     ANY_GRADE,              [Phase.COMING_BUT_SINCE_ENDED],  IGNORED),
    Rule(ANY_STATUS,        ["pass"],               [Phase.COMING_BUT_SINCE_ENDED],  IGNORED),
    Rule(ANY_STATUS,        ANY_GRADE,              NOT_BEGUN,                       State.UPCOMING),

    # With neither status nor grades, a row can only mean "taken".
    Rule([BLANK],           [UNGRADED],             ANY_TERM,                        State.PASSED),

    # Looking back, no result was known yet in the term that was running.
    Rule(ANY_STATUS,        ANY_GRADE,              [Phase.RUNNING_BUT_SINCE_ENDED], State.PENDING),

    Rule(["withdrawn"],     ANY_GRADE,              ANY_TERM,                        State.WITHDRAWN),
    Rule(ANY_STATUS,        ["withdrawn"],          ANY_TERM,                        State.WITHDRAWN),

    # While a student is still enrolled, a grade is provisional.
    Rule(["registered"],    ANY_GRADE,              [Phase.NO_TERM],                 State.REGISTERED),
    Rule(ENROLLED,          ANY_GRADE,              [Phase.RUNNING, Phase.NO_TERM],  State.PENDING),

    # Otherwise the grade settles it, since many systems leave the status at "registered" for ever.
    Rule(ANY_STATUS,        ["pass"],               ANY_TERM,                        State.PASSED),
    Rule(ANY_STATUS,        ["fail"],               ANY_TERM,                        State.FAILED),
    Rule(ANY_STATUS,        ["pending"],            [Phase.LONG_OVER],               State.LAPSED),
    Rule(ANY_STATUS,        ["pending"],            ANY_TERM,                        State.PENDING),

    # No grade has come.
    Rule(ENROLLED,          NO_GRADE,               [Phase.LONG_OVER],               State.LAPSED),
    Rule(ENROLLED,          NO_GRADE,               ANY_TERM,                        State.PENDING),
    Rule([BLANK],           NO_GRADE,               [Phase.RUNNING, Phase.GRADING],  State.PENDING),
    Rule(ANY_STATUS,        ANY_GRADE,              ANY_TERM,                        State.PASSED),
]
# fmt: on


class Attempts(NamedTuple):
    """One value for each row of a table."""

    time: np.ndarray
    state: np.ndarray
    """A `State`, or IGNORED."""
    mark: np.ndarray
    """NaN unless a grade with a mark has settled the row."""
    result_is_hidden: np.ndarray
    """Whether the run looks back to a day on which the row's term was still running."""


def read_attempts(rows: pa.Table, target: str, catalogue: Catalogue, point_in_time: PointInTime) -> Attempts:
    """Apply RULES to a target's rows. Those of activities and majors have no status or grade."""
    status = np.full(len(rows), ANY_STATUS.index(BLANK))
    grade = np.full(len(rows), ANY_GRADE.index(UNGRADED))
    mark = np.full(len(rows), np.nan, np.float32)
    if target == "course":
        # A blank is at position -1, which is where BLANK stands.
        status = positions(rows["status"], pa.array(STATUSES))
        grade, mark = _read_grades(rows["grade"], catalogue)
    phase, entered_later = _phases(rows, target, point_in_time)
    if target == "course" and catalogue.items[target].clock == "sequence":
        phase[_several_terms_ago(rows)] = Phase.LONG_OVER

    state = _states()[status, grade, phase]
    state[entered_later] = IGNORED
    if catalogue.never_closes_rows:
        state[state == State.LAPSED] = State.PASSED

    transferred = status == ANY_STATUS.index("transferred")
    settled = (state == State.PASSED) | (state == State.FAILED)
    time = _times(rows, target, catalogue, point_in_time)
    # Credit from elsewhere is often posted to an entrant's first term, and counts before that begins.
    time[transferred & (phase == Phase.COMING)] = UNDATED
    mark[~settled] = np.nan
    return Attempts(time, state, mark, result_is_hidden=phase == Phase.RUNNING_BUT_SINCE_ENDED)


def finished_rows(tables: Tables, grades: Grades, as_of: date) -> np.ndarray:
    """Which rows of `enrollments` are passed, failed or withdrawn on `as_of`. It never looks back."""
    needed = {name: tables[name] for name in ("enrollments", "terms") if name in tables}
    catalogue = build_catalogue(needed, grades, economic_bands=False)
    that_day = datetime.combine(as_of, datetime.min.time())
    point_in_time = locate(needed, build_calendar(tables, as_of), grades, as_of, None, exported_at=that_day)
    attempts = read_attempts(table_of(tables, "enrollments"), "course", catalogue, point_in_time)
    return np.isin(attempts.state, (State.PASSED, State.FAILED, State.WITHDRAWN))


@cache
def _states() -> np.ndarray:
    """RULES as an array that status, grade and phase index."""
    states = np.empty((len(ANY_STATUS), len(ANY_GRADE), len(ANY_TERM)), np.int8)
    for rule in reversed(RULES):
        statuses = [ANY_STATUS.index(status) for status in rule.status]
        grades = [ANY_GRADE.index(grade) for grade in rule.grade]
        states[np.ix_(statuses, grades, list(rule.term))] = rule.state
    return states


def _read_grades(column: pa.ChunkedArray, catalogue: Catalogue) -> tuple[np.ndarray, np.ndarray]:
    """Each row's position in ANY_GRADE, and its mark."""
    written = distinct([column])
    kinds = []
    marks = []
    for grade in written.to_pylist():
        meaning = catalogue.grades.read(grade)
        if meaning is None:
            raise BadInput(f"enrollments has a grade that is not in the scale. {catalogue.grades.remedy}")
        kinds.append(ANY_GRADE.index(meaning.outcome))
        marks.append(meaning.mark)
    kinds.append(ANY_GRADE.index(BLANK if catalogue.graded else UNGRADED))
    marks.append(np.nan)
    which = positions(column, written)
    return np.array(kinds, np.int8)[which], np.array(marks, np.float32)[which]


def _phases(rows: pa.Table, target: str, point_in_time: PointInTime) -> tuple[np.ndarray, np.ndarray]:
    """The phase of each row's term, and whether the row was entered after the as-of date."""
    date_column = TARGETS[target].date_column
    if date_column is None:
        return np.full(len(rows), Phase.NO_TERM), np.zeros(len(rows), bool)
    calendar = point_in_time.calendar
    term = positions(rows["term_id"], calendar.terms)
    phase = np.append(point_in_time.term_phases, np.int8(Phase.NO_TERM))[term]
    day = day_numbers(rows[date_column])
    later = day > point_in_time.as_of

    # A row that has only a date is taken to run for a year.
    only_dated = (term < 0) & (day != UNDATED)
    phase[only_dated & (day < point_in_time.as_of - YEAR - point_in_time.lapse_days)] = Phase.LONG_OVER
    if target != "course":
        return phase, later

    # Some systems date a registration by the day that the course begins.
    registered = positions(rows["status"], pa.array(["registered"])) >= 0
    starts_later = only_dated & later & registered
    phase[starts_later] = Phase.COMING
    dated_by_first_day = (phase == Phase.COMING) & (day >= row_days(rows, target, calendar))
    return phase, later & ~dated_by_first_day


def _several_terms_ago(rows: pa.Table) -> np.ndarray:
    """Which rows are long over, where terms are put in order by `sequence` alone."""
    ordered = rows.select(["student_id", "term_id", "sequence"]).drop_null()
    terms = ordered.group_by(["student_id", "term_id"]).aggregate([("sequence", "min")])
    # Arrow sorts no table by a dictionary-encoded column.
    terms = terms.set_column(0, "student_id", terms["student_id"].cast(pa.string()))
    terms = terms.sort_by([("student_id", "ascending"), ("sequence_min", "descending")])
    students = distinct([terms["student_id"]])
    student = positions(terms["student_id"], students)
    later_terms = np.arange(len(terms)) - np.searchsorted(student, student)

    oldest_recent_terms = terms.filter(pa.array(later_terms == LATER_TERMS_TO_LAPSE - 1))
    recent_from = column_for(oldest_recent_terms, "student_id", rows["student_id"], "sequence_min")
    return np.asarray(pc.less(rows["sequence"], recent_from).fill_null(False))


def _times(rows: pa.Table, target: str, catalogue: Catalogue, point_in_time: PointInTime) -> np.ndarray:
    clock = catalogue.items[target].clock
    if clock in CALENDARS:
        return row_days(rows, target, point_in_time.calendar)
    time = np.full(len(rows), UNDATED, np.int32)
    if clock == "sequence":
        # A sequence may be a timestamp in milliseconds, so only its order is kept.
        known = np.asarray(rows["sequence"].is_valid())
        time[known] = np.unique(np.asarray(rows["sequence"].drop_null()), return_inverse=True)[1]
    return time
