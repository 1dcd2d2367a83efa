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
from pipeline.sources.readers.raw import Collector, Raw, Reader, ReadRequest, plain

_SQLITE_FILES = (".db", ".sqlite", ".sqlite3")


class Sources:
    def __init__(self, config: Extraction, as_of: date | None = None) -> None:
        self.config = config
        self.as_of = as_of or date.today()
        self.opened: dict[str, Reader] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for source in self.opened.values():
            source.close()

    def open(self, url: str | None = None) -> Reader:
        url = url or self.config.source
        if not url:
            raise BadInput("No source is given. Pass --source, or set source in the settings file.")
        if url not in self.opened:
            try:
                self.opened[url] = self._open(url)
            except BadInput as error:
                raise BadInput(f"The source {redact(url)} cannot be used: {error}") from None
        return self.opened[url]

    def _open(self, url: str) -> Reader:
        from fsspec import available_protocols

        scheme = re.match(r"([\w+]+)://", url)
        if (scheme and scheme[1] not in available_protocols()) or (
            not scheme and url.endswith(_SQLITE_FILES)
        ):
            from pipeline.sources.readers.database import open_database

            return open_database(url if scheme else f"sqlite:///{url}")
        from pipeline.sources.readers.files import Files

        return Files(url, self.config)

    def read(
        self,
        selection: Selection,
        name: str,
        wanted: set[str] | None,
        place: Place,
        sample: bool = False,
        dispensable: Set[str] = frozenset(),
    ) -> Raw:
        request = ReadRequest(
            selection.table or name, wanted, place, self.config.limits, selection.query, sample, dispensable
        )
        if selection.rows is not None:
            place.label, place.unit = f"tables.{place.table}.rows", "row"
            header = list(dict.fromkeys(column for row in selection.rows for column in row))
            collector = Collector(request, header)
            collector.add_cells([[row.get(column) for column in header] for row in selection.rows])
            return collector.finish()
        source = self.open(selection.source)
        try:
            return source.read(request)
        except BadInput as error:
            raise BadInput(redact(f"{place.label}: {error}")) from None

    def peek(self, name: str, *columns: str, whole: bool = False) -> dict[str, Coded]:
        """Those of the columns that a table has, from its first rows, with nothing reported."""
        found = self.read(Selection(), name, set(map(plain, columns)), Place(name, name), not whole).columns
        return {column: found[plain(column)] for column in columns if plain(column) in found}

    def require(self, export: str, *names: str) -> None:
        if missing := [f"{name}.csv" for name in names if not self.open().has(name)]:
            raise BadInput(
                f"The {export} export lacks {' and '.join(missing)}. Export the full set of files."
            )
