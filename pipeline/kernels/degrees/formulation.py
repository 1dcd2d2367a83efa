"""Degree rules as an integer program: which courses to have, and which rule each counts toward."""

from typing import NamedTuple

import numpy as np
from numba import njit
from numba.extending import register_jitable

from pipeline.kernels.degrees.programs import CONTINUOUS, WHOLE, WHOLE_FIRST, Constraints, Program

COURSES, RULES, CREDITS, MANUAL = 0, 1, 2, 3
UNIT_CODES = {"courses": COURSES, "rules": RULES, "credits": CREDITS, "manual": MANUAL}
FIRST_ATTEMPT, REPEAT_TAKEN, REPEAT_TO_TAKE = 0, 1, 2
MANUAL_COST = 1_000_000
"""Dearer than any courses, so that a sign-off is counted on only where courses cannot replace it."""


class RuleTree(NamedTuple):
    """The rules of every curriculum, each after its parent, and the courses that each rule accepts."""

    first_rule: np.ndarray
    """Curriculum c has the rules from `first_rule[c]` to `first_rule[c + 1]`."""
    parent: np.ndarray
    unit: np.ndarray
    need: np.ndarray
    needs_all_children: np.ndarray
    passes_up: np.ndarray
    """The most credits that the rule can give its parent; 0 where no rule above it counts credits."""
    min_mark: np.ndarray
    pool: np.ndarray
    """A course counts once among the rules of a pool."""
    repeats: np.ndarray
    """The last kind of attempt at a repeatable course that the rule counts."""
    breadth: np.ndarray
    """How many courses the rule has to choose from; 0 where it needs all that it lists."""
    first_entry: np.ndarray
    """Likewise from curricula to the three arrays below, which are sorted by course and pool."""
    entry_course: np.ndarray
    entry_rule: np.ndarray
    entry_slot: np.ndarray
    """Entries that stand in for the same listed course share a slot, and only one counts. Otherwise -1."""


class Lots(NamedTuple):
    """Courses that a student has or could take. A lot is `size` courses that the rules cannot tell apart."""

    course: np.ndarray
    """As the rules know it: the first of its two-way equivalents."""
    item: np.ndarray
    """The very course, or -1 where any of the lot would do."""
    size: np.ndarray
    credits: np.ndarray
    mark: np.ndarray
    cost: np.ndarray
    attempt: np.ndarray
    rival: np.ndarray
    """Lots that are attempts at the same course hold the position of the first, and only one counts."""


class Formulation(NamedTuple):
    """Variable i says how much of lot i is used. After the lots comes one for each rule: is it met?"""

    program: Program
    rules: np.ndarray
    goals: np.ndarray
    """The variables of the rules that must be met, short of those that only ask for all their children."""
    uses: np.ndarray
    """Rows of a lot, a place in `rules`, a slot, and the variable for how much of the lot counts there."""


class _Draft(NamedTuple):
    variables: list[tuple[float, float, float, int]]
    terms: list[tuple[int, int, float]]
    limits: list[float]


@njit(cache=True, nogil=True)
def formulate(tree: RuleTree, curricula: np.ndarray, waived: np.ndarray, lots: Lots) -> Formulation:
    """The cheapest lots that complete all the curricula. `waived` lists rules that count as met."""
    draft = _Draft(
        [(lots.cost[lot], 0.0, lots.size[lot], WHOLE) for lot in range(len(lots.course))],
        [(0, 0, 0.0) for _ in range(0)],
        [0.0 for _ in range(0)],
    )
    rules, parents = _rules_of(tree, curricula)
    for rule in rules:
        _variable(draft, MANUAL_COST if tree.unit[rule] == MANUAL else 0.0, 1.0, WHOLE_FIRST)
        # A rule's own row has the number of its place.
        _row(draft, 0.0)
    uses = _add_uses(draft, tree, curricula, lots)
    goals = _add_rules(draft, tree, rules, parents, waived, lots, uses)
    _add_courses(draft, tree, rules, lots, uses)
    _add_passing_up(draft, tree, rules, parents, lots, uses)
    _add_rivals(draft, lots)
    return Formulation(_finished(draft), rules, goals, uses)


