"""The rows that time adds to a degree's integer program. Variable i says whether course i is chosen."""

import numpy as np
from numba import njit
from numba.extending import register_jitable

from pipeline.kernels.degrees.programs import TOLERANCE, Constraints
from pipeline.kernels.degrees.shortlist import Shortlist


@njit(cache=True, nogil=True)
def choice_rows(courses: Shortlist, steps: np.ndarray, terms: int, every_window: bool) -> Constraints:
    """What any choice of courses must meet to be scheduled."""
    entries = [(0, 0, 0.0) for _ in range(0)]
    limits = [0.0 for _ in range(0)]
    for course in range(len(steps)):
        if not steps[course]:
            continue
        last = int(np.log2(steps[course]))
        for group in range(courses.groups[course], courses.groups[course + 1]):
            entries.append((len(limits), course, 1.0))
            for cell in range(courses.options[group], courses.options[group + 1]):
                if steps[courses.option[cell]] & ((2 << last - courses.gap[cell]) - 1):
                    entries.append((len(limits), courses.option[cell], -1.0))
            limits.append(0.0)
    for one, other in courses.bars:
        mutual = ((courses.bars[:, 0] == other) & (courses.bars[:, 1] == one)).any()
        if mutual and one < other:
            entries.append((len(limits), one, 1.0))
            entries.append((len(limits), other, 1.0))
            limits.append(1.0)
    all_steps = (2 << terms) - 2
    windows = [all_steps]
    for step in range(1, terms if every_window else 0):
        up_to_step = (2 << step) - 2
        windows.append(up_to_step)
        windows.append(all_steps - up_to_step)
    sizes = [0.0]
    for course, own in enumerate(steps):
        if every_window and own and own not in windows:
            windows.append(own)
        if own and courses.credits[course] > 1 and courses.credits[course] not in sizes:
            sizes.append(courses.credits[course])
    for window in windows:
        for size in sizes:
            _add_window(courses, steps, window, size, entries, limits)
    return _constraints(entries, limits)


@register_jitable
def _add_window(
    courses: Shortlist,
    steps: np.ndarray,
    window: int,
    size: float,
    entries: list[tuple[int, int, float]],
    limits: list[float],
) -> None:
    """Courses that can only be taken in the window must fit there: in credits, or else in whole `size`s.

    The second counts what is lost to rounding: a load of 16 holds only five courses of 3 credits.
    """
    limit = 0.0
    room = 0.0
    for step in range(1, len(courses.room)):
        if window >> step & 1:
            room += courses.room[step]
            limit += np.floor(courses.room[step] / size + TOLERANCE) if size else courses.room[step]
    if size and limit * size >= room:
        return
    for course, own in enumerate(steps):
        weight = np.floor(courses.credits[course] / size + TOLERANCE) if size else courses.credits[course]
        if own and not own & ~window and weight:
            entries.append((len(limits), course, weight))
    limits.append(limit)


@njit(cache=True, nogil=True)
def timetable_rows(courses: Shortlist, variables: np.ndarray) -> Constraints:
    """The whole of a plan. `variables` holds, for each course and step, its variable or -1."""
    entries = [(0, 0, 0.0) for _ in range(0)]
    limits = [0.0 for _ in range(0)]
    terms = variables.shape[1] - 1

    def add_taken_by(course: int, last: int, weight: float) -> None:
        for step in range(1, last + 1):
            if variables[course, step] >= 0:
                entries.append((len(limits), variables[course, step], weight))

    for step in range(1, terms + 1):
        for course in range(len(variables)):
            if variables[course, step] >= 0:
                entries.append((len(limits), variables[course, step], courses.credits[course]))
        limits.append(courses.room[step])

    for course in range(len(variables)):
        # A course is chosen exactly if it is in one step.
        for sign in (1.0, -1.0):
            add_taken_by(course, terms, sign)
            entries.append((len(limits), course, -sign))
            limits.append(0.0)
        for step in range(1, terms + 1):
            if variables[course, step] < 0:
                continue
            for group in range(courses.groups[course], courses.groups[course + 1]):
                add_taken_by(course, step, 1.0)
                for cell in range(courses.options[group], courses.options[group + 1]):
                    add_taken_by(courses.option[cell], step - courses.gap[cell], -1.0)
                limits.append(0.0)
            short = courses.min_credits[course] - courses.credits_before[step]
            if short > 0:
                add_taken_by(course, step, short)
                for other in range(len(variables)):
                    add_taken_by(other, step - 1, -courses.earns[other])
                limits.append(0.0)

    for earlier, later in courses.bars:
        for step in range(1, terms + 1):
            if variables[earlier, step] < 0:
                continue
            entries.append((len(limits), variables[earlier, step], 1.0))
            add_taken_by(later, step, 1.0)
            limits.append(1.0)

    return _constraints(entries, limits)


@register_jitable
def _constraints(entries: list[tuple[int, int, float]], limits: list[float]) -> Constraints:
    return Constraints(
        np.array([entry[0] for entry in entries]),
        np.array([entry[1] for entry in entries]),
        np.array([entry[2] for entry in entries]),
        np.array(limits),
    )
