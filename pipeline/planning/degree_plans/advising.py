"""Auditing and planning, student by student. Nobody's result depends on who else is in the batch."""

import math
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from pipeline.academics.degrees.audit import Audit, Auditor
from pipeline.academics.degrees.rules import NO_RULES, TOO_EARLY
from pipeline.academics.students import StudentBatch
from pipeline.kernels.degrees.progress import IN_PROGRESS, MET
from pipeline.kernels.degrees.shortlist import Situation
from pipeline.kernels.products import offsets
from pipeline.planning.degree_plans.advice import (
    COMPLETE,
    COMPLETE_IF_PASSED,
    INCOMPLETE,
    UNKNOWN_TERMS,
    DegreeAdvice,
    PlanRows,
    ProgressRows,
    StatusRows,
)
from pipeline.planning.degree_plans.planner import DegreePlanner
from pipeline.planning.degree_plans.problems import why_no_plan
from pipeline.planning.degree_plans.search import Plan, PlanSearch
from pipeline.planning.degree_plans.situations import Situations

STUDENTS_AT_ONCE = 512


@dataclass
class _Degree:
    """What is known so far of one declared major."""

    major: int
    curriculum: int
    audit: Audit | None = None
    status: int = INCOMPLETE
    terms_to_go: int = UNKNOWN_TERMS
    fewest_proved: bool = False
    problem: str | None = None


def advise(planner: DegreePlanner, batch: StudentBatch, ranked: np.ndarray) -> DegreeAdvice:
    """`ranked` is students by places: each one's best courses in the planner's catalogue, with -1 in gaps."""
    rows = _Rows(planner)
    for start in range(0, len(batch), STUDENTS_AT_ONCE):
        block = batch[start : start + STUDENTS_AT_ONCE]
        adviser = _Adviser(planner, block)
        for student in range(len(block)):
            degrees = adviser.audit(student)
            if not degrees:
                continue
            situation = adviser.situations.of(student, ranked[start + student])
            plan = adviser.plan(student, situation, degrees)
            audits = {degree.curriculum: degree.audit for degree in degrees if degree.audit}
            served = adviser.auditor.served_rules(student, audits)
            rows.add(start + student, degrees, plan, situation.ranked, served)
    return rows.advice(batch.ids)


class _Adviser:
    def __init__(self, planner: DegreePlanner, batch: StudentBatch) -> None:
        self._planner = planner
        self._rules = planner.rules
        self._batch = batch
        self.auditor = Auditor(planner.rules, batch)
        self.situations = Situations(planner, batch)

    def audit(self, student: int) -> list[_Degree]:
        """The student's majors that have rules, the first major first."""
        degrees = []
        for entry in self.auditor.declarations(student):
            degree = _Degree(self._batch.majors.code[entry], int(self.auditor.declared_curricula[entry]))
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

    def _audit(self, student: int, degree: _Degree) -> None:
        degree.audit = self.auditor.audit(student, degree.curriculum)
        if degree.audit.impossible_rule >= 0:
            rule = self._rules.name(degree.audit.impossible_rule)
            degree.problem = f"No courses of the catalogue can meet the rule {rule} beside the other rules."
        by_worst_rule = {MET: COMPLETE, IN_PROGRESS: COMPLETE_IF_PASSED}
        degree.status = by_worst_rule.get(degree.audit.progress.worst_top_status, INCOMPLETE)

    def plan(self, student: int, situation: Situation, degrees: list[_Degree]) -> Plan | None:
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

    def _plan_those_that_can(self, student: int, situation: Situation, degrees: list[_Degree]) -> Plan | None:
        planned: list[_Degree] = []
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
        self, student: int, situation: Situation, degrees: list[_Degree]
    ) -> tuple[PlanSearch, Plan | None]:
        audits = {degree.curriculum: degree.audit for degree in degrees if degree.audit}
        search = PlanSearch(self._planner.graph, situation, self.auditor, student, audits)
        return search, search.quickest(_last_booked_step(situation, degrees))


