"""Branch and bound for the very small integer programs that one student's degree gives.

HiGHS needs milliseconds to start, and these take microseconds once they are cut into independent parts.
Each part is searched depth first on one dense tableau, with the bounded dual simplex method.
"""

from math import gcd
from typing import NamedTuple

import numpy as np
from numba import njit
from numba.extending import register_jitable

from pipeline.kernels.degrees.programs import CONTINUOUS, TOLERANCE, Program

OPTIMAL, FEASIBLE, UNKNOWN, INFEASIBLE = 0, 1, 2, 3
"""How a search ended, best first. FEASIBLE and UNKNOWN ran out of work, with and without a solution."""
MOST_CELLS = 400_000
ZERO = 1e-9


class Tableau(NamedTuple):
    """When the nonbasic variable of column j rises by 1, the basic one of row i falls by cells[i, j].

    The last row holds the reduced costs. Variables are the part's own, and then a slack for each row.
    """

    cells: np.ndarray
    basic: np.ndarray
    nonbasic: np.ndarray
    value: np.ndarray
    lower: np.ndarray
    upper: np.ndarray


@njit(cache=True, nogil=True)
def search(program: Program, most_pivots: int) -> tuple[int, np.ndarray]:
    """How the search of a tightened program ended, and its values. Each part may take `most_pivots`."""
    rows = program.constraints
    values, undecided, binding = _settle_plain_variables(program)
    part = _parts(program, undecided, binding)
    limits = rows.limit.copy()
    for term in range(len(rows.row)):
        if not undecided[rows.variable[term]]:
            limits[rows.row[term]] -= rows.weight[term] * values[rows.variable[term]]
    worst = OPTIMAL
    place = np.empty(len(part), np.int64)
    for root in range(len(values)):
        if not undecided[root] or part[root] != root:
            continue
        members = np.flatnonzero(part == root)
        variables = members[members < len(values)]
        own_rows = members[len(variables) :] - len(values)
        if len(variables) * len(own_rows) > MOST_CELLS:
            return UNKNOWN, values
        for position, member in enumerate(members):
            place[member] = position if member < len(values) else position - len(variables)
        weights = np.zeros((len(own_rows) + 1, len(variables)))
        for term in range(len(rows.row)):
            variable = rows.variable[term]
            if part[variable] == root and binding[rows.row[term]]:
                weights[place[len(values) + rows.row[term]], place[variable]] += rows.weight[term]
        tableau = _tableau(program, variables, weights, limits[own_rows])
        worst = max(worst, _branch_and_bound(program, variables, tableau, most_pivots, values))
        if worst == INFEASIBLE:
            break
    return worst, values


