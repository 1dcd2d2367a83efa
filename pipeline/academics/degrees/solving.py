"""Solving an integer program: by the compiled search, and by HiGHS where that gives up."""

import numpy as np
from scipy.sparse import csr_array

from pipeline.kernels.degrees.programs import CONTINUOUS, TOLERANCE, Program, tighten
from pipeline.kernels.degrees.search import FEASIBLE, INFEASIBLE, OPTIMAL, UNKNOWN, search

MOST_PIVOTS = 10_000
"""About as long as HiGHS would take."""


def solve_exactly(program: Program) -> np.ndarray | None:
    """The cheapest solution, or None if there is none."""
    program = program._replace(lower=program.lower.copy(), upper=program.upper.copy())
    if not tighten(program):
        return None
    outcome, values = search(program, MOST_PIVOTS)
    if outcome in (FEASIBLE, UNKNOWN):
        outcome, values = solve_with_highs(program, mip_rel_gap=0)
    if outcome not in (OPTIMAL, INFEASIBLE):
        raise RuntimeError("HiGHS failed on a degree audit.")
    return values if outcome == OPTIMAL else None


def solve_with_highs(program: Program, **options: float) -> tuple[int, np.ndarray]:
    """How HiGHS ended, and its values. Give it no time limit: a result must not depend on the machine."""
    from scipy.optimize import Bounds, LinearConstraint, milp

    rows = program.constraints
    matrix = csr_array((rows.weight, (rows.row, rows.variable)), shape=(len(rows.limit), len(program.cost)))
    whole = program.kind != CONTINUOUS
    # HiGHS's presolve has been known to hand back values that break the rows.
    for presolve in (True, False):
        result = milp(
            program.cost,
            integrality=whole,
            bounds=Bounds(program.lower, program.upper),
            constraints=LinearConstraint(matrix, ub=rows.limit),
            options=options | {"presolve": presolve},
        )
        if result.x is None:
            proved_infeasible = result.status == 2
            return (INFEASIBLE if proved_infeasible else UNKNOWN), program.lower
        values = np.where(whole, np.rint(result.x), result.x)
        if (matrix @ values <= rows.limit + 1000 * TOLERANCE).all():
            return (OPTIMAL if result.success else FEASIBLE), values
    return UNKNOWN, program.lower
