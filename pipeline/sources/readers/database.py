"""What the readers of databases share. Each reads all its tables in one transaction, and never commits."""

import re
from abc import abstractmethod
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace

import sqlalchemy as sa

from pipeline.errors import BadInput, suggest
from pipeline.redaction import redact
from pipeline.sources.readers.raw import Reader, ReadRequest, plain

# The server's own message quotes the value, which may be a student's.
BAD_VALUE = "the query fails on a value. Run it in a SQL client to see which."


def parse_url(text: str) -> sa.URL:
    try:
        url = sa.make_url(text)
    except sa.exc.ArgumentError, ValueError:
        raise BadInput(
            "it is not a database URL. Write it as dialect://user:password@host/database."
        ) from None
    if "@" in (url.host or ""):
        raise BadInput("its password holds an @. Write that as %40.")
    return url


class Database(Reader):
    def __init__(self, dialect: str) -> None:
        self.dialect = dialect
        """postgresql, mysql (for MariaDB too), mssql, oracle, sqlite, or SQLAlchemy's name for another."""
        self._stack = ExitStack()

    @abstractmethod
    def names(self, schema: str | None = None) -> list[str]:
        """The tables and views of the schema, or by default those that need no schema named."""

    @abstractmethod
    def schemas(self) -> list[str]:
        """The schemas that the account can see, without the database's own."""

    def has(self, table: str) -> bool:
        schema, _, name = table.rpartition(".")
        return self._spelling(schema or None, name) is not None

    def locate(self, request: ReadRequest) -> tuple[str | None, str]:
        """The schema of the table asked for, and its name as the database spells it."""
        schema, _, asked = request.table.rpartition(".")
        name = self._spelling(schema or None, asked)
        if name is None:
            names = self.names(schema or None)
            hint = suggest(asked, names[:200]) if names else "It shows this account none."
            raise BadInput(f'the database has no table or view "{request.table}". {hint}')
        request.place.label = request.table
        return schema or None, name

    def _spelling(self, schema: str | None, name: str) -> str | None:
        names = self.names(schema)
        return name if name in names else next((own for own in names if plain(own) == plain(name)), None)

    def close(self) -> None:
        self._stack.close()


def granted_only(
    request: ReadRequest, header: Sequence[str], is_granted: Callable[[str], bool]
) -> ReadRequest:
    """The request without the dispensable columns that the account may not read."""
    denied = [title for title in header if plain(title) in request.dispensable and not is_granted(title)]
    for title in denied:
        request.do_without(title, "the account has no grant on the column", "To use it, grant it.")
    if not denied or request.wanted is None:
        return request
    return replace(request, wanted=request.wanted - {plain(title) for title in denied})


def statement_of(query: str) -> str:
    return query.strip().rstrip(";")


def first_line(error: BaseException | None) -> str:
    """A driver's message as one sentence, without passwords."""
    line = redact(str(error)).strip().partition("\n")[0]
    return re.sub(r"^.*(ERROR:|\[libpq\] (Failed to connect:)?)\s*", "", line).rstrip(".") + "."
