"""The table within a workbook."""

from collections.abc import Iterator
from decimal import Decimal

import pyarrow as pa

from pipeline.errors import BadInput, suggest
from pipeline.sources.readers.grid import Row, find_header, read_grid, top_rows
from pipeline.sources.readers.raw import Raw, ReadRequest, cell_text, plain
from pipeline.sources.readers.sheets import NO_RESULT, Sheet


def read_workbook(sheets: list[Sheet], request: ReadRequest, *, by_name: bool) -> Raw:
    """The sheet named as the table; unless `by_name`, else the one sheet that has its columns."""
    named = [sheet for sheet in sheets if plain(sheet.title) == plain(request.table)]
    if not named and by_name:
        hint = suggest(request.table, [sheet.title for sheet in sheets])
        raise BadInput(f'it has no sheet "{request.table}". {hint}')
    sheet = named[0] if named else _sheet_with_columns(sheets, request)

    with_fractions: set[int] = set()
    raw = read_grid(_text_rows(sheet, with_fractions), request, ragged=True)
    for name, position in request.positions(raw.header).items():
        if position in with_fractions:
            raw.numeric.add(name)
        request.place.rows(
            raw.lines[raw.columns[name].among(pa.array([NO_RESULT]))],
            f"a formula that was never calculated, under {raw.header[position]}",
            "Open the workbook in a spreadsheet program and save it.",
            blocking=True,
        )
    return raw


def _sheet_with_columns(sheets: list[Sheet], request: ReadRequest) -> Sheet:
    visible = [sheet for sheet in sheets if sheet.visible] or sheets
    if len(visible) == 1:
        return visible[0]
    scores = []
    for sheet in visible:
        top = top_rows(_text_rows(sheet, set()))
        scores.append(find_header([cells for _, cells in top], request)[0])
    best = [sheet for sheet, score in zip(visible, scores, strict=True) if score == max(scores)]
    if len(best) > 1 and max(scores).known:
        raise BadInput(
            f"several sheets have its columns: {', '.join(sheet.title for sheet in best)}. Under "
            f"tables.{request.place.table}, give the workbook as source and the sheet as table."
        )
    return best[0]


def _text_rows(sheet: Sheet, with_fractions: set[int]) -> Iterator[Row]:
    """The rows as text. Adds to `with_fractions` each column in which the sheet holds a decimal number."""
    for line, cells in sheet.rows():
        with_fractions.update(
            position for position, cell in enumerate(cells) if type(cell) in (float, Decimal)
        )
        yield line, [cell_text(cell) for cell in cells]
