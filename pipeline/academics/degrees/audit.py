"""The exact audit: the assignment of a student's courses to rules that leaves the fewest credits to go."""

import math
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from pipeline.academics.degrees.holdings import holdings_of
from pipeline.academics.degrees.rules import DegreeRules
from pipeline.academics.degrees.solving import solve_exactly
from pipeline.academics.students import StudentBatch
from pipeline.kernels.degrees.formulation import MANUAL_COST, Formulation, Lots, formulate
from pipeline.kernels.degrees.lots import audit_keys, audit_lots, credits_to_take
from pipeline.kernels.degrees.programs import Program
from pipeline.kernels.degrees.progress import Progress, mark_served, progress

GOAL_REWARD = 4 * MANUAL_COST


class Audit(NamedTuple):
    """One student against one curriculum."""

    progress: Progress
    credits_to_go: float
    """NaN where no courses would complete the curriculum."""
    impossible_rule: int
    """Then, a rule that cannot be met beside the others. Otherwise -1."""
    met_in_the_end: np.ndarray
    """For each rule that could be left unmet, whether the shortest way to finish meets it."""


class Auditor:
    """Audits the students of a batch. Each is worked out alone, so the others change nothing.

    A student is a position in the batch.
    """

    def __init__(self, rules: DegreeRules, batch: StudentBatch, with_waivers: bool = True) -> None:
        self.rules = rules
        self.holdings = holdings_of(rules, batch.histories["course"])
        self._first_declared = batch.majors.indptr
        self.declared_curricula = rules.curricula_of(batch.majors.code, batch.majors.number)
        """One for each entry of `batch.majors`."""
        waivers = batch.overrides_of("allow", "rule")
        self._first_waiver = waivers.indptr if with_waivers else np.zeros_like(waivers.indptr)
        named = pc.index_in(waivers.names, value_set=rules.ids).fill_null(-1)
        self._waived = np.array(named, np.int64)[waivers.code]

    def declarations(self, student: int) -> range:
        """The student's entries of `batch.majors`."""
        return range(self._first_declared[student], self._first_declared[student + 1])

    def waived(self, student: int) -> np.ndarray:
        return self._waived[self._first_waiver[student] : self._first_waiver[student + 1]]

    def audit(self, student: int, curriculum: int) -> Audit:
        lots = self._lots(student, curriculum)
        formulation = self._formulate(student, curriculum, lots)
        values = solve_exactly(formulation.program)
        if values is None:
            values, impossible_rule = meet_most_goals(formulation.program, formulation, len(lots.course))
            credits_to_go = math.nan
        else:
            impossible_rule = -1
            credits_to_go = credits_to_take(lots, values)
        so_far = progress(self.rules.tree, formulation, lots, values, self.waived(student))
        met_in_the_end = values[len(lots.course) :][: len(formulation.rules)] > 0
        return Audit(so_far, credits_to_go, impossible_rule, met_in_the_end)

    def credits_to_go(self, students: np.ndarray, curricula: np.ndarray) -> np.ndarray:
        """For pairs of a student and a curriculum, the figure that a whole audit would give, or NaN."""
        auditable = np.flatnonzero(self.rules.auditable[curricula])
        students = students[auditable]
        credits = np.full(len(curricula), np.nan)
        curricula = curricula[auditable]
        # Most students hold the same few courses of another major, and one audit serves them all.
        keys = audit_keys(self.rules.tree, self.rules.choices, curricula, self.holdings, students)
        has_waivers = np.diff(self._first_waiver)[students] > 0
        keys[has_waivers] += 1 + students[has_waivers]
        _, examples, example_of = np.unique(keys, return_index=True, return_inverse=True)
        found = [self._credits_to_go(int(students[pair]), int(curricula[pair])) for pair in examples]
        credits[auditable] = np.array(found)[example_of]
        return credits

    def _credits_to_go(self, student: int, curriculum: int) -> float:
        lots = self._lots(student, curriculum)
        values = solve_exactly(self._formulate(student, curriculum, lots).program)
        return math.nan if values is None else credits_to_take(lots, values)

    def served_rules(self, student: int, audits: dict[int, Audit]) -> np.ndarray:
        """For each course of the catalogue, the unmet rule that it would serve, or -1.

        `audits` are the student's, by curriculum.
        """
        served = np.full(len(self.rules.family), -1, np.int32)
        for curriculum, audit in audits.items():
            mark_served(self.rules.tree, self.holdings, student, curriculum, audit.progress.serves, served)
        return served[self.rules.family]

    def _lots(self, student: int, curriculum: int) -> Lots:
        return audit_lots(self.rules.tree, self.rules.choices, curriculum, self.holdings, student)

    def _formulate(self, student: int, curriculum: int, lots: Lots) -> Formulation:
        return formulate(self.rules.tree, np.array([curriculum]), self.waived(student), lots)


def meet_most_goals(program: Program, formulation: Formulation, lots: int) -> tuple[np.ndarray, int]:
    """For a program with no solution: values that meet as many goals as can be, and a rule that is left."""
    goals = formulation.goals
    cost = program.cost.copy()
    cost[goals] -= GOAL_REWARD
    lower = program.lower.copy()
    lower[goals] = 0
    values = solve_exactly(program._replace(cost=cost, lower=lower))
    assert values is not None, "Meeting no goal is always possible."
    missed = goals[values[goals] == 0]
    return values, int(formulation.rules[missed[0] - lots]) if len(missed) else -1


def unmet_rules(rules: DegreeRules, batch: StudentBatch) -> np.ndarray:
    """Students by courses: the unmet rule of a declared major that the course would serve, or -1.

    It reads only the batch's history and majors. Waivers have no date, so they could tell of a hidden term.
    """
    auditor = Auditor(rules, batch, with_waivers=False)
    served = np.empty((len(batch), len(rules.family)), np.int32)
    for student in range(len(batch)):
        curricula = auditor.declared_curricula[auditor.declarations(student)].tolist()
        audits = {each: auditor.audit(student, each) for each in curricula if rules.auditable[each]}
        served[student] = auditor.served_rules(student, audits)
    return served
