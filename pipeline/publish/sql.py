"""The current run as SQL tables.

Rows are deleted and loaded in one transaction. TRUNCATE would show an empty table to a reader with an
older snapshot, and swapping tables by name would leave consumers' views and grants on the old ones.
"""

import logging
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.csv
import sqlalchemy as sa

from pipeline.data.schema import DATE, FLAG, NUMBER, TEXT
from pipeline.errors import BadInput, Transient
from pipeline.publish.folders import Folders
from pipeline.publish.manifest import Manifest
from pipeline.publish.tables import COUNT, OUTPUTS

log = logging.getLogger(__name__)

SQL_TYPES: dict[pa.DataType, Any] = {
    TEXT: sa.Text,
    COUNT: sa.Integer,
    NUMBER: sa.Double,
    FLAG: sa.Boolean,
    DATE: sa.Date,
}
LOCK_SECONDS = 60


def database(url: str, schema: str) -> "Database":
    parsed = sa.make_url(url)
    return SQLite(parsed) if parsed.get_backend_name() == "sqlite" else PostgreSQL(parsed, schema)


class Database(ABC):
    name: str

    def __init__(self, url: sa.URL, schema: str | None, **connect_args: Any) -> None:
        self.schema = schema
        self.engine = sa.create_engine(url, poolclass=sa.NullPool, connect_args=connect_args)
        metadata = sa.MetaData(schema=schema)
        self.tables = {
            name: sa.Table(
                name,
                metadata,
                *(
                    sa.Column(field.name, SQL_TYPES[field.type], nullable=field.nullable)
                    for field in output.schema
                ),
                sa.PrimaryKeyConstraint(*output.key),
                sqlite_with_rowid=False,
            )
            for name, output in OUTPUTS.items()
        }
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

    def forget(self, students: list[str]) -> None:
        with self._writing() as connection:
            if (held := self._held(connection)) is None:
                return
            rows = dict(held.rows)
            for name in rows:
                table = self.tables[name]
                for start in range(0, len(students) if "student_id" in table.c else 0, 10_000):
                    named = table.c.student_id.in_(students[start : start + 10_000])
                    rows[name] -= connection.execute(table.delete().where(named)).rowcount
            self._record(connection, held.model_copy(update={"rows": rows}))
        self._tidy()

    def _replace(self, connection: sa.Connection, run: Manifest, source: Folders, first: bool) -> None:
        present = self._present(connection)
        for name, table in self.tables.items():
            if name in present:
                if first and connection.scalar(sa.select(1).select_from(table).limit(1)):
                    raise BadInput(
                        f"{name} holds rows that nextterm did not write. Move it, or publish elsewhere"
                    )
                connection.execute(table.delete())
            elif name in run.rows:
                table.create(connection)
            if name in run.rows:
                self._load(connection, table, source.batches(run.run_id, name))
        if self.manifest.name not in present:
            self.manifest.create(connection)
        self._record(connection, run)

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
        self, connection: sa.Connection, table: sa.Table, batches: Iterable[pa.RecordBatch]
    ) -> None: ...

    @abstractmethod
    def _tidy(self) -> None:
        """Free the space of deleted rows."""


class PostgreSQL(Database):
    def __init__(self, url: sa.URL, schema: str) -> None:
        # Without these, a server that vanishes keeps a run waiting for hours.
        patience = {"connect_timeout": "10", "keepalives_idle": "30", "tcp_user_timeout": "300000"}
        url = url.set(drivername="postgresql+psycopg", query={**patience, **url.query})
        super().__init__(url, schema, client_encoding="utf8", prepare_threshold=None)
        self.name = f"PostgreSQL {url.host or ''}/{url.database or ''}, schema {schema}"

    def _begin(self, connection: sa.Connection) -> None:
        # A snapshot taken before the lock is won would miss the previous writer's rows.
        connection.execution_options(isolation_level="READ COMMITTED")
        connection.exec_driver_sql(f"SET LOCAL lock_timeout = '{LOCK_SECONDS}s'")
        connection.execute(
            sa.select(sa.func.pg_advisory_xact_lock(sa.func.hashtext(f"nextterm {self.schema}")))
        )
        # IF NOT EXISTS would need the right to create a schema even where there is one.
        if self.schema and not sa.inspect(connection).has_schema(self.schema):
            connection.execute(sa.schema.CreateSchema(self.schema))

    def _load(self, connection: sa.Connection, table: sa.Table, batches: Iterable[pa.RecordBatch]) -> None:
        from psycopg.sql import SQL, Identifier

        columns = SQL(", ").join(map(Identifier, table.c.keys()))
        statement = SQL("COPY {} ({}) FROM STDIN (FORMAT csv)").format(
            Identifier(str(self.schema), table.name), columns
        )
        driver: Any = connection.connection.driver_connection
        with driver.cursor().copy(statement) as copy:
            for batch in batches:
                # Arrow quotes all text and no null, which is how COPY tells an empty string from a null.
                text = pa.BufferOutputStream()
                pyarrow.csv.write_csv(batch, text, pyarrow.csv.WriteOptions(include_header=False))
                copy.write(memoryview(text.getvalue()))

    def _tidy(self) -> None:
        with self._connected() as connection:
            connection.execution_options(isolation_level="AUTOCOMMIT")
            for name in self.tables.keys() & self._present(connection):
                table = connection.dialect.identifier_preparer.format_table(self.tables[name])
                # Truncating the file would lock readers out, and the next run fills it again anyway.
                connection.exec_driver_sql(f"VACUUM (ANALYZE, SKIP_LOCKED, TRUNCATE false) {table}")


class SQLite(Database):
    def __init__(self, url: sa.URL) -> None:
        self.file = Path(str(url.database)).expanduser().absolute()
        own = sa.URL.create("sqlite", database=str(self.file))
        super().__init__(own, None, timeout=LOCK_SECONDS, isolation_level=None)
        self.name = f"SQLite {self.file}"

    def current(self) -> Manifest | None:
        return super().current() if self.file.exists() else None

    @contextmanager
    def _writing(self) -> Iterator[sa.Connection]:
        if not self.file.exists():
            self.file.parent.mkdir(parents=True, exist_ok=True)
            self.file.touch(0o640)
        with super()._writing() as connection:
            yield connection

    def _begin(self, connection: sa.Connection) -> None:
        # Only with a write-ahead log do readers carry on during a load. Without secure_delete, an earlier
        # run's rows would outlive `forget` in free pages.
        for statement in ("PRAGMA journal_mode = WAL", "PRAGMA secure_delete = ON", "BEGIN IMMEDIATE"):
            connection.exec_driver_sql(statement).close()

    def _load(self, connection: sa.Connection, table: sa.Table, batches: Iterable[pa.RecordBatch]) -> None:
        insert = str(table.insert().compile(connection))
        for batch in batches:
            columns = (column.cast(TEXT) if column.type == DATE else column for column in batch.columns)
            connection.exec_driver_sql(
                insert, list(zip(*(column.to_pylist() for column in columns), strict=True))
            )

    def _tidy(self) -> None:
        with self._connected() as connection:
            connection.exec_driver_sql("PRAGMA busy_timeout = 1000").close()
            if connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar():
                raise Transient("a reader's open transaction still holds deleted rows")
