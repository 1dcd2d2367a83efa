"""A table, taken batch by batch and kept as codes and distinct values."""

from collections.abc import Mapping, Sequence
from decimal import Decimal
from types import NoneType
from typing import Any
from unicodedata import normalize

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.data.coded import Coded
from pipeline.sources.readers.raw import Raw, ReadRequest, cell_text

PADDING = "\0 \t\r\n\f\x1a\xa0\u2007\u202f\u200b\u3000\ufeff"


class Collector:
    def __init__(self, request: ReadRequest, header: Sequence[str]) -> None:
        self.request = request
        self.header = [title.strip(PADDING) for title in header]
        self.positions = request.positions(header)
        """Where each wanted column stands in the header, by plain name."""
        self.numeric: set[str] = set()
        self.rows = 0
        self._batches: dict[str, list[Coded]] = {name: [] for name in self.positions}
        self._lines = [np.zeros(0, np.int64)]

    def add(self, columns: Mapping[str, pa.Array], rows: int, lines: np.ndarray | None = None) -> None:
        """A batch of the wanted columns, of any type. Without `lines`, rows are numbered from 1."""
        if lines is None:
            lines = np.arange(self.rows + 1, self.rows + rows + 1)
        self.rows += rows
        self.request.check_rows(self.rows)
        self._lines.append(lines)
        for name in list(self._batches):
            column = _unwrapped(columns[name])
            if pa.types.is_nested(column.type):
                title = self.header[self.positions[name]]
                self.request.do_without(title, "there are lists or records under", "Export one value a row.")
                del self._batches[name]
                continue
            if pa.types.is_floating(column.type) or pa.types.is_decimal(column.type):
                self.numeric.add(name)
            encoded = pc.dictionary_encode(column)
            batch = Coded(np.asarray(encoded.indices.fill_null(-1)), _as_text(encoded.dictionary))
            too_long = (
                np.asarray(pc.binary_length(batch.values).fill_null(0)) > self.request.limits.cell_bytes
            )
            if too_long.any():
                raise self.request.long_cell(lines[batch.spread(too_long)][0])
            self._batches[name].append(batch)

    def add_cells(self, rows: Sequence[Sequence[Any]]) -> None:
        """A batch of rows of Python values, as wide as the header."""
        columns = {}
        by_position = list(zip(*rows, strict=True)) or [()] * len(self.header)
        for name, position in self.positions.items():
            cells = by_position[position]
            columns[name] = _all_of_one_type(cells)
            if columns[name] is None:
                kinds = set(map(type, cells)) - {NoneType}
                if kinds & {float, Decimal}:
                    self.numeric.add(name)
                columns[name] = pa.array(cells, pa.float64()) if kinds == {float} else _cells_as_text(cells)
        self.add(columns, len(rows))

    def finish(self) -> Raw:
        columns = {name: concatenated(self._batches.pop(name)) for name in list(self._batches)}
        return Raw(self.header, columns, np.concatenate(self._lines), self.numeric)


def concatenated(batches: Sequence[Coded]) -> Coded:
    """Batches of text as one column. The values of a batch may be in any order, repeated or null."""
    merged = Coded.of(pa.chunked_array([batch.values for batch in batches], pa.string()))
    codes = [np.zeros(0, np.int32)]
    start = 0
    for batch in batches:
        stop = start + len(batch.values)
        codes.append(batch.spread(merged.codes[start:stop], np.int32(-1)))
        start = stop
    return Coded(np.concatenate(codes), merged.values)


def _unwrapped(column: pa.Array) -> pa.Array:
    """The column in a type that Arrow can encode."""
    if isinstance(column.type, pa.OpaqueType):
        column = column.storage
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if pa.types.is_null(column.type) or isinstance(column.type, pa.BaseExtensionType):
        return _cells_as_text(column.to_pylist())
    return column


def _all_of_one_type(cells: Sequence[Any]) -> pa.Array | None:
    """The cells, if all that are filled are text, or all are integers. Most columns are."""
    try:
        column = pa.array(cells)
    except pa.ArrowException, OverflowError:
        return None
    if column.type == pa.null():
        return column.cast(pa.string())
    return column if column.type in (pa.string(), pa.int64()) else None


def _cells_as_text(cells: Sequence[Any]) -> pa.Array:
    return pa.array([cell_text(cell) for cell in cells], pa.string())


def _as_text(values: pa.Array) -> pa.Array:
    """Values as trimmed text, and null where nothing is left."""
    if pa.types.is_floating(values.type):
        # Through text, so that a 32-bit 3.1 does not widen to 3.0999999046.
        values = _cells_as_text(values.cast(pa.string()).cast(pa.float64()).to_pylist())
    elif pa.types.is_decimal(values.type):
        values = _cells_as_text(values.to_pylist())
    text = pc.utf8_trim(values.cast(pa.string()), PADDING)
    for written, meant in (("\r\n", "\n"), ("\xa0", " "), ("\0", "")):
        text = pc.replace_substring(text, written, meant)
    if pc.any(pc.starts_with(text, '="')).as_py():
        # Report writers put ="007" to keep a spreadsheet from dropping the zeros.
        text = pc.replace_substring_regex(text, '^="(.*)"$', r"\1")
    if pc.any(pc.invert(pc.string_is_ascii(text))).as_py():
        # É is one character on most systems, and E with an accent added on some.
        text = pa.array([normalize("NFC", value) for value in text.to_pylist()], pa.string())
    return pc.if_else(pc.equal(text, ""), None, text)
