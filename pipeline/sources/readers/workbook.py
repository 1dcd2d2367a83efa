"""Excel workbooks, read as their cells are shown."""

import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from itertools import islice
from typing import Any

import pyarrow as pa

from pipeline.errors import BadInput, suggest
from pipeline.sources.readers.grid import HEADER_WITHIN, Row, find_header, read_grid
from pipeline.sources.readers.raw import Raw, ReadRequest, plain

_ZERO_PADDED = re.compile("00+")
_NO_RESULT = "#NO RESULT!"


def _open(data: bytes, request: ReadRequest, results: bool = True) -> Any:
    import openpyxl

    with zipfile.ZipFile(io.BytesIO(data)) as packed:
        request.check_bytes(sum(member.file_size for member in packed.infolist()))
    with warnings.catch_warnings(action="ignore"):  # They concern styles and extensions, never values.
        return openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=results)


def sheet_names(data: bytes, request: ReadRequest) -> list[str]:
    return [sheet.title for sheet in _open(data, request).worksheets]


def read_workbook(data: bytes, request: ReadRequest, *, exactly: bool) -> Raw:
    """The sheet named as the table; unless `exactly`, else the one sheet that has its columns."""
    sheets = _open(data, request).worksheets
    chosen = [sheet for sheet in sheets if plain(sheet.title) == plain(request.table)]
    if not chosen and exactly:
        raise BadInput(
            f'it has no sheet "{request.table}". {suggest(request.table, (s.title for s in sheets))}'
        )
    if not chosen:
        shown = [sheet for sheet in sheets if sheet.sheet_state == "visible"] or sheets
        scores = [find_header(list(islice(_rows(sheet), HEADER_WITHIN)), request)[0] for sheet in shown]
        chosen = [sheet for sheet, score in zip(shown, scores, strict=True) if score == max(scores)]
        if len(chosen) > 1 and max(scores)[0]:
            raise BadInput(
                f"several sheets have its columns: {', '.join(sheet.title for sheet in chosen)}. Under "
                f"tables.{request.place.table}, give the workbook as source and the sheet as table."
            )
    raw = read_grid(_calculated(chosen[0], data, request), request, ragged=True)
    titles = {plain(title): title for title in raw.header}
    for name, coded in raw.columns.items():
        request.place.rows(
            raw.lines[coded.among(pa.array([_NO_RESULT]))],
            f"a formula that was never calculated, under {titles[name]}",
            "Open the workbook in a spreadsheet program and save it.",
            blocking=True,
        )
    return raw


def _calculated(sheet: Any, data: bytes, request: ReadRequest) -> Iterator[Row]:
    """The rows, with a mark for each formula that a script wrote and no spreadsheet has worked out."""
    with zipfile.ZipFile(io.BytesIO(data)) as packed:
        formulas = any(b"</f>" in packed.read(name) for name in packed.namelist() if "worksheets/" in name)
        waiting = any(b'CalcOnLoad="1"' in packed.read(name) for name in packed.namelist() if "book." in name)
    if not (formulas and waiting):
        yield from _rows(sheet)
        return
    written = _rows(_open(data, request, results=False)[sheet.title])
    for (line, results), (_, cells) in zip(_rows(sheet), written, strict=True):
        pairs = zip(results, cells, strict=True)
        yield (
            line,
            [_NO_RESULT if result in (None, 0) and result != cell else result for result, cell in pairs],
        )


def _rows(sheet: Any) -> Iterator[Row]:
    sheet.reset_dimensions()  # Some writers state a wrong size, which would cut the sheet short.
    for line, cells in enumerate(sheet.iter_rows(), start=1):
        yield line, [_shown(cell) for cell in cells]


def _shown(cell: Any) -> Any:
    value = cell.value
    if type(value) is int and _ZERO_PADDED.fullmatch(cell.number_format):
        return str(value).zfill(len(cell.number_format))
    if type(value) in (int, float) and cell.number_format.endswith("%"):
        return f"{value * 100:.10g}%"
    return value
