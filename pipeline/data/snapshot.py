"""One night's checked tables, named by their content."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import date
from hashlib import sha256
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.data.coded import Coded, distinct_rows
from pipeline.data.schema import LAYOUTS, RECORD_TABLES, TEXT, Tables, conform
from pipeline.errors import BadInput, check_format
from pipeline.store import Store

FORMAT = 2
# Rows are sorted by student, so small row groups let one student be read without the rest.
ROW_GROUP = 65_536
LARGEST_TABLE = "enrollments"
"""In memory, its text is dictionary-encoded, which takes a third of the room and is quick to look up."""


@dataclass(frozen=True)
class Snapshot:
    tables: dict[str, pa.Table]
    """The tables that have rows, sorted by their columns from left to right, with no row repeated."""
    digest: str

    @classmethod
    def of(cls, tables: Tables) -> Snapshot:
        """From well-typed tables in any row order. Nothing is checked."""
        coded = {}
        for name, table in tables.items():
            if len(table):
                conformed = conform(name, table)
                coded[name] = {column: Coded.of(conformed[column]) for column in conformed.column_names}
        return cls.of_coded(coded)

    @classmethod
    def of_coded(cls, given: Mapping[str, Mapping[str, Coded]]) -> Snapshot:
        """Likewise, from each table's coded columns."""
        tables = {}
        digest = sha256()
        for name in (name for name in LAYOUTS if name in given):
            columns = {
                column: given[name][column] for column in LAYOUTS[name].columns if column in given[name]
            }
            rows = distinct_rows(coded.codes for coded in columns.values())
            if not len(rows):
                continue
            arrays = {}
            for column, coded in columns.items():
                coded = coded.take(rows).compact()
                # An empty column leaves no trace, so a layout can gain columns and digests stay the same.
                if len(coded.values):
                    described = [name, column, len(rows), coded.values.to_pylist()]
                    digest.update(json.dumps(described, default=str).encode())
                    digest.update(np.ascontiguousarray(coded.codes, "<i4").data)
                    arrays[column] = coded.as_dictionary() if column in _encoded(name) else coded.decode()
            tables[name] = conform(name, pa.table(arrays), _encoded(name))
        return cls(tables, digest.hexdigest()[:24])

    def save(self, store: Store) -> None:
        """Written even if its name is there, since an erasure or damage may have changed that copy."""
        folder = f"snapshots/{self.digest}"
        rows = {name: len(table) for name, table in self.tables.items()}
        for name, table in self.tables.items():
            store.write_table(f"{folder}/{name}.parquet", conform(name, table), row_group_size=ROW_GROUP)
        store.write_json(f"{folder}/manifest.json", {"format": FORMAT, "digest": self.digest, "rows": rows})

    @classmethod
    def load(cls, store: Store, digest: str, students: Iterable[str] | None = None) -> Snapshot:
        """With `students`, the whole catalogue but only their rows, under the whole snapshot's digest.
        Their text is plain, since a dictionary would name other students."""
        folder = f"snapshots/{digest}"
        manifest = store.read_json(f"{folder}/manifest.json")
        if manifest is None:
            raise BadInput(f"Snapshot {digest} is not in the store. Extract the source again.")
        check_format(f"Snapshot {digest}", manifest["format"], FORMAT)
        theirs = None if students is None else _is_one_of(students)
        tables = {}
        for name in manifest["rows"]:
            file = f"{folder}/{name}.parquet"
            encoded = _encoded(name) if theirs is None else []
            filters = theirs if LAYOUTS[name].personal else None
            table = store.read_table(file, filters=filters, read_dictionary=encoded)
            if len(table):
                # An earlier format has fewer columns.
                tables[name] = conform(name, table, encoded).unify_dictionaries()
        return cls(tables, digest)

    def records(self, student_ids: Iterable[str]) -> dict[str, dict[str, list[dict[str, Any]]]]:
        """Each student's rows of the snapshot's record tables, ready for JSON. A stranger's are empty."""
        names = [name for name in RECORD_TABLES if name in self.tables]
        records: dict[str, dict[str, list]] = {
            student: {name: [] for name in names} for student in student_ids
        }
        for name in names:
            for row in self.tables[name].filter(_is_one_of(records)).to_pylist():
                records[row["student_id"]][name].append(_for_json(row))
        return records


def _encoded(table: str) -> list[str]:
    columns = LAYOUTS[table].columns if table == LARGEST_TABLE else {}
    return [name for name, column in columns.items() if column.type == TEXT]


def _for_json(row: dict[str, Any]) -> dict[str, Any]:
    filled = {column: value for column, value in row.items() if value is not None}
    return {
        column: value.isoformat() if isinstance(value, date) else value for column, value in filled.items()
    }


def _is_one_of(student_ids: Iterable[str]) -> pc.Expression:
    return pc.field("student_id").isin(pa.array(list(student_ids), pa.string()))
