"""What every reader hands over: the wanted columns as trimmed text, with the line of each row."""

from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal
from types import NoneType
from typing import Any, Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.data.coded import Coded
from pipeline.errors import BadInput
from pipeline.sources.config import Limits
from pipeline.sources.findings import Place

BATCH_ROWS = 100_000
_PADDING = "\0 \t\r\n\xa0\u2007\u202f\u200b\u3000\ufeff"


def plain(name: str) -> str:
    """A name without case, spaces or punctuation: `Student ID` and `student_id` are one."""
    return "".join(filter(str.isalnum, name.casefold()))


@dataclass
class Raw:
    header: list[str]
    columns: dict[str, Coded]
    """By plain name."""
    lines: np.ndarray
    numeric: set[str] = field(default_factory=set)
    """Columns that the source held as numbers, whose decimal mark is therefore a point."""
    modified: datetime | None = None


@dataclass
class ReadRequest:
    table: str
    wanted: set[str] | None
    """Plain column names; None for all."""
    place: Place
    limits: Limits
    query: str | None = None
    sample: bool = False
    """Read no more than the first batch."""
    dispensable: Set[str] = frozenset()
    """Wanted columns to do without, if they cannot be read."""

    def positions(self, header: Sequence[str]) -> dict[str, int]:
        """Where the wanted columns stand."""
        found: dict[str, int] = {}
        for position, name in enumerate(header):
            if self.wanted is None and plain(name):
                found.setdefault(plain(name), position)
            elif plain(name) in found:
                raise BadInput(f'two columns are named "{name.strip()}". Rename or remove one.')
            elif plain(name) in (self.wanted or ()):
                found[plain(name)] = position
        return found

    def check_rows(self, rows: int) -> None:
        if rows > self.limits.rows:
            raise BadInput(f"it has over {self.limits.rows:,} rows. Export fewer, or raise limits.rows.")

    def check_bytes(self, size: int) -> None:
        if size > self.limits.unpacked_bytes:
            raise BadInput(
                f"it holds {size:,} bytes, over the limit of {self.limits.unpacked_bytes:,}. "
                "Export less, or raise limits.unpacked_bytes."
            )

    def long_cell(self, line: int) -> BadInput:
        return BadInput(
            f"a cell at {self.place.unit} {line:,} is longer than {self.limits.cell_bytes:,} bytes. "
            "Look for a quote that is never closed, or raise limits.cell_bytes."
        )


class Reader(Protocol):
    """A reader's errors lack their subject: whoever asked puts the table's label in front."""

    def names(self) -> list[str]: ...

    def has(self, table: str) -> bool: ...

    def read(self, request: ReadRequest) -> Raw: ...

    def close(self) -> None: ...


class Collector:
    """Takes a table batch by batch and keeps only codes and distinct values."""

    def __init__(self, request: ReadRequest, header: Sequence[str]) -> None:
        self.request, self.header = request, [name.strip(_PADDING) for name in header]
        self.positions = request.positions(header)
        self.parts: dict[str, list[tuple[np.ndarray, pa.Array]]] = {name: [] for name in self.positions}
        self.lines: list[np.ndarray] = []
        self.numeric: set[str] = set()
        self.rows = 0

    def add(self, columns: Mapping[str, pa.Array], rows: int, lines: np.ndarray | None = None) -> None:
        lines = np.arange(self.rows + 1, self.rows + rows + 1) if lines is None else lines
        self.rows += rows
        self.request.check_rows(self.rows)
        self.lines.append(lines)
        for name, parts in self.parts.items():
            column = columns[name]
            column = column.storage if isinstance(column.type, pa.OpaqueType) else column
            column = column.dictionary_decode() if pa.types.is_dictionary(column.type) else column
            if pa.types.is_nested(column.type):
                raise BadInput(f"the column {name} holds lists or records. Export one value a row.")
            if pa.types.is_floating(column.type) or pa.types.is_decimal(column.type):
                self.numeric.add(name)
            if pa.types.is_null(column.type) or isinstance(column.type, pa.BaseExtensionType):
                column = cells_to_array(column.to_pylist())
            encoded = pc.dictionary_encode(column)
            codes, values = np.asarray(encoded.indices.fill_null(-1)), _text(encoded.dictionary)
            long = np.flatnonzero(
                np.asarray(pc.binary_length(values).fill_null(0)) > self.request.limits.cell_bytes
            )
            if len(long):
                raise self.request.long_cell(lines[np.argmax(codes == long[0])])
            parts.append((codes, values))

    def add_cells(self, rows: Sequence[Sequence[Any]], lines: np.ndarray | None = None) -> None:
        """Rows of Python values, as wide as the header."""
        columns = {}
        for name, position in self.positions.items():
            cells = [row[position] for row in rows]
            if {float, Decimal} & set(map(type, cells)):
                self.numeric.add(name)
            columns[name] = cells_to_array(cells)
        self.add(columns, len(rows), lines)

    def finish(self) -> Raw:
        columns = {name: _merge(self.parts.pop(name)) for name in list(self.parts)}
        return Raw(self.header, columns, np.concatenate([np.zeros(0, np.int64), *self.lines]), self.numeric)


def _merge(parts: Iterable[tuple[np.ndarray, pa.Array]]) -> Coded:
    parts = list(parts)
    whole = Coded.of(pa.chunked_array([values for _, values in parts], pa.string()))
    merged, start = [np.zeros(0, np.int32)], 0
    for codes, values in parts:
        merged.append(np.append(whole.codes[start : start + len(values)], np.int32(-1))[codes])
        start += len(values)
    return Coded(np.concatenate(merged), whole.values)


def cells_to_array(cells: Sequence[Any]) -> pa.Array:
    if set(map(type, cells)) <= {str, NoneType}:
        return pa.array(cells, pa.string())
    return pa.array([None if cell is None else cell_text(cell) for cell in cells], pa.string())


def cell_text(cell: Any) -> str:
    """A typed value as a person would write it: 123 and never 123.0."""
    if isinstance(cell, float):
        if cell != cell:
            return ""
        # Past 15 digits a float has lost some, and this spelling is refused where an ID is expected.
        return f"{cell:.14E}" if abs(cell) >= 1e15 else str(int(cell)) if cell.is_integer() else repr(cell)
    if isinstance(cell, Decimal):
        return f"{cell:f}".rstrip("0").rstrip(".") if "." in f"{cell:f}" else f"{cell:f}"
    if isinstance(cell, bytes):
        return cell.decode(errors="backslashreplace")
    return str(cell).lower() if isinstance(cell, bool) else str(cell)


def _text(values: pa.Array) -> pa.Array:
    if pa.types.is_floating(values.type):
        # Through text, so that a 32-bit 3.1 does not widen to 3.0999999046.
        values = cells_to_array(values.cast(pa.string()).cast(pa.float64()).to_pylist())
    elif pa.types.is_decimal(values.type):
        values = cells_to_array(values.to_pylist())
    text = pc.utf8_trim(values.cast(pa.string()), _PADDING)
    for written, meant in (("\r\n", "\n"), ("\xa0", " "), ("\0", "")):
        text = pc.replace_substring(text, written, meant)
    if pc.any(pc.starts_with(text, '="')).as_py():
        # Report writers put ="007" to keep a spreadsheet from dropping the zeros.
        text = pc.replace_substring_regex(text, '^="(.*)"$', r"\1")
    return pc.if_else(pc.equal(text, ""), None, text)
