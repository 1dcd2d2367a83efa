"""Each student's list of courses, of activities and of majors."""

from functools import partial

import pyarrow as pa

from pipeline.data.schema import TARGETS
from pipeline.outputs.ranked import ranked_list_faults
from pipeline.outputs.results import Results
from pipeline.outputs.table import RUN_ID, STUDENT_ID, Column, Faults, OutputTable, other_than
from pipeline.ranking.codes import REASONS
from pipeline.serving.blocks import Block
from pipeline.serving.columns import list_schema
from pipeline.serving.lists import Lists
from pipeline.serving.model import Stamp

FIRST_COLUMNS = {
    "student_id": STUDENT_ID.meaning,
    **{target.column: "The recommended item. It appears once in a list." for target in TARGETS.values()},
    "rank": "1, 2, 3… with no gaps, up to `top_n`.",
    "score": "Finite, and never rises with rank. Ties break by item ID. Scores compare only within one list.",
    "reason_code": "One of the [reason codes](lists.md).",
    "reason": "The reason as a sentence.",
    "because_of": "The item in the student's record that the reason names.",
    "conditional": "True where eligibility rests on a grade still to come.",
    "term_id": "The term that the list is for, where one is known.",
    "model": "The model that made the list.",
    "model_version": "Its version in the MLflow registry.",
    "run_id": RUN_ID.meaning,
    "as_of": "The day that the run describes.",
}
LATER_COLUMNS = {
    "title": "The item's title, where the source has one.",
    "chance": "The chance that the student chooses the item, if the model gives one.",
    "first_listed": "The day since which the student's list has held the item without a break.",
    "credits": "The course's credits.",
    "counts_toward": "The unmet degree rule that the course serves.",
    "take_with": "A co-requisite that is not yet booked.",
    "waiting_on": "The course whose grade a `conditional` row awaits.",
    "crowded": "More students are expected than there are seats.",
    "credits_to_go": "The credits that the student would still need for this major.",
}


def table_name(target: str) -> str:
    return f"{target}_recommendations"


def all_lists(results: Results, target: str) -> Lists:
    """Those of every student who is owed one, a trial's holdout arm included. Ask with `Results.once`."""
    jobs = [partial(_lists, block) for block in results.blocks[target]]
    return Lists.join(results.pool.map("lists", jobs))


def _lists(block: Block) -> Lists:
    return block.model.load().lists(block.batch(), block.candidates())


def _build(target: str, results: Results) -> pa.Table | None:
    if target not in results.blocks:
        return None
    lists = results.once(all_lists, target)
    model = results.blocks[target][0].model.load()
    stamp = Stamp(results.manifest.targets[target].model_version, results.manifest.run_id, results.as_of)
    return model.list_table(lists[results.shown(lists.ids).nonzero()[0]], stamp)


def _faults(target: str, table: pa.Table, results: Results) -> Faults:
    served = results.manifest.targets[target]
    yield other_than(table, "reason_code", list(REASONS))
    yield other_than(table, "model", [served.model])
    yield other_than(table, "model_version", [served.model_version])
    yield other_than(table, "as_of", [results.as_of])
    yield from ranked_list_faults(table, "student_id", TARGETS[target].column, "score")
    yield "a list is longer than top_n", table["rank"].to_numpy() > results.manifest.top_n


def _declare(target: str) -> OutputTable:
    meanings = FIRST_COLUMNS | LATER_COLUMNS
    return OutputTable(
        name=table_name(target),
        summary=f"Each student's {TARGETS[target].catalogue}, best first.",
        columns=[
            Column(field.name, field.type, meanings[field.name], field.nullable, field.name in LATER_COLUMNS)
            for field in list_schema(target)
        ],
        key=("student_id", "rank"),
        build=partial(_build, target),
        faults=partial(_faults, target),
    )


TABLES = [_declare(target) for target in TARGETS]
