"""What can be recommended, and what is known of it. No student is in here, so a model may carry it."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array

from pipeline.academics.grades import Grades
from pipeline.data.schema import TARGETS, Tables, table_of
from pipeline.ids import distinct, positions
from pipeline.kernels.products import sparse

YEARS_OF_STUDY = 6
SPENDING_BANDS = 4
CREDIT_BANDS = ("low_hours", "middle_hours", "high_hours")
CALENDARS = ("terms", "dates")
"""The clocks that count in days."""
TELLING_SHARE = 0.8
"""A programme gives the major away if this share of its students have the same one."""


@dataclass(frozen=True)
class Items:
    """One target's items, in order of ID."""

    ids: pa.Array
    titles: pa.Array
    descriptions: pa.Array
    facts: dict[str, csr_array]
    """By relation: which items have which of its values."""
    clock: str
    """What orders the target's rows in time: terms, dates, sequence or none."""

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def names(self) -> pa.Array:
        """Each item's title, else its ID."""
        return pc.coalesce(self.titles, self.ids)


@dataclass(frozen=True)
class Catalogue:
    """The items of every target, and what reading a student's record needs to know of the source."""

    items: dict[str, Items]
    programs: pa.Array
    levels: pa.Array
    requirements: csr_array
    """Majors by the courses that count toward them."""
    credits: np.ndarray
    """Of each course; NaN where they are unknown."""
    subjects: pa.Array
    numbers: pa.Array
    """Of each course, as the source writes them."""
    tags: csr_array
    """Courses by `tag_values`."""
    tag_values: pa.Array
    spending_edges: np.ndarray
    grades: Grades
    graded: bool
    """The source has grades, so a blank one in the running term is still to come."""
    never_closes_rows: bool
    """The source has no grades and leaves most rows in progress, so an old one counts as taken."""
    majors_are_declared: bool
    """With no ranked preferences, the declared majors are the major target's interactions."""
    names_major: np.ndarray
    """The programmes that all but give the declared major away, which the major target may not read."""

    @property
    def dated(self) -> bool:
        """Whether enrolments have terms or dates."""
        return self.items["course"].clock in CALENDARS


def build_catalogue(tables: Tables, grades: Grades, economic_bands: bool) -> Catalogue:
    ids = {target: item_ids(tables, target) for target in TARGETS}
    students = table_of(tables, "students")
    courses = table_of(tables, "courses")
    enrollments = table_of(tables, "enrollments")
    required = table_of(tables, "requirements")
    tags = table_of(tables, "course_tags")

    requirements = pairs(required["major_id"], ids["major"], required["course_id"], ids["course"])
    credits = numbers_in(column_for(courses, "course_id", ids["course"], "hours"))
    facts = {
        "course": _course_facts(tables, ids["course"], credits),
        "activity": {
            "category": _fact(table_of(tables, "activities"), "activity_id", ids["activity"], "category")
        },
        "major": {"required_course": requirements},
    }
    items = {target: _items(tables, target, ids[target], facts[target]) for target in TARGETS}
    programs = distinct([students["program"]])
    years = pa.array([str(year + 1) for year in range(YEARS_OF_STUDY)])
    spending = students["monthly_spend"].drop_null().to_numpy() if economic_bands else np.empty(0)
    graded = _is_filled(enrollments, "grade")
    return Catalogue(
        items=items,
        programs=programs,
        levels=years if items["course"].clock in CALENDARS else distinct([students["level"]]),
        requirements=requirements,
        credits=credits,
        subjects=column_for(courses, "course_id", ids["course"], "subject"),
        numbers=column_for(courses, "course_id", ids["course"], "number"),
        tags=_fact(tags, "course_id", ids["course"], "value"),
        tag_values=distinct([tags["value"]]),
        spending_edges=_band_edges(spending, SPENDING_BANDS),
        grades=grades,
        graded=graded,
        never_closes_rows=not graded and _mostly_in_progress(enrollments),
        majors_are_declared="major_preferences" not in tables,
        names_major=_names_major(students, programs, ids["major"]),
    )


def bring_up_to_date(catalogue: Catalogue, tables: Tables, grades: Grades) -> Catalogue:
    """An older model's catalogue, with today's credits and way of reading grades.

    What the model has learned from stays as it was: the items, their positions and their facts.
    """
    today = build_catalogue(tables, grades, economic_bands=False)
    course = positions(catalogue.items["course"].ids, today.items["course"].ids)
    # A course that has left the source is at position -1, which is where the appended NaN stands.
    return replace(
        catalogue,
        credits=np.append(today.credits, np.float32(np.nan))[course],
        grades=grades,
        graded=today.graded,
        never_closes_rows=today.never_closes_rows,
    )


