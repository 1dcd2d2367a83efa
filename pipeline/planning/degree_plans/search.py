"""The search for one student's quickest plan.

For 1, 2, 3… terms in turn: choose courses that meet the rules and could fit, then schedule them. If no
choice could fit, that many terms are proved too few. Only where a choice might fit, and no schedule of it
is found, does HiGHS get the whole problem.
"""

from typing import NamedTuple

import numpy as np

from pipeline.academics.degrees.audit import Audit, Auditor
from pipeline.academics.degrees.solving import solve_with_highs
from pipeline.kernels.degrees.formulation import MANUAL, formulate
from pipeline.kernels.degrees.plan_lots import plan_lots
from pipeline.kernels.degrees.programs import TOLERANCE, WHOLE, Program, joined, tighten
from pipeline.kernels.degrees.progress import counted_uses
from pipeline.kernels.degrees.search import FEASIBLE, INFEASIBLE, UNKNOWN, search
from pipeline.kernels.degrees.shortlist import (
    MOST_STEPS,
    CourseGraph,
    Situation,
    candidates,
    shortlist,
)
from pipeline.kernels.degrees.timetable import timetable_rows
from pipeline.kernels.degrees.timing import choice_rows, reachable_steps, schedule, slack_of, steps_in_time

CHOICE_PIVOTS = 1000
SCHEDULE_TRIES = 100
BURDEN_WEIGHTS = (2, 4, 8, 16, 32, 64)
"""In places of the ranking: what each further choice would give up for a course that is easier to fit."""
HIGHS_NODES = 200
HIGHS_GAP = 0.01
"""Of the cost, which only ranks plans that are equally quick."""
FAILURES_BEFORE_DOUBT = 2
"""After this many failures, the search checks that any plan exists before it goes on."""


class Plan(NamedTuple):
    """The arrays have an entry for each planned course."""

    terms: int
    fewest_proved: bool
    course: np.ndarray
    step: np.ndarray
    rule: np.ndarray
    """-1 for a course that only leads to another."""
    required: np.ndarray
    """No other course would do in a plan as quick."""
    critical: np.ndarray


class Attempt(NamedTuple):
    """The outcome for one number of terms. The arrays are there only if it is FEASIBLE."""

    outcome: int
    step_of: np.ndarray = np.empty(0, np.int64)
    values: np.ndarray = np.empty(0)


