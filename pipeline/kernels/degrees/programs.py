"""Integer programs as arrays, and what follows from their rows without any search."""

from typing import NamedTuple

import numpy as np
from numba import njit
from numba.extending import register_jitable

TOLERANCE = 1e-6
CONTINUOUS, WHOLE, WHOLE_FIRST = 0, 1, 2
"""Kinds of variable. A search settles the highest kind first."""


class Constraints(NamedTuple):
    """Each row's sum of weight × variable is at most its limit. The first three arrays list the terms."""

    row: np.ndarray
    variable: np.ndarray
    weight: np.ndarray
    limit: np.ndarray


class Program(NamedTuple):
    """Minimise the cost. Bounds are finite, and a continuous variable costs 0.

    The fractions of costs only break ties: in any solution they must add up to well under a half.
    """

    cost: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    kind: np.ndarray
    constraints: Constraints


@njit(cache=True, nogil=True)
def joined(first: Constraints, second: Constraints) -> Constraints:
    """The rows of both."""
    return Constraints(
        np.concatenate((first.row, second.row + len(first.limit))),
        np.concatenate((first.variable, second.variable)),
        np.concatenate((first.weight, second.weight)),
        np.concatenate((first.limit, second.limit)),
    )


@njit(cache=True, nogil=True)
def tighten(program: Program) -> bool:
    """Narrow the bounds in place to what the rows leave possible. False if they leave nothing."""
    rows = program.constraints
    lower = program.lower
    upper = program.upper
    room = np.empty(len(rows.limit))
    for variable in range(len(lower)):
        if lower[variable] > upper[variable]:
            return False
    while True:
        # A row's room is what it has to spare while each variable sits at the bound that suits it.
        for row in range(len(room)):
            room[row] = rows.limit[row]
        for term in range(len(rows.row)):
            variable = rows.variable[term]
            weight = rows.weight[term]
            room[rows.row[term]] -= weight * (lower[variable] if weight > 0 else upper[variable])
        for row in range(len(room)):
            if room[row] < -TOLERANCE:
                return False
        if not _narrow(program, room):
            return True


@register_jitable
def _narrow(program: Program, room: np.ndarray) -> bool:
    """Keep each variable within the room of its rows. Returns whether any bound moved."""
    rows = program.constraints
    lower = program.lower.copy()
    upper = program.upper.copy()
    moved = False
    for term in range(len(rows.row)):
        variable = rows.variable[term]
        weight = rows.weight[term]
        spare = room[rows.row[term]] + TOLERANCE
        if abs(weight) * (upper[variable] - lower[variable]) <= spare or program.kind[variable] == CONTINUOUS:
            continue
        reach = np.floor(spare / abs(weight))
        if weight > 0:
            program.upper[variable] = min(program.upper[variable], lower[variable] + reach)
        else:
            program.lower[variable] = max(program.lower[variable], upper[variable] - reach)
        # Bounds that cross are caught in the next round, by the row that then has no room.
        program.lower[variable] = min(program.lower[variable], program.upper[variable])
        moved = True
    return moved
