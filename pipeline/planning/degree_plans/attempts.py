"""Whether a plan fits into a given number of terms.

Choose courses that meet the rules and could fit, then schedule them. If no choice could fit, the terms are
proved too few. Only where one might fit, and no schedule of it is found, are both solved as one program.
"""

from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from pipeline.academics.degrees.solving import solve_with_highs
from pipeline.kernels.degrees.formulation import Formulation
from pipeline.kernels.degrees.plan_rows import choice_rows, timetable_rows
from pipeline.kernels.degrees.programs import WHOLE, Program, joined, tighten
from pipeline.kernels.degrees.search import FEASIBLE, INFEASIBLE, UNKNOWN, search
from pipeline.kernels.degrees.shortlist import (
    Shortlist,
)
from pipeline.kernels.degrees.timing import reachable_steps, schedule, steps_in_time

CHOICE_PIVOTS = 1000
WHOLE_PIVOTS = 500
SCHEDULE_TRIES = 60
BURDEN_WEIGHTS = (1, 10, 100)
"""In places of the ranking: what each further choice would give up for a course that is easier to fit."""
HIGHS_NODES = 200
HIGHS_GAP = 0.25
"""Of the cost, which only ranks plans that are equally quick."""


class Effort(Enum):
    """How far an attempt goes before it gives up."""

    CHOICES = auto()
    WHOLE = auto()
    """The whole problem, by the compiled search."""
    HIGHS = auto()


class Attempt(NamedTuple):
    """The outcome for one number of terms. The arrays are there only if it is FEASIBLE."""

    outcome: int
    step_of: np.ndarray = np.empty(0, np.int64)
    values: np.ndarray = np.empty(0)


class PlanProblem:
    """A student's shortlist, and the rules to meet with it."""

    def __init__(self, courses: Shortlist, formulation: Formulation) -> None:
        self.courses = courses
        self.formulation = formulation
        self._count = len(courses.course)

    def choice(self, steps: np.ndarray, terms: int, every_window: bool = False) -> Program:
        """The program for choosing courses that meet the rules and could fit into the terms."""
        steps = reachable_steps(self.courses, steps, terms)
        program = self.formulation.program
        upper = program.upper.copy()
        upper[: self._count] = steps != 0
        rows = joined(program.constraints, choice_rows(self.courses, steps, terms, every_window))
        return Program(program.cost, program.lower.copy(), upper, program.kind, rows)

    def outcome(self, steps: np.ndarray, terms: int, effort: Effort) -> int:
        """Whether any plan fits the steps and terms."""
        program = self.choice(steps, terms)
        if not tighten(program):
            return INFEASIBLE
        attempt = self._attempt_lighter(
            program._replace(cost=np.zeros_like(program.cost)), steps, terms, effort
        )
        return attempt.outcome

    def attempt(self, program: Program, terms: int) -> Attempt:
        """Try the best ranked choice first."""
        attempt = self._choose_and_schedule(program, self.courses.steps, terms)
        if attempt.outcome != UNKNOWN:
            return attempt
        return self._attempt_lighter(program, self.courses.steps, terms, Effort.HIGHS)

    def _attempt_lighter(self, program: Program, steps: np.ndarray, terms: int, effort: Effort) -> Attempt:
        """Try choices that have fewer credits and prerequisites, and then the whole problem."""
        needed = program.lower[: self._count] > 0
        steps = steps_in_time(self.courses, reachable_steps(self.courses, steps, terms), needed, False)
        program = self.choice(steps, terms, every_window=True)._replace(cost=program.cost)
        if not tighten(program):
            return Attempt(INFEASIBLE)
        burden = np.rint(self.courses.credits**2 / 2) + np.diff(self.courses.groups) + 1
        for weight in BURDEN_WEIGHTS if program.cost.any() else [1]:
            cost = program.cost.copy()
            cost[: self._count] += weight * burden
            attempt = self._choose_and_schedule(program._replace(cost=cost), steps, terms)
            if attempt.outcome != UNKNOWN:
                return attempt
        return attempt if effort == Effort.CHOICES else self._solve_whole(program, steps, terms, effort)

    def _choose_and_schedule(self, program: Program, steps: np.ndarray, terms: int) -> Attempt:
        outcome, values = search(program, CHOICE_PIVOTS)
        if outcome > FEASIBLE:
            return Attempt(outcome)
        if outcome == FEASIBLE:
            values = _trimmed(program, values, slice(self._count))
        chosen = values[: self._count] > 0
        step_of = schedule(self.courses, steps, chosen, terms, SCHEDULE_TRIES)
        return Attempt(FEASIBLE, step_of, values) if len(step_of) == self._count else Attempt(UNKNOWN)

    def _solve_whole(self, program: Program, steps: np.ndarray, terms: int, effort: Effort) -> Attempt:
        """Add a variable for each course in each of its steps, and solve for choice and schedule at once."""
        in_step = steps[:, None] >> np.arange(terms + 1) & 1
        possible = (in_step > 0) & (program.upper[: self._count, None] > 0)
        added = int(possible.sum())
        variables = np.full(possible.shape, -1)
        variables[possible] = len(program.cost) + np.arange(added)
        whole = Program(
            cost=np.append(program.cost, np.zeros(added)),
            lower=np.append(program.lower, np.zeros(added)),
            upper=np.append(program.upper, np.ones(added)),
            kind=np.append(program.kind, np.full(added, WHOLE)),
            constraints=joined(program.constraints, timetable_rows(self.courses, variables)),
        )
        outcome, values = search(whole, WHOLE_PIVOTS) if tighten(whole) else (INFEASIBLE, whole.lower)
        if outcome == UNKNOWN and effort == Effort.HIGHS:
            outcome, values = solve_with_highs(whole, node_limit=HIGHS_NODES, mip_rel_gap=HIGHS_GAP)
        if outcome <= FEASIBLE:
            if whole.cost.any():
                values = _trimmed(whole, values, slice(len(program.cost), None))
            taken = possible & (values[variables] > 0)
            return Attempt(FEASIBLE, taken.argmax(axis=1), values)
        # Fillers are only a sample of the catalogue, and others might have reached a minimum of credits.
        needs_fillers = (self.courses.min_credits > self.courses.credits_before[1]).any()
        return Attempt(UNKNOWN if needs_fillers else outcome)


def _trimmed(program: Program, values: np.ndarray, courses: slice) -> np.ndarray:
    """A solution that was not proved the cheapest, less any course that it can do without."""
    within = program._replace(lower=program.lower.copy(), upper=program.upper.copy())
    within.upper[courses] = values[courses]
    outcome, trimmed = search(within, CHOICE_PIVOTS) if tighten(within) else (UNKNOWN, values)
    return trimmed if outcome <= FEASIBLE else values
