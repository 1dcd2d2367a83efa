"""The sheets of .xlsx, .xls and .ods workbooks, with their cells as they are shown."""

import io
import re
import warnings
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from pipeline.errors import BadInput
from pipeline.sources.config import Limits
from pipeline.sources.readers.raw import check_bytes

TypedRow = tuple[int, list[Any]]
NO_RESULT = "#NO RESULT!"
"""Stands for a formula that a script wrote and no spreadsheet has worked out."""

_ZERO_PADDED = re.compile("00+")
# An .ods file may claim any number of like cells in a few bytes.
_MOST_COLUMNS = 16_384
_MOST_ODS_CELLS = 20_000_000


@dataclass(frozen=True)
class Sheet:
    title: str
    visible: bool
    rows: Callable[[], Iterator[TypedRow]]


def open_sheets(data: bytes, suffix: str, limits: Limits) -> list[Sheet]:
    if suffix == ".xls":
        return _xls_sheets(data)
    with zipfile.ZipFile(io.BytesIO(data)) as packed:
        check_bytes(sum(member.file_size for member in packed.infolist()), limits)
    return _ods_sheets(data) if suffix == ".ods" else _xlsx_sheets(data)


def _shown(value: Any, number_format: str) -> Any:
    """The value, with the zeros or the percent sign that its format adds."""
    if type(value) not in (int, float):
        return value
    if _ZERO_PADDED.fullmatch(number_format) and float(value).is_integer():
        return str(int(value)).zfill(len(number_format))
    if number_format.endswith("%"):
        return f"{value * 100:.10g}%"
    return value


def _xlsx_sheets(data: bytes) -> list[Sheet]:
    return [
        Sheet(sheet.title, sheet.sheet_state == "visible", partial(_xlsx_results, sheet, data))
        for sheet in _load_xlsx(data, results=True).worksheets
    ]


def _load_xlsx(data: bytes, results: bool) -> Any:
    import openpyxl

    with warnings.catch_warnings(action="ignore"):  # They concern styles and extensions, never values.
        return openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=results)


def _xlsx_results(sheet: Any, data: bytes) -> Iterator[TypedRow]:
    if not _awaits_calculation(data):
        yield from _xlsx_rows(sheet)
        return
    as_written = _xlsx_rows(_load_xlsx(data, results=False)[sheet.title])
    for (line, results), (_, cells) in zip(_xlsx_rows(sheet), as_written, strict=True):
        pairs = zip(results, cells, strict=True)
        yield (
            line,
            [NO_RESULT if result in (None, 0) and result != cell else result for result, cell in pairs],
        )


def _awaits_calculation(data: bytes) -> bool:
    with zipfile.ZipFile(io.BytesIO(data)) as packed:
        names = packed.namelist()
        flagged = any(b'CalcOnLoad="1"' in packed.read(name) for name in names if "book." in name)
        return flagged and any(b"</f>" in packed.read(name) for name in names if "worksheets/" in name)


def _xlsx_rows(sheet: Any) -> Iterator[TypedRow]:
    sheet.reset_dimensions()  # Some writers state a wrong size, which would cut the sheet short.
    for line, cells in enumerate(sheet.iter_rows(), start=1):
        yield line, [_shown(cell.value, cell.number_format) for cell in cells]


def _xls_sheets(data: bytes) -> list[Sheet]:
    import xlrd

    try:
        book = xlrd.open_workbook(file_contents=data, formatting_info=True, logfile=io.StringIO())
    except Exception as error:  # For a damaged file it raises errors of many kinds.
        raise ValueError("not a workbook") from error
    return [Sheet(sheet.name, not sheet.visibility, partial(_xls_rows, sheet)) for sheet in book.sheets()]


def _xls_rows(sheet: Any) -> Iterator[TypedRow]:
    import xlrd

    book = sheet.book

    def value_of(cell: Any) -> Any:
        if cell.ctype == xlrd.XL_CELL_DATE:
            return xlrd.xldate_as_datetime(cell.value, book.datemode)
        if cell.ctype == xlrd.XL_CELL_BOOLEAN:
            return bool(cell.value)
        if cell.ctype == xlrd.XL_CELL_ERROR:
            return xlrd.error_text_from_code[cell.value]
        number_format = book.format_map[book.xf_list[cell.xf_index].format_key].format_str
        return _shown(cell.value, number_format or "")

    for line, cells in enumerate(sheet.get_rows(), start=1):
        yield line, [value_of(cell) for cell in cells]


def _ods_sheets(data: bytes) -> list[Sheet]:
    from odfdo import Document

    document = Document(io.BytesIO(data))
    return [
        Sheet(str(table.name), document.get_table_displayed(position), partial(_ods_rows, table))
        for position, table in enumerate(document.body.tables)
    ]


def _ods_rows(table: Any) -> Iterator[TypedRow]:
    """Like rows and cells are stored once, with a count. Empty ones run to the edges of the sheet."""
    line = 1
    cells_so_far = 0
    for row in table.get_elements("table:table-row | */table:table-row | */*/table:table-row"):
        cells: list[Any] = []
        position = 0
        for cell in row.get_elements("table:table-cell | table:covered-table-cell"):
            value = _ods_value(cell)
            count = min(cell.repeated or 1, _MOST_COLUMNS - position)
            if value is not None:
                cells += [None] * (position - len(cells)) + [value] * count
            position += count
        count = row.repeated or 1
        cells_so_far += len(cells) * count
        if cells_so_far > _MOST_ODS_CELLS:
            raise BadInput(f"a sheet has over {_MOST_ODS_CELLS:,} cells. Save it as CSV or Parquet.")
        for repeat in range(count if cells else 0):
            yield line + repeat, cells
        line += count


def _ods_value(cell: Any) -> Any:
    if cell.type == "percentage":
        return _shown(float(cell.value), "%")
    if cell.type is None and cell.formula:
        return NO_RESULT
    shown = cell.inner_text.strip()
    if cell.type is None or (cell.type == "float" and re.fullmatch(r"0\d+", shown)):
        return shown or None
    return cell.value
