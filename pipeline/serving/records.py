"""Students' records as JSON, turned back into tables."""

from collections.abc import Sequence
from datetime import date
from functools import cache
from typing import Annotated, Any, Literal

import pyarrow as pa
from pydantic import BeforeValidator, ConfigDict, Field, TypeAdapter, ValidationError, create_model

from pipeline.data.schema import DATE, FLAG, LAYOUTS, NUMBER, RECORD_TABLES, STATUSES, TEXT, WHOLE, Tables
from pipeline.errors import BadInput

MOST_CHARACTERS = 5_000_000
"""In one record."""
_TYPES: dict[pa.DataType, Any] = {
    TEXT: str,
    NUMBER: float,
    WHOLE: Annotated[int, Field(gt=-(2**63), lt=2**63)],
    FLAG: bool,
    DATE: date,
}


def tables_of(records: Sequence[str]) -> tuple[Tables, pa.Array]:
    """The records' tables, and the ID that stands for each record in them: its place, as text."""
    ids = [f"{place:09}" for place in range(len(records))]
    rows: dict[str, list[dict[str, Any]]] = {name: [] for name in RECORD_TABLES}
    for place, (student, text) in enumerate(zip(ids, records, strict=True), 1):
        if len(text) > MOST_CHARACTERS:
            raise BadInput(f"Record {place} is longer than the limit of {MOST_CHARACTERS:,} characters.")
        try:
            record = _reader().validate_json(text).model_dump()
        except ValidationError as error:
            first = error.errors()[0]
            where = ".".join(map(str, first["loc"])) or "the record"
            raise BadInput(
                f"Record {place}: {where}: {first['msg']}. `nextterm records` shows the form."
            ) from None
        for name, table in record.items():
            rows[name] += [row | {"student_id": student} for row in table]
    return {
        name: pa.Table.from_pylist(table, LAYOUTS[name].schema) for name, table in rows.items() if table
    }, pa.array(ids, TEXT)


@cache
def _reader() -> TypeAdapter:
    config = ConfigDict(
        extra="forbid", coerce_numbers_to_str=True, str_strip_whitespace=True, allow_inf_nan=False
    )
    blank = BeforeValidator(lambda value: None if value == "" else value)
    spelling = BeforeValidator(lambda value: str(value).strip().lower().replace(" ", "_") if value else None)
    tables: dict[str, Any] = {}
    for name in RECORD_TABLES:
        layout = LAYOUTS[name]
        columns: dict[str, Any] = {column: (_TYPES[kind], ...) for column, kind in layout.required.items()}
        columns |= {
            column: (Annotated[_TYPES[kind] | None, blank], None) for column, kind in layout.optional.items()
        }
        columns["student_id"] = (str | None, None)
        if "status" in columns:
            columns["status"] = (Annotated[Literal[STATUSES] | None, spelling], None)
        tables[name] = (list[create_model(name, __config__=config, **columns)], [])  # type: ignore[misc]
    return TypeAdapter(create_model("Record", __config__=config, **tables))
