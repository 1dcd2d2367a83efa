"""What lists and seats read from audits and plans.

A champion may have been fitted on an older catalogue than the planner's. Its candidates come in its own
positions, and the needs go back in them.
"""

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from pipeline.academics.catalogue import Catalogue
from pipeline.academics.degrees.audit import Auditor
from pipeline.academics.students import StudentBatch
from pipeline.ids import positions
from pipeline.planning.degree_plans.advice import DegreeAdvice
from pipeline.planning.degree_plans.advising import advise
from pipeline.planning.degree_plans.planner import DegreePlanner
from pipeline.ranking.candidates import Candidates
from pipeline.ranking.needs import DegreeNeeds, RuleNames

PLANNED, REQUIRED, CRITICAL = 1, 2, 3
"""A course of step 1 is one choice among several, or the only one that will do, or cannot slip."""


def degree_needs(
    planner: DegreePlanner, batch: StudentBatch, candidates: Candidates, catalogue: Catalogue, target: str
) -> DegreeNeeds | None:
    """`batch` is encoded in the planner's catalogue, and `candidates` in the model's `catalogue`."""
    if target == "course":
        candidates.check_students(batch.ids)
        advice = advise(planner, batch, ranked_courses(planner, candidates, catalogue))
        return course_needs(planner, advice, catalogue)
    return major_needs(planner, batch, candidates, catalogue) if target == "major" else None


def ranked_courses(planner: DegreePlanner, candidates: Candidates, catalogue: Catalogue) -> np.ndarray:
    """The candidates in the planner's catalogue, as `advise` takes them."""
    return _translation(catalogue, planner.catalogue, "course")[candidates.items]


def course_needs(planner: DegreePlanner, advice: DegreeAdvice, catalogue: Catalogue) -> DegreeNeeds:
    courses = _translation(planner.catalogue, catalogue, "course")
    plans = advice.plans
    urgent = (plans.step == 1) & plans.critical
    served = advice.counts_toward.tocoo()
    students = len(advice.ids)
    shape = students, len(catalogue.items["course"])
    return DegreeNeeds(
        ids=advice.ids,
        rules=_rule_names(planner, catalogue),
        critical=_matrix(plans.student[urgent], courses[plans.course[urgent]], plans.critical[urgent], shape),
        counts_toward=_matrix(served.row, courses[served.col], served.data, shape),
        credits_to_go=csr_array((students, len(catalogue.items["major"]))),
    )


def major_needs(
    planner: DegreePlanner, batch: StudentBatch, candidates: Candidates, catalogue: Catalogue
) -> DegreeNeeds:
    """The credits that each suggested major would still take, under the student's own catalogue year."""
    candidates.check_students(batch.ids)
    student, place = np.nonzero(candidates.items >= 0)
    suggested = candidates.items[student, place]
    majors = _translation(catalogue, planner.catalogue, "major")[suggested]
    curricula = planner.rules.curricula_of(majors, batch.catalog_year[student])
    credits = Auditor(planner.rules, batch).credits_to_go(student, curricula)
    known = ~np.isnan(credits)
    shape = len(batch), len(catalogue.items["major"])
    no_courses = len(batch), len(catalogue.items["course"])
    return DegreeNeeds(
        ids=batch.ids,
        rules=_rule_names(planner, catalogue),
        critical=csr_array(no_courses, dtype=bool),
        counts_toward=csr_array(no_courses, dtype=np.int32),
        credits_to_go=_matrix(student[known], suggested[known], credits[known] + 1, shape),
    )


def seat_needs(planner: DegreePlanner, advice: DegreeAdvice) -> csr_array:
    """Students by the planner's courses: how much each course of step 1 is needed."""
    plans = advice.plans
    now = plans.step == 1
    urgency = np.select([plans.critical[now], plans.required[now]], [CRITICAL, REQUIRED], PLANNED).astype(
        np.int8
    )
    return _matrix(plans.student[now], plans.course[now], urgency, (len(advice.ids), len(planner.runs)))


def _rule_names(planner: DegreePlanner, catalogue: Catalogue) -> RuleNames:
    rules = planner.rules
    majors = _translation(planner.catalogue, catalogue, "major")[rules.rule_majors]
    return RuleNames(rules.ids, rules.titles, majors, compulsory=rules.tree.breadth == 0)


def _translation(source: Catalogue, destination: Catalogue, target: str) -> np.ndarray:
    """Where each item of one catalogue stands in another, or -1. It turns -1 into -1 too."""
    ids: pa.Array = source.items[target].ids
    return np.append(positions(ids, destination.items[target].ids), -1)


def _matrix(rows: np.ndarray, columns: np.ndarray, values: np.ndarray, shape: tuple[int, int]) -> csr_array:
    known = columns >= 0
    return csr_array((values[known], (rows[known], columns[known])), shape=shape)
