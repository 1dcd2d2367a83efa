"""Tables, views and queries of a database, all read in one read-only transaction."""

import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa
import sqlalchemy as sa

from pipeline.errors import BadInput, Transient, suggest
from pipeline.redaction import redact
from pipeline.sources.readers.raw import BATCH_ROWS, Collector, Raw, ReadRequest, plain

_BEGIN = {
    "sqlite": ["PRAGMA query_only = ON", "BEGIN"],
    "mysql": ["SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY"],
    "mariadb": ["SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY"],
    "oracle": ["SET TRANSACTION READ ONLY"],
    "mssql": ["SET TRANSACTION ISOLATION LEVEL SNAPSHOT"],
}
_WRONG_LOGIN = re.compile(
    r'authentication failed|no password supplied|(database|role) ".*" does not exist|invalid .*option'
)
_INTERRUPTED = re.compile(
    "canceling statement|terminating connection|server closed|no connection|connection not open|out of memory"
    "|could not (receive|send|write|read)|SSL (SYSCALL|connection|error)|deadlock detected"
)
# The server's own message quotes the value, which may be a student's.
_BAD_VALUE = "the query fails on a value. Run it in a SQL client to see which."


def open_database(text: str) -> "Database":
    try:
        url = sa.make_url(text)
    except (sa.exc.ArgumentError, ValueError):
        raise BadInput(
            "it is not a database URL. Write it as dialect://user:password@host/database."
        ) from None
    if "@" in (url.host or ""):
        raise BadInput("its password holds an @. Write that as %40.")
    return Postgres(url) if url.get_backend_name() in ("postgres", "postgresql") else Alchemy(url)


class Database:
    """What the two drivers share: finding a table whatever its case, and the end of the transaction."""

    stack: ExitStack

    def names(self, schema: str | None = None) -> list[str]:
        raise NotImplementedError

    def _find(self, table: str) -> tuple[str | None, str | None]:
        schema, _, name = table.rpartition(".")
        names = self.names(schema or None)
        return schema or None, name if name in names else next(
            (n for n in names if plain(n) == plain(name)), None
        )

    def has(self, table: str) -> bool:
        return self._find(table)[1] is not None

    def locate(self, request: ReadRequest) -> tuple[str | None, str]:
        schema, name = self._find(request.table)
        if name is None:
            names = self.names(schema)
            hint = suggest(request.table, names[:200]) if names else "It shows this account none."
            raise BadInput(f'the database has no table or view "{request.table}". {hint}')
        request.place.label = request.table
        return schema, name

    def read(self, request: ReadRequest) -> Raw:
        raise NotImplementedError

    def close(self) -> None:
        self.stack.close()


