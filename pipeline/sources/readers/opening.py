"""The sources of one extract, each opened once so that a database is read in one transaction."""

import re
from collections.abc import Set
from datetime import date
from typing import Self

from pipeline.data.coded import Coded
from pipeline.errors import BadInput
from pipeline.redaction import redact
from pipeline.sources.config import Extraction, Selection
from pipeline.sources.findings import Place
from pipeline.sources.readers.collector import Collector
from pipeline.sources.readers.raw import Raw, Reader, ReadRequest, plain

_SQLITE_FILES = (".db", ".sqlite", ".sqlite3")


class Sources:
    def __init__(self, config: Extraction, as_of: date | None = None) -> None:
        self.config = config
        self.as_of = as_of or date.today()
        self._readers: dict[str, Reader] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for reader in self._readers.values():
            reader.close()

    def open(self, url: str | None = None) -> Reader:
        """The reader of this source, or by default of the main one."""
        url = url or self.config.source
        if not url:
            raise BadInput("No source is given. Pass --source, or set source in the settings file.")
        if url not in self._readers:
            try:
                self._readers[url] = _new_reader(url, self.config)
            except BadInput as error:
                raise BadInput(f"The source {redact(url)} cannot be used: {error}") from None
        return self._readers[url]

    def read(
        self,
        selection: Selection,
        name: str,
        wanted: Set[str] | None,
        place: Place,
        sample: bool = False,
        dispensable: Set[str] = frozenset(),
    ) -> Raw:
        """The selection's table, by default the one called `name`. `ReadRequest` explains the rest."""
        table = selection.table or name
        request = ReadRequest(table, wanted, place, self.config.limits, selection.query, sample, dispensable)
        if selection.rows is not None:
            return _written_out(selection.rows, request)
        reader = self.open(selection.source)
        try:
            return reader.read(request)
        except BadInput as error:
            raise BadInput(redact(f"{place.label}: {error}")) from None

    def peek(self, name: str, *columns: str, whole: bool = False) -> dict[str, Coded]:
        """Those of the columns that a table has, from its first rows, with nothing reported."""
        wanted = {plain(column) for column in columns}
        found = self.read(Selection(), name, wanted, Place(name, name), sample=not whole).columns
        return {column: found[plain(column)] for column in columns if plain(column) in found}

    def unread_paths(self) -> list[str]:
        """The files of the main source that no table has used, from this source or from one of its own."""
        used = {path for reader in self._readers.values() for path, asked in reader.paths().items() if asked}
        return [path for path in self.open().paths() if path not in used]

    def require(self, export: str, *names: str) -> None:
        """Refuse a standard export that lacks one of these files."""
        missing = [f"{name}.csv" for name in names if not self.open().has(name)]
        if missing:
            raise BadInput(
                f"The {export} export lacks {' and '.join(missing)}. Export the full set of files."
            )


def _new_reader(url: str, config: Extraction) -> Reader:
    from fsspec import available_protocols

    scheme = re.match(r"([\w+]+)://", url)
    if not scheme and url.endswith(_SQLITE_FILES):
        return _new_reader(f"sqlite:///{url}", config)
    if not scheme or scheme[1] in available_protocols():
        from pipeline.sources.readers.files import Files

        return Files(url, config)
    from pipeline.sources.readers.database import parse_url

    database_url = parse_url(url)
    if database_url.get_backend_name() in ("postgres", "postgresql"):
        from pipeline.sources.readers.postgres import Postgres

        return Postgres(database_url)
    from pipeline.sources.readers.alchemy import Alchemy

    return Alchemy(database_url)


def _written_out(rows: list[dict[str, str]], request: ReadRequest) -> Raw:
    """A table whose rows are in the settings."""
    request.place.label = f"tables.{request.place.table}.rows"
    request.place.unit = "row"
    header = list(dict.fromkeys(column for row in rows for column in row))
    collector = Collector(request, header)
    collector.add_cells([[row.get(column) for column in header] for row in rows])
    return collector.finish()
