"""The current run as SQL tables.

Rows are deleted and loaded in one transaction. TRUNCATE would show an empty table to a reader with an
older snapshot, and swapping tables by name would leave consumers' views and grants on the old ones.
"""

import logging
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import pyarrow as pa
import pyarrow.csv
import sqlalchemy as sa

from pipeline.data.schema import DATE, FLAG, NUMBER, TEXT, WHOLE
from pipeline.erasing import STUDENT_COLUMN
from pipeline.errors import BadInput, Transient
from pipeline.outputs.manifest import Manifest
from pipeline.outputs.registry import OUTPUTS
from pipeline.outputs.table import COUNT, OutputTable
from pipeline.publish.folders import Folders

log = logging.getLogger(__name__)

SQL_TYPES: dict[pa.DataType, Any] = {
    TEXT: sa.Text,
    COUNT: sa.Integer,
    WHOLE: sa.BigInteger,
    NUMBER: sa.Double,
    FLAG: sa.Boolean,
    DATE: sa.Date,
}
IDS_AT_A_TIME = 10_000


def _sql_table(declared: OutputTable, metadata: sa.MetaData) -> sa.Table:
    columns = [
        sa.Column(column.name, SQL_TYPES[column.type], nullable=column.nullable or column.added_later)
        for column in declared.columns
    ]
    key = sa.PrimaryKeyConstraint(*declared.key)
    return sa.Table(declared.name, metadata, *columns, key, sqlite_with_rowid=False)


