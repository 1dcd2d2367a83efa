"""How an output table is declared. Publishing, SQL migration, erasure, Assets and the docs follow from it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.data.schema import TEXT
from pipeline.outputs.results import Results

COUNT = pa.int32()
Faults = Iterable[tuple[str, Any]]
"""Each is a fault in words, and a mask of the rows that have it."""


@dataclass(frozen=True)
class Column:
    name: str
    type: pa.DataType
    meaning: str
    nullable: bool = False
    added_later: bool = False
    """The table was released without it. It is null in SQL after a rollback to such a run."""


STUDENT_ID = Column("student_id", TEXT, "An active student who has not opted out.")
"""Erasure removes a student's rows from every table that has this column."""
RUN_ID = Column("run_id", TEXT, "The run.")
"""Every table has this column, and it is filled in for the builder."""


def no_faults(table: pa.Table, results: Results) -> Faults:
    return ()


@dataclass(frozen=True)
class OutputTable:
    name: str
    summary: str
    """A sentence or two for the docs."""
    columns: Sequence[Column]
    key: tuple[str, ...]
    """Columns that tell rows apart, and that the rows are sorted by."""
    build: Callable[[Results], pa.Table | Mapping[str, Any] | None]
    """Gives the columns by name, with the rows in any order; or None if the run has no such table."""
    faults: Callable[[pa.Table, Results], Faults] = no_faults
    """What must never be published, beyond the checks that every table gets."""

    @cached_property
    def schema(self) -> pa.Schema:
        return pa.schema(pa.field(column.name, column.type, column.nullable) for column in self.columns)


def other_than(table: pa.Table, column: str, allowed: Sequence[Any]) -> tuple[str, np.ndarray]:
    """The fault of a value outside a closed list."""
    known = pc.is_in(table[column], pa.array(allowed, table[column].type))
    return f"{column} is not {' or '.join(map(str, allowed))}", ~np.asarray(known)
