"""Each student's degree audit and plan."""

from collections.abc import Callable
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from pipeline.data.schema import FLAG, NUMBER, TEXT, UNITS
from pipeline.outputs.results import Results
from pipeline.outputs.table import COUNT, RUN_ID, STUDENT_ID, Column, Faults, OutputTable, other_than
from pipeline.planning.degree_plans.advice import DegreeAdvice
from pipeline.planning.degree_plans.planner import DegreePlanner
from pipeline.planning.degree_plans.tables import (
    DEGREE_STATUSES,
    RULE_STATUSES,
    plans_table,
    progress_table,
    status_table,
)
from pipeline.serving.degree_blocks import DegreeBlock, advised_blocks

TableOfAdvice = Callable[[DegreePlanner, DegreeAdvice], pa.Table]
MAJOR_ID = Column("major_id", TEXT, "A major or minor that the student has declared.")


def _build(table_of: TableOfAdvice, results: Results) -> pa.Table | None:
    blocks = advised_blocks(results.blocks, results.dataset.dataset)
    if not blocks:
        return None
    jobs = [partial(_block_table, table_of, block) for block in blocks]
    return pa.concat_tables(results.pool.map("degree tables", jobs))


def _block_table(table_of: TableOfAdvice, block: DegreeBlock) -> pa.Table:
    return table_of(block.planner, block.advice())


def _build_plans(results: Results) -> pa.Table | None:
    """A plan's electives are the recommender's, so a trial withholds it with the lists."""
    plans = _build(plans_table, results)
    if plans is None:
        return None
    shown = results.students.filter(results.shown(results.students))
    return plans.filter(pc.is_in(plans["student_id"], shown))


def _status_faults(table: pa.Table, results: Results) -> Faults:
    yield other_than(table, "status", DEGREE_STATUSES)
    has_plan = pc.is_valid(table["terms_to_go"])
    yield "a row has both a plan and a problem, or neither", pc.equal(has_plan, pc.is_valid(table["problem"]))


def _progress_faults(table: pa.Table, results: Results) -> Faults:
    yield other_than(table, "status", RULE_STATUSES)
    yield other_than(table, "unit", UNITS)


def _plan_faults(table: pa.Table, results: Results) -> Faults:
    yield "a step is below 1", pc.less(table["step"], 1)


STATUS = OutputTable(
    name="degree_status",
    summary="A row for each declared major or minor that has [degree rules](degrees.md).",
    columns=[
        STUDENT_ID,
        MAJOR_ID,
        Column("status", TEXT, "`complete`, `complete_if_passed` or `incomplete`."),
        Column(
            "credits_to_go",
            NUMBER,
            "The fewest further credits that meet the rules, if all that is under way is passed.",
            nullable=True,
        ),
        Column("terms_to_go", COUNT, "Main terms in the plan, from the target term on.", nullable=True),
        Column("finish_term_id", TEXT, "The last of them, if `terms` lists it.", nullable=True),
        Column("fewest_proved", FLAG, "True where it is proved that no plan takes fewer terms."),
        Column("problem", TEXT, "Why there is no plan, naming the rule or course at fault.", nullable=True),
        RUN_ID,
    ],
    key=("student_id", "major_id"),
    build=partial(_build, status_table),
    faults=_status_faults,
)
PROGRESS = OutputTable(
    name="degree_progress",
    summary="A row for each rule of those majors, in the student's catalogue year.",
    columns=[
        STUDENT_ID,
        MAJOR_ID,
        Column("rule_id", TEXT, "The rule."),
        Column("title", TEXT, "Its title, where the source has one.", nullable=True),
        Column(
            "status",
            TEXT,
            "`met`; `in_progress`, met if what is under way is passed; `unmet`; or `manual`, not signed off.",
        ),
        Column("unit", TEXT, "`courses`, `rules`, `credits` or `manual`."),
        Column("need", NUMBER, "In that unit."),
        Column("have", NUMBER, "In that unit, passed or under way. A waived rule has its `need`."),
        Column(
            "courses", TEXT, "The courses that count toward the rule itself, joined by `, `.", nullable=True
        ),
        RUN_ID,
    ],
    key=("student_id", "major_id", "rule_id"),
    build=partial(_build, progress_table),
    faults=_progress_faults,
)
PLANS = OutputTable(
    name="degree_plans",
    summary="The courses still to book, term by term, that finish all of a student's majors soonest.",
    columns=[
        STUDENT_ID,
        Column("step", COUNT, "1 is the target term, 2 the next main term, and so on."),
        Column("term_id", TEXT, "That term, if `terms` lists it.", nullable=True),
        Column("course_id", TEXT, "The course."),
        Column(
            "rule_id",
            TEXT,
            "The rule that it serves. Null if it only leads to another course.",
            nullable=True,
        ),
        Column("critical", FLAG, "No plan as quick has the course later, or does without it."),
        RUN_ID,
    ],
    key=("student_id", "step", "course_id"),
    build=_build_plans,
    faults=_plan_faults,
)
TABLES = [STATUS, PROGRESS, PLANS]