class Postgres(Database):
    """Through ADBC, which streams COPY straight into Arrow."""

    def __init__(self, url: sa.URL) -> None:
        import adbc_driver_postgresql.dbapi as adbc

        login = {"host": url.host, "port": url.port, "user": url.username, "password": url.password}
        options: dict[str, Any] = {
            "connect_timeout": 30,
            "application_name": "nextterm",
            **login,
            "dbname": url.database,
        }
        options |= {"client_encoding": "UTF8", **url.query}
        escaped = {name: re.sub(r"(['\\])", r"\\\1", str(value)) for name, value in options.items() if value}
        self.stack, self.error = ExitStack(), adbc.Error
        try:
            target = " ".join(f"{name}='{value}'" for name, value in escaped.items())
            self.connection = self.stack.enter_context(adbc.connect(target, autocommit=True))
        except adbc.Error as error:
            if _WRONG_LOGIN.search(str(error)):
                raise BadInput(
                    f"the database refuses the login: {_first_line(error)} Check the URL."
                ) from None
            raise Transient(f"The database cannot be reached: {_first_line(error)}") from None
        self._run("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
        self._run("SET LOCAL DateStyle = ISO")

    @contextmanager
    def _cursor(self) -> Iterator[Any]:
        try:
            with self.connection.cursor() as cursor:
                yield cursor
        except (self.error, OSError, pa.ArrowInvalid) as error:
            state, text = getattr(error, "sqlstate", None) or "", _first_line(error)
            if state.startswith(("0A", "25", "3F", "42")) or text.endswith("in a read-only transaction."):
                raise BadInput(f"the database refuses the query: {text}") from None
            # Once rows are flowing, the driver gives no SQLSTATE, and only the words tell the kind.
            if state.startswith(("08", "40", "53", "55", "57", "58")) or _INTERRUPTED.search(text):
                raise Transient(f"The database failed while it was read: {text}") from None
            raise BadInput(_BAD_VALUE) from None

    def _run(self, statement: str) -> None:
        with self._cursor() as cursor:
            cursor.adbc_statement.set_sql_query(statement)
            cursor.adbc_statement.execute_update()

    def _fetch(self, query: str, *parameters: str) -> list[tuple]:
        with self._cursor() as cursor:
            cursor.execute(query, parameters or None)
            return list(cursor.fetchall())

    def _relations(self, schema: str | None) -> dict[str, str]:
        """Each name, and how to write it in a query."""
        return dict(
            self._fetch(
                "SELECT relname::text, c.oid::regclass::text FROM pg_class c"
                " JOIN pg_namespace n ON n.oid = relnamespace WHERE relkind IN ('r', 'v', 'm', 'p', 'f')"
                " AND nspname <> 'pg_catalog'"
                " AND (lower(nspname) = lower($1) OR $1 = '' AND pg_table_is_visible(c.oid))",
                schema or "",
            )
        )

    def names(self, schema: str | None = None) -> list[str]:
        return sorted(self._relations(schema))

    def read(self, request: ReadRequest) -> Raw:
        request.place.unit = "row"
        # A failed query then spoils neither the transaction nor the report on the other tables.
        self._run("SAVEPOINT one_table")
        try:
            return self._read(request)
        except BadInput:
            self._run("ROLLBACK TO one_table")
            raise

    def _read(self, request: ReadRequest) -> Raw:
        if request.query is None:
            schema, name = self.locate(request)
            origin = self._relations(schema)[name]
        else:
            origin = f"({request.query.strip().rstrip(';')}\n) AS given"
        with self._cursor() as cursor:
            # Only described, never run: an account may be granted no more than the mapped columns.
            fields = cursor.adbc_execute_schema(f"SELECT * FROM {origin}")
        collector = Collector(request, fields.names)
        wanted = {name: fields[position] for name, position in collector.positions.items()}
        collector.numeric |= {name for name, field in wanted.items() if _is_numeric(field)}
        # Past the limit by one row, so that a refusal leaves nothing for the server to send.
        limit = BATCH_ROWS if request.sample else request.limits.rows + 1
        with self._cursor() as cursor:
            cursor.execute(
                f"SELECT {', '.join(map(_select, wanted.values())) or 1} FROM {origin} LIMIT {limit}"
            )
            for batch in cursor.fetch_record_batch():
                collector.add(dict(zip(wanted, batch.columns, strict=False)), len(batch))
        return collector.finish()


def _is_numeric(field: pa.Field) -> bool:
    return getattr(field.type, "type_name", None) == "numeric"


def _select(field: pa.Field) -> str:
    name = '"' + field.name.replace('"', '""') + '"'
    if pa.types.is_integer(field.type) or pa.types.is_floating(field.type):
        return name
    return f"trim_scale({name})::text" if _is_numeric(field) else f"{name}::text"


class Alchemy(Database):
    """Any other database, through its SQLAlchemy driver."""

    def __init__(self, url: sa.URL) -> None:
        self.stack, self.sqlite = ExitStack(), url.get_backend_name() == "sqlite"
        if self.sqlite and not url.query.get("uri"):
            if not Path(url.database or "").is_file():
                raise BadInput("it does not exist. Check the source setting.")
            location = Path(str(url.database)).resolve().as_uri()
            url = url.set(database=location, query={"mode": "ro", "uri": "true"})
        try:
            engine = sa.create_engine(url, poolclass=sa.NullPool)
        except (ImportError, sa.exc.ArgumentError) as error:
            raise BadInput(
                f"its driver is not installed: {_first_line(error)} Install it with pip."
            ) from None
        try:
            self.connection = self.stack.enter_context(engine.connect())
        except sa.exc.DBAPIError as error:
            raise Transient(f"The database cannot be reached: {_first_line(error.orig)}") from None
        with self._explaining():
            for statement in _BEGIN.get(url.get_backend_name(), []):
                self.connection.exec_driver_sql(statement)
            self.inspector = sa.inspect(self.connection)
            self.names()

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except sa.exc.ResourceClosedError:
            raise BadInput("the query returns no rows to read. Give a SELECT statement.") from None
        except sa.exc.DBAPIError as error:
            text = _first_line(error.orig)
            passing = "locked" in text if self.sqlite else isinstance(error, sa.exc.OperationalError)
            if passing or error.connection_invalidated:
                raise Transient(f"The database failed while it was read: {text}") from None
            if isinstance(error, sa.exc.DataError) or "decode" in text:
                raise BadInput(_BAD_VALUE) from None
            raise BadInput(f"the database refuses the query: {text}") from None

    def names(self, schema: str | None = None) -> list[str]:
        with self._explaining():
            return sorted([*self.inspector.get_table_names(schema), *self.inspector.get_view_names(schema)])

    def read(self, request: ReadRequest) -> Raw:
        request.place.unit = "row"
        with self._explaining():
            if request.query is None:
                schema, name = self.locate(request)
                header = [column["name"] for column in self.inspector.get_columns(name, schema)]
                # Untyped columns, so that SQLAlchemy converts nothing.
                wanted: list[Any] = [sa.column(header[at]) for at in request.positions(header).values()]
                query = sa.select(*wanted or [sa.literal(1)]).select_from(sa.table(name, schema=schema))
                result = self.connection.execute(query, execution_options={"stream_results": True})
            else:
                options = {"stream_results": True, "no_parameters": True}
                result = self.connection.exec_driver_sql(request.query.strip().rstrip(";"), None, options)
                header = list(result.keys())
            with result:
                collector = Collector(request, list(result.keys()))
                for rows in result.partitions(BATCH_ROWS):
                    collector.add_cells(rows)
                    if request.sample:
                        break
        raw = collector.finish()
        raw.header = header
        return raw


def _first_line(error: BaseException | None) -> str:
    line = redact(str(error)).strip().partition("\n")[0]
    return re.sub(r"^.*(ERROR:|\[libpq\] (Failed to connect:)?)\s*", "", line).rstrip(".") + "."
