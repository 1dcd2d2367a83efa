"""The whole of a plan as rows of an integer program, with a variable for each course in each step."""

import numpy as np
from numba import njit

from pipeline.kernels.degrees.programs import Constraints
from pipeline.kernels.degrees.shortlist import Shortlist


@njit(cache=True, nogil=True)
def timetable_rows(courses: Shortlist, variables: np.ndarray) -> Constraints:
    """`variables` holds, for each course and step, its variable or -1. Variable i chooses course i."""
    entries = [(0, 0, 0.0) for _ in range(0)]
    limits = [0.0 for _ in range(0)]
    terms = variables.shape[1] - 1

    def add_taken_by(course: int, last: int, weight: float) -> None:
        for step in range(1, last + 1):
            if variables[course, step] >= 0:
                entries.append((len(limits), variables[course, step], weight))

    for step in range(1, terms + 1):
        for course in np.flatnonzero(variables[:, step] >= 0):
            entries.append((len(limits), variables[course, step], courses.credits[course]))
        limits.append(courses.room[step])

    for course in range(len(variables)):
        # A course is chosen exactly if it is in one step.
        for sign in (1.0, -1.0):
            add_taken_by(course, terms, sign)
            entries.append((len(limits), course, -sign))
            limits.append(0.0)
        for step in np.flatnonzero(variables[course] >= 0):
            for group in range(courses.groups[course], courses.groups[course + 1]):
                add_taken_by(course, step, 1.0)
                for cell in range(courses.options[group], courses.options[group + 1]):
                    add_taken_by(courses.option[cell], step - courses.gap[cell], -1.0)
                limits.append(0.0)
            short = courses.min_credits[course] - courses.credits_before[step]
            if short > 0:
                add_taken_by(course, step, short)
                for other in range(len(variables)):
                    add_taken_by(other, step - 1, -courses.credits[other])
                limits.append(0.0)

    for earlier, later in courses.bars:
        for step in np.flatnonzero(variables[earlier] >= 0):
            entries.append((len(limits), variables[earlier, step], 1.0))
            add_taken_by(later, step, 1.0)
            limits.append(1.0)

    return Constraints(
        np.array([entry[0] for entry in entries]),
        np.array([entry[1] for entry in entries]),
        np.array([entry[2] for entry in entries]),
        np.array(limits),
    )
