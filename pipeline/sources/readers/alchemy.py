"""Any database but PostgreSQL, through its SQLAlchemy driver."""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from pipeline.errors import BadInput
from pipeline.sources.readers.collector import Collector
from pipeline.sources.readers.database import Database, first_line, granted_only, statement_of
from pipeline.sources.readers.dialects import DIALECTS, Dialect
from pipeline.sources.readers.raw import BATCH_ROWS, Raw, ReadRequest, plain

# TINYINT, SMALLINT, INT, BIGINT and MEDIUMINT in MySQL's protocol.
_MYSQL_INTEGERS = (1, 2, 3, 8, 9)
# SQLAlchemy would ask for SHOW CREATE TABLE, which needs a grant on the whole table.
_MYSQL_COLUMNS = """
    SELECT column_name FROM information_schema.columns
    WHERE table_schema = coalesce(:schema, database()) AND table_name = :name ORDER BY ordinal_position
"""
_ORACLE_SYNONYMS = """
    SELECT synonym_name FROM all_synonyms
    WHERE owner = coalesce(upper(:schema), sys_context('userenv', 'current_schema'))
       OR :schema IS NULL AND owner = 'PUBLIC'
          AND table_owner IN (SELECT username FROM all_users WHERE oracle_maintained = 'N')
"""
_MSSQL_SNAPSHOTS = "SELECT snapshot_isolation_state FROM sys.databases WHERE name = DB_NAME()"


