"""What the solution of an audit's integer program says of each rule."""

from typing import NamedTuple

import numpy as np
from numba import njit
from numba.extending import register_jitable

from pipeline.kernels.degrees.formulation import (
    COURSES,
    CREDITS,
    MANUAL,
    REPEAT_TO_TAKE,
    RULES,
    Formulation,
    Lots,
    RuleTree,
)
from pipeline.kernels.degrees.lots import IN_PROGRESS_COST, PASSED_COST, Holdings
from pipeline.kernels.degrees.programs import TOLERANCE

MET, IN_PROGRESS, UNMET, AWAITS_SIGN_OFF = 0, 1, 2, 3


class Progress(NamedTuple):
    """Where each rule stands."""

    status: np.ndarray
    have: np.ndarray
    serves: np.ndarray
    """The unmet rule that one more course here would serve, or -1."""
    counted: np.ndarray
    """Rows of a rule and a course that counts toward it."""
    worst_top_status: int


@njit(cache=True, nogil=True)
def counted_uses(
    tree: RuleTree, formulation: Formulation, lots: Lots, values: np.ndarray, planned: bool
) -> np.ndarray:
    """Which uses to report: the solution's, less those that a rule does not need.

    With `planned`, they include courses still to take. Without, courses that are left over then go to
    any rule with room, so that a student sees how far each alternative has got.
    """
    uses = formulation.uses
    relied_on = _relied_on(tree, formulation, len(lots.course), values)
    have = np.zeros(len(formulation.rules))
    counted = np.zeros(len(uses), np.bool_)
    found = [0 for _ in range(0)]
    for sweep in range(1 if planned else 3):
        for cost in range(IN_PROGRESS_COST + 1 + planned):
            for use in range(len(uses)):
                lot, place, _, variable = uses[use]
                rule = formulation.rules[place]
                wanted = sweep == 2 or (relied_on[place] and (sweep == 1 or values[variable] > 0))
                has_room = have[place] < tree.need[rule] - TOLERANCE or tree.passes_up[rule] > 0
                if min(lots.cost[lot], IN_PROGRESS_COST + 1) != cost or not wanted or not has_room:
                    continue
                if sweep == 0 or not _clashes(tree, formulation, lots, use, found):
                    counted[use] = True
                    found.append(use)
                    have[place] += 1 if tree.unit[rule] == COURSES else lots.credits[lot]
    return counted


@register_jitable
def _relied_on(tree: RuleTree, formulation: Formulation, first_met: int, values: np.ndarray) -> np.ndarray:
    """The rules through which the solution completes the curricula."""
    relied_on = np.zeros(len(formulation.rules), np.bool_)
    required = np.zeros(len(formulation.rules), np.bool_)
    for place, rule in enumerate(formulation.rules):
        parent = place + tree.parent[rule] - rule
        is_top = tree.parent[rule] < 0
        required[place] = is_top or (required[parent] and tree.needs_all_children[tree.parent[rule]])
        relied_on[place] = required[place] or (relied_on[parent] and values[first_met + place] > 0)
    return relied_on


@register_jitable
def _clashes(tree: RuleTree, formulation: Formulation, lots: Lots, use: int, found: list[int]) -> bool:
    """Whether the course already counts in the pool, or another course fills its slot."""
    uses = formulation.uses
    pool = tree.pool[formulation.rules[uses[use, 1]]]
    for other in found:
        same_course = lots.rival[uses[other, 0]] == lots.rival[uses[use, 0]]
        if same_course and tree.pool[formulation.rules[uses[other, 1]]] == pool:
            return True
        if uses[use, 2] >= 0 and uses[other, 2] == uses[use, 2]:
            return True
    return False


@njit(cache=True, nogil=True)
def progress(
    tree: RuleTree, formulation: Formulation, lots: Lots, values: np.ndarray, waived: np.ndarray
) -> Progress:
    """Where the rules of one curriculum stand under a solution."""
    rules = formulation.rules
    uses = formulation.uses[counted_uses(tree, formulation, lots, values, np.bool_(False))]  # type: ignore[arg-type]
    met_now, _, _ = _evaluate(tree, rules, lots, uses, waived, PASSED_COST)
    met_if_passed, have, credits = _evaluate(tree, rules, lots, uses, waived, IN_PROGRESS_COST)
    status = np.empty(len(rules), np.int8)
    serves = np.full(len(rules), -1, np.int32)
    worst_top_status = MET
    for place, rule in enumerate(rules):
        if met_if_passed[place]:
            status[place] = MET if met_now[place] else IN_PROGRESS
        else:
            status[place] = AWAITS_SIGN_OFF if tree.unit[rule] == MANUAL else UNMET
        parent = tree.parent[rule]
        if parent < 0:
            worst_top_status = max(worst_top_status, status[place])
        elif serves[parent - rules[0]] < 0:
            continue
        if not met_if_passed[place]:
            serves[place] = rule
        elif credits[place] < tree.passes_up[rule]:
            serves[place] = serves[parent - rules[0]]
    counted = np.empty((len(uses), 2), np.int32)
    for use in range(len(uses)):
        counted[use, 0] = rules[uses[use, 1]]
        counted[use, 1] = lots.item[uses[use, 0]]
    return Progress(status, have, serves, counted, worst_top_status)


@register_jitable
def _evaluate(
    tree: RuleTree, rules: np.ndarray, lots: Lots, uses: np.ndarray, waived: np.ndarray, most_cost: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """From the uses that cost no more: whether each rule is met, what it has in its unit, and its credits."""
    met = np.zeros(len(rules), np.bool_)
    have = np.zeros(len(rules))
    credits = np.zeros(len(rules))
    for use in range(len(uses)):
        if lots.cost[uses[use, 0]] <= most_cost:
            have[uses[use, 1]] += 1
            credits[uses[use, 1]] += lots.credits[uses[use, 0]]
    for place in range(len(rules) - 1, -1, -1):
        rule = rules[place]
        if tree.unit[rule] == CREDITS:
            have[place] = np.round(credits[place], 2)
        for each in waived:
            if each == rule:
                have[place] = max(have[place], tree.need[rule])
        met[place] = have[place] >= tree.need[rule] - TOLERANCE
        parent = tree.parent[rule]
        if met[place] and parent >= 0:
            have[parent - rules[0]] += tree.unit[parent] == RULES
            credits[parent - rules[0]] += min(credits[place], tree.passes_up[rule])
    return met, have, credits


@njit(cache=True, nogil=True)
def mark_served(
    tree: RuleTree, holdings: Holdings, student: int, curriculum: int, serves: np.ndarray, served: np.ndarray
) -> None:
    """Give each course in `served` the narrowest unmet rule of the curriculum that taking it would serve."""
    best_marks = np.full(len(served), -np.inf)
    for held in range(holdings.indptr[student], holdings.indptr[student + 1]):
        best_marks[holdings.course[held]] = max(best_marks[holdings.course[held]], holdings.mark[held])
    for entry in range(tree.first_entry[curriculum], tree.first_entry[curriculum + 1]):
        course = tree.entry_course[entry]
        accepting = tree.entry_rule[entry]
        has_it = best_marks[course] >= tree.min_mark[accepting]
        rule = serves[accepting - tree.first_rule[curriculum]]
        if rule < 0 or (has_it and tree.repeats[accepting] != REPEAT_TO_TAKE):
            continue
        if served[course] < 0 or tree.breadth[rule] < tree.breadth[served[course]]:
            served[course] = rule
