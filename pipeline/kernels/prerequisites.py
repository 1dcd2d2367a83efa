"""Each student's record, held against the prerequisites. `codes` and `waived` are students by courses.

A course has groups, all of which must be met. A group has options, of which one is enough. An option asks
for something in a *slot*: the slots are the courses, then one that nobody can fill, then the tests.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from pipeline.kernels.eligibility import EligibilityCode
from pipeline.kernels.products import Rows

inner_step = njit(cache=True, nogil=True, forceinline=True, _nrt=False)  # type: ignore[call-overload]
"""For a function that a kernel calls in its loops, and that allocates nothing. numba would otherwise count
references to every array on each call, which costs several times the work itself."""

NO_MARK = -np.inf

# What an attempt with no result yet may give, as bits.
UNDER_WAY = 1
GRADE_TO_COME = 2
"""Before the target term."""
SAME_TERM = 4
"""It is taken in the target term."""
UNSUCCESSFUL = 8

# How well an option or a group is met, from worst to best.
UNMET = 0
WITH_A_CONDITIONAL_COURSE = 1
IF_PASSED = 2
WITH_ANOTHER_COURSE = 3
MET = 4


class Graph(NamedTuple):
    """The prerequisites, and the links between courses that bear on them."""

    groups: np.ndarray
    """Course c has the groups from `groups[c]` up to `groups[c + 1]`."""
    options: np.ndarray
    """Likewise from groups to the next five arrays."""
    slot: np.ndarray
    minimum: np.ndarray
    concurrent: np.ndarray
    group: np.ndarray
    course: np.ndarray
    open_to_beginners: np.ndarray
    """For each course, whether tests and co-requisites alone could meet all its groups."""
    asked_by: Rows
    """Each course's options that ask for it."""
    counts_as: Rows
    substitutes: Rows
    """Each course with those that count as it."""


class Records(NamedTuple):
    marks: Rows
    """Students' attempts: the mark of each pass, else NO_MARK."""
    flags: np.ndarray
    """The bits of each attempt."""
    scores: np.ndarray
    """Students by tests."""


class Record(NamedTuple):
    """One student's attempts, by slot."""

    best: np.ndarray
    flags: np.ndarray
    awaited: np.ndarray
    """Where a grade is to come, the course that the student really takes."""


@njit(cache=True, nogil=True)
def bar_unprepared(
    graph: Graph, records: Records, gated: np.ndarray, partners: Rows, waived: np.ndarray, codes: np.ndarray
) -> None:
    """Check the prerequisites of the `gated` courses.

    A co-requisite also counts where the student could take it alongside. All courses start as eligible, and
    when one falls, its `partners` are checked again. So a lecture and a lab that need each other both stay.
    """
    record = blank_record(graph, records)
    # A course falls at most twice: to conditional, and to barred.
    to_check = np.empty(len(gated) + 2 * len(partners.indices), np.int32)
    hopeful = np.empty(codes.shape[1], np.bool_)
    for student in range(len(codes)):
        read_record(graph, records, student, record)
        own = codes[student]
        left = _list_hopefuls(graph, records, student, gated, waived, own, hopeful, to_check)
        while left:
            left -= 1
            course = to_check[left]
            if own[course] > 0:
                continue
            code = EligibilityCode.ELIGIBLE
            for group in range(graph.groups[course], graph.groups[course + 1]):
                status = _check_group(graph, record, own, group)[0]
                if status == UNMET:
                    code = EligibilityCode.LACKS_PREREQUISITE
                    break
                if status <= IF_PASSED:
                    code = EligibilityCode.CONDITIONAL
            if code == own[course] or waived[student, course]:
                continue
            own[course] = code
            for link in range(partners.indptr[course], partners.indptr[course + 1]):
                to_check[left] = partners.indices[link]
                left += 1


