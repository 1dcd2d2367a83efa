"""From each student's results to the columns of `DegreeAdvice`."""

import math
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from pipeline.academics.degrees.audit import Audit
from pipeline.kernels.products import offsets
from pipeline.planning.degree_plans.advice import (
    INCOMPLETE,
    UNKNOWN_TERMS,
    DegreeAdvice,
    PlanRows,
    ProgressRows,
    StatusRows,
)
from pipeline.planning.degree_plans.planner import DegreePlanner
from pipeline.planning.degree_plans.search import Plan


@dataclass
class Degree:
    """What is known so far of one declared major."""

    major: int
    curriculum: int
    audit: Audit | None = None
    status: int = INCOMPLETE
    terms_to_go: int = UNKNOWN_TERMS
    fewest_proved: bool = False
    problem: str | None = None


class AdviceRows:
    """Gathers each student's results into columns."""

    def __init__(self, planner: DegreePlanner) -> None:
        self._rules = planner.rules
        self._statuses: dict[str, list[Any]] = defaultdict(list)
        self._parts: dict[str, list[np.ndarray]] = defaultdict(list)

    def add(
        self, student: int, degrees: list[Degree], plan: Plan | None, ranked: np.ndarray, served: np.ndarray
    ) -> None:
        """`served` holds, for each course, the unmet rule that it would serve."""
        for degree in degrees:
            self._statuses["student"].append(student)
            self._statuses["credits_to_go"].append(degree.audit.credits_to_go if degree.audit else math.nan)
            for name in ("major", "status", "terms_to_go", "fewest_proved", "problem"):
                self._statuses[name].append(getattr(degree, name))
            if degree.audit:
                self._add_progress(student, degree.curriculum, degree.audit)
        if plan is not None:
            self._add_plan(student, plan, degrees, served)
            ranked = np.union1d(ranked, plan.course)
        self._extend("served", student, course=ranked, rule=served[ranked])

    def _add_plan(self, student: int, plan: Plan, degrees: list[Degree], served: np.ndarray) -> None:
        """Make the plan's rules and `served` agree.

        A plan may move a held course elsewhere and fill its place, in a rule that the audit shows as met.
        """
        unmet = {rule for degree in degrees if degree.audit for rule in degree.audit.progress.serves.tolist()}
        for_unmet_rule = np.array([rule >= 0 and rule in unmet for rule in plan.rule.tolist()], bool)
        served[plan.course[for_unmet_rule]] = plan.rule[for_unmet_rule]
        serves_one = (plan.rule >= 0) & (served[plan.course] >= 0)
        self._extend(
            "plan",
            student,
            step=plan.step,
            course=plan.course,
            rule=np.where(serves_one, served[plan.course], plan.rule),
            required=plan.required,
            critical=plan.critical,
        )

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
