"""Students' rows, as of a day, from tables to a cohort. A night and a single query both come through here."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.academics.calendar import Calendar, in_progress_from
from pipeline.academics.catalogue import CALENDARS, Catalogue, column_for
from pipeline.academics.students import UNDATED, History, State, StudentBatch
from pipeline.data.schema import INTERACTIONS, TARGETS, Tables, conform, table_of
from pipeline.errors import BadInput
from pipeline.ids import distinct, keys, positions
from pipeline.kernels.products import offsets

GONE, WAITING, UNSTATED = -1, -2, -3
BY_STATUS = {
    "completed": State.PASSED,
    "transferred": State.PASSED,
    "in_progress": State.PENDING,
    "registered": State.REGISTERED,
    "withdrawn": State.WITHDRAWN,
    "dropped": GONE,
    "waitlisted": WAITING,
}
BY_OUTCOME = {
    "pass": State.PASSED,
    "fail": State.FAILED,
    "withdrawn": State.WITHDRAWN,
    "pending": State.PENDING,
    "audit": GONE,
}


@dataclass(frozen=True)
class PointInTime:
    """The night's place in time."""

    calendar: Calendar
    as_of: int
    now: int | None
    """The day that lists are for, where enrolments are dated."""
    ungraded_from: int | None
    """In a backfill, the start of the term that was running: its grades came later."""


def student_ids(tables: Tables) -> pa.Array:
    return distinct(table_of(tables, name)["student_id"] for name in ("students", *INTERACTIONS))


def owed_a_list(tables: Tables, ids: pa.Array) -> np.ndarray:
    """The positions of the students who are active and have not opted out."""
    students = table_of(tables, "students")
    active, declined = (column_for(students, "student_id", ids, flag) for flag in ("active", "opt_out"))
    return np.flatnonzero(np.asarray(active.fill_null(True)) & ~np.asarray(declined.fill_null(False)))


def encode(tables: Tables, ids: pa.Array, catalogue: Catalogue, point_in_time: PointInTime) -> StudentBatch:
    students = table_of(tables, "students")
    about = {name: column_for(students, "student_id", ids, name) for name in students.column_names[3:]}
    histories, dated, graded = {}, np.zeros(len(ids), bool), np.zeros(len(ids), bool)
    for name, target in TARGETS.items():
        rows = table_of(tables, target.interactions)
        if name == "major" and catalogue.majors_are_declared:
            rows = conform("major_preferences", students.select(["student_id", "major_id"]))
        student = positions(rows["student_id"], ids)
        time, state, mark = _attempts(rows, name, catalogue, point_in_time)
        if name == "course":
            # Today's level and GPA would tell a fold or a cut what it hides.
            dated[student[(time != UNDATED) & (state < State.UPCOMING)]] = catalogue.dated
            graded[student[~np.isnan(mark)]] = True
        item = positions(rows[target.column], catalogue.items[name].ids)
        histories[name] = _sorted(len(ids), student, item, time, state, mark, _ratings(rows))
    if point_in_time.ungraded_from is not None:
        histories["course"] = in_progress_from(histories["course"], point_in_time.ungraded_from)
    level = positions(about["level"], catalogue.levels)
    spend = _numbers(about["monthly_spend"], np.float64)
    banded = ~np.isnan(spend) & (len(catalogue.spending_edges) > 0)
    return StudentBatch(
        ids=ids,
        histories=histories,
        now=point_in_time.now,
        position=np.arange(len(ids), dtype=np.int32),
        key=keys(ids),
        program=positions(about["program"], catalogue.programs),
        major=positions(about["major_id"], catalogue.items["major"].ids),
        stated_level=np.where(dated, 0, np.maximum(level, 0)) if catalogue.dated else level,
        gpa=np.where(graded, np.float32(np.nan), _numbers(about["gpa"])),
        band=np.where(banded, np.searchsorted(catalogue.spending_edges, spend), -1).astype(np.int32),
    )


def written_later(tables: Tables, calendar: Calendar, as_of: int) -> bool:
    """Whether the source shows that a term after `as_of` has been taught: most of its rows have a result."""
    rows = table_of(tables, "enrollments").select(["term_id", "status", "grade"])
    status = pc.coalesce(pc.field("status"), pc.scalar(""))
    later = rows.filter(
        pc.field("term_id").isin(calendar.terms.filter(pa.array(calendar.starts > as_of)))
        & (status != "transferred")
    )
    results = later.filter(pc.field("grade").is_valid() | status.isin(["completed", "withdrawn"]))
    return 2 * len(results) > len(later)


