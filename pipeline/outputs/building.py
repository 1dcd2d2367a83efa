"""Building a run's tables, and holding each to its declaration before anyone can read it."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.errors import BadInput
from pipeline.outputs.registry import OUTPUTS
from pipeline.outputs.results import Results
from pipeline.outputs.table import RUN_ID, STUDENT_ID, Faults, OutputTable


def build_tables(results: Results) -> dict[str, pa.Table]:
    for name, declared in OUTPUTS.items():
        built = declared.build(results)
        if built is not None:
            results.tables[name] = checked(declared, built, results)
    return results.tables


def checked(declared: OutputTable, built: pa.Table | Mapping[str, Any], results: Results) -> pa.Table:
    """The table in its declared types and order of rows. Raises `BadInput` if it has any fault."""
    table = _typed(declared, pa.table(built), results.manifest.run_id)
    if not _keys_rise(table, declared.key).all():
        table = table.sort_by([(column, "ascending") for column in declared.key])
    _refuse(declared, _common_faults(table, declared, results))
    _refuse(declared, declared.faults(table, results))
    return table


def _typed(declared: OutputTable, table: pa.Table, run_id: str) -> pa.Table:
    if RUN_ID.name not in table.column_names:
        table = table.append_column(RUN_ID.name, pa.repeat(run_id, len(table)))
    names = declared.schema.names
    if sorted(table.column_names) != sorted(names):
        raise _broken(declared, f"its columns are {table.column_names}, not {names}")
    for column in declared.columns:
        nulls = table[column.name].null_count
        if nulls and not column.nullable:
            raise _broken(declared, f"{column.name} has nulls ({nulls:,} found)")
    return table.select(names).cast(declared.schema)


def _common_faults(table: pa.Table, declared: OutputTable, results: Results) -> Faults:
    yield "a key is repeated", ~_keys_rise(table, declared.key)
    yield "a row is of another run", pc.not_equal(table[RUN_ID.name], results.manifest.run_id)
    if STUDENT_ID.name in table.column_names:
        owed = pc.is_in(table[STUDENT_ID.name], results.students)
        yield "a student who should get no list is named", pc.invert(owed)
    for column in declared.columns:
        if pa.types.is_floating(column.type):
            yield f"{column.name} is not finite", pc.invert(pc.is_finite(table[column.name].drop_null()))


def _keys_rise(table: pa.Table, key: tuple[str, ...]) -> np.ndarray:
    """For each row but the first, whether its key is greater than that of the row before."""
    rising = np.zeros(max(len(table) - 1, 0), bool)
    if len(table) < 2:
        return rising
    for name in reversed(key):
        before = table[name][:-1]
        after = table[name][1:]
        rising = np.asarray(pc.greater(after, before)) | (np.asarray(pc.equal(after, before)) & rising)
    return rising


def _refuse(declared: OutputTable, faults: Faults) -> None:
    for fault, rows in faults:
        count = np.count_nonzero(np.asarray(rows))
        if count:
            raise _broken(declared, f"{fault} ({count:,} found)")


def _broken(declared: OutputTable, fault: str) -> BadInput:
    return BadInput(
        f"The output contract is broken by {declared.name}: {fault}. The published tables are unchanged. "
        "Choose another model with --model, and report this message if it stays."
    )
