"""The search for one student's quickest plan.

For 1, 2, 3… terms in turn: choose courses that meet the rules and could fit, then schedule them. If no
choice could fit, that many terms are proved too few. Only where a choice might fit, and no schedule of it
is found, is the whole problem solved as one program.
"""

from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from pipeline.academics.degrees.audit import Audit, Auditor
from pipeline.academics.degrees.solving import solve_with_highs
from pipeline.kernels.degrees.formulation import MANUAL, formulate
from pipeline.kernels.degrees.plan_lots import plan_lots
from pipeline.kernels.degrees.plan_rows import choice_rows, timetable_rows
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
from pipeline.kernels.degrees.timing import reachable_steps, schedule, slack_of, steps_in_time

CHOICE_PIVOTS = 1000
WHOLE_PIVOTS = 500
SCHEDULE_TRIES = 60
BURDEN_WEIGHTS = (3, 30)
"""In places of the ranking: what each further choice would give up for a course that is easier to fit."""
HIGHS_NODES = 200
HIGHS_GAP = 0.01
"""Of the cost, which only ranks plans that are equally quick."""
FAILURES_BEFORE_DOUBT = 2
"""After this many failures, the search checks that any plan exists before it goes on."""


class Effort(Enum):
    """How far an attempt goes before it gives up."""

    CHOICES = auto()
    WHOLE = auto()
    """The whole problem, by the compiled search."""
    HIGHS = auto()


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
            attempt = self._attempt(program, terms)
            if attempt.outcome == FEASIBLE:
                return self._plan(attempt, program, terms, proved)
            proved &= self._exhaustive and attempt.outcome == INFEASIBLE
            failures += 1
            if (
                failures == FAILURES_BEFORE_DOUBT
                and self._outcome(steps, MOST_STEPS, Effort.HIGHS) != FEASIBLE
            ):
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

    def _outcome(self, steps: np.ndarray, terms: int, effort: Effort) -> int:
        """Whether any plan fits the steps and terms."""
        program = self.choice(steps, terms)
        if not tighten(program):
            return INFEASIBLE
        attempt = self._attempt_lighter(
            program._replace(cost=np.zeros_like(program.cost)), steps, terms, effort
        )
        return attempt.outcome

    def _attempt(self, program: Program, terms: int) -> Attempt:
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
        burden = np.rint(2 * self.courses.credits) + np.diff(self.courses.groups) + 1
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
        if outcome in (FEASIBLE, UNKNOWN) and effort == Effort.HIGHS:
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

        Lists and seats read step 1, so more effort goes there.
        """
        chosen = attempt.values[: self._count] > 0
        critical, unsettled = slack_of(self.courses, attempt.step_of, chosen, needed, terms)
        for course in np.flatnonzero(unsettled & (needed | (attempt.step_of == 1))):
            step = attempt.step_of[course]
            steps = self.courses.steps.copy()
            steps[course] &= -2 << step
            effort = Effort.WHOLE if step == 1 else Effort.CHOICES
            critical[course] = self._outcome(steps, terms, effort) == INFEASIBLE
        return critical