class Alchemy(Database):
    def __init__(self, url: sa.URL) -> None:
        super().__init__("mysql" if url.get_backend_name() == "mariadb" else url.get_backend_name())
        self._ways = DIALECTS.get(self.dialect, Dialect())
        self._names: dict[str | None, list[str]] = {}
        self._caveat: str | None = None
        self._streaming = {"stream_results": self.dialect != "sqlite"}
        """SQLite hands over rows as they are asked for in any case."""
        try:
            engine = sa.create_engine(_completed(url), poolclass=sa.NullPool)
        except (ImportError, sa.exc.ArgumentError) as error:
            raise BadInput(f"its driver is not installed: {first_line(error)} Install it with pip.") from None
        try:
            self._connection = self._stack.enter_context(engine.connect())
        except sa.exc.DBAPIError as error:
            raise self._ways.connecting_error(error.orig) from None
        with self._explaining():
            self._begin()
            self._inspector = sa.inspect(self._connection)
            self.names()

    def _begin(self) -> None:
        for statement in self._ways.begin:
            self._connection.exec_driver_sql(statement)
        if self.dialect == "mysql":
            # Left as the server's text, a ZEROFILL number keeps its zeros.
            driver = self._connection.connection.driver_connection
            decoders = getattr(driver, "decoders", None) or getattr(driver, "converter", None)
            if isinstance(decoders, dict):
                for integer in _MYSQL_INTEGERS:
                    decoders.pop(integer, None)
        if self.dialect == "mssql":
            allowed = self._connection.exec_driver_sql(_MSSQL_SNAPSHOTS).scalar() == 1
            self._connection.rollback()  # A transaction that has read anything cannot become a snapshot.
            if allowed:
                self._connection.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL SNAPSHOT")
            else:
                self._caveat = (
                    "the database does not allow snapshot isolation, so its tables may change between one "
                    "read and the next. Set ALLOW_SNAPSHOT_ISOLATION ON, or run when nothing writes."
                )

    def names(self, schema: str | None = None) -> list[str]:
        if schema not in self._names:
            with self._explaining():
                names = [*self._inspector.get_table_names(schema), *self._inspector.get_view_names(schema)]
                if self.dialect == "oracle":
                    names += self._inspector.get_materialized_view_names(schema)
                    synonyms = self._connection.scalars(sa.text(_ORACLE_SYNONYMS), {"schema": schema})
                    names += map(self._connection.dialect.normalize_name, synonyms)
            self._names[schema] = sorted(set(names))
        return self._names[schema]

    def schemas(self) -> list[str]:
        with self._explaining():
            names = self._inspector.get_schema_names()
        return sorted(name for name in names if not re.fullmatch(self._ways.own_schemas, name.lower()))

    def read(self, request: ReadRequest) -> Raw:
        request.place.unit = "row"
        if self._caveat:
            request.place.say(self._caveat)
            self._caveat = None
        with self._explaining():
            if request.query is not None:
                options = self._streaming | {"no_parameters": True}
                result = self._connection.exec_driver_sql(statement_of(request.query), None, options)
                return _collected(result, request)
            return self._read_table(request)

    def _read_table(self, request: ReadRequest) -> Raw:
        schema, name = self.locate(request)
        table = sa.table(name, schema=schema)
        header = self._header(table, request)
        request = granted_only(request, header, lambda title: self._can_select(table, sa.column(title)))
        # Untyped columns, so that SQLAlchemy converts nothing.
        wanted: list[Any] = [sa.column(header[position]) for position in request.positions(header).values()]
        query = sa.select(*wanted or [sa.literal(1)]).select_from(table)
        if self.dialect == "mysql":  # Its drivers fetch the rest of a result in order to close it.
            query = query.limit(BATCH_ROWS if request.sample else request.limits.rows + 1)
        raw = _collected(self._connection.execute(query, execution_options=self._streaming), request)
        raw.header = header
        return raw

    def _header(self, table: sa.TableClause, request: ReadRequest) -> list[str]:
        if self.dialect == "oracle":
            # This sees through synonyms. Oracle grants no SELECT on single columns, so * is always allowed.
            return list(self._connection.execute(_no_rows(table, sa.text("*"))).keys())
        if self.dialect != "mysql":
            return [column["name"] for column in self._inspector.get_columns(table.name, table.schema)]
        where = {"schema": table.schema, "name": table.name}
        granted = list(self._connection.scalars(sa.text(_MYSQL_COLUMNS), where))
        # MySQL lists only granted columns, and will not say whether the others include opt_out.
        lacks_opt_out = "optout" in (request.wanted or set()) - {plain(title) for title in granted}
        if lacks_opt_out and not self._can_select(table, sa.text("*")):
            request.place.say("the account sees only some of its columns. If one is opt_out, grant that too.")
        return granted

    def _can_select(self, table: sa.TableClause, column: Any) -> bool:
        try:
            with self._explaining():
                self._connection.execute(_no_rows(table, column)).close()
        except BadInput:
            return False
        return True

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        """Turns the driver's errors into ones that say whether a retry can help."""
        try:
            yield
        except sa.exc.ResourceClosedError:
            raise BadInput("the query returns no rows to read. Give a SELECT statement.") from None
        except sa.exc.DBAPIError as error:
            raise self._ways.reading_error(error.orig, error.connection_invalidated) from None
        except sqlite3.Error as error:
            raise self._ways.reading_error(error) from None


def _completed(url: sa.URL) -> sa.URL:
    """The URL with what it leaves unsaid."""
    if url.drivername in ("mysql", "mariadb") and not find_spec("MySQLdb"):
        return url.set(drivername=f"{url.drivername}+pymysql")
    if url.get_backend_name() != "sqlite" or url.query.get("uri"):
        return url
    file = Path(url.database or "")
    if not file.is_file():
        raise BadInput("it does not exist. Check the source setting.")
    return url.set(database=file.resolve().as_uri(), query={"mode": "ro", "uri": "true"})


def _no_rows(table: sa.TableClause, column: Any) -> sa.Select:
    return sa.select(column).select_from(table).where(sa.false())


def _collected(result: sa.CursorResult, request: ReadRequest) -> Raw:
    with result:
        collector = Collector(request, list(result.keys()))
        # The driver's own cursor is faster, but SQLAlchemy has taken the first row from one that streams.
        cursor = result if result.context.execution_options["stream_results"] else result.cursor
        while rows := cursor.fetchmany(BATCH_ROWS):
            collector.add_cells(rows)
            if request.sample:
                break
    return collector.finish()
