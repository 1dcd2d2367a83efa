"""The registrar's rules for courses, as arrays over catalogue positions."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array, eye_array

from pipeline.academics.calendar import Calendar
from pipeline.academics.catalogue import Catalogue, column_for, pairs
from pipeline.academics.prerequisites import Prerequisites, build_prerequisites
from pipeline.academics.restrictions import Restrictions, build_restrictions
from pipeline.data.schema import Tables, table_of
from pipeline.kernels.prerequisites import Graph
from pipeline.kernels.products import owners, rows_of, sparse


@dataclass(frozen=True)
class CourseRules:
    prerequisites: Prerequisites
    restrictions: Restrictions
    equivalents: csr_array
    """Each course with those that it counts as, itself included."""
    antirequisites: csr_array
    """Each course with those that bar it."""
    repeatable: np.ndarray
    offered: csr_array
    """Terms, in the calendar's order, by courses."""

    @cached_property
    def cross_listed(self) -> csr_array:
        """Each course with its twins, itself included: the courses that count as each other."""
        return _tidy(self.equivalents.multiply(self.equivalents.T))

    @cached_property
    def twins(self) -> np.ndarray:
        """A number that twins share: the position of the first of them."""
        return self.cross_listed.indices[self.cross_listed.indptr[:-1]]

    @cached_property
    def bars(self) -> csr_array:
        """Each course with those that it bars as an antirequisite, itself or through what it counts as."""
        return _without_diagonal(self.equivalents @ self.antirequisites.T)

    @cached_property
    def exclusive(self) -> csr_array:
        """The pairs that nobody takes together: one counts as the other, or bars it. It is symmetric."""
        one_way = self.equivalents + self.bars
        return _without_diagonal(one_way + one_way.T)

    @cached_property
    def graph(self) -> Graph:
        """The prerequisites in the form that the kernels read."""
        needs = self.prerequisites
        courses = len(self.repeatable)
        is_test = needs.test >= 0
        group = owners(needs.options)
        options = len(group)
        course_slot = np.where(needs.required >= 0, needs.required, courses)
        concurrent = needs.concurrent & (needs.required >= 0)
        needs_an_earlier_course = np.bincount(group, is_test | concurrent, len(needs.options) - 1) == 0
        return Graph(
            groups=needs.groups,
            options=needs.options,
            slot=np.where(is_test, courses + 1 + needs.test, course_slot).astype(np.int32),
            minimum=np.where(is_test, needs.min_score, needs.min_mark),
            concurrent=concurrent,
            group=group,
            course=owners(needs.groups)[group],
            open_to_beginners=np.bincount(owners(needs.groups), needs_an_earlier_course, courses) == 0,
            asked_by=rows_of(sparse(needs.required, np.arange(options), (courses, options))),
            counts_as=rows_of(self.equivalents),
            substitutes=rows_of(_tidy(self.equivalents.T)),
        )

    @cached_property
    def partners(self) -> csr_array:
        """Each course with those for which it would do as a co-requisite."""
        graph = self.graph
        together = sparse(
            graph.slot[graph.concurrent], graph.course[graph.concurrent], self.equivalents.shape
        )
        return _tidy(self.equivalents @ together)


def build_course_rules(tables: Tables, catalogue: Catalogue, calendar: Calendar, target: str) -> CourseRules:
    """The rules for a target's items. Activities and majors have none, so theirs are empty."""
    ids = catalogue.items[target].ids
    if target != "course":
        tables = {}
    offerings = table_of(tables, "offerings")
    barring = table_of(tables, "antirequisites")
    repeatable = column_for(table_of(tables, "courses"), "course_id", ids, "repeatable")
    return CourseRules(
        prerequisites=build_prerequisites(table_of(tables, "prerequisites"), ids, catalogue.grades),
        restrictions=build_restrictions(table_of(tables, "restrictions"), ids),
        equivalents=counts_as(table_of(tables, "equivalences"), ids),
        antirequisites=pairs(barring["course_id"], ids, barring["barred_by_course_id"], ids),
        repeatable=np.array(repeatable.fill_null(False)),
        offered=pairs(offerings["term_id"], calendar.terms, offerings["course_id"], ids),
    )


def counts_as(equivalences: pa.Table, ids: pa.Array) -> csr_array:
    """Each course with all that it counts as, through any chain of equivalences."""
    both_ways = equivalences.filter(pa.array(~np.asarray(equivalences["one_way"].fill_null(False))))
    forward = pairs(equivalences["course_id"], ids, equivalences["same_as_course_id"], ids)
    backward = pairs(both_ways["same_as_course_id"], ids, both_ways["course_id"], ids)
    reached = _tidy(forward + backward + eye_array(len(ids)))
    while True:
        further = _tidy(reached @ reached)
        if further.nnz == reached.nnz:
            return reached
        reached = further


def _tidy(matrix: csr_array) -> csr_array:
    """Ones wherever the matrix has an entry, in the one layout that the kernels are compiled for."""
    rows, columns = matrix.nonzero()
    return sparse(rows, columns, matrix.shape)


def _without_diagonal(matrix: csr_array) -> csr_array:
    rows, columns = matrix.nonzero()
    apart = rows != columns
    return sparse(rows[apart], columns[apart], matrix.shape)