class SqlDestination(ABC):
    name: str

    def __init__(self, url: sa.URL, schema: str | None, **connect_args: Any) -> None:
        self.schema = schema
        self.engine = sa.create_engine(url, poolclass=sa.NullPool, connect_args=connect_args)
        metadata = sa.MetaData(schema=schema)
        self.tables = {name: _sql_table(declared, metadata) for name, declared in OUTPUTS.items()}
        self.manifest = sa.Table(
            "manifest",
            metadata,
            sa.Column("run_id", sa.Text, primary_key=True),
            sa.Column("as_of", sa.Date, nullable=False),
            sa.Column("document", sa.Text, nullable=False),
        )

    def current(self) -> Manifest | None:
        with self._connected() as connection:
            return self._held(connection)

    def switch(self, run: Manifest, source: Folders) -> None:
        with self._writing() as connection:
            held = self._held(connection)
            if held is None or not run.same_run(held) or run.rows != held.rows:
                self._replace(connection, run, source, first=held is None)
        try:
            self._tidy()
        except Transient as error:
            log.warning("The SQL tables are published, but their old rows still take space: %s", error)

    def prune(self, keep_runs: int, needed: Collection[str]) -> list[str]:
        """A database holds one run, so there is none to remove."""
        return []

    def forget(self, students: list[str], overwrite: bool) -> None:
        with self._writing() as connection:
            held = self._held(connection)
            if held is None:
                return
            rows = dict(held.rows)
            for table in self._personal_tables(connection):
                deleted = self._delete_students(connection, table, students)
                if table.name in rows:
                    rows[table.name] -= deleted
            self._record(connection, held.model_copy(update={"rows": rows}))
        if overwrite:
            self._overwrite()

    def _delete_students(self, connection: sa.Connection, table: sa.Table, students: list[str]) -> int:
        deleted = 0
        for start in range(0, len(students), IDS_AT_A_TIME):
            theirs = table.c[STUDENT_COLUMN].in_(students[start : start + IDS_AT_A_TIME])
            deleted += connection.execute(table.delete().where(theirs)).rowcount
            # A trigger or a row security policy can turn a delete into nothing.
            if connection.scalar(sa.select(sa.func.count()).select_from(table).where(theirs)):
                raise Transient(f"{table.name} still holds the students after their rows were deleted")
        return deleted

    def _personal_tables(self, connection: sa.Connection) -> list[sa.Table]:
        present = self._present(connection)
        return [
            table for table in self.tables.values() if table.name in present and STUDENT_COLUMN in table.c
        ]

    def _replace(self, connection: sa.Connection, run: Manifest, source: Folders, first: bool) -> None:
        present = self._present(connection)
        for name, table in self.tables.items():
            if name in present:
                self._check_ours(connection, table, first)
                self._add_missing_columns(connection, table)
                connection.execute(table.delete())
            elif name in run.rows:
                self._create(connection, table)
            if name in run.rows:
                columns = source.store.read_footer(f"runs/{run.run_id}/{name}.parquet").schema.names
                self._load(connection, table, columns, source.batches(run.run_id, name))
        if self.manifest.name not in present:
            self.manifest.create(connection)
        self._record(connection, run)

    def _check_ours(self, connection: sa.Connection, table: sa.Table, first: bool) -> None:
        """A table is someone else's if it was filled before our first run, or has other columns."""
        names = self._columns_of(connection, table)
        has_other_columns = not {column.name for column in table.primary_key} | {"run_id"} <= names
        if has_other_columns or (first and connection.scalar(sa.select(1).select_from(table).limit(1))):
            raise BadInput(
                f"{table.name} holds rows that nextterm did not write. Move it, or publish elsewhere"
            )

    def _add_missing_columns(self, connection: sa.Connection, table: sa.Table) -> None:
        """A table that an earlier release made gains today's columns in place, so views and grants stay."""
        present = self._columns_of(connection, table)
        for column in table.columns:
            if column.name not in present:
                definition = sa.schema.CreateColumn(column).compile(connection)
                connection.exec_driver_sql(f"ALTER TABLE {self._quoted(table)} ADD COLUMN {definition}")

    def _columns_of(self, connection: sa.Connection, table: sa.Table) -> set[str]:
        return {column["name"] for column in sa.inspect(connection).get_columns(table.name, self.schema)}

    def _create(self, connection: sa.Connection, table: sa.Table) -> None:
        table.create(connection)

    def _quoted(self, table: sa.Table) -> str:
        return self.engine.dialect.identifier_preparer.format_table(table)

    def _record(self, connection: sa.Connection, run: Manifest) -> None:
        connection.execute(self.manifest.delete())
        connection.execute(
            self.manifest.insert().values(run_id=run.run_id, as_of=run.as_of, document=run.text())
        )

    def _present(self, connection: sa.Connection) -> list[str]:
        return sa.inspect(connection).get_table_names(self.schema)

    def _held(self, connection: sa.Connection) -> Manifest | None:
        if self.manifest.name not in self._present(connection):
            return None
        document = connection.scalar(sa.select(self.manifest.c.document))
        return Manifest.parse(document) if document else None

    @contextmanager
    def _connected(self) -> Iterator[sa.Connection]:
        try:
            with self.engine.connect() as connection:
                yield connection
        except (sa.exc.StatementError, self.engine.dialect.loaded_dbapi.Error) as error:
            # Parameters, later lines and data errors all quote rows, which hold student IDs.
            cause = getattr(error, "orig", error)
            if isinstance(cause, self.engine.dialect.loaded_dbapi.DataError):
                raise Transient(f"a value does not fit its column ({type(cause).__name__})") from None
            raise Transient(str(cause).partition("\n")[0]) from None

    @contextmanager
    def _writing(self) -> Iterator[sa.Connection]:
        with self._connected() as connection:
            self._begin(connection)
            yield connection
            connection.commit()

    @abstractmethod
    def _begin(self, connection: sa.Connection) -> None:
        """Start a transaction that keeps other writers waiting, and no reader."""

    @abstractmethod
    def _load(
        self,
        connection: sa.Connection,
        table: sa.Table,
        columns: list[str],
        batches: Iterable[pa.RecordBatch],
    ) -> None: ...

    @abstractmethod
    def _tidy(self) -> None:
        """Free the space of deleted rows."""

    @abstractmethod
    def _overwrite(self) -> None:
        """Leave no trace of deleted rows in the database's files."""