def _last_booked_step(situation: Situation, degrees: list[_Degree]) -> int:
    """The last step in which a course that counts toward the degrees is booked, or 0."""
    unfinished = [degree.audit for degree in degrees if degree.audit and degree.status != COMPLETE]
    latest = [situation.booked[audit.progress.counted[:, 1]].max(initial=0) for audit in unfinished]
    return int(max(latest, default=0)) // 2


class _Rows:
    """Gathers each student's results into columns."""

    def __init__(self, planner: DegreePlanner) -> None:
        self._rules = planner.rules
        self._statuses: dict[str, list[Any]] = defaultdict(list)
        self._parts: dict[str, list[np.ndarray]] = defaultdict(list)

    def add(
        self, student: int, degrees: list[_Degree], plan: Plan | None, ranked: np.ndarray, served: np.ndarray
    ) -> None:
        for degree in degrees:
            self._statuses["student"].append(student)
            self._statuses["credits_to_go"].append(degree.audit.credits_to_go if degree.audit else math.nan)
            for name in ("major", "status", "terms_to_go", "fewest_proved", "problem"):
                self._statuses[name].append(getattr(degree, name))
            if degree.audit:
                self._add_progress(student, degree.curriculum, degree.audit)
        if plan is not None:
            self._extend(
                "plan",
                student,
                step=plan.step,
                course=plan.course,
                rule=plan.rule,
                required=plan.required,
                critical=plan.critical,
            )
            counting = plan.rule >= 0
            served[plan.course[counting]] = plan.rule[counting]
            ranked = np.union1d(ranked, plan.course)
        self._extend("served", student, course=ranked, rule=served[ranked])

    def _add_progress(self, student: int, curriculum: int, audit: Audit) -> None:
        progress = audit.progress
        first_rule = self._rules.tree.first_rule[curriculum]
        rules = first_rule + np.arange(len(progress.status))
        by_rule = np.argsort(progress.counted[:, 0], kind="stable")
        counts = np.bincount(progress.counted[:, 0] - first_rule, minlength=len(rules))
        self._extend(
            "progress", student, rule=rules, status=progress.status, have=progress.have, count=counts
        )
        self._parts["progress courses"].append(progress.counted[by_rule, 1])

    def _extend(self, table: str, student: int, **columns: np.ndarray) -> None:
        columns["student"] = np.full(len(columns["rule"]), student)
        for name, column in columns.items():
            self._parts[f"{table} {name}"].append(column)

    def _column(self, name: str, kind: type = np.int32) -> np.ndarray:
        return np.concatenate([np.empty(0, kind), *self._parts[name]]).astype(kind)

    def advice(self, ids: pa.Array) -> DegreeAdvice:
        column = self._column
        statuses = self._statuses
        served_cells = column("served student"), column("served course")
        counts_toward = csr_array(
            (column("served rule") + 1, served_cells), (len(ids), len(self._rules.family))
        )
        counts_toward.eliminate_zeros()
        return DegreeAdvice(
            ids=ids,
            statuses=StatusRows(
                student=np.array(statuses["student"], np.int32),
                major=np.array(statuses["major"], np.int32),
                status=np.array(statuses["status"], np.int8),
                credits_to_go=np.array(statuses["credits_to_go"], np.float64),
                terms_to_go=np.array(statuses["terms_to_go"], np.int32),
                fewest_proved=np.array(statuses["fewest_proved"], bool),
                problem=pa.array(statuses["problem"], pa.string()),
            ),
            progress=ProgressRows(
                student=column("progress student"),
                rule=column("progress rule"),
                status=column("progress status", np.int8),
                have=column("progress have", np.float64),
                first_course=offsets(column("progress count")),
                courses=column("progress courses"),
            ),
            plans=PlanRows(
                student=column("plan student"),
                step=column("plan step"),
                course=column("plan course"),
                rule=column("plan rule"),
                required=column("plan required", bool),
                critical=column("plan critical", bool),
            ),
            counts_toward=counts_toward,
        )