@njit(cache=True, nogil=True)
def check_groups(
    graph: Graph, records: Records, codes: np.ndarray, students: np.ndarray, groups: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For pairs of a student and a group: how well it is met, and the course on which that hangs, or -1."""
    statuses = np.empty(len(groups), np.int8)
    hinges = np.empty(len(groups), np.int32)
    record = blank_record(graph, records)
    for pair, student in enumerate(students):
        if pair == 0 or student != students[pair - 1]:
            read_record(graph, records, student, record)
        statuses[pair], hinges[pair] = _check_group(graph, record, codes[student], groups[pair])
    return statuses, hinges


@njit(cache=True, nogil=True)
def blank_record(graph: Graph, records: Records) -> Record:
    """Room for one student's record, which `read_record` fills anew for each."""
    slots = len(graph.groups) + records.scores.shape[1]
    return Record(np.empty(slots, np.float32), np.empty(slots, np.int8), np.empty(slots, np.int32))


@inner_step
def read_record(graph: Graph, records: Records, student: int, record: Record) -> None:
    """Credit each of the student's attempts to every course that it counts as."""
    record.best[:] = NO_MARK
    record.flags[:] = 0
    for test in range(records.scores.shape[1]):
        record.best[len(graph.groups) + test] = records.scores[student, test]
    for attempt in range(records.marks.indptr[student], records.marks.indptr[student + 1]):
        item = records.marks.indices[attempt]
        for link in range(graph.counts_as.indptr[item], graph.counts_as.indptr[item + 1]):
            same = graph.counts_as.indices[link]
            record.best[same] = max(record.best[same], records.marks.data[attempt])
            record.flags[same] |= records.flags[attempt]
            if records.flags[attempt] & GRADE_TO_COME:
                record.awaited[same] = item


@inner_step
def _list_hopefuls(
    graph: Graph,
    records: Records,
    student: int,
    gated: np.ndarray,
    waived: np.ndarray,
    own: np.ndarray,
    hopeful: np.ndarray,
    listed: np.ndarray,
) -> int:
    """List the gated courses toward which the student has anything, and count them. Bar the others.

    This is only a short cut: most courses ask for nothing that a given student has attempted.
    """
    for course in range(len(hopeful)):
        hopeful[course] = graph.open_to_beginners[course] | waived[student, course]
    for attempt in range(records.marks.indptr[student], records.marks.indptr[student + 1]):
        item = records.marks.indices[attempt]
        for link in range(graph.counts_as.indptr[item], graph.counts_as.indptr[item + 1]):
            same = graph.counts_as.indices[link]
            for asking in range(graph.asked_by.indptr[same], graph.asked_by.indptr[same + 1]):
                hopeful[graph.course[graph.asked_by.indices[asking]]] = True
    count = 0
    for course in gated:
        if hopeful[course]:
            listed[count] = course
            count += 1
        elif own[course] <= 0:
            own[course] = EligibilityCode.LACKS_PREREQUISITE
    return count


@inner_step
def _check_group(graph: Graph, record: Record, own: np.ndarray, group: int) -> tuple[int, int]:
    """How well the group's best option is met, and the course on which that hangs."""
    status = UNMET
    hinge = -1
    for option in range(graph.options[group], graph.options[group + 1]):
        slot = graph.slot[option]
        concurrent = graph.concurrent[option]
        if record.best[slot] >= graph.minimum[option] or (concurrent and record.flags[slot] & SAME_TERM):
            status = MET
            hinge = -1
            break
        if status < IF_PASSED and record.flags[slot] & GRADE_TO_COME:
            status = IF_PASSED
            hinge = record.awaited[slot]
        if not concurrent:
            continue
        for link in range(graph.substitutes.indptr[slot], graph.substitutes.indptr[slot + 1]):
            partner = graph.substitutes.indices[link]
            if own[partner] > 0:
                continue
            alongside = WITH_ANOTHER_COURSE if own[partner] == 0 else WITH_A_CONDITIONAL_COURSE
            if alongside > status or (alongside == status and partner == slot):
                status = alongside
                hinge = partner
    return status, hinge
