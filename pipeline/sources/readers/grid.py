"""The table within a sheet or a text file: below its titles, above its totals, around its empty rows."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.errors import BadInput
from pipeline.sources.readers.collector import PADDING, Collector
from pipeline.sources.readers.raw import BATCH_ROWS, Raw, ReadRequest, plain

Row = tuple[int, list[str]]
"""A line number and its cells."""

HEADER_WITHIN = 50
_DASHES = r"^[+:| ]*[-=][-=+:| ]*$"
_TOTAL = r"(?i)^[^\pL\pN]*(grand ?)?totals?[^\pL\pN]*$"
_CLOSING_REMARK = "(?i)^[^\\pL\\pN]*({})".format(
    "|".join(
        [
            r"(grand )?totals?( (rows|records|count|students|courses))?\s*($|[:=(]|\d+$)",
            r"end of (report|file)\W*$",
            r"(report )?(generated|exported|printed)(:| on | at | by | \d)",
            r"(\d[\d,]*|no) (rows?|records?)\b",
            r"SQL>|elapsed:|completion time:",
        ]
    )
)


class HeaderScore(NamedTuple):
    known: int
    """How many of the wanted names the row has."""
    words: int
    """Where it has none, how many of its cells begin with a letter."""


def find_header(top: Sequence[Sequence[str]], request: ReadRequest) -> tuple[HeaderScore, int]:
    """How like a header the likeliest of the rows is, and its position."""
    scores = []
    for cells in top:
        names = {plain(cell) for cell in cells}
        known = len(names & (request.wanted or set()))
        scores.append(HeaderScore(known, 0 if known else sum(name[:1].isalpha() for name in names)))
    best = max(scores, default=HeaderScore(0, 0))
    return best, scores.index(best) if scores else 0


def top_rows(rows: Iterator[Row]) -> list[Row]:
    """Takes the first rows that are not empty, among which the header must be."""
    return list(islice((row for row in rows if _filled(row[1])), HEADER_WITHIN))


def read_grid(rows: Iterable[Row], request: ReadRequest, *, ragged: bool) -> Raw:
    """With `ragged`, a row's length says nothing: sheets do not store empty cells."""
    rows = iter(rows)
    top = top_rows(rows)
    if not top:
        return Collector(request, []).finish()
    _, position = find_header([cells for _, cells in top], request)
    header_line, header = top[position]
    if position:
        request.place.say(
            f"the header is at {request.place.unit} {header_line}; what stands above it is not read."
        )
    below = top[position + 1 :]
    if below:
        _check_titles_are_whole(header, below[0][1], request)

    body = _Body(request, header)
    rows = chain(below, rows)
    while batch := _Batch(islice(rows, BATCH_ROWS)):
        body.add(batch)
        if request.sample and len(batch) == BATCH_ROWS:
            return body.collector.finish()
    body.close()
    if not ragged:
        body.check_widths()
    return body.collector.finish()


def _filled(cells: Sequence[str]) -> list[str]:
    trimmed = (cell.strip(PADDING) for cell in cells)
    return [cell for cell in trimmed if cell]


def _check_titles_are_whole(header: list[str], next_row: list[str], request: ReadRequest) -> None:
    """SQL*Plus cuts a title to the width of its column, and underlines it with that many dashes."""
    names = {plain(title) for title in header}
    absent = (request.wanted or set()) - names - request.dispensable
    if not all(set(cell) == {"-"} for cell in _filled(next_row)):
        return
    for title, dashes in zip(header, next_row, strict=False):
        fills_column = plain(title) and len(title.strip()) == len(dashes.strip())
        unwanted = plain(title) not in (request.wanted or ())
        if fills_column and unwanted and any(name.startswith(plain(title)) for name in absent):
            raise BadInput(
                f'the title "{title.strip()}" seems cut to the width of its column. In SQL*Plus, '
                "SET MARKUP CSV ON, or widen the column."
            )


