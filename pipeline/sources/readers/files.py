"""Tables in files, local or on object storage."""

import gzip
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cached_property

import fsspec
import pyarrow as pa

from pipeline.errors import BadInput, Transient, suggest
from pipeline.redaction import redact
from pipeline.sources.config import Extraction
from pipeline.sources.findings import Place
from pipeline.sources.readers.delimited import read_delimited
from pipeline.sources.readers.file_names import DELIMITED, JSON_LINES, WORKBOOKS, FileName
from pipeline.sources.readers.folder import Folder, current_parts
from pipeline.sources.readers.json_lines import read_json_lines
from pipeline.sources.readers.parquet import read_parquet
from pipeline.sources.readers.parts import check_none_left_over, joined
from pipeline.sources.readers.raw import Raw, Reader, ReadRequest, check_bytes, plain
from pipeline.sources.readers.sheets import Sheet, open_sheets
from pipeline.sources.readers.workbook import read_workbook

# What the zip, XML and Parquet readers raise for a damaged file. Their messages may quote its content.
_DAMAGED = (
    zipfile.BadZipFile,
    gzip.BadGzipFile,
    zlib.error,
    SyntaxError,
    LookupError,
    ValueError,
    EOFError,
    pa.ArrowException,
)


class Files(Reader):
    def __init__(self, url: str, config: Extraction) -> None:
        self._config = config
        try:
            fs, root = fsspec.url_to_fs(url, use_listings_cache=False)
        except (ImportError, ValueError) as error:
            raise BadInput(f"it cannot be opened: {redact(str(error))}") from None
        with ExitStack() as stack, _explaining():
            self._folder = Folder(fs, root, config.limits, stack, config.checks.ignore_files)
            self._stack = stack.pop_all()
        # A glob that is one table's own source matches that table's parts, whatever their names.
        self._is_one_table = self._folder.is_one_file or (self._folder.is_glob and url != config.source)

    @cached_property
    def _sheets(self) -> list[Sheet]:
        """Those of a source that is one workbook."""
        if not self._folder.is_one_file or self._folder.entries[0].suffix not in WORKBOOKS:
            return []
        file = self._folder.entries[0]
        try:
            with _explaining():
                return open_sheets(self._bytes(file), file.suffix, self._config.limits)
        except BadInput as error:
            raise BadInput(f"the workbook {file.name} cannot be used: {error}") from None

    def names(self) -> list[str]:
        if self._sheets:
            return [sheet.title for sheet in self._sheets]
        return self._folder.names()[:1] if self._is_one_table else self._folder.names()

    def has(self, table: str) -> bool:
        return bool(self._folder.versions(table)) or any(plain(table) == plain(s.title) for s in self._sheets)

    def paths(self) -> dict[str, bool]:
        return {
            file.path: self._is_one_table or file.path in self._folder.claimed
            for file in self._folder.entries
        }

    def close(self) -> None:
        self._stack.close()

    def read(self, request: ReadRequest) -> Raw:
        if request.query is not None:
            raise BadInput("a query needs a database as its source. For files, use where and lookups.")
        with _explaining():
            if self._sheets:
                return self._read_sheet(request)
            entries = self._entries(request)
            if len(entries) == 1:
                request.place.label = entries[0].name
            files = [found for entry in entries for found in self._folder.files_in(entry)]
            if [file for file, _ in files] == entries[:1]:
                return self._read_file(entries[0], request, folders=None)
            return self._read_parts(files, request)

    def _entries(self, request: ReadRequest) -> list[FileName]:
        if self._is_one_table:
            named = self._folder.is_glob and request.table != request.place.table
            entries = self._folder.choose(request.table, request.place) if named else []
            return entries or current_parts(self._folder.entries)
        entries = self._folder.choose(request.table, request.place)
        if not entries:
            names = self.names()
            hint = suggest(request.table, names) if names else "The source holds no tables."
            raise BadInput(f'the source has no file named "{request.table}". {hint}')
        return entries

    def _read_sheet(self, request: ReadRequest) -> Raw:
        file = self._folder.entries[0]
        request.place.label = file.name + (f" ({request.table})" if len(self._sheets) > 1 else "")
        request.place.unit = "row"
        by_name = request.table != request.place.table and not self._folder.versions(request.table)
        raw = read_workbook(self._sheets, request, by_name=by_name)
        raw.modified = self._folder.modified(file.path)
        return raw

    def _read_parts(self, files: list[tuple[FileName, list[str]]], request: ReadRequest) -> Raw:
        parts = {}
        rows = 0
        for file, folders in files:
            name = "/".join([*folders, file.name])
            place = Place(request.place.table, f"{request.place.label} ({name})", request.place.findings)
            try:
                with _explaining():
                    parts[name] = self._read_file(file, replace(request, place=place), folders)
            except BadInput:
                request.place.label = place.label
                raise
            request.place.unit = place.unit
            rows += len(parts[name].lines)
            request.check_rows(rows)
            if request.sample and rows:
                break
        check_none_left_over(parts)
        return joined(parts, request.place)

    def _read_file(self, file: FileName, request: ReadRequest, folders: list[str] | None) -> Raw:
        """`folders` lie between the file and its table's folder; None for a file that is a whole table."""
        encoding = self._config.formats.encoding
        if file.suffix in DELIMITED:
            raw = read_delimited(self._bytes(file), request, encoding)
        elif file.suffix in JSON_LINES:
            raw = read_json_lines(self._bytes(file), request, encoding)
        elif file.suffix in WORKBOOKS:
            request.place.unit = "row"
            sheets = open_sheets(self._bytes(file), file.suffix, request.limits)
            raw = read_workbook(sheets, request, by_name=False)
        elif file.suffix == ".parquet" or folders is not None:  # Some writers give their parts no suffix.
            request.place.unit = "row"
            with self._folder.fs.open(file.path) as stream:
                raw = read_parquet(stream, request, folders or [])
        else:
            raise BadInput(
                "this kind of file is not read. Save it as CSV, JSON lines, a workbook or Parquet."
            )
        raw.modified = self._folder.modified(file.path)
        return raw

    def _bytes(self, file: FileName) -> bytes:
        limits = self._config.limits
        check_bytes(self._folder.fs.size(file.path), limits)
        data = self._folder.fs.cat_file(file.path)
        if not file.gzipped:
            return data
        # Seeking keeps nothing, so a file that unpacks past the limit costs no memory.
        with gzip.GzipFile(fileobj=pa.BufferReader(data)) as unpacked:
            check_bytes(unpacked.seek(limits.unpacked_bytes + 1), limits)
        return gzip.decompress(data)


@contextmanager
def _explaining() -> Iterator[None]:
    """Turns the errors of file systems and parsers into ones that say whether a retry can help."""
    try:
        yield
    except FileNotFoundError:
        raise BadInput("it does not exist. Check the source setting.") from None
    except PermissionError:
        raise BadInput("permission to read it is denied. Check the account that runs nextterm.") from None
    except Exception as error:
        if isinstance(error, _DAMAGED) or (type(error) is OSError and error.errno is None):
            raise BadInput("it is damaged, cut off or not what its name says. Export it again.") from None
        if isinstance(error, OSError) or type(error).__module__.startswith(("botocore", "aiohttp")):
            raise Transient(f"The source cannot be read just now: {redact(str(error))}") from None
        raise
