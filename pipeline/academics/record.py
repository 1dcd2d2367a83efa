"""From students' tables to a batch, as of a day. A night and a single query both come through here."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.academics.attempts import IGNORED, Attempts, read_attempts
from pipeline.academics.calendar import NEVER, UNDATED, day_numbers
from pipeline.academics.catalogue import Catalogue, column_for, numbers_in
from pipeline.academics.facts import Facts
from pipeline.academics.history import History, State
from pipeline.academics.point_in_time import PointInTime
from pipeline.academics.students import StudentBatch, override_key
from pipeline.academics.term_sizes import YEAR
from pipeline.data.schema import INTERACTIONS, TARGETS, Tables, conform, table_of
from pipeline.ids import distinct, keys, positions
from pipeline.kernels.products import offsets

FIRST_CHOICE_RATING = 3
"""A second choice of major is rated one less, and so on down to 1."""


def student_ids(tables: Tables) -> pa.Array:
    return distinct(table_of(tables, name)["student_id"] for name in ("students", *INTERACTIONS))


def encode(tables: Tables, ids: pa.Array, catalogue: Catalogue, point_in_time: PointInTime) -> StudentBatch:
    """The records of the students `ids`, with items as positions in the catalogue."""
    students = table_of(tables, "students")

    def column(name: str) -> pa.Array:
        return column_for(students, "student_id", ids, name)

    rows = {target: _rows_of(tables, target, catalogue) for target in TARGETS}
    attempts = {target: read_attempts(rows[target], target, catalogue, point_in_time) for target in TARGETS}
    histories = {
        target: _history(rows[target], attempts[target], target, ids, catalogue) for target in TARGETS
    }
    courses = histories["course"]

    major_ids = catalogue.items["major"].ids
    declared = _declarations(tables)
    declared_years = numbers_in(declared["catalog_year"])
    attributes = {
        name: Facts.collect(ids, ids, column(name)) for name in ("program", "level", "career", "campus")
    }
    attributes["major"] = Facts.collect(ids, declared["student_id"], declared["major_id"])
    scores = table_of(tables, "test_scores")
    return StudentBatch(
        ids=ids,
        histories=histories,
        now=point_in_time.now,
        position=np.arange(len(ids), dtype=np.int32),
        key=keys(ids),
        program=positions(column("program"), catalogue.programs),
        major=positions(column("major_id"), major_ids),
        stated_level=_stated_level(column("level"), courses, catalogue),
        gpa=_stated_gpa(column("gpa"), courses),
        band=_spending_band(column("monthly_spend"), catalogue),
        majors=Facts.collect(ids, declared["student_id"], declared["major_id"], declared_years, major_ids),
        attributes=attributes,
        test_scores=Facts.collect(ids, scores["student_id"], scores["test_id"], numbers_in(scores["score"])),
        overrides=_overrides(table_of(tables, "overrides"), ids, catalogue, point_in_time.as_of),
        load=numbers_in(column("load")),
        catalog_year=numbers_in(column("catalog_year")),
        graduates_soon=day_numbers(column("graduates_on"), missing=NEVER) < point_in_time.first_day + YEAR,
    )


def _rows_of(tables: Tables, target: str, catalogue: Catalogue) -> pa.Table:
    if target == "major" and catalogue.majors_are_declared:
        return conform("major_preferences", table_of(tables, "students").select(["student_id", "major_id"]))
    return table_of(tables, TARGETS[target].interactions)


def _history(rows: pa.Table, attempts: Attempts, target: str, ids: pa.Array, catalogue: Catalogue) -> History:
    student = positions(rows["student_id"], ids)
    item = positions(rows[TARGETS[target].column], catalogue.items[target].ids)
    rating = _ratings(rows)
    if target == "course":
        # A course is rated when it ends.
        rating[attempts.result_is_hidden] = np.nan

    counted = np.flatnonzero((attempts.state != IGNORED) & (student >= 0) & (item >= 0))
    order = _in_order(counted, student, item, attempts, rating)
    credits = None
    if target == "course":
        own_credits = numbers_in(rows["credits"])[order]
        credits = np.where(np.isnan(own_credits), catalogue.credits[item[order]], own_credits)
    return History(
        indptr=offsets(np.bincount(student[order], minlength=len(ids))),
        item=item[order],
        time=attempts.time[order],
        state=attempts.state[order],
        mark=attempts.mark[order],
        rating=rating[order],
        credits=credits,
    )


def _in_order(
    rows: np.ndarray, student: np.ndarray, item: np.ndarray, attempts: Attempts, rating: np.ndarray
) -> np.ndarray:
    """The row numbers by student, item and time. Of attempts at one time, the best comes last."""
    pair = student[rows].astype(np.int64) << 32 | item[rows]
    by_pair = np.argsort(pair, kind="stable")
    rows = rows[by_pair]
    pair = pair[by_pair]

    # Few pairs have several attempts, and only those need the slow sort on every column.
    same_as_next = np.flatnonzero(pair[1:] == pair[:-1])
    places = np.union1d(same_as_next, same_as_next + 1)
    tied = rows[places]
    sort_keys = (rating[tied], attempts.mark[tied], -attempts.state[tied], attempts.time[tied], pair[places])
    rows[places] = tied[np.lexsort(sort_keys)]
    return rows


def _ratings(rows: pa.Table) -> np.ndarray:
    if "rank" in rows.column_names:
        return np.maximum(FIRST_CHOICE_RATING + 1 - numbers_in(rows["rank"]), 1)
    if "rating" in rows.column_names:
        return numbers_in(rows["rating"])
    return np.full(len(rows), np.nan, np.float32)


def _stated_level(levels: pa.Array, courses: History, catalogue: Catalogue) -> np.ndarray:
    level = positions(levels, catalogue.levels)
    if not catalogue.dated:
        return level
    # Dated rows give the year of study themselves.
    level = np.maximum(level, 0)
    level[courses.student[(courses.time != UNDATED) & (courses.state < State.UPCOMING)]] = 0
    return level


def _stated_gpa(gpas: pa.Array, courses: History) -> np.ndarray:
    gpa = numbers_in(gpas)
    gpa[courses.student[~np.isnan(courses.mark)]] = np.nan
    return gpa


def _spending_band(monthly_spend: pa.Array, catalogue: Catalogue) -> np.ndarray:
    spend = numbers_in(monthly_spend, np.float64)
    known = ~np.isnan(spend) & (len(catalogue.spending_edges) > 0)
    return np.where(known, np.searchsorted(catalogue.spending_edges, spend), -1).astype(np.int32)


def _declarations(tables: Tables) -> pa.Table:
    """Every declared major, the first included, with its own catalogue year or else its student's."""
    students = table_of(tables, "students")
    others = table_of(tables, "declarations")
    first = conform("declarations", students.select(["student_id", "major_id"]))
    years = pa.concat_tables([first, others]).group_by(["student_id", "major_id"], use_threads=False)
    declared = years.aggregate([("catalog_year", "max")])
    students_year = column_for(students, "student_id", declared["student_id"], "catalog_year")
    return declared.append_column("catalog_year", pc.coalesce(declared["catalog_year_max"], students_year))


def _overrides(overrides: pa.Table, ids: pa.Array, catalogue: Catalogue, as_of: int) -> dict[str, Facts]:
    in_force = overrides.filter(pa.array(day_numbers(overrides["until"], missing=NEVER) >= as_of))
    targets = in_force["target"].fill_null("course")
    found = {}
    for action in distinct([in_force["action"]]).to_pylist():
        for target in distinct([targets]).to_pylist():
            rows = in_force.filter(pc.and_(pc.equal(in_force["action"], action), pc.equal(targets, target)))
            names = catalogue.items[target].ids if target in TARGETS else None
            facts = Facts.collect(ids, rows["student_id"], rows["item_id"], names=names)
            found[override_key(action, target)] = facts
    return found
