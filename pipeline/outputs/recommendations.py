"""Each student's list of courses, of activities and of majors."""

from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.data.schema import TARGETS
from pipeline.ids import positions
from pipeline.outputs.ranked import ranked_list_faults
from pipeline.outputs.results import Results
from pipeline.outputs.table import RUN_ID, STUDENT_ID, Column, Faults, OutputTable, other_than
from pipeline.ranking.codes import REASONS
from pipeline.ranking.student_rows import pair_keys
from pipeline.serving.blocks import Block
from pipeline.serving.columns import list_schema
from pipeline.serving.degree_blocks import DegreeBlock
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
    "counts_toward": "The `rule_id` of the unmet degree rule that the course serves.",
    "take_with": "The ID of a co-requisite that is not yet booked.",
    "waiting_on": "The ID of the course whose grade a `conditional` row awaits.",
    "crowded": "More students are expected than there are seats.",
    "credits_to_go": "The credits that the student would still need for this major.",
}


def table_name(target: str) -> str:
    return f"{target}_recommendations"


def all_lists(results: Results, target: str) -> Lists:
    """Those of every student who is owed one, a trial's holdout arm included. Ask with `Results.once`."""
    jobs = [partial(_lists, block, results.dataset.dataset) for block in results.blocks[target]]
    return Lists.join(results.pool.map("lists", jobs))


def _lists(block: Block, dataset: str) -> Lists:
    needs = DegreeBlock(block, dataset).needs()
    return block.model.load().lists(block.batch(), block.candidates(), needs)


def _build(target: str, results: Results) -> pa.Table | None:
    if target not in results.blocks:
        return None
    lists = results.once(all_lists, target)
    model = results.blocks[target][0].model.load()
    stamp = Stamp(results.manifest.targets[target].model_version, results.manifest.run_id, results.as_of)
    table = model.list_table(lists[np.flatnonzero(results.shown(lists.ids))], stamp)
    previous = results.previous(table_name(target))
    return table if previous is None else with_first_listed(table, previous, TARGETS[target].column)


def with_first_listed(table: pa.Table, previous: pa.Table, item: str) -> pa.Table:
    """The table, with `first_listed` carried over for each student and item that `previous` lists too."""
    students = table["student_id"].unique()
    items = table[item].unique()

    def keys(rows: pa.Table) -> pa.Array:
        return pa.array(pair_keys(positions(rows["student_id"], students), positions(rows[item], items)))

    previous_row = pc.index_in(keys(table), value_set=keys(previous))
    since = previous["first_listed" if "first_listed" in previous.column_names else "as_of"].take(
        previous_row
    )
    # A backfill is for an earlier day than the current run, whose lists then say nothing of it.
    is_earlier = pc.less_equal(previous["as_of"].take(previous_row), table["as_of"]).fill_null(False)
    first_listed = pc.if_else(is_earlier, since, table["as_of"])
    column = table.schema.get_field_index("first_listed")
    return table.set_column(column, table.field(column), first_listed)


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
