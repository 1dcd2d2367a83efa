"""What goes with a listed course: a grade that it waits on, co-requisites to book, a reason to retake it."""

from dataclasses import dataclass

import numpy as np

from pipeline.academics.course_rules import CourseRules
from pipeline.academics.facts import entries_of
from pipeline.academics.progress import records_of
from pipeline.academics.students import StudentBatch
from pipeline.kernels.prerequisites import (
    IF_PASSED,
    WITH_A_CONDITIONAL_COURSE,
    WITH_ANOTHER_COURSE,
    Records,
    check_groups,
)
from pipeline.kernels.products import owners
from pipeline.kernels.sequences import find_low_passes

LONGEST_CHAIN = 8
"""How many co-requisites are followed, one to the next, in search of the grade that they wait on."""


@dataclass(frozen=True)
class Conditions:
    """Arrays of students by places, which hold a course's position or -1."""

    waiting_on: np.ndarray
    """The course whose grade a conditional row awaits."""
    corequisites: np.ndarray
    """With a third axis: all the co-requisites that are not yet booked."""
    retake_for: np.ndarray
    """Where the row is a pass that is too low, the course that asks for a better one."""

    @classmethod
    def none(cls, shape: tuple[int, ...]) -> Conditions:
        nothing = np.full(shape, -1, np.int32)
        return cls(nothing, nothing[..., None], nothing)

    @property
    def take_with(self) -> np.ndarray:
        """The first co-requisite that is not yet booked."""
        return self.corequisites[..., 0]


@dataclass(frozen=True)
class CheckedGroups:
    """The prerequisite groups of some pairs of a student and a course, one value for each group."""

    pair: np.ndarray
    group: np.ndarray
    status: np.ndarray
    hinge: np.ndarray
    """The course on which the status hangs."""

    @classmethod
    def of(
        cls,
        rules: CourseRules,
        records: Records,
        codes: np.ndarray,
        students: np.ndarray,
        courses: np.ndarray,
    ) -> CheckedGroups:
        indptr, groups = entries_of(rules.prerequisites.groups, courses)
        assert isinstance(groups, np.ndarray)
        pair = owners(indptr)
        return cls(pair, groups, *check_groups(rules.graph, records, codes, students[pair], groups))


def find_conditions(
    rules: CourseRules, batch: StudentBatch, waived: np.ndarray, codes: np.ndarray, items: np.ndarray
) -> Conditions:
    if not len(rules.prerequisites.required):
        return Conditions.none(items.shape)
    records = records_of(batch, rules)
    has_prerequisites = (items >= 0) & ~np.take_along_axis(waived, items, axis=1)
    students, places = np.nonzero(has_prerequisites)
    courses = items[students, places]

    waiting_on = np.full(items.shape, -1, np.int32)
    waiting_on[students, places] = _awaited(rules, records, codes, students, courses)

    checked = CheckedGroups.of(rules, records, codes, students, courses)
    alongside = np.isin(checked.status, (WITH_ANOTHER_COURSE, WITH_A_CONDITIONAL_COURSE))
    alongside &= checked.hinge != courses[checked.pair]
    pair = checked.pair[alongside]
    number_in_pair = np.arange(len(pair)) - np.searchsorted(pair, pair)
    corequisites = np.full((*items.shape, number_in_pair.max(initial=0) + 1), -1, np.int32)
    corequisites[students[pair], places[pair], number_in_pair] = checked.hinge[alongside]

    followers = find_low_passes(rules.graph, records, waived, codes)
    return Conditions(waiting_on, corequisites, _at_places(batch, followers, items))


def _awaited(
    rules: CourseRules, records: Records, codes: np.ndarray, students: np.ndarray, courses: np.ndarray
) -> np.ndarray:
    """For each pair, the grade that it waits on: its own prerequisite's, else a co-requisite's."""
    awaited = np.full(len(courses), -1, np.int32)
    pairs = np.flatnonzero(codes[students, courses] < 0)
    reached = courses[pairs]
    for _ in range(LONGEST_CHAIN):
        if not len(pairs):
            break
        checked = CheckedGroups.of(rules, records, codes, students[pairs], reached)
        asking = pairs[checked.pair]
        pending = checked.status == IF_PASSED
        # Backward, so that of several grades the first is written last.
        awaited[asking[pending][::-1]] = checked.hinge[pending][::-1]

        onward = (checked.status == WITH_A_CONDITIONAL_COURSE) & (awaited[asking] < 0)
        pairs, reached = np.unique([asking[onward], checked.hinge[onward]], axis=1)
    return awaited


def _at_places(batch: StudentBatch, followers: np.ndarray, items: np.ndarray) -> np.ndarray:
    """From a follower for each attempt to one for each place in the lists."""
    history = batch.histories["course"]
    low = np.flatnonzero(followers >= 0)
    students = history.student[low]
    which, places = np.nonzero(items[students] == history.item[low, None])
    retake_for = np.full(items.shape, -1, np.int32)
    retake_for[students[which], places] = followers[low[which]]
    return retake_for