class PlanSearch:
    """One student's plan for all the curricula of `audits` together."""

    def __init__(
        self,
        graph: CourseGraph,
        situation: Situation,
        auditor: Auditor,
        student: int,
        audits: dict[int, Audit],
    ) -> None:
        self._tree = auditor.rules.tree
        self._credits_to_go = max(audit.credits_to_go for audit in audits.values())
        curricula = np.array(list(audits))
        wanted, attempts, self._exhaustive = candidates(
            graph, self._tree, auditor.rules.choices, curricula, situation
        )
        self.courses = shortlist(graph, situation, wanted)
        self._count = len(self.courses.course)
        # A credit limit is held against full terms, although lighter ones might keep a course open.
        limits = graph.credit_limit[self.courses.course]
        self._exhaustive &= not (np.isfinite(limits) & (limits > situation.credits_before[1])).any()
        self.lots = plan_lots(
            graph, self.courses.course, attempts, situation.ranked, auditor.holdings, student
        )
        self.formulation = formulate(self._tree, curricula, auditor.waived(student), self.lots)
        # A sign-off takes no term, so a plan would always prefer one. It gets only those of the audit.
        manual = np.flatnonzero(self._tree.unit[self.formulation.rules] == MANUAL)
        if len(manual):
            met = np.concatenate([audit.met_in_the_end for audit in audits.values()])
            self.formulation.program.upper[len(self.lots.course) + manual] = met[manual]

    def quickest(self, at_least: int) -> Plan | None:
        """The plan with the fewest terms from `at_least` on, or None if none is found."""
        enough_room = np.searchsorted(np.cumsum(self.courses.room), self._credits_to_go - TOLERANCE)
        first = max(at_least, int(enough_room))
        proved = True
        failures = 0
        steps = self.courses.steps
        for terms in range(first, MOST_STEPS + 1):
            program = self.choice(steps, terms)
            if not tighten(program):
                proved &= self._exhaustive
                if terms == first + FAILURES_BEFORE_DOUBT and not tighten(self.choice(steps, MOST_STEPS)):
                    break
                continue
            attempt = self._attempt(program, steps, terms, thorough=True)
            if attempt.outcome == FEASIBLE:
                return self._plan(attempt, program, terms, proved)
            proved &= self._exhaustive and attempt.outcome == INFEASIBLE
            failures += 1
            if failures == FAILURES_BEFORE_DOUBT and self._outcome(steps, MOST_STEPS) != FEASIBLE:
                break
        return None

    def choice(self, steps: np.ndarray, terms: int, every_window: bool = False) -> Program:
        """The program for choosing courses that meet the rules and could fit into the terms."""
        steps = reachable_steps(self.courses, steps, terms)
        program = self.formulation.program
        upper = program.upper.copy()
        upper[: self._count] = steps != 0
        rows = joined(program.constraints, choice_rows(self.courses, steps, terms, every_window))
        return Program(program.cost, program.lower.copy(), upper, program.kind, rows)

    def _outcome(self, steps: np.ndarray, terms: int, thorough: bool = True) -> int:
        """Whether any plan fits the steps and terms."""
        program = self.choice(steps, terms)
        if not tighten(program):
            return INFEASIBLE
        costless = program._replace(cost=np.zeros_like(program.cost))
        return self._attempt(costless, steps, terms, thorough).outcome

    def _attempt(self, program: Program, steps: np.ndarray, terms: int, thorough: bool) -> Attempt:
        """Try the cheapest choice, then lighter and lighter ones, and then, if `thorough`, every one."""
        cost = program.cost
        if cost.any():
            attempt = self._choose_and_schedule(program, steps, terms)
            if attempt.outcome != UNKNOWN:
                return attempt

        needed = program.lower[: self._count] > 0
        steps = steps_in_time(self.courses, reachable_steps(self.courses, steps, terms), needed, False)
        program = self.choice(steps, terms, every_window=True)._replace(cost=cost)
        if not tighten(program):
            return Attempt(INFEASIBLE)
        burden = np.rint(2 * self.courses.credits) + np.diff(self.courses.groups) + 1
        chance = np.random.default_rng(0)
        for weight in BURDEN_WEIGHTS if thorough else BURDEN_WEIGHTS[:1]:
            lighter = cost.copy()
            lighter[: self._count] += weight * (burden + chance.integers(5, size=self._count))
            attempt = self._choose_and_schedule(program._replace(cost=lighter), steps, terms)
            if attempt.outcome != UNKNOWN:
                return attempt
        return self._solve_whole(program, steps, terms) if thorough else attempt

    def _choose_and_schedule(self, program: Program, steps: np.ndarray, terms: int) -> Attempt:
        outcome, values = search(program, CHOICE_PIVOTS)
        if outcome > FEASIBLE:
            return Attempt(outcome)
        chosen = values[: self._count] > 0
        step_of = schedule(self.courses, steps, chosen, terms, SCHEDULE_TRIES)
        return Attempt(FEASIBLE, step_of, values) if len(step_of) == self._count else Attempt(UNKNOWN)

    def _solve_whole(self, program: Program, steps: np.ndarray, terms: int) -> Attempt:
        possible = (steps[:, None] >> np.arange(terms + 1) & 1) * program.upper[: self._count, None] > 0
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
        outcome, values = INFEASIBLE, whole.lower
        if tighten(whole):
            outcome, values = solve_with_highs(whole, node_limit=HIGHS_NODES, mip_rel_gap=HIGHS_GAP)
        if outcome <= FEASIBLE:
            taken = possible & (values[variables] > 0)
            return Attempt(FEASIBLE, taken.argmax(axis=1), values)
        # Fillers are only a sample of the catalogue, and others might have reached a minimum of credits.
        needs_fillers = (self.courses.min_credits > self.courses.credits_before[1]).any()
        return Attempt(UNKNOWN if needs_fillers else outcome)

    def _plan(self, attempt: Attempt, program: Program, terms: int, proved: bool) -> Plan:
        uses = self.formulation.uses
        uses = uses[counted_uses(self._tree, self.formulation, self.lots, attempt.values, True)]
        rules = self.formulation.rules[uses[:, 1]]
        broadest_first = np.argsort(-self._tree.breadth[rules], kind="stable")
        rule_of = np.full(len(self.lots.course), -1)
        rule_of[uses[broadest_first, 0]] = rules[broadest_first]
        needed = program.lower[: self._count] > 0
        critical = self._critical(attempt, needed, terms)
        planned = np.flatnonzero(attempt.step_of)
        return Plan(
            terms=terms,
            fewest_proved=proved,
            course=self.courses.course[planned],
            step=attempt.step_of[planned],
            rule=rule_of[planned],
            required=needed[planned],
            critical=critical[planned],
        )

    def _critical(self, attempt: Attempt, needed: np.ndarray, terms: int) -> np.ndarray:
        """The courses for which it is proved that no plan as quick has them later, or does without them.

        Lists read step 1, so there the whole search is run again. For a later step it is cut short.
        """
        chosen = attempt.values[: self._count] > 0
        critical, unsettled = slack_of(self.courses, attempt.step_of, chosen, needed, terms)
        for course in np.flatnonzero(unsettled & (needed | (attempt.step_of == 1))):
            step = attempt.step_of[course]
            steps = self.courses.steps.copy()
            steps[course] &= -2 << step
            critical[course] = self._outcome(steps, terms, thorough=step == 1) == INFEASIBLE
        return critical
