"""Each student's record, held against the prerequisites. `codes` and `waived` are students by courses.

A course has groups, all of which must be met. A group has options, of which one is enough. An option asks
for something in a *slot*: the slots are the courses, then one that nobody can fill, then the tests.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from pipeline.kernels.eligibility import EligibilityCode
from pipeline.kernels.products import Rows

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
    record = _blank_record(graph, records)
    # A course falls at most twice: to conditional, and to barred.
    to_check = np.empty(len(gated) + 2 * len(partners.indices), np.int32)
    hopeful = np.empty(codes.shape[1], np.bool_)
    for student in range(len(codes)):
        _read_record(graph, records, student, record)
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
    record = _blank_record(graph, records)
    for pair, student in enumerate(students):
        if pair == 0 or student != students[pair - 1]:
            _read_record(graph, records, student, record)
        statuses[pair], hinges[pair] = _check_group(graph, record, codes[student], groups[pair])
    return statuses, hinges


@njit(cache=True, nogil=True)
def find_low_passes(graph: Graph, records: Records, waived: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """For each attempt that is a pass too low for a course that follows, that course; else -1."""
    marks = records.marks
    followers = np.full(len(marks.indices), -1, np.int32)
    record = _blank_record(graph, records)
    for student in range(len(codes)):
        _read_record(graph, records, student, record)
        for attempt in range(marks.indptr[student], marks.indptr[student + 1]):
            if marks.data[attempt] == NO_MARK:
                continue
            item = marks.indices[attempt]
            for link in range(graph.counts_as.indptr[item], graph.counts_as.indptr[item + 1]):
                passed = graph.counts_as.indices[link]
                if record.flags[passed] & UNDER_WAY:
                    continue
                held_up = -1
                for asking in range(graph.asked_by.indptr[passed], graph.asked_by.indptr[passed + 1]):
                    option = graph.asked_by.indices[asking]
                    follower = graph.course[option]
                    if record.best[follower] != NO_MARK and not graph.concurrent[option]:
                        # The student has moved on, so a retake would be a step back.
                        held_up = -1
                        break
                    if held_up >= 0 or record.best[passed] >= graph.minimum[option]:
                        continue
                    taken = record.best[follower] != NO_MARK or record.flags[follower] & UNDER_WAY
                    barred = codes[student, follower] >= EligibilityCode.INACTIVE
                    if taken or barred or waived[student, follower]:
                        continue
                    if not _record_may_meet(graph, record, graph.group[option]):
                        held_up = follower
                followers[attempt] = max(followers[attempt], held_up)
    return followers


@njit(cache=True, nogil=True)
def bar_steps_back(
    graph: Graph, records: Records, twins: Rows, exempt: np.ndarray, codes: np.ndarray
) -> None:
    """Bar the prerequisites that a student skipped on the way to a course, and theirs in turn."""
    marks = records.marks
    courses = codes.shape[1]
    record = _blank_record(graph, records)
    to_visit = np.empty(2 * courses, np.int32)
    skipped_by = np.full(courses, -1, np.int32)
    for student in range(len(codes)):
        _read_record(graph, records, student, record)
        for attempt in range(marks.indptr[student], marks.indptr[student + 1]):
            passed = marks.data[attempt] != NO_MARK
            if not (passed or records.flags[attempt] & GRADE_TO_COME):
                continue
            left = 0
            item = marks.indices[attempt]
            for link in range(twins.indptr[item], twins.indptr[item + 1]):
                to_visit[left] = twins.indices[link]
                left += 1
            while left:
                left -= 1
                course = to_visit[left]
                for group in range(graph.groups[course], graph.groups[course + 1]):
                    if not _was_skipped(graph, record, group, courses):
                        continue
                    for option in range(graph.options[group], graph.options[group + 1]):
                        skipped = graph.slot[option]
                        if skipped >= courses or skipped_by[skipped] == student:
                            continue
                        # Until the later course is passed, one that the student failed may still be needed.
                        if not passed and record.flags[skipped] & UNSUCCESSFUL:
                            continue
                        for link in range(twins.indptr[skipped], twins.indptr[skipped + 1]):
                            twin = twins.indices[link]
                            skipped_by[twin] = student
                            to_visit[left] = twin
                            left += 1
                            if codes[student, twin] < EligibilityCode.INACTIVE and not exempt[student, twin]:
                                codes[student, twin] = EligibilityCode.STEP_BACK


@njit(cache=True, nogil=True)
def _blank_record(graph: Graph, records: Records) -> Record:
    slots = len(graph.groups) + records.scores.shape[1]
    return Record(np.empty(slots, np.float32), np.empty(slots, np.int8), np.empty(slots, np.int32))


@njit(cache=True, nogil=True, inline="always")
def _read_record(graph: Graph, records: Records, student: int, record: Record) -> None:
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


@njit(cache=True, nogil=True, inline="always")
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


# Counting references to the arrays on each call would cost several times the work itself, so that is off.
@njit(cache=True, nogil=True, forceinline=True, _nrt=False)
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


@njit(cache=True, nogil=True, inline="always")
def _record_may_meet(graph: Graph, record: Record, group: int) -> bool:
    """Whether any option is met already, or by a course that is under way."""
    may_meet = False
    for option in range(graph.options[group], graph.options[group + 1]):
        slot = graph.slot[option]
        may_meet |= record.best[slot] >= graph.minimum[option] or record.flags[slot] & UNDER_WAY > 0
    return may_meet


@njit(cache=True, nogil=True, inline="always")
def _was_skipped(graph: Graph, record: Record, group: int, courses: int) -> bool:
    """Whether the group asks for an earlier course, and the student has taken none of those that it names."""
    skipped = True
    for option in range(graph.options[group], graph.options[group + 1]):
        slot = graph.slot[option]
        taken = slot < courses and (record.best[slot] != NO_MARK or record.flags[slot] & UNDER_WAY > 0)
        skipped &= not (taken or graph.concurrent[option])
    return skipped
