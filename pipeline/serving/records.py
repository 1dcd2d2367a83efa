"""Students' records as JSON, turned back into tables."""

from collections.abc import Iterator, Sequence
from datetime import date
from difflib import get_close_matches
from functools import cache
from typing import Annotated, Any, Literal

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, create_model

from pipeline.academics.calendar import Calendar
from pipeline.academics.catalogue import Catalogue
from pipeline.data.schema import (
    DATE,
    FLAG,
    LAYOUTS,
    NUMBER,
    RECORD_TABLES,
    TARGETS,
    TEXT,
    WHOLE,
    Tables,
    table_of,
)
from pipeline.errors import BadInput
from pipeline.ids import distinct

MOST_CHARACTERS = 5_000_000
"""In one record."""
MOST_CHARACTERS_QUOTED = 80
PYTHON_TYPES: dict[pa.DataType, Any] = {
    TEXT: str,
    NUMBER: float,
    WHOLE: Annotated[int, Field(gt=-(2**63), lt=2**63)],
    FLAG: bool,
    DATE: date,
}
STRICT = ConfigDict(
    extra="forbid", coerce_numbers_to_str=True, str_strip_whitespace=True, allow_inf_nan=False
)


def tables_of(records: Sequence[str]) -> tuple[Tables, pa.Array]:
    """The records' tables, and the ID that stands for each record in them: its number, as text."""
    ids = [f"{number:09}" for number in range(1, len(records) + 1)]
    rows: dict[str, list[dict[str, Any]]] = {name: [] for name in RECORD_TABLES}
    for student, text in zip(ids, records, strict=True):
        record = _parse(int(student), text)
        # Without a row, the student would look like one who has left.
        record["students"] = record["students"] or [{}]
        for name, own_rows in record.items():
            rows[name] += [row | {"student_id": student} for row in own_rows]
    tables = {name: pa.Table.from_pylist(rows[name], LAYOUTS[name].schema) for name in rows if rows[name]}
    return tables, pa.array(ids, TEXT)


def newer_ids(tables: Tables, catalogue: Catalogue) -> dict[str, list[str]]:
    """By target, the items that the source has, and a model fitted with this catalogue has not."""
    newer = {}
    for name, target in TARGETS.items():
        columns = [rows["id"] for rows in _mentions(tables, name)]
        in_source = distinct([*columns, table_of(tables, target.catalogue)[target.column]])
        known = pc.is_in(in_source, catalogue.items[name].ids)
        newer[name] = in_source.filter(pc.invert(known)).to_pylist()
    return newer


def refuse_unknown_ids(
    tables: Tables, catalogue: Catalogue, calendar: Calendar, newer: dict[str, list[str]]
) -> None:
    """`tables` are from `tables_of`. To pass over a mistyped course would give a plausible, wrong list."""
    known = {
        name: pa.concat_arrays([items.ids, pa.array(newer.get(name, []), TEXT)])
        for name, items in catalogue.items.items()
    }
    if len(calendar.terms):
        known["term"] = calendar.terms
    for kind, ids in known.items():
        for rows in _mentions(tables, kind):
            unknown = rows.filter(pc.field("id").is_valid() & ~pc.field("id").isin(ids))
            if len(unknown):
                number = int(unknown["student_id"][0].as_py())
                raise BadInput(f"Record {number}: {_unknown(kind, unknown['id'][0].as_py(), ids)}")


def _mentions(tables: Tables, kind: str) -> Iterator[pa.Table]:
    """From each record table that names a course, activity, major or term: its `student_id` and `id`."""
    for name in RECORD_TABLES:
        rows = table_of(tables, name)
        column = f"{kind}_id"
        if name == "overrides":
            rows = rows.filter(pc.equal(rows["target"].fill_null("course"), kind))
            column = "item_id"
        if column in rows.column_names:
            yield pa.table({"student_id": rows["student_id"], "id": rows[column]})


def _unknown(kind: str, given: str, known: pa.Array) -> str:
    quoted = given[:MOST_CHARACTERS_QUOTED]
    nearest = get_close_matches(quoted, known.to_pylist(), n=1)
    advice = f"Did you mean {nearest[0]!r}?" if nearest else "IDs must match the source's exactly."
    return f"this model knows no {kind} {quoted!r}. {advice}"


def _parse(number: int, text: str) -> dict[str, list[dict[str, Any]]]:
    if len(text) > MOST_CHARACTERS:
        raise BadInput(f"Record {number} is longer than the limit of {MOST_CHARACTERS:,} characters.")
    try:
        return _record_model().model_validate_json(text).model_dump()
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"])) or "the record"
        message = f"Record {number}: {where}: {first['msg']}. `nextterm records` shows the form."
        raise BadInput(message) from None


@cache
def _record_model() -> type[BaseModel]:
    tables: dict[str, Any] = {}
    for name in RECORD_TABLES:
        most_rows = 1 if name == "students" else None
        tables[name] = (list[_row_model(name)], Field([], max_length=most_rows))  # type: ignore[misc]
    return create_model("Record", __config__=STRICT, **tables)


def _row_model(table: str) -> type[BaseModel]:
    fields: dict[str, Any] = {}
    for name, column in LAYOUTS[table].columns.items():
        kind: Any = Literal[tuple(column.choices)] if column.choices else PYTHON_TYPES[column.type]
        tidy = BeforeValidator(_keyword if column.choices else _none_if_blank)
        # The caller gives the student's ID beside the record.
        if column.required and name != "student_id":
            fields[name] = (Annotated[kind, tidy], ...)
        else:
            fields[name] = (Annotated[kind | None, tidy], None)
    return create_model(table, __config__=STRICT, **fields)


def _none_if_blank(value: Any) -> Any:
    return None if isinstance(value, str) and not value.strip() else value


def _keyword(value: Any) -> Any:
    if isinstance(value, str):
        return value.strip().lower().replace(" ", "_") or None
    return value
