"""Before and after an audit's integer program: a student's lots, and what a solution says of each rule."""

from typing import NamedTuple

import numpy as np
from numba import njit

from pipeline.kernels.degrees.formulation import (
    COURSES,
    CREDITS,
    FIRST_ATTEMPT,
    MANUAL,
    REPEAT_TO_TAKE,
    RULES,
    Formulation,
    Lots,
    RuleTree,
)
from pipeline.kernels.degrees.programs import TOLERANCE

PASSED_COST, IN_PROGRESS_COST, CREDIT_COST = 0, 1, 1000
"""An audit asks for the fewest further credits, and then leans on the fewest courses in progress."""
MOST_REPEATS = 12
MET, IN_PROGRESS, UNMET, AWAITS_SIGN_OFF = 0, 1, 2, 3


class Choices(NamedTuple):
    """Each curriculum's courses, in sets that have the same credits and are accepted by the same rules."""

    first_choice: np.ndarray
    course: np.ndarray
    """One course of the set."""
    size: np.ndarray
    credits: np.ndarray
    repeatable: np.ndarray
    highest_min_mark: np.ndarray
    entry_choice: np.ndarray
    """The set of each entry of the rule tree."""


class Holdings(NamedTuple):
    """The attempts that can count, sorted by student and course."""

    indptr: np.ndarray
    item: np.ndarray
    """The course that was taken."""
    course: np.ndarray
    """The first of its two-way equivalents."""
    credits: np.ndarray
    mark: np.ndarray
    cost: np.ndarray
    attempt: np.ndarray


class Progress(NamedTuple):
    """Where each rule stands."""

    status: np.ndarray
    have: np.ndarray
    serves: np.ndarray
    """The unmet rule that one more course here would serve, or -1."""
    counted: np.ndarray
    """Rows of a rule and a course that counts toward it, in order."""
    worst_top_status: int


@njit(cache=True, nogil=True)
def audit_lots(tree: RuleTree, choices: Choices, curriculum: int, holdings: Holdings, student: int) -> Lots:
    """What the student holds of the curriculum's courses, and all that they could still take."""
    start = tree.first_entry[curriculum]
    accepted = tree.entry_course[start : tree.first_entry[curriculum + 1]]
    first_choice = choices.first_choice[curriculum]
    untaken = choices.size[first_choice : choices.first_choice[curriculum + 1]].copy()
    stop = holdings.indptr[student + 1]
    most = 2 * (stop - holdings.indptr[student] + len(untaken))
    lots = Lots(
        np.empty(most, np.int64),
        np.full(most, -1),
        np.ones(most),
        np.empty(most),
        np.full(most, np.inf),
        np.empty(most),
        np.full(most, FIRST_ATTEMPT),
        np.arange(most),
    )
    size = 0
    first_attempt = -1
    for held in range(holdings.indptr[student], stop):
        course = holdings.course[held]
        entry = np.searchsorted(accepted, course)
        if entry == len(accepted) or accepted[entry] != course:
            continue
        choice = choices.entry_choice[start + entry]
        if first_attempt < 0 or lots.course[first_attempt] != course:
            first_attempt = size
            untaken[choice - first_choice] -= 1
        _put(lots, size, course, holdings.credits[held], holdings.cost[held])
        lots.item[size] = holdings.item[held]
        lots.mark[size] = holdings.mark[held]
        lots.attempt[size] = holdings.attempt[held]
        if holdings.attempt[held] == FIRST_ATTEMPT:
            lots.rival[size] = first_attempt
        size += 1
        if first_attempt == size - 1 and holdings.mark[held] < choices.highest_min_mark[choice]:
            # The pass is too low for some rule, so the course may be taken again.
            _put(lots, size, course, choices.credits[choice], _price(choices.credits[choice]))
            lots.rival[size] = first_attempt
            size += 1
    for choice in range(first_choice, first_choice + len(untaken)):
        credits = choices.credits[choice]
        if untaken[choice - first_choice]:
            _put(lots, size, choices.course[choice], credits, _price(credits))
            lots.count[size] = untaken[choice - first_choice]
            size += 1
        if choices.repeatable[choice]:
            _put(lots, size, choices.course[choice], credits, _price(credits))
            lots.count[size] = MOST_REPEATS
            lots.attempt[size] = REPEAT_TO_TAKE
            size += 1
    return Lots(
        lots.course[:size],
        lots.item[:size],
        lots.count[:size],
        lots.credits[:size],
        lots.mark[:size],
        lots.cost[:size],
        lots.attempt[:size],
        lots.rival[:size],
    )


@njit(cache=True, nogil=True)
def _put(lots: Lots, lot: int, course: int, credits: float, cost: float) -> None:
    lots.course[lot] = course
    lots.credits[lot] = credits
    lots.cost[lot] = cost


@njit(cache=True, nogil=True)
def _price(credits: float) -> float:
    """Even a course without credits is dearer than one in progress."""
    return max(np.rint(CREDIT_COST * credits), CREDIT_COST / 10)


@njit(cache=True, nogil=True)
def credits_to_take(lots: Lots, values: np.ndarray) -> float:
    """The credits of the solution's courses that are neither passed nor in progress."""
    total = 0.0
    for lot, cost in enumerate(lots.cost):
        if cost > IN_PROGRESS_COST:
            total += lots.credits[lot] * values[lot]
    return np.round(total, 2)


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


@njit(cache=True, nogil=True)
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


@njit(cache=True, nogil=True)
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
    uses = formulation.uses[counted_uses(tree, formulation, lots, values, False)]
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
    for row, use in enumerate(np.argsort(uses[:, 1] * len(lots.course) + uses[:, 0])):
        counted[row, 0] = rules[uses[use, 1]]
        counted[row, 1] = lots.item[uses[use, 0]]
    return Progress(status, have, serves, counted, worst_top_status)


@njit(cache=True, nogil=True)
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