@register_jitable
def _rules_of(tree: RuleTree, curricula: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rules, and the place of each one's parent among them."""
    rules = [rule for each in curricula for rule in range(tree.first_rule[each], tree.first_rule[each + 1])]
    parents = np.full(len(rules), -1)
    for place, rule in enumerate(rules):
        if tree.parent[rule] >= 0:
            parents[place] = place + tree.parent[rule] - rule
    return np.array(rules), parents


@register_jitable
def _add_uses(draft: _Draft, tree: RuleTree, curricula: np.ndarray, lots: Lots) -> np.ndarray:
    """Let each lot count toward the rules that accept it: once in each pool, and once in each slot."""
    uses = [(0, 0, 0, 0) for _ in range(0)]
    rules_before = 0
    for curriculum in curricula:
        start = tree.first_entry[curriculum]
        courses = tree.entry_course[start : tree.first_entry[curriculum + 1]]
        slot_rows = np.full(len(courses), -1)
        for lot, course in enumerate(lots.course):
            first = start + np.searchsorted(courses, course)
            stop = first
            while stop < start + len(courses) and tree.entry_course[stop] == course:
                stop += 1
            pool = -1
            pool_row = -1
            for entry in range(first, stop):
                rule = tree.entry_rule[entry]
                slot = tree.entry_slot[entry]
                if lots.mark[lot] < tree.min_mark[rule] or lots.attempt[lot] > tree.repeats[rule]:
                    continue
                last_in_pool = entry + 1 == stop or tree.pool[tree.entry_rule[entry + 1]] != tree.pool[rule]
                if tree.pool[rule] != pool and last_in_pool and slot < 0:
                    # Nothing competes for the lot here, so all of it counts.
                    use = lot
                else:
                    if tree.pool[rule] != pool:
                        pool_row = _row(draft, 0.0)
                        draft.terms.append((pool_row, lot, -1.0))
                    use = _variable(draft, 0.0, lots.size[lot], WHOLE)
                    draft.terms.append((pool_row, use, 1.0))
                pool = tree.pool[rule]
                if slot >= 0 and lots.attempt[lot] == FIRST_ATTEMPT:
                    if slot_rows[slot] < 0:
                        slot_rows[slot] = _row(draft, 1.0)
                    draft.terms.append((slot_rows[slot], use, 1.0))
                uses.append((lot, rules_before + rule - tree.first_rule[curriculum], slot, use))
        rules_before += tree.first_rule[curriculum + 1] - tree.first_rule[curriculum]
    table = np.empty((len(uses), 4), np.int64)
    for position, fields in enumerate(uses):
        for column in range(4):
            table[position, column] = fields[column]
    return table


@register_jitable
def _add_rules(
    draft: _Draft,
    tree: RuleTree,
    rules: np.ndarray,
    parents: np.ndarray,
    waived: np.ndarray,
    lots: Lots,
    uses: np.ndarray,
) -> np.ndarray:
    """Make each rule ask for its need, and count children toward their parents. Returns the goals."""
    first_met = len(lots.course)
    goals = [0 for _ in range(0)]
    passes_duty_down = np.zeros(len(rules), np.bool_)
    is_waived = np.zeros(len(rules), np.bool_)
    supply = np.zeros(len(rules))
    for use in range(len(uses)):
        supply[uses[use, 1]] += lots.size[uses[use, 0]]
    for place, rule in enumerate(rules):
        met = first_met + place
        parent = parents[place]
        for each in waived:
            is_waived[place] |= each == rule
        required = parent < 0 or passes_duty_down[parent]
        if is_waived[place]:
            draft.variables[met] = (0.0, 1.0, 1.0, WHOLE_FIRST)
        elif required and tree.needs_all_children[rule]:
            passes_duty_down[place] = True
            draft.variables[met] = (0.0, 0.0, 0.0, WHOLE_FIRST)
        else:
            if required:
                goals.append(met)
                draft.variables[met] = (draft.variables[met][0], 1.0, 1.0, WHOLE_FIRST)
            if tree.unit[rule] != MANUAL and not tree.needs_all_children[rule]:
                draft.terms.append((place, met, tree.need[rule]))
        if required or is_waived[parent] or tree.unit[rules[parent]] != RULES:
            continue
        if tree.needs_all_children[rules[parent]]:
            _at_most(draft, first_met + parent, 1.0, met)
        else:
            draft.terms.append((parent, met, -1.0))
    # Where a rule needs all that it lists, saying so for each course keeps half a rule from looking cheap.
    for use in range(len(uses)):
        lot, place, _, variable = uses[use]
        optional = draft.variables[first_met + place][1] == 0
        if optional and tree.unit[rules[place]] == COURSES and supply[place] == tree.need[rules[place]] > 1:
            _at_most(draft, first_met + place, 1 / lots.size[lot], variable)
    return np.array(goals)


@register_jitable
def _add_courses(draft: _Draft, tree: RuleTree, rules: np.ndarray, lots: Lots, uses: np.ndarray) -> None:
    """Count courses toward their rules.

    A credits rule counts how many courses of each size it has. Branching on that count settles at once
    what branching on each course would try in every order.
    """
    sizes = [(0, 0.0, 0) for _ in range(0)]
    for use in range(len(uses)):
        lot, place, _, variable = uses[use]
        credits = lots.credits[lot]
        if tree.unit[rules[place]] == COURSES:
            draft.terms.append((place, variable, -1.0))
        elif credits > 0:
            size_row = -1
            for known_place, known_credits, row in sizes:
                if known_place == place and known_credits == credits:
                    size_row = row
            if size_row < 0:
                size_row = _row(draft, 0.0)
                sizes.append((place, credits, size_row))
                count = _variable(draft, 0.0, np.ceil(tree.need[rules[place]] / credits), WHOLE_FIRST)
                draft.terms.append((size_row, count, 1.0))
                draft.terms.append((place, count, -credits))
            draft.terms.append((size_row, variable, -1.0))


@register_jitable
def _add_passing_up(
    draft: _Draft, tree: RuleTree, rules: np.ndarray, parents: np.ndarray, lots: Lots, uses: np.ndarray
) -> None:
    """A met rule passes up the credits that it holds, within its cap."""
    holding_rows = np.full(len(rules), -1)
    supply = np.zeros(len(rules))
    for place, rule in enumerate(rules):
        if tree.passes_up[rule] > 0:
            holding_rows[place] = _row(draft, 0.0)
    for use in range(len(uses)):
        lot, place, _, variable = uses[use]
        if holding_rows[place] >= 0:
            draft.terms.append((holding_rows[place], variable, -lots.credits[lot]))
            supply[place] += lots.size[lot] * lots.credits[lot]
    for place in range(len(rules) - 1, -1, -1):
        if holding_rows[place] < 0:
            continue
        parent = parents[place]
        most = min(tree.passes_up[rules[place]], supply[place])
        supply[parent] += most
        passed = _variable(draft, 0.0, most, CONTINUOUS)
        draft.terms.append((holding_rows[place], passed, 1.0))
        _at_most(draft, passed, most, len(lots.course) + place)
        if tree.unit[rules[parent]] == CREDITS:
            draft.terms.append((parent, passed, -1.0))
        if holding_rows[parent] >= 0:
            draft.terms.append((holding_rows[parent], passed, -1.0))


@register_jitable
def _add_rivals(draft: _Draft, lots: Lots) -> None:
    rows = np.full(len(lots.course), -1)
    for lot, first in enumerate(lots.rival):
        if first == lot:
            continue
        if rows[first] < 0:
            rows[first] = _row(draft, 1.0)
            draft.terms.append((rows[first], first, 1.0))
        draft.terms.append((rows[first], lot, 1.0))


@register_jitable
def _variable(draft: _Draft, cost: float, upper: float, kind: int) -> int:
    draft.variables.append((cost, 0.0, upper, kind))
    return len(draft.variables) - 1


@register_jitable
def _row(draft: _Draft, limit: float) -> int:
    draft.limits.append(limit)
    return len(draft.limits) - 1


@register_jitable
def _at_most(draft: _Draft, variable: int, factor: float, other: int) -> None:
    """The variable is at most `factor` times the other."""
    row = _row(draft, 0.0)
    draft.terms.append((row, variable, 1.0))
    draft.terms.append((row, other, -factor))


@register_jitable
def _finished(draft: _Draft) -> Program:
    constraints = Constraints(
        np.array([term[0] for term in draft.terms]),
        np.array([term[1] for term in draft.terms]),
        np.array([term[2] for term in draft.terms]),
        np.array(draft.limits),
    )
    return Program(
        np.array([variable[0] for variable in draft.variables]),
        np.array([variable[1] for variable in draft.variables]),
        np.array([variable[2] for variable in draft.variables]),
        np.array([variable[3] for variable in draft.variables]),
        constraints,
    )
