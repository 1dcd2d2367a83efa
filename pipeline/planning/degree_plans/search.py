"""The search for one student's quickest plan, through 1, 2, 3… terms, and for its critical courses."""

from typing import NamedTuple

import numpy as np

from pipeline.academics.degrees.audit import Audit, Auditor
from pipeline.kernels.degrees.formulation import MANUAL, formulate
from pipeline.kernels.degrees.plan_lots import plan_lots
from pipeline.kernels.degrees.programs import TOLERANCE, Program, tighten
from pipeline.kernels.degrees.progress import counted_uses
from pipeline.kernels.degrees.search import FEASIBLE, INFEASIBLE
from pipeline.kernels.degrees.shortlist import (
    MOST_STEPS,
    CourseGraph,
    Situation,
    candidates,
    shortlist,
)
from pipeline.kernels.degrees.timing import slack_of
from pipeline.planning.degree_plans.attempts import Attempt, Effort, PlanProblem
from pipeline.planning.degree_plans.samples import rules_to_set_aside, sample_courses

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
        rules = auditor.rules
        self._tree = rules.tree
        self._audits = audits
        curricula = np.array(list(audits))
        wanted, attempts = candidates(graph, rules.tree, rules.choices, curricula, situation)
        set_aside = rules_to_set_aside(rules, curricula)
        if len(set_aside):
            wanted = np.append(wanted, sample_courses(graph, rules, situation, audits, wanted))
        self.courses = shortlist(graph, situation, wanted)
        self._count = len(self.courses.course)
        self.lots = plan_lots(
            graph, self.courses.course, attempts, situation.ranked, auditor.holdings, student
        )
        waived = auditor.waived(student)
        self.problem = self._problem(curricula, waived)
        # A sample can show that a plan exists, but not that none does. So proofs leave broad rules out.
        self._provable = (
            self._problem(curricula, np.append(waived, set_aside)) if len(set_aside) else self.problem
        )
        # A credit limit is held against full terms, although lighter ones might keep a course open.
        limits = graph.credit_limit[self.courses.course]
        self._steps_are_exact = not (np.isfinite(limits) & (limits > situation.credits_before[1])).any()

    def _problem(self, curricula: np.ndarray, waived: np.ndarray) -> PlanProblem:
        formulation = formulate(self._tree, curricula, waived, self.lots)
        # A sign-off takes no term, so a plan would always prefer one. It gets only those of the audit.
        manual = np.flatnonzero(self._tree.unit[formulation.rules] == MANUAL)
        if len(manual):
            met = np.concatenate([audit.met_in_the_end for audit in self._audits.values()])
            formulation.program.upper[len(self.lots.course) + manual] = met[manual]
        return PlanProblem(self.courses, formulation)

    def quickest(self, at_least: int) -> Plan | None:
        """The plan with the fewest terms from `at_least` on, or None if none is found."""
        credits_to_go = max(audit.credits_to_go for audit in self._audits.values())
        enough_room = np.searchsorted(np.cumsum(self.courses.room), credits_to_go - TOLERANCE)
        first = max(at_least, int(enough_room))
        problem = self.problem
        steps = self.courses.steps
        last_failure = INFEASIBLE
        dear_failures = 0
        for terms in range(first, MOST_STEPS + 1):
            program = problem.choice(steps, terms)
            if not tighten(program):
                last_failure = INFEASIBLE
                if terms == first + FAILURES_BEFORE_DOUBT and not tighten(problem.choice(steps, MOST_STEPS)):
                    break
                continue
            attempt = problem.attempt(program, terms)
            if attempt.outcome == FEASIBLE:
                proved = terms == first or self._is_too_few(terms - 1, last_failure)
                return self._plan(attempt, program, terms, proved)
            last_failure = attempt.outcome
            dear_failures += 1
            in_doubt = dear_failures == FAILURES_BEFORE_DOUBT
            if in_doubt and problem.outcome(steps, MOST_STEPS, Effort.HIGHS) != FEASIBLE:
                break
        return None

    def _is_too_few(self, terms: int, outcome: int) -> bool:
        """Whether it is proved that no plan fits the terms, for which the search had this outcome."""
        if self._provable is not self.problem:
            outcome = self._provable.outcome(self.courses.steps, terms, Effort.WHOLE)
        return outcome == INFEASIBLE and self._steps_are_exact

    def _plan(self, attempt: Attempt, program: Program, terms: int, proved: bool) -> Plan:
        if self._provable is not self.problem:
            program = self._provable.choice(self.courses.steps, terms)
            tighten(program)
        needed = program.lower[: self._count] > 0
        planned = np.flatnonzero(attempt.step_of)
        return Plan(
            terms=terms,
            fewest_proved=proved,
            course=self.courses.course[planned],
            step=attempt.step_of[planned],
            rule=self._narrowest_rules(attempt)[planned],
            required=needed[planned],
            critical=self._critical(attempt, needed, terms)[planned],
        )

    def _narrowest_rules(self, attempt: Attempt) -> np.ndarray:
        """For each lot, the narrowest rule that it counts toward, or -1."""
        formulation = self.problem.formulation
        uses = formulation.uses[counted_uses(self._tree, formulation, self.lots, attempt.values, True)]
        rules = formulation.rules[uses[:, 1]]
        broadest_first = np.argsort(-self._tree.breadth[rules], kind="stable")
        rule_of = np.full(len(self.lots.course), -1)
        rule_of[uses[broadest_first, 0]] = rules[broadest_first]
        return rule_of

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
            critical[course] = self._provable.outcome(steps, terms, effort) == INFEASIBLE
        return critical
