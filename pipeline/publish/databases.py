"""What differs between the two SQL destinations."""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.csv
import sqlalchemy as sa

from pipeline.data.schema import DATE, TEXT
from pipeline.erasing import STUDENT_COLUMN
from pipeline.errors import Transient
from pipeline.outputs.manifest import Manifest
from pipeline.publish.sql import SqlDestination

LOCK_SECONDS = 60
OLDER_TRANSACTIONS = sa.text(
    "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid() "
    "AND backend_type IS DISTINCT FROM 'autovacuum worker' AND age(backend_xmin) >= age(CAST(:ours AS xid))"
)


def database(url: str, schema: str) -> SqlDestination:
    parsed = sa.make_url(url)
    return SQLite(parsed) if parsed.get_backend_name() == "sqlite" else PostgreSQL(parsed, schema)


class PostgreSQL(SqlDestination):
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

    def _load(
        self,
        connection: sa.Connection,
        table: sa.Table,
        columns: list[str],
        batches: Iterable[pa.RecordBatch],
    ) -> None:
        from psycopg.sql import SQL, Identifier

        names = SQL(", ").join(map(Identifier, columns))
        statement = SQL("COPY {} ({}) FROM STDIN (FORMAT csv)").format(
            Identifier(str(self.schema), table.name), names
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
                table = self._quoted(self.tables[name])
                # Truncating the file would lock readers out, and the next run fills it again anyway.
                connection.exec_driver_sql(f"VACUUM (ANALYZE, SKIP_LOCKED, TRUNCATE false) {table}")

    def _create(self, connection: sa.Connection, table: sa.Table) -> None:
        super()._create(connection, table)
        if STUDENT_COLUMN in table.c:
            # The planner's statistics would keep a sample of the IDs, where we may not rewrite them.
            connection.exec_driver_sql(
                f"ALTER TABLE {self._quoted(table)} ALTER {STUDENT_COLUMN} SET STATISTICS 0"
            )

    def _overwrite(self) -> None:
        """A plain VACUUM leaves deleted rows in the files. This writes new ones, while readers wait."""
        with self._connected() as connection:
            connection.execution_options(isolation_level="AUTOCOMMIT")
            connection.exec_driver_sql(f"SET lock_timeout = '{LOCK_SECONDS}s'")
            self._outwait_older_transactions(connection)
            for table in self._personal_tables(connection):
                connection.exec_driver_sql(f"VACUUM (FULL, ANALYZE) {self._quoted(table)}")
            # For tables made with statistics on. PostgreSQL skips this unless the role owns the database.
            connection.exec_driver_sql("VACUUM FULL pg_catalog.pg_statistic")

    def _outwait_older_transactions(self, connection: sa.Connection) -> None:
        """The rows that an open transaction can still see would be copied into the new files."""
        ours = connection.scalar(sa.text("SELECT pg_current_xact_id()::xid::text"))
        deadline = time.monotonic() + LOCK_SECONDS
        while connection.scalar(OLDER_TRANSACTIONS, {"ours": ours}):
            if time.monotonic() > deadline:
                raise Transient("a reader's open transaction still holds deleted rows")
            time.sleep(0.2)


class SQLite(SqlDestination):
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

    def _load(
        self,
        connection: sa.Connection,
        table: sa.Table,
        columns: list[str],
        batches: Iterable[pa.RecordBatch],
    ) -> None:
        insert = str(table.insert().compile(connection, column_keys=columns))
        for batch in batches:
            arrays = [array.cast(TEXT) if array.type == DATE else array for array in batch.columns]
            rows = zip(*(array.to_pylist() for array in arrays), strict=True)
            connection.exec_driver_sql(insert, list(rows))

    def _tidy(self) -> None:
        with self._connected() as connection:
            connection.exec_driver_sql("PRAGMA busy_timeout = 1000").close()
            if connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar():
                raise Transient("a reader's open transaction still holds deleted rows")

    def _overwrite(self) -> None:
        """`secure_delete` has blanked the pages, and tidying empties the log."""
        self._tidy()
