"""The registrar's rules for courses, as arrays over catalogue positions."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from pipeline.academics.calendar import Calendar
from pipeline.academics.catalogue import Catalogue, column_for, pairs
from pipeline.data.schema import Tables, table_of
from pipeline.ids import positions
from pipeline.kernels.products import offsets, owners, sparse


@dataclass(frozen=True)
class Prerequisites:
    """Every group of a course must be met, by any one of the group's options."""

    groups: np.ndarray
    """Course c has the groups from `groups[c]` to `groups[c + 1]`."""
    options: np.ndarray
    """Likewise from groups to the three arrays below."""
    required: np.ndarray
    """A course, or -1 for one that this catalogue lacks."""
    min_mark: np.ndarray
    concurrent: np.ndarray

    def keeping(self, course: int, group: int) -> "Prerequisites":
        """These rules with the course's other groups left out."""
        owner = owners(self.groups)
        kept = (owner != course) | (np.arange(len(owner)) == group)
        options = kept[owners(self.options)]
        columns = self.required[options], self.min_mark[options], self.concurrent[options]
        return Prerequisites(offsets(kept)[self.groups], offsets(np.diff(self.options)[kept]), *columns)


@dataclass(frozen=True)
class CourseRules:
    prerequisites: Prerequisites
    equivalents: csr_array
    """Each course with those that count as it, itself included."""
    repeatable: np.ndarray
    offered: csr_array
    """Terms, in the calendar's order, by courses."""


def build_course_rules(tables: Tables, catalogue: Catalogue, calendar: Calendar, target: str) -> CourseRules:
    ids = catalogue.items[target].ids
    if target != "course":
        tables = {}
    same, offerings = table_of(tables, "equivalences"), table_of(tables, "offerings")
    _, family = connected_components(
        pairs(same["course_id"], ids, same["same_as_course_id"], ids), directed=False
    )
    members = sparse(np.arange(len(ids)), family, (len(ids), len(ids)))
    repeatable = column_for(table_of(tables, "courses"), "course_id", ids, "repeatable")
    return CourseRules(
        prerequisites=_prerequisites(table_of(tables, "prerequisites"), ids, catalogue),
        equivalents=(members @ members.T).tocsr().sorted_indices(),
        repeatable=np.array(repeatable.fill_null(False)),
        offered=pairs(offerings["term_id"], calendar.terms, offerings["course_id"], ids),
    )


def _prerequisites(table: pa.Table, ids: pa.Array, catalogue: Catalogue) -> Prerequisites:
    table = table.sort_by(
        [("course_id", "ascending"), ("group", "ascending"), ("required_course_id", "ascending")]
    )
    table = table.filter(pa.array(positions(table["course_id"], ids) >= 0))
    course, names = positions(table["course_id"], ids), table["group"].to_pylist()
    opens_group = [
        row == 0 or name is None or name != names[row - 1] or course[row] != course[row - 1]
        for row, name in enumerate(names)
    ]
    first = np.flatnonzero(opens_group)
    minimums = [catalogue.grades.read(grade) if grade else None for grade in table["min_grade"].to_pylist()]
    return Prerequisites(
        groups=offsets(np.bincount(course[first], minlength=len(ids))),
        options=np.append(first, len(table)).astype(np.int32),
        required=positions(table["required_course_id"], ids).copy(),
        min_mark=np.nan_to_num(np.array([minimum[0] if minimum else 0 for minimum in minimums], np.float32)),
        concurrent=np.array(table["concurrent"].fill_null(False), bool),
    )
