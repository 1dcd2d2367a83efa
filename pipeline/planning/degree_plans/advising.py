"""Auditing and planning, student by student. Nobody's result depends on who else is in the batch."""

import numpy as np

from pipeline.academics.degrees.audit import Auditor
from pipeline.academics.degrees.rules import NO_RULES, TOO_EARLY
from pipeline.academics.students import StudentBatch
from pipeline.kernels.degrees.progress import IN_PROGRESS, MET
from pipeline.kernels.degrees.shortlist import Situation
from pipeline.planning.degree_plans.advice import (
    COMPLETE,
    COMPLETE_IF_PASSED,
    INCOMPLETE,
    DegreeAdvice,
)
from pipeline.planning.degree_plans.gathering import AdviceRows, Degree
from pipeline.planning.degree_plans.planner import DegreePlanner
from pipeline.planning.degree_plans.problems import why_no_plan
from pipeline.planning.degree_plans.search import Plan, PlanSearch
from pipeline.planning.degree_plans.situations import Situations

STUDENTS_AT_ONCE = 512


def advise(planner: DegreePlanner, batch: StudentBatch, ranked: np.ndarray) -> DegreeAdvice:
    """`ranked` is students by places: each one's best courses in the planner's catalogue, with -1 in gaps."""
    rows = AdviceRows(planner)
    for start in range(0, len(batch), STUDENTS_AT_ONCE):
        block = batch[start : start + STUDENTS_AT_ONCE]
        planning = _BatchPlanner(planner, block)
        for student in range(len(block)):
            degrees = planning.audit(student)
            if not degrees:
                continue
            situation = planning.situations.of(student, ranked[start + student])
            plan = planning.plan(student, situation, degrees)
            audits = {degree.curriculum: degree.audit for degree in degrees if degree.audit}
            served = planning.auditor.served_rules(student, audits)
            rows.add(start + student, degrees, plan, situation.ranked, served)
    return rows.advice(batch.ids)


class _BatchPlanner:
    """Works through the students of a batch. A student is a position in it."""

    def __init__(self, planner: DegreePlanner, batch: StudentBatch) -> None:
        self._planner = planner
        self._rules = planner.rules
        self._batch = batch
        self.auditor = Auditor(planner.rules, batch)
        self.situations = Situations(planner, batch)

    def audit(self, student: int) -> list[Degree]:
        """The student's majors that have rules, the first major first."""
        degrees = []
        for entry in self.auditor.declarations(student):
            degree = Degree(self._batch.majors.code[entry], int(self.auditor.declared_curricula[entry]))
            if degree.curriculum == NO_RULES:
                continue
            if degree.curriculum == TOO_EARLY:
                year = self._batch.majors.number[entry]
                degree.problem = f"The major has no rules for the catalogue year {year:.0f} or before."
            elif not self._rules.auditable[degree.curriculum]:
                degree.problem = self._rules.problems[degree.curriculum].as_py()
            else:
                self._audit(student, degree)
            degrees.append(degree)
        return sorted(degrees, key=lambda degree: degree.major != self._batch.major[student])

    def _audit(self, student: int, degree: Degree) -> None:
        degree.audit = self.auditor.audit(student, degree.curriculum)
        if degree.audit.impossible_rule >= 0:
            rule = self._rules.name(degree.audit.impossible_rule)
            degree.problem = f"No courses of the catalogue can meet the rule {rule} beside the other rules."
        by_worst_rule = {MET: COMPLETE, IN_PROGRESS: COMPLETE_IF_PASSED}
        degree.status = by_worst_rule.get(degree.audit.progress.worst_top_status, INCOMPLETE)

    def plan(self, student: int, situation: Situation, degrees: list[Degree]) -> Plan | None:
        """One plan for all the unfinished majors that can have one. It fills in their terms or problems."""
        unfinished = []
        for degree in degrees:
            if degree.status != INCOMPLETE:
                degree.terms_to_go = _last_booked_step(situation, [degree])
                degree.fewest_proved = True
            elif degree.problem is None:
                unfinished.append(degree)
        if not unfinished:
            return None
        search, plan = self._search(student, situation, unfinished)
        if plan is None and len(unfinished) == 1:
            unfinished[0].problem = why_no_plan(self._planner, search, situation)
        elif plan is None:
            plan = self._plan_those_that_can(student, situation, unfinished)
        for degree in unfinished:
            if plan is not None and degree.problem is None:
                degree.terms_to_go = plan.terms
                degree.fewest_proved = plan.fewest_proved
        return plan

    def _plan_those_that_can(self, student: int, situation: Situation, degrees: list[Degree]) -> Plan | None:
        planned: list[Degree] = []
        plan = None
        for degree in degrees:
            search, wider_plan = self._search(student, situation, [*planned, degree])
            if wider_plan is None:
                degree.problem = why_no_plan(self._planner, search, situation)
            else:
                planned.append(degree)
                plan = wider_plan
        return plan

    def _search(
        self, student: int, situation: Situation, degrees: list[Degree]
    ) -> tuple[PlanSearch, Plan | None]:
        audits = {degree.curriculum: degree.audit for degree in degrees if degree.audit}
        search = PlanSearch(self._planner.graph, situation, self.auditor, student, audits)
        return search, search.quickest(_last_booked_step(situation, degrees))


def _last_booked_step(situation: Situation, degrees: list[Degree]) -> int:
    """The last step in which a course that counts toward the degrees is booked, or 0."""
    unfinished = [degree.audit for degree in degrees if degree.audit and degree.status != COMPLETE]
    latest = [situation.booked[audit.progress.counted[:, 1]].max(initial=0) for audit in unfinished]
    return int(max(latest, default=0)) // 2