def _attempts(
    rows: pa.Table, target: str, catalogue: Catalogue, point_in_time: PointInTime
) -> tuple[np.ndarray, ...]:
    """Each row's time, state and mark."""
    clock, date_column = catalogue.items[target].clock, TARGETS[target].date_column
    time = day = start = np.full(len(rows), UNDATED, np.int32)
    if date_column:
        day = np.asarray(rows[date_column].cast(pa.int32()).fill_null(UNDATED))
        start = np.append(point_in_time.calendar.starts, np.int32(UNDATED))[
            positions(rows["term_id"], point_in_time.calendar.terms)
        ]
    if clock in CALENDARS:
        time = np.where(start != UNDATED, start, day)
    elif clock == "sequence":
        time = _small(np.asarray(rows["sequence"].fill_null(np.iinfo(np.int64).min)))
    in_term, upcoming, running = (
        start != UNDATED,
        start > point_in_time.as_of,
        point_in_time.calendar.running(point_in_time.as_of) or UNDATED,
    )
    state, mark = np.full(len(rows), UNSTATED, np.int8), np.full(len(rows), np.nan, np.float32)
    if target == "course":
        state, mark = _states(rows, catalogue, over=in_term & (start < running))
        state[(state == UNSTATED) & in_term & (start == running) & catalogue.graded] = State.PENDING
        state[(state == State.REGISTERED) & in_term & ~upcoming] = State.PENDING
        if point_in_time.ungraded_from is None:
            # Credit from elsewhere is often posted to an entrant's first term, and counts before it begins.
            brought = upcoming & np.asarray(pc.equal(rows["status"], "transferred").fill_null(False))
            time, upcoming = np.where(brought, np.int32(UNDATED), time), upcoming & ~brought
    # Without terms, a registration may be dated by the day that the course begins.
    dated_ahead = (state == State.REGISTERED) & ~in_term & (day > point_in_time.as_of)
    # A result in a term that has not begun, like a row entered later, belongs to a later night.
    booked = np.isin(state[upcoming], (UNSTATED, State.REGISTERED, State.PENDING))
    state[upcoming] = np.select(
        [booked, state[upcoming] == WAITING], [State.UPCOMING, State.WAITLISTED], GONE
    )
    state[day > point_in_time.as_of] = GONE
    state[dated_ahead] = State.UPCOMING
    state[state == UNSTATED] = State.PASSED
    return time, state, mark


def _states(rows: pa.Table, catalogue: Catalogue, over: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    by_status = np.array([*BY_STATUS.values(), UNSTATED], np.int8)[
        positions(rows["status"], pa.array(BY_STATUS))
    ]
    grades = distinct([rows["grade"]])
    marks, outcomes = [], []
    for grade in grades.to_pylist():
        if (meaning := catalogue.grades.read(grade)) is None:
            raise BadInput("enrollments has a grade that is not in the scale. Add it under grades.scale.")
        marks.append(meaning[0])
        outcomes.append(BY_OUTCOME[meaning[1]])
    which = positions(rows["grade"], grades)
    # While a course runs, a grade is provisional. Once its term is over the grade settles it, since many
    # systems leave the status at "registered" for ever.
    unfinished = (by_status == State.PENDING) | (by_status == State.REGISTERED)
    settled = (which >= 0) & ((by_status == State.PASSED) | (by_status == UNSTATED) | (unfinished & over))
    state = np.where(settled, np.array([*outcomes, 0], np.int8)[which], by_status)
    return state, np.where(settled, np.array([*marks, np.nan], np.float32)[which], np.float32(np.nan))


def _small(sequence: np.ndarray) -> np.ndarray:
    """The same order in 32 bits: a sequence may be a timestamp in milliseconds."""
    order = np.unique(sequence, return_inverse=True)[1].astype(np.int32)
    return np.where(sequence == np.iinfo(np.int64).min, np.int32(UNDATED), order)


def _ratings(rows: pa.Table) -> np.ndarray:
    if "rank" in rows.column_names:
        return np.maximum(4 - _numbers(rows["rank"]), 1)
    return (
        _numbers(rows["rating"]) if "rating" in rows.column_names else np.full(len(rows), np.nan, np.float32)
    )


def _numbers(column: pa.Array | pa.ChunkedArray, kind: type = np.float32) -> np.ndarray:
    return np.asarray(column.to_numpy(zero_copy_only=False)).astype(kind)


def _sorted(students: int, student: np.ndarray, item: np.ndarray, *columns: np.ndarray) -> History:
    time, state, mark, rating = columns
    kept = np.flatnonzero((state >= 0) & (item >= 0))
    pair = student[kept].astype(np.int64) << 32 | item[kept]
    order = np.argsort(pair, kind="stable")
    kept, pair = kept[order], pair[order]
    # Few pairs have several attempts, and only those need the slow sort on every column.
    tied = np.flatnonzero(pair[1:] == pair[:-1])
    tied = np.union1d(tied, tied + 1)
    at = kept[tied]
    kept[tied] = at[np.lexsort((rating[at], mark[at], -state[at], time[at], pair[tied]))]
    indptr = offsets(np.bincount(student[kept], minlength=students))
    return History(indptr, item[kept], *(column[kept] for column in columns))
