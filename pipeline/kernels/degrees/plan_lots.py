"""A shortlist and a student's record, as the lots of an integer program."""

import numpy as np
from numba import njit

from pipeline.kernels.degrees.formulation import FIRST_ATTEMPT, Lots
from pipeline.kernels.degrees.lots import Holdings
from pipeline.kernels.degrees.shortlist import CourseGraph


@njit(cache=True, nogil=True)
def plan_lots(
    graph: CourseGraph,
    courses: np.ndarray,
    attempts: np.ndarray,
    ranked: np.ndarray,
    held: Holdings,
    row: int,
) -> Lots:
    """A lot for each shortlisted course, and then for each that the student holds.

    Every course costs something, so none is planned for nothing. A ranked course costs less than any other,
    and less the better its rank. Of the others, one with fewer credits costs less.
    """
    own = slice(held.indptr[row], held.indptr[row + 1])
    family = np.concatenate((graph.family[courses], held.course[own]))
    credits = graph.credits[courses]
    attempt = np.concatenate(
        (attempts, np.full(len(courses) - len(attempts), FIRST_ATTEMPT), held.attempt[own])
    )
    rank = np.full(len(graph.credits), -1)
    for position, course in enumerate(ranked):
        rank[course] = position
    cost = np.zeros(len(family))
    for lot, course in enumerate(courses):
        unranked = len(ranked) + (2 + len(ranked) // 6) * np.ceil(credits[lot])
        cost[lot] = 2 + len(ranked) // 3 + (rank[course] if rank[course] >= 0 else unranked)
    first_of_family = np.full(len(graph.credits), -1)
    rival = np.arange(len(family))
    for lot, course in enumerate(family):
        if attempt[lot] == FIRST_ATTEMPT:
            if first_of_family[course] < 0:
                first_of_family[course] = lot
            rival[lot] = first_of_family[course]
    mark = np.concatenate((np.full(len(courses), np.inf), held.mark[own]))
    item = np.concatenate((courses, held.item[own]))
    all_credits = np.concatenate((credits, held.credits[own]))
    return Lots(family, item, np.ones(len(family)), all_credits, mark, cost, attempt, rival)
