"""Tables as one SQLite file, standing in for a student information system."""

import sqlite3
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow as pa

from pipeline.data.schema import DATE, FLAG, NUMBER, TEXT, WHOLE, Tables

SQL_TYPES = {TEXT: "TEXT", DATE: "TEXT", NUMBER: "REAL", WHOLE: "INTEGER", FLAG: "INTEGER"}


def write_sqlite(tables: Tables, path: str | Path) -> None:
    """Replace the file in one step. Dates are ISO text, and flags 0 or 1."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=f".{path.name}.", dir=path.parent) as folder:
        partial = Path(folder, path.name)
        partial.touch(0o640)
        with closing(sqlite3.connect(partial)) as database, database:
            database.execute("PRAGMA journal_mode = OFF")
            for name, table in tables.items():
                _insert(database, name, table)
        partial.replace(path)


def _insert(database: sqlite3.Connection, name: str, table: pa.Table) -> None:
    declared = ", ".join(f'"{field.name}" {SQL_TYPES[field.type]}' for field in table.schema)
    database.execute(f'CREATE TABLE "{name}" ({declared})')
    # Binding a null is slow, so columns that hold nothing else are left to their default.
    filled = [field for field in table.schema if table[field.name].null_count < len(table)]
    schema = pa.schema(field.with_type(TEXT) if field.type == DATE else field for field in filled)
    columns = ", ".join(f'"{column}"' for column in schema.names)
    insert = f'INSERT INTO "{name}" ({columns}) VALUES ({", ".join("?" * len(schema))})'
    for batch in table.select(schema.names).cast(schema).to_batches(100_000):
        database.executemany(insert, zip(*(column.to_pylist() for column in batch.columns), strict=True))