@register_jitable
def _settle_plain_variables(program: Program) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Fix each variable whose cost and rows all favour one bound.

    Returns the values, which variables are still undecided, and which rows could still be broken.
    """
    rows = program.constraints
    lower = program.lower.copy()
    upper = program.upper.copy()
    while True:
        excess = -rows.limit
        for term in range(len(rows.row)):
            variable = rows.variable[term]
            weight = rows.weight[term]
            excess[rows.row[term]] += weight * (upper[variable] if weight > 0 else lower[variable])
        binding = excess > TOLERANCE
        gains_by_rising = program.cost < 0
        gains_by_falling = program.cost > 0
        for term in range(len(rows.row)):
            if binding[rows.row[term]]:
                gains = gains_by_falling if rows.weight[term] > 0 else gains_by_rising
                gains[rows.variable[term]] = True
        fixed_any = False
        for variable in range(len(lower)):
            if lower[variable] < upper[variable] and not gains_by_rising[variable]:
                upper[variable] = lower[variable]
                fixed_any = True
            elif lower[variable] < upper[variable] and not gains_by_falling[variable]:
                lower[variable] = upper[variable]
                fixed_any = True
        if not fixed_any:
            return lower, lower < upper, binding


@register_jitable
def _parts(program: Program, undecided: np.ndarray, binding: np.ndarray) -> np.ndarray:
    """For each variable and then each row, the first variable of the part that it belongs to."""
    rows = program.constraints
    part = np.arange(len(undecided) + len(binding))
    for term in range(len(rows.row)):
        if undecided[rows.variable[term]] and binding[rows.row[term]]:
            one = rows.variable[term]
            other = len(undecided) + rows.row[term]
            while part[one] != one:
                one = part[one]
            while part[other] != other:
                other = part[other]
            part[max(one, other)] = min(one, other)
    for member in range(len(part)):
        part[member] = part[part[member]]
    return part


@register_jitable
def _tableau(program: Program, variables: np.ndarray, weights: np.ndarray, limits: np.ndarray) -> Tableau:
    """The tableau in which every slack is basic. It takes over `weights`, whose last row is spare."""
    count = len(variables)
    size = count + len(limits)
    value = np.zeros(size)
    lower = np.zeros(size)
    upper = np.zeros(size)
    for column, variable in enumerate(variables):
        lower[column] = program.lower[variable]
        upper[column] = program.upper[variable]
        # Ties among costs would let the method cycle. The nudges add up to less than a thousandth.
        nudge = (1 + column * 0.618034 % 1) / (2000 * count * max(upper[column], 1))
        weights[-1, column] = program.cost[variable] + nudge
    for row in range(len(limits)):
        value[count + row] = limits[row]
        upper[count + row] = limits[row]
        for column in range(count):
            upper[count + row] -= min(weights[row, column], 0) * upper[column]
    return Tableau(weights, np.arange(count, size), np.arange(count), value, lower, upper)


@register_jitable
def _branch_and_bound(
    program: Program, variables: np.ndarray, tableau: Tableau, most_pivots: int, values: np.ndarray
) -> int:
    """Search one part, and write its best solution into `values`."""
    nudged_cost = tableau.cells[-1].copy()
    smallest_gain = 0
    for variable in variables:
        smallest_gain = gcd(smallest_gain, int(program.cost[variable]))
    cutoff = np.inf
    # Each branch: its column, the bounds that it replaced, the split, and whether the lower side was tried.
    branches = [(0, 0.0, 0.0, 0.0, False) for _ in range(0)]
    pivots_left = most_pivots
    while True:
        feasible, pivots_left = _dual_simplex(tableau, pivots_left)
        if pivots_left <= 0:
            return UNKNOWN if cutoff == np.inf else FEASIBLE
        bound = 0.0
        for column in range(len(variables)):
            bound += nudged_cost[column] * tableau.value[column]
        if feasible and bound < cutoff:
            column = _fractional_column(program, variables, tableau)
            if column >= 0:
                split = np.floor(tableau.value[column])
                branches.append((column, tableau.lower[column], tableau.upper[column], split, False))
                tableau.lower[column] = split + 1
                continue
            cutoff = 0.5 - max(smallest_gain, 1)
            for column, variable in enumerate(variables):
                whole = program.kind[variable] != CONTINUOUS
                values[variable] = np.rint(tableau.value[column]) if whole else tableau.value[column]
                cutoff += int(program.cost[variable]) * values[variable]
        if not _backtrack(tableau, branches):
            return INFEASIBLE if cutoff == np.inf else OPTIMAL


@register_jitable
def _backtrack(tableau: Tableau, branches: list[tuple[int, float, float, float, bool]]) -> bool:
    """Set the bounds of the latest branch that has a side left to try, if there is one."""
    while branches:
        column, lower, upper, split, tried_both = branches.pop()
        tableau.lower[column] = lower
        tableau.upper[column] = upper if tried_both else split
        if not tried_both:
            branches.append((column, lower, upper, split, True))
            return True
    return False


@register_jitable
def _fractional_column(program: Program, variables: np.ndarray, tableau: Tableau) -> int:
    """The first of the highest kind, or -1."""
    found = -1
    highest = CONTINUOUS
    for column, variable in enumerate(variables):
        value = tableau.value[column]
        if program.kind[variable] > highest and abs(value - np.rint(value)) > TOLERANCE:
            found = column
            highest = program.kind[variable]
    return found


@register_jitable
def _dual_simplex(tableau: Tableau, pivots_left: int) -> tuple[bool, int]:
    """Solve the relaxation under the present bounds. Returns whether it is feasible, and the pivots left."""
    for column, variable in enumerate(tableau.nonbasic):
        wanted = tableau.lower[variable] if tableau.cells[-1, column] >= 0 else tableau.upper[variable]
        if wanted != tableau.value[variable]:
            _move(tableau, column, wanted - tableau.value[variable])
            tableau.value[variable] = wanted
    while pivots_left > 0:
        pivots_left -= 1
        row = -1
        worst = TOLERANCE / 10
        for position, variable in enumerate(tableau.basic):
            value = tableau.value[variable]
            breach = max(tableau.lower[variable] - value, value - tableau.upper[variable])
            if breach > worst:
                row = position
                worst = breach
        if row < 0:
            return True, pivots_left
        leaving = tableau.basic[row]
        bound = min(max(tableau.value[leaving], tableau.lower[leaving]), tableau.upper[leaving])
        excess = tableau.value[leaving] - bound
        column = _entering_column(tableau, row, excess)
        if column < 0:
            break
        _move(tableau, column, excess / tableau.cells[row, column])
        tableau.value[leaving] = bound
        _pivot(tableau, row, column)
    return False, pivots_left


@register_jitable
def _entering_column(tableau: Tableau, row: int, excess: float) -> int:
    """The column that takes the excess off the row's variable most cheaply, or -1 if none can."""
    found = -1
    cheapest = np.inf
    for column, variable in enumerate(tableau.nonbasic):
        cell = tableau.cells[row, column]
        if abs(cell) < 100 * ZERO:
            continue
        blocking_bound = tableau.upper[variable] if cell * excess > 0 else tableau.lower[variable]
        price = abs(tableau.cells[-1, column] / cell)
        if tableau.value[variable] != blocking_bound and price < cheapest:
            found = column
            cheapest = price
    return found


@register_jitable
def _move(tableau: Tableau, column: int, change: float) -> None:
    tableau.value[tableau.nonbasic[column]] += change
    for row, variable in enumerate(tableau.basic):
        tableau.value[variable] -= tableau.cells[row, column] * change


@register_jitable
def _pivot(tableau: Tableau, row: int, column: int) -> None:
    cells = tableau.cells
    pivot = cells[row, column]
    cells[row, column] = 1
    pivot_row = cells[row]
    for other_column in range(len(pivot_row)):
        pivot_row[other_column] /= pivot
    for other_row in range(len(cells)):
        factor = cells[other_row, column]
        if other_row == row or abs(factor) < ZERO / 1000:
            continue
        changing = cells[other_row]
        changing[column] = 0
        for other_column in range(len(pivot_row)):
            changing[other_column] -= factor * pivot_row[other_column]
    entering = tableau.nonbasic[column]
    tableau.nonbasic[column] = tableau.basic[row]
    tableau.basic[row] = entering
