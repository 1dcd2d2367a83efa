"""What presets are written with: mappings as in a settings file, and small tables as rows."""

from collections.abc import Iterable
from datetime import date
from typing import Any

import pyarrow as pa

from pipeline.data.coded import Coded, distinct_rows
from pipeline.errors import BadInput
from pipeline.sources.mapping.dates import Ambiguous, read_dates, without_clock
from pipeline.sources.readers.opening import Sources

Draft = dict[str, Any]
"""A table's mapping, or a part of one, before it is validated."""
Row = dict[str, str]
"""A row as text. An empty cell is the empty string."""


def optional_lookup(match: Any, key: Any, **selection: Any) -> Draft:
    """A lookup that keeps the rows which match nothing."""
    return {"match": match, "key": key, "optional": True, **selection}


def columns_of(sources: Sources, table: str, *columns: str) -> set[str]:
    """Those of the columns that the table has; none if there is no such table."""
    return set(sources.peek(table, *columns)) if sources.open().has(table) else set()


def read_rows(
    sources: Sources, table: str, required: Iterable[str], optional: Iterable[str] = ()
) -> list[Row]:
    """The table's distinct rows in these columns. An optional column that it lacks is empty."""
    found = sources.peek(table, *required, *optional, whole=True)
    missing = [column for column in required if column not in found]
    if missing:
        raise BadInput(f"{table} lacks the column {missing[0]}, which the preset needs. Export it too.")
    blank = dict.fromkeys(optional, "")
    return [blank | row for row in as_rows(found)]


def as_rows(columns: dict[str, Coded]) -> list[Row]:
    """The distinct rows of these columns."""
    if not any(len(coded.codes) for coded in columns.values()):
        return []
    rows = distinct_rows([coded.codes for coded in columns.values()])
    texts = {name: coded.take(rows).decode().fill_null("") for name, coded in columns.items()}
    return pa.table(texts).to_pylist()


def dates_by_text(sources: Sources, label: str, texts: Iterable[str]) -> dict[str, date]:
    """The date that each text stands for. Empty texts are left out."""
    written = sorted(set(texts) - {""})
    days = without_clock(pa.array(written, pa.string())).to_pylist()
    try:
        dates = read_dates(days, sources.config.formats.date_order)
    except Ambiguous:
        raise BadInput(f"{label} can be read in two ways. Set formats.date_order to dmy or mdy.") from None
    readable = {text: day for text, day in zip(written, dates, strict=True) if day}
    if len(readable) < len(written):
        raise BadInput(f"{label} hold a value that is not a date. Correct the source.")
    return readable
