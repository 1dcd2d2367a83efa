"""The terms in which an input table is declared. The declarations themselves are in `schema`."""

from dataclasses import dataclass
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc

TEXT = pa.string()
NUMBER = pa.float64()
WHOLE = pa.int64()
FLAG = pa.bool_()
DATE = pa.date32()

Form = Literal["grade", "amount", "credits", "rank", "year", "days", "time", "label"]

IfUnknown = Literal["set aside", "stop", "keep", "empty"]
"""What becomes of a row that points to an ID which the other table lacks: it is set aside, it stops the run,
it is kept as it is, or it is kept with that cell empty."""


@dataclass(frozen=True)
class Column:
    type: pa.DataType = TEXT
    required: bool = False
    form: Form | None = None
    """How people write the values, where the type alone does not say."""
    choices: tuple[str, ...] = ()
    """The only values allowed."""
    refers_to: str | None = None
    """The table whose IDs this column holds."""
    if_unknown: IfUnknown = "set aside"
    may_be_pending: bool = False
    """Though required, it is often empty for now. Such a row says nothing, and is no fault."""
    tentative: bool = False
    """Older sources may use this name for something else. Unless the mapping names the column, what cannot be
    used is reported and read as empty, and does not stop the run."""


@dataclass(frozen=True)
class RowCheck:
    """A fault that shows within one row."""

    column: str
    fault: str
    """Completes "3 rows with ..."."""
    where: pc.Expression
    remedy: str


@dataclass(frozen=True)
class Layout:
    """All that is declared of one input table."""

    columns: dict[str, Column]
    key: tuple[str, ...] = ()
    """The columns that tell rows apart; by default, all of them."""
    one_of: tuple[str, ...] = ()
    """Optional columns, of which each row needs one."""
    checks: tuple[RowCheck, ...] = ()
    if_incomplete: Literal["set aside", "stop"] = "set aside"
    """What becomes of a row that lacks a value which it needs."""
    derived: bool = False
    """Made during the extract, and never read from a source."""

    @property
    def required(self) -> dict[str, pa.DataType]:
        return {name: column.type for name, column in self.columns.items() if column.required}

    @property
    def optional(self) -> dict[str, pa.DataType]:
        return {name: column.type for name, column in self.columns.items() if not column.required}

    @property
    def schema(self) -> pa.Schema:
        return pa.schema({name: column.type for name, column in self.columns.items()})

    @property
    def personal(self) -> bool:
        """Whether each row is about a student."""
        return "student_id" in self.columns