def item_ids(tables: Tables, target: str) -> pa.Array:
    """A target's items: those of its own table, else all that other tables mention."""
    names = TARGETS[target]
    if names.catalogue in tables:
        return distinct([tables[names.catalogue][names.column]])
    return distinct(
        table[column]
        for table in tables.values()
        for column in table.column_names
        if column.endswith(names.column)
    )


def pairs(left: pa.ChunkedArray, rows: pa.Array, right: pa.ChunkedArray, columns: pa.Array) -> csr_array:
    """Two columns of IDs as a matrix of ones."""
    return sparse(positions(left, rows), positions(right, columns), (len(rows), len(columns)))


def column_for(table: pa.Table, key: str, ids: pa.Array, column: str) -> pa.Array:
    """A column of a keyed table in the order of `ids`, null where the table has no row."""
    row = pc.index_in(ids, value_set=table[key].combine_chunks())
    return table[column].take(row).combine_chunks()


def numbers_in(column: pa.Array | pa.ChunkedArray, kind: type = np.float32) -> np.ndarray:
    """A copy of a numeric column, with NaN for null."""
    return np.asarray(column.to_numpy(zero_copy_only=False)).astype(kind)


def _items(tables: Tables, target: str, ids: pa.Array, facts: dict[str, csr_array]) -> Items:
    names = TARGETS[target]
    listed = table_of(tables, names.catalogue)

    def text(column: str) -> pa.Array:
        if column not in listed.column_names:
            return pa.nulls(len(ids), pa.string())
        return column_for(listed, names.column, ids, column)

    known_facts = {relation: matrix for relation, matrix in facts.items() if matrix.nnz}
    return Items(ids, text("title"), text("description"), known_facts, _clock(tables, target))


def _clock(tables: Tables, target: str) -> str:
    names = TARGETS[target]
    rows = table_of(tables, names.interactions)
    if _is_filled(rows, "term_id") and "terms" in tables:
        return "terms"
    if _is_filled(rows, names.date_column):
        return "dates"
    if _is_filled(rows, "sequence"):
        return "sequence"
    return "none"


def _is_filled(rows: pa.Table, column: str | None) -> bool:
    return column in rows.column_names and rows[column].null_count < len(rows)


def _mostly_in_progress(enrollments: pa.Table) -> bool:
    in_progress = positions(enrollments["status"], pa.array(["in_progress", "registered"])) >= 0
    return bool(2 * in_progress.sum() > len(enrollments))


def _fact(table: pa.Table, key: str, ids: pa.Array, column: str) -> csr_array:
    """Items by the column's values."""
    return pairs(table[key], ids, table[column], distinct([table[column]]))


def _course_facts(tables: Tables, ids: pa.Array, credits: np.ndarray) -> dict[str, csr_array]:
    courses = table_of(tables, "courses")
    facts = {
        column: _fact(courses, "course_id", ids, column) for column in ("subject", "department", "level")
    }
    facts["instructor"] = _fact(table_of(tables, "course_instructors"), "course_id", ids, "instructor_id")

    known = ~np.isnan(credits)
    band = np.searchsorted(_band_edges(credits[known], len(CREDIT_BANDS)), credits)
    for number, name in enumerate(CREDIT_BANDS):
        members = np.flatnonzero(known & (band == number))
        facts[name] = sparse(members, np.zeros_like(members), (len(ids), 1))

    prerequisites = table_of(tables, "prerequisites")
    facts["prerequisite"] = pairs(prerequisites["course_id"], ids, prerequisites["required_course_id"], ids)
    tags = table_of(tables, "course_tags")
    for relation in distinct([tags["relation"]]).to_pylist():
        of_relation = tags.filter(pc.equal(tags["relation"], relation))
        facts[f"tag:{relation}"] = _fact(of_relation, "course_id", ids, "value")
    return facts


def _band_edges(values: np.ndarray, bands: int) -> np.ndarray:
    """The bounds between bands of equal size."""
    return np.quantile(values, np.arange(1, bands) / bands) if len(values) else np.empty(0)


def _names_major(students: pa.Table, programs: pa.Array, majors: pa.Array) -> np.ndarray:
    program = positions(students["program"], programs)
    major = positions(students["major_id"], majors)
    known = (program >= 0) & (major >= 0)
    counts = np.zeros((len(programs), len(majors)), np.int32)
    np.add.at(counts, (program[known], major[known]), 1)
    commonest = counts.max(axis=1, initial=0)
    return commonest >= TELLING_SHARE * np.maximum(counts.sum(axis=1), 1)
