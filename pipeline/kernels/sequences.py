"""What an adviser reads in a sequence of courses: a pass to repeat, and a step not to take back."""

import numpy as np
from numba import njit

from pipeline.kernels.eligibility import EligibilityCode
from pipeline.kernels.prerequisites import (
    GRADE_TO_COME,
    NO_MARK,
    UNDER_WAY,
    UNSUCCESSFUL,
    Graph,
    Record,
    Records,
    blank_record,
    inner_step,
    read_record,
)
from pipeline.kernels.products import Rows


@njit(cache=True, nogil=True)
def find_low_passes(graph: Graph, records: Records, waived: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """For each attempt that is a pass too low for a course that follows, that course; else -1."""
    marks = records.marks
    followers = np.full(len(marks.indices), -1, np.int32)
    record = blank_record(graph, records)
    for student in range(len(codes)):
        read_record(graph, records, student, record)
        own = codes[student]
        waivers = waived[student]
        for attempt in range(marks.indptr[student], marks.indptr[student + 1]):
            if marks.data[attempt] == NO_MARK:
                continue
            item = marks.indices[attempt]
            for link in range(graph.counts_as.indptr[item], graph.counts_as.indptr[item + 1]):
                follower = _held_up_by(graph, record, graph.counts_as.indices[link], waivers, own)
                followers[attempt] = max(followers[attempt], follower)
    return followers


@njit(cache=True, nogil=True)
def bar_steps_back(
    graph: Graph, records: Records, twins: Rows, exempt: np.ndarray, codes: np.ndarray
) -> None:
    """Bar the prerequisites that a student skipped on the way to a course, and theirs in turn."""
    marks = records.marks
    courses = codes.shape[1]
    record = blank_record(graph, records)
    is_skipped = np.zeros(courses, np.bool_)
    # A course may stand in the trail twice: as the one taken, and as a skipped one.
    trail = np.empty(2 * courses, np.int32)
    for student in range(len(codes)):
        read_record(graph, records, student, record)
        is_skipped[:] = False
        for attempt in range(marks.indptr[student], marks.indptr[student + 1]):
            passed = marks.data[attempt] != NO_MARK
            if not (passed or records.flags[attempt] & GRADE_TO_COME):
                continue
            length = _trace_back(graph, record, twins, marks.indices[attempt], passed, is_skipped, trail)
            for place in range(length):
                course = trail[place]
                still_open = codes[student, course] < EligibilityCode.INACTIVE
                if is_skipped[course] and still_open and not exempt[student, course]:
                    codes[student, course] = EligibilityCode.STEP_BACK


@inner_step
def _held_up_by(graph: Graph, record: Record, passed: int, waivers: np.ndarray, own: np.ndarray) -> int:
    """The first course that a better grade in `passed` would open; -1 where a retake makes no sense."""
    if record.flags[passed] & UNDER_WAY:
        return -1
    held_up = -1
    for asking in range(graph.asked_by.indptr[passed], graph.asked_by.indptr[passed + 1]):
        option = graph.asked_by.indices[asking]
        follower = graph.course[option]
        has_moved_on = record.best[follower] != NO_MARK and not graph.concurrent[option]
        if has_moved_on:
            return -1
        if held_up >= 0 or record.best[passed] >= graph.minimum[option]:
            continue
        barred_anyway = own[follower] >= EligibilityCode.INACTIVE
        if barred_anyway or waivers[follower] or _has_taken(record, follower):
            continue
        if not _may_be_met(graph, record, graph.group[option]):
            held_up = follower
    return held_up


@inner_step
def _trace_back(
    graph: Graph,
    record: Record,
    twins: Rows,
    taken: int,
    passed: bool,
    is_skipped: np.ndarray,
    trail: np.ndarray,
) -> int:
    """Fill `trail` with the course taken, then those skipped to reach it. Returns its length."""
    length = _add_with_twins(twins, taken, trail, 0)
    place = 0
    while place < length:
        course = trail[place]
        place += 1
        for group in range(graph.groups[course], graph.groups[course + 1]):
            if not _was_skipped(graph, record, group, len(is_skipped)):
                continue
            for option in range(graph.options[group], graph.options[group + 1]):
                required = graph.slot[option]
                if required >= len(is_skipped) or is_skipped[required]:
                    continue
                # Until the later course is passed, one that the student failed may still be needed.
                if not passed and record.flags[required] & UNSUCCESSFUL:
                    continue
                first_added = length
                length = _add_with_twins(twins, required, trail, length)
                for added in range(first_added, length):
                    is_skipped[trail[added]] = True
    return length


@inner_step
def _add_with_twins(twins: Rows, course: int, trail: np.ndarray, length: int) -> int:
    for link in range(twins.indptr[course], twins.indptr[course + 1]):
        trail[length] = twins.indices[link]
        length += 1
    return length


@inner_step
def _has_taken(record: Record, course: int) -> bool:
    """Passed it, or has it under way."""
    return record.best[course] != NO_MARK or (record.flags[course] & UNDER_WAY) > 0


@inner_step
def _may_be_met(graph: Graph, record: Record, group: int) -> bool:
    """Whether any option is met already, or names a course that is under way."""
    for option in range(graph.options[group], graph.options[group + 1]):
        slot = graph.slot[option]
        if record.best[slot] >= graph.minimum[option] or record.flags[slot] & UNDER_WAY:
            return True
    return False


@inner_step
def _was_skipped(graph: Graph, record: Record, group: int, courses: int) -> bool:
    """Whether the group asks for an earlier course, and the student has taken none of those that it names."""
    for option in range(graph.options[group], graph.options[group + 1]):
        slot = graph.slot[option]
        if graph.concurrent[option] or (slot < courses and _has_taken(record, slot)):
            return False
    return True
