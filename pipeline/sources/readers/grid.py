"""The table within a sheet or a text file: below its titles, above its totals, around its empty rows."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any

import numpy as np

from pipeline.errors import BadInput
from pipeline.sources.readers.raw import BATCH_ROWS, Collector, Raw, ReadRequest, plain

Row = tuple[int, Sequence[Any]]
"""A line number and its cells."""

HEADER_WITHIN = 50
_FOOTER = re.compile(
    r"\W*((grand )?totals?( (rows|records|count|students|courses))?\s*($|[:=(]|\d+$)|end of (report|file)\W*$"
    r"|(report )?(generated|exported|printed)(:| on | at | by | \d)|\d+ (rows?|records?)\b)",
    re.IGNORECASE,
)


def filled(cells: Sequence[Any]) -> list[str]:
    return [text for cell in cells if cell is not None and (text := str(cell).strip())]


def header_score(cells: Sequence[Any], request: ReadRequest) -> tuple[int, int]:
    """How like the header a row is. Where no name is known, it is the widest row of words."""
    names = {plain(cell) for cell in filled(cells)}
    known = len(names & (request.wanted or set()))
    return known, 0 if known else sum(name[:1].isalpha() for name in names)


def find_header(top: Sequence[Row], request: ReadRequest) -> tuple[tuple[int, int], int]:
    """The best score among the first rows, and the first row that has it."""
    scores = [header_score(cells, request) for _, cells in top] or [(0, 0)]
    return max(scores), scores.index(max(scores))


def is_footer(cells: Sequence[Any], header: Sequence[str]) -> bool:
    texts = filled(cells)
    if not texts or not _FOOTER.match(texts[0]):
        return False
    return len(texts) < max(len(filled(header)), 2) or plain(texts[0]) in ("total", "totals", "grandtotal")


def read_grid(rows: Iterable[Row], request: ReadRequest, *, ragged: bool) -> Raw:
    """With `ragged`, a row's length says nothing: sheets do not store empty cells."""
    written = (row for row in rows if any(cell is not None and str(cell).strip() for cell in row[1]))
    top = list(islice(written, HEADER_WITHIN))
    _, at = find_header(top, request)
    header = ["" if cell is None else str(cell) for cell in top[at][1]] if top else []
    if at:
        request.place.say(
            f"the header is at {request.place.unit} {top[at][0]}; what stands above it is not read."
        )
    collector = Collector(request, header)
    body = _body(chain(top[at + 1 :], written), header, request, ragged)
    while batch := list(islice(body, BATCH_ROWS)):
        collector.add_cells([cells for _, cells in batch], np.array([line for line, _ in batch]))
        if request.sample:
            break
    return collector.finish()


def _body(rows: Iterator[Row], header: list[str], request: ReadRequest, ragged: bool) -> Iterator[Row]:
    width = max((position + 1 for position, name in enumerate(header) if name.strip()), default=0)
    short, long, repeated = [], [], []
    closing: list[Row] = []
    for row in rows:
        if list(row[1]) == header or (ragged and filled(row[1]) == filled(header)):
            repeated.append(row[0])
        elif is_footer(row[1], header):
            closing.append(row)
        else:
            # What looked like a footer has rows below it, so it is data.
            for line, cells in (*closing, row):
                if len(cells) < width:
                    short.append(line)
                    cells = [*cells, *[None] * (width - len(cells))]
                elif filled(cells[len(header) :]):
                    long.append(line)
                yield line, cells
            closing = []
    place = request.place
    place.rows(np.array(repeated), "the header again", "Not read as data.")
    place.rows(np.array([line for line, _ in closing]), "a total or a closing remark", "Not read as data.")
    if ragged:
        return
    if long:
        raise BadInput(
            f"{len(long):,} of its rows have more cells than the header (first at line {long[0]:,}). "
            "Put quotes around cells that hold the delimiter."
        )
    if len(short) == 1 and short[0] == row[0]:
        raise BadInput(
            f"its last row, at line {short[0]:,}, alone has fewer cells than the header, as in a file "
            "that was cut off. Export it again, or complete or remove that line."
        )
    place.rows(np.array(short), "fewer cells than the header", "The last columns are read as empty.")