class _Batch:
    """A batch of rows as one array of cells, so that no row is looked at in Python unless it is unusual."""

    def __init__(self, rows: Iterable[Row]) -> None:
        # Keeping a list for each row would leave the garbage collector with most of the work.
        lines: list[int] = []
        flat: list[str] = []
        ends = [0]
        for line, cells in rows:
            lines.append(line)
            flat += cells
            ends.append(len(flat))
        offsets = np.array(ends)
        self.lines = np.array(lines, np.int64)
        self.widths = np.diff(offsets)
        self._starts = offsets[:-1]
        self._cells = pc.utf8_trim(pa.array(flat, pa.large_string()), PADDING)

        filled = np.flatnonzero(np.asarray(pc.binary_length(self._cells)))
        filled_before = np.searchsorted(filled, offsets)
        self.filled_counts = np.diff(filled_before)
        empty = self.filled_counts == 0
        filled = np.append(filled, 0)  # Somewhere for the empty rows to point.
        self.first_filled = self._cells.take(pa.array(filled[filled_before[:-1]], mask=empty)).fill_null("")
        self.last_filled_position = np.where(empty, -1, filled[filled_before[1:] - 1] - self._starts)

    def __len__(self) -> int:
        return len(self.lines)

    def row(self, position: np.integer) -> Row:
        cells = self._cells.slice(self._starts[position], self.widths[position])
        return int(self.lines[position]), cells.to_pylist()

    def begin_with(self, pattern: str) -> np.ndarray:
        return np.asarray(pc.match_substring_regex(self.first_filled, pattern))

    def column(self, position: int, rows: np.ndarray) -> pa.Array:
        return self._cells.take(pa.array(self._starts[rows] + position, mask=self.widths[rows] <= position))


class _Body:
    """Sorts the rows below the header into data and the rest."""

    def __init__(self, request: ReadRequest, header: list[str]) -> None:
        self.collector = Collector(request, header)
        self._place = request.place
        self._header = header
        self._titles = _filled(header)
        self._width = max(position for position, title in enumerate(header) if title.strip(PADDING)) + 1
        self._last_line = 0
        self._headers_again: list[int] = []
        self._rulers: list[int] = []
        self._remarks: list[Row] = []
        self._short: list[int] = []
        self._long: list[int] = []

    def add(self, batch: _Batch) -> None:
        is_data = batch.filled_counts > 0
        for position in np.flatnonzero(pc.equal(batch.first_filled, self._titles[0])):
            line, cells = batch.row(position)
            if _filled(cells) == self._titles:
                self._headers_again.append(line)
                is_data[position] = False
        for position in np.flatnonzero(batch.begin_with(_DASHES)):
            line, cells = batch.row(position)
            if all(re.match(_DASHES, cell) for cell in _filled(cells)):
                self._rulers.append(line)
                is_data[position] = False
        has_gaps = batch.filled_counts < max(len(self._titles), 2)
        is_remark = is_data & (batch.begin_with(_TOTAL) | (has_gaps & batch.begin_with(_CLOSING_REMARK)))
        self._remarks += map(batch.row, np.flatnonzero(is_remark))
        self._collect(batch, np.flatnonzero(is_data & ~is_remark))

    def _collect(self, batch: _Batch, rows: np.ndarray) -> None:
        lines = batch.lines[rows]
        self._short += lines[batch.widths[rows] < self._width].tolist()
        self._long += lines[batch.last_filled_position[rows] >= len(self._header)].tolist()
        self._last_line = int(lines.max(initial=self._last_line))
        columns = {name: batch.column(position, rows) for name, position in self.collector.positions.items()}
        self.collector.add(columns, len(rows), lines)

    def close(self) -> None:
        closing = [line for line, _ in self._remarks if line > self._last_line]
        # What looked like a closing remark but has rows below it is data.
        data = [row for row in self._remarks if row[0] < self._last_line]
        if data:
            self._collect(_Batch(data), np.arange(len(data)))
        self._place.rows(np.array(self._headers_again), "the header again", "Not read as data.")
        self._place.rows(np.array(self._rulers), "only dashes", "Not read as data.")
        self._place.rows(np.array(closing), "a total or a closing remark", "Not read as data.")

    def check_widths(self) -> None:
        if self._long:
            raise BadInput(
                f"{len(self._long):,} of its rows have more cells than the header (first at line "
                f"{min(self._long):,}). Put quotes around cells that hold the delimiter."
            )
        if self._short == [self._last_line]:
            raise BadInput(
                f"its last row, at line {self._last_line:,}, alone has fewer cells than the header, as in a "
                "file that was cut off. Export it again, or complete or remove that line."
            )
        self._place.rows(
            np.array(self._short), "fewer cells than the header", "The last columns are read as empty."
        )
