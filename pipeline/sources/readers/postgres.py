"""PostgreSQL, through ADBC, which streams COPY straight into Arrow."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import adbc_driver_postgresql.dbapi as adbc
import pyarrow as pa
import sqlalchemy as sa

from pipeline.errors import BadInput, Transient
from pipeline.sources.readers.collector import Collector
from pipeline.sources.readers.database import BAD_VALUE, Database, first_line, granted_only, statement_of
from pipeline.sources.readers.raw import BATCH_ROWS, Raw, ReadRequest

_REFUSED_LOGIN = re.compile(
    r'authentication failed|no password supplied|(database|role) ".*" does not exist|invalid .*option'
    r"|no pg_hba.conf entry|pg_hba.conf rejects|not permitted to log in|permission denied for database"
)
_HOST_AND_PORT = re.compile(r"[^:]*:\d+")
# Classes of SQLSTATE.
_REFUSED_QUERY = ("0A", "25", "3F", "42")
_PASSING = ("08", "40", "53", "55", "57", "58")
# Once rows are flowing, the driver gives no SQLSTATE, and only the words tell the kind.
_INTERRUPTED = re.compile(
    "canceling statement|terminating connection|server closed|no connection|connection not open|out of memory"
    "|could not (receive|send|write|read)|SSL (SYSCALL|connection|error)|deadlock detected"
)
_RELATIONS = """
    SELECT relname::text, c.oid::regclass::text
    FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
    WHERE relkind IN ('r', 'v', 'm', 'p', 'f') AND nspname <> 'pg_catalog'
      AND (lower(nspname) = lower($1) OR $1 = '' AND pg_table_is_visible(c.oid))
"""
_SCHEMAS = """
    SELECT nspname::text FROM pg_namespace
    WHERE nspname !~ '^pg_' AND nspname <> 'information_schema' AND has_schema_privilege(oid, 'USAGE')
"""


def connection_string(url: sa.URL) -> str:
    """The URL as libpq takes it. SQLAlchemy writes several hosts as ?host=a:5432&host=b."""
    options: dict[str, Any] = {
        "connect_timeout": 30,
        "application_name": "nextterm",
        "client_encoding": "UTF8",
        "host": url.host,
        "port": url.port,
        "user": url.username,
        "password": url.password,
        "dbname": url.database,
    }
    options |= {name: ",".join(values) for name, values in url.normalized_query.items()}
    hosts = url.normalized_query.get("host", ())
    if any(_HOST_AND_PORT.fullmatch(host) for host in hosts):
        options["host"] = ",".join(host.partition(":")[0] for host in hosts)
        options["port"] = ",".join(host.partition(":")[2] for host in hosts)
    escaped = {name: re.sub(r"(['\\])", r"\\\1", str(value)) for name, value in options.items() if value}
    return " ".join(f"{name}='{value}'" for name, value in escaped.items())


class Postgres(Database):
    def __init__(self, url: sa.URL) -> None:
        super().__init__("postgresql")
        try:
            self._connection = self._stack.enter_context(
                adbc.connect(connection_string(url), autocommit=True)
            )
        except adbc.Error as error:
            if _REFUSED_LOGIN.search(str(error)):
                raise BadInput(
                    f"the database refuses the login: {first_line(error)} Check the URL."
                ) from None
            raise Transient(f"The database cannot be reached: {first_line(error)}") from None
        self._run("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
        self._run("SET LOCAL DateStyle = ISO")

    def names(self, schema: str | None = None) -> list[str]:
        return sorted(self._relations(schema))

    def schemas(self) -> list[str]:
        return sorted(name for (name,) in self._fetch(_SCHEMAS))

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
            origin = f"({statement_of(request.query)}\n) AS given"
        with self._cursor() as cursor:
            # Only described, never run: an account may be granted no more than the mapped columns.
            fields = cursor.adbc_execute_schema(f"SELECT * FROM {origin}")
        if request.query is None:
            request = granted_only(request, fields.names, partial(self._is_granted, origin))

        collector = Collector(request, fields.names)
        wanted = {name: fields[position] for name, position in collector.positions.items()}
        collector.numeric |= {name for name, field in wanted.items() if _is_decimal(field)}
        selected = ", ".join(map(_expression, wanted.values())) or "1"
        # Past the limit by one row, so that a refusal leaves nothing for the server to send.
        limit = BATCH_ROWS if request.sample else request.limits.rows + 1
        with self._cursor() as cursor:
            cursor.execute(f"SELECT {selected} FROM {origin} LIMIT {limit}")
            for batch in cursor.fetch_record_batch():
                collector.add(dict(zip(wanted, batch.columns, strict=False)), len(batch))
        return collector.finish()

    def _relations(self, schema: str | None) -> dict[str, str]:
        """Each name, and how to write it in a query."""
        return dict(self._fetch(_RELATIONS, schema or ""))

    def _is_granted(self, relation: str, column: str) -> bool:
        return self._fetch("SELECT has_column_privilege($1, $2, 'SELECT')", relation, column)[0][0]

    def _run(self, statement: str) -> None:
        with self._cursor() as cursor:
            cursor.adbc_statement.set_sql_query(statement)
            cursor.adbc_statement.execute_update()

    def _fetch(self, query: str, *parameters: str) -> list[tuple]:
        with self._cursor() as cursor:
            cursor.execute(query, parameters or None)
            return list(cursor.fetchall())

    @contextmanager
    def _cursor(self) -> Iterator[Any]:
        """A cursor whose errors say whether a retry can help."""
        try:
            with self._connection.cursor() as cursor:
                yield cursor
        except (adbc.Error, OSError, pa.ArrowInvalid) as error:
            state = getattr(error, "sqlstate", None) or ""
            text = first_line(error)
            if state.startswith(_REFUSED_QUERY) or text.endswith("in a read-only transaction."):
                raise BadInput(f"the database refuses the query: {text}") from None
            if state.startswith(_PASSING) or _INTERRUPTED.search(text):
                raise Transient(f"The database failed while it was read: {text}") from None
            raise BadInput(BAD_VALUE) from None


def _is_decimal(field: pa.Field) -> bool:
    # The driver would hand money over as a count of cents.
    is_money = (field.metadata or {}).get(b"POSTGRESQL:type") == b"money"
    return is_money or getattr(field.type, "type_name", None) == "numeric"


def _expression(field: pa.Field) -> str:
    """The column as an integer, a float or text."""
    name = '"' + field.name.replace('"', '""') + '"'
    if _is_decimal(field):
        return f"trim_scale({name}::numeric)::text"
    if pa.types.is_integer(field.type) or pa.types.is_floating(field.type):
        return name
    return f"{name}::text"
