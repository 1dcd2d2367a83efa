"""Audits and plans as the columns of their output tables, all but `run_id`."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.kernels.degrees.formulation import UNIT_CODES
from pipeline.planning.degree_plans.advice import UNKNOWN_TERMS, DegreeAdvice
from pipeline.planning.degree_plans.planner import DegreePlanner

# Both in the order of their codes.
DEGREE_STATUSES = ("complete", "complete_if_passed", "incomplete")
RULE_STATUSES = ("met", "in_progress", "unmet", "manual")


def status_table(planner: DegreePlanner, advice: DegreeAdvice) -> pa.Table:
    rows = advice.statuses
    has_no_plan = rows.terms_to_go == UNKNOWN_TERMS
    return pa.table(
        {
            "student_id": advice.ids.take(rows.student),
            "major_id": planner.catalogue.items["major"].ids.take(rows.major),
            "status": pa.array(DEGREE_STATUSES).take(rows.status),
            "credits_to_go": pa.array(rows.credits_to_go, from_pandas=True),
            "terms_to_go": pa.array(rows.terms_to_go, mask=has_no_plan),
            "finish_term_id": planner.term_ids.take(np.maximum(rows.terms_to_go, 0)),
            "fewest_proved": rows.fewest_proved,
            "problem": rows.problem,
        }
    )


def progress_table(planner: DegreePlanner, advice: DegreeAdvice) -> pa.Table:
    rows = advice.progress
    rules = planner.rules
    counted = planner.catalogue.items["course"].ids.take(rows.courses)
    has_none = pa.array(np.diff(rows.first_course) == 0)
    return pa.table(
        {
            "student_id": advice.ids.take(rows.student),
            "major_id": planner.catalogue.items["major"].ids.take(rules.rule_majors[rows.rule]),
            "rule_id": rules.ids.take(rows.rule),
            "title": rules.titles.take(rows.rule),
            "status": pa.array(RULE_STATUSES).take(rows.status),
            "unit": pa.array(list(UNIT_CODES)).take(rules.tree.unit[rows.rule]),
            "need": rules.tree.need[rows.rule],
            "have": rows.have,
            "courses": pc.binary_join(
                pa.ListArray.from_arrays(rows.first_course, counted, mask=has_none), ", "
            ),
        }
    )


def plans_table(planner: DegreePlanner, advice: DegreeAdvice) -> pa.Table:
    rows = advice.plans
    table = pa.table(
        {
            "student_id": advice.ids.take(rows.student),
            "step": rows.step,
            "term_id": planner.term_ids.take(rows.step),
            "course_id": planner.catalogue.items["course"].ids.take(rows.course),
            "rule_id": planner.rules.ids.take(pa.array(rows.rule, mask=rows.rule < 0)),
            "critical": rows.critical,
        }
    )
    return table.take(np.lexsort((rows.course, rows.step, rows.student)))


def degree_tables(planner: DegreePlanner, advice: DegreeAdvice) -> dict[str, pa.Table]:
    """All three, by name."""
    return {
        "degree_status": status_table(planner, advice),
        "degree_progress": progress_table(planner, advice),
        "degree_plans": plans_table(planner, advice),
    }
