"""One input table on its way from text to checked values."""

from dataclasses import dataclass, field, replace
from datetime import datetime

import numpy as np
import pyarrow as pa

from pipeline.data.coded import Coded
from pipeline.data.layout import Layout
from pipeline.data.schema import LAYOUTS, conform
from pipeline.sources.config import TableMapping
from pipeline.sources.findings import Place

# Columns that travel with a table while it is checked, and are not stored in it.
SECTION = "@section"
EXPORTED = "@exported_at"
LATEST = "@latest:"
AUDIT = "@audit:"
UNMATCHED = "@unmatched:"


@dataclass
class Frame:
    place: Place
    mapping: TableMapping
    columns: dict[str, Coded]
    lines: np.ndarray
    numeric: set[str] = field(default_factory=set)
    """Columns that the source held as numbers, whose decimal mark is therefore a point."""
    modified: datetime | None = None
    tentative: set[str] = field(default_factory=set)
    """Columns that were taken for their name alone, and whose faults do not stop the run."""
    unreadable: dict[str, np.ndarray] = field(default_factory=dict)
    """The cells of each column that have been reported as unreadable."""

    def __len__(self) -> int:
        return len(self.lines)

    @property
    def name(self) -> str:
        return self.place.table

    @property
    def layout(self) -> Layout:
        return LAYOUTS[self.name]

    def take(self, rows: np.ndarray) -> Frame:
        """The rows at these positions, or under this mask."""
        if rows.dtype == bool and rows.all():
            return self
        columns = {name: coded.take(rows).compact() for name, coded in self.columns.items()}
        unreadable = {name: cells[rows] for name, cells in self.unreadable.items()}
        return replace(self, columns=columns, lines=self.lines[rows], unreadable=unreadable)

    def column(self, name: str) -> Coded:
        """The column, all empty where the source lacks it."""
        if name in self.columns:
            return self.columns[name]
        return Coded(np.full(len(self), -1, np.int32), pa.array([], pa.string()))

    def codes(self, name: str) -> np.ndarray:
        return self.column(name).codes

    def filled(self, name: str) -> np.ndarray:
        """Which rows have a value in the column."""
        return self.codes(name) >= 0

    def extras(self, prefix: str) -> dict[str, Coded]:
        """The travelling columns of one kind, by the names that follow the prefix."""
        return {
            name.removeprefix(prefix): coded
            for name, coded in self.columns.items()
            if name.startswith(prefix)
        }

    def to_table(self) -> pa.Table:
        """A typed frame as a table in its layout, row for row."""
        stored = {name: coded.decode() for name, coded in self.columns.items() if name in self.layout.columns}
        return conform(self.name, pa.table(stored))

    def report(self, column: str, bad: np.ndarray, fault: str, remedy: str, *, firm: bool = False) -> None:
        """Report cells that cannot be used. They stop the run if `firm`, or the column is not tentative."""
        blocking = firm or column not in self.tentative
        if not blocking:
            remedy = (
                f"Read as empty. {remedy} If the column means something else, set {column} to null under "
                f"tables.{self.name}.columns."
            )
        shown = column.removeprefix(LATEST).removeprefix(AUDIT)
        self.place.rows(self.lines[bad], fault, remedy, column=shown, blocking=blocking)
