"""The students whose lists are not full, and why."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.data.schema import TEXT
from pipeline.ids import positions
from pipeline.outputs.recommendations import all_lists, table_name
from pipeline.outputs.results import Results
from pipeline.outputs.table import COUNT, RUN_ID, STUDENT_ID, Column, Faults, OutputTable, other_than
from pipeline.ranking.codes import SHORT_REASONS


def _build(results: Results) -> pa.Table:
    return pa.concat_tables(_rows_of(target, results) for target in results.blocks)


def _rows_of(target: str, results: Results) -> pa.Table:
    lists = results.once(all_lists, target)
    shown = results.shown(lists.ids)
    lengths = np.where(shown, lists.lengths, 0)
    everyone = pa.table(
        {
            "student_id": lists.ids,
            "target": pa.repeat(target, len(lists)),
            "listed": lengths,
            "reason_code": pa.array(np.where(shown, lists.short_codes, "holdout"), TEXT),
        }
    )
    return everyone.filter(pa.array(lengths < results.manifest.top_n))


def _faults(table: pa.Table, results: Results) -> Faults:
    top_n = results.manifest.top_n
    yield other_than(table, "target", list(results.manifest.targets))
    yield other_than(table, "reason_code", list(SHORT_REASONS))
    yield "a full list is called short", table["listed"].to_numpy() >= top_n
    for target in results.manifest.targets:
        short = table.filter(pc.field("target") == target)
        stated = np.full(len(results.students), top_n)
        stated[positions(short["student_id"], results.students)] = short["listed"].to_numpy()
        listed = positions(results.tables[table_name(target)]["student_id"], results.students)
        actual = np.bincount(listed, minlength=len(results.students))
        yield f"a {target} list is neither full nor of the length given here", stated != actual


TABLE = OutputTable(
    name="short_lists",
    summary="A student has either `top_n` rows for a target or a row here.",
    columns=[
        STUDENT_ID,
        Column("target", TEXT, "`course`, `activity` or `major`."),
        Column("listed", COUNT, "How many rows the student has, from 0 to `top_n` − 1."),
        Column("reason_code", TEXT, "One of the [short list codes](lists.md)."),
        RUN_ID,
    ],
    key=("student_id", "target"),
    build=_build,
    faults=_faults,
)
