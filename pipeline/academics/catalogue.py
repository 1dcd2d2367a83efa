"""What can be recommended, and what is known of it. No student is in here, so a model may carry it."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array

from pipeline.academics.grades import Grades
from pipeline.data.schema import LAYOUTS, TARGETS, Tables, table_of
from pipeline.ids import distinct, positions
from pipeline.kernels.products import sparse

YEARS_OF_STUDY = 6
SPENDING_BANDS = 4
CALENDARS = ("terms", "dates")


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
        return pc.coalesce(self.titles, self.ids)


@dataclass(frozen=True)
class Catalogue:
    items: dict[str, Items]
    programs: pa.Array
    levels: pa.Array
    requirements: csr_array
    """Majors by the courses that count toward them."""
    spending_edges: np.ndarray
    grades: Grades
    graded: bool
    """The source has grades, so a blank one in the running term is still to come."""
    majors_are_declared: bool
    """With no ranked preferences, the declared majors are the major target's interactions."""
    names_major: np.ndarray
    """The programmes that all but give the declared major away, which the major target may not read."""

    @property
    def dated(self) -> bool:
        return self.items["course"].clock in CALENDARS


def build_catalogue(tables: Tables, grades: Grades, economic_bands: bool) -> Catalogue:
    ids = {name: _ids(tables, name) for name in TARGETS}
    students = table_of(tables, "students")
    required = table_of(tables, "requirements")
    requirements = pairs(required["major_id"], ids["major"], required["course_id"], ids["course"])
    facts = {
        "course": _course_facts(tables, ids["course"]),
        "activity": {"category": _fact(tables, "activities", "activity_id", ids["activity"], "category")},
        "major": {"required_course": requirements},
    }
    items = {name: _items(tables, name, ids[name], facts[name]) for name in TARGETS}
    programs = distinct([students["program"]])
    years = pa.array([str(year + 1) for year in range(YEARS_OF_STUDY)])
    spending = students["monthly_spend"].drop_null().to_numpy() if economic_bands else np.empty(0)
    return Catalogue(
        items=items,
        programs=programs,
        levels=years if items["course"].clock in CALENDARS else distinct([students["level"]]),
        requirements=requirements,
        spending_edges=_edges(spending, SPENDING_BANDS),
        grades=grades,
        graded=any(
            chunk.null_count < len(chunk) for chunk in table_of(tables, "enrollments")["grade"].chunks
        ),
        majors_are_declared="major_preferences" not in tables,
        names_major=_names_major(students, programs, ids["major"]),
    )


def pairs(left: pa.ChunkedArray, rows: pa.Array, right: pa.ChunkedArray, columns: pa.Array) -> csr_array:
    """Two columns of IDs as a matrix of ones."""
    return sparse(positions(left, rows), positions(right, columns), (len(rows), len(columns)))


def column_for(table: pa.Table, key: str, ids: pa.Array, column: str) -> pa.Array:
    """A column of a keyed table in the order of `ids`, null where the table has no row."""
    return table[column].take(pc.index_in(ids, value_set=table[key].combine_chunks())).combine_chunks()


def _ids(tables: Tables, name: str) -> pa.Array:
    target = TARGETS[name]
    if target.catalogue in tables:
        return distinct([tables[target.catalogue][target.column]])
    return distinct(
        table[column]
        for table_name, table in tables.items()
        for column in LAYOUTS[table_name].schema.names
        if column.endswith(target.column)
    )


def _items(tables: Tables, name: str, ids: pa.Array, facts: dict[str, csr_array]) -> Items:
    target = TARGETS[name]
    listed, rows = table_of(tables, target.catalogue), table_of(tables, target.interactions)

    def text(column: str) -> pa.Array:
        known = column in listed.column_names
        return column_for(listed, target.column, ids, column) if known else pa.nulls(len(ids), pa.string())

    def filled(column: str | None) -> bool:
        return column in rows.column_names and rows[column].null_count < len(rows)

    clocks = {
        "terms": filled("term_id") and "terms" in tables,
        "dates": filled(target.date_column),
        "sequence": filled("sequence"),
        "none": True,
    }
    clock = next(clock for clock, usable in clocks.items() if usable)
    known = {relation: matrix for relation, matrix in facts.items() if matrix.nnz}
    return Items(ids, text("title"), text("description"), known, clock)


def _fact(tables: Tables, name: str, key: str, ids: pa.Array, column: str) -> csr_array:
    table = table_of(tables, name)
    return pairs(table[key], ids, table[column], distinct([table[column]]))


def _course_facts(tables: Tables, ids: pa.Array) -> dict[str, csr_array]:
    facts = {
        column: _fact(tables, "courses", "course_id", ids, column)
        for column in ("subject", "department", "level")
    }
    facts["instructor"] = _fact(tables, "course_instructors", "course_id", ids, "instructor_id")
    hours = column_for(table_of(tables, "courses"), "course_id", ids, "hours").to_numpy(zero_copy_only=False)
    known = ~np.isnan(hours)
    band = np.searchsorted(_edges(hours[known], 3), hours)
    for place, name in enumerate(("low_hours", "middle_hours", "high_hours")):
        facts[name] = sparse(np.arange(len(ids)), np.where(known & (band == place), 0, -1), (len(ids), 1))
    needs = table_of(tables, "prerequisites")
    facts["prerequisite"] = pairs(needs["course_id"], ids, needs["required_course_id"], ids)
    tags = table_of(tables, "course_tags")
    for relation in distinct([tags["relation"]]).to_pylist():
        chosen = {"course_tags": tags.filter(pc.equal(tags["relation"], relation))}
        facts[f"tag:{relation}"] = _fact(chosen, "course_tags", "course_id", ids, "value")
    return facts


def _edges(values: np.ndarray, bands: int) -> np.ndarray:
    """The bounds between bands of equal size."""
    return np.quantile(values, np.arange(1, bands) / bands) if len(values) else np.empty(0)


def _names_major(students: pa.Table, programs: pa.Array, majors: pa.Array) -> np.ndarray:
    program, major = positions(students["program"], programs), positions(students["major_id"], majors)
    known, size = (program >= 0) & (major >= 0), len(majors) + 1
    found, counts = np.unique(program[known].astype(np.int64) * size + major[known], return_counts=True)
    commonest = np.zeros(len(programs))
    np.maximum.at(commonest, found // size, counts)
    return commonest >= 0.8 * np.maximum(np.bincount(program[known], minlength=len(programs)), 1)
