"""Tables in a folder, a zip or a single file, local or on object storage."""

import zipfile
import zlib
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import PurePosixPath
from urllib.parse import unquote

import fsspec
import pyarrow as pa
import pyarrow.parquet as pq
from fsspec.implementations.zip import ZipFileSystem

from pipeline.data.schema import INPUTS
from pipeline.errors import BadInput, Transient, suggest
from pipeline.redaction import redact
from pipeline.sources.config import Extraction
from pipeline.sources.findings import Place
from pipeline.sources.readers.delimited import read_delimited
from pipeline.sources.readers.raw import Collector, Raw, ReadRequest, plain
from pipeline.sources.readers.workbook import read_workbook, sheet_names

TEXT, WORKBOOKS = (".csv", ".tsv", ".txt"), (".xlsx", ".xlsm")
READABLE = (*TEXT, *WORKBOOKS, ".parquet")
_HIDDEN = (".", "_", "~$")
# What the zip, XML and Parquet readers raise for a damaged file. Their messages may quote its content.
_DAMAGED = (zipfile.BadZipFile, zlib.error, SyntaxError, LookupError, ValueError, EOFError, pa.ArrowException)


class Files:
    def __init__(self, url: str, config: Extraction) -> None:
        self.encoding, self.stack = config.formats.encoding, ExitStack()
        self.packed_at: datetime | None = None
        self.sheets: list[str] = []
        whole = ReadRequest("", None, Place("", url), config.limits)
        try:
            self.fs, root = fsspec.url_to_fs(url, use_listings_cache=False)
        except (ImportError, ValueError) as error:
            raise BadInput(f"it cannot be opened: {redact(str(error))}") from None
        try:
            self._list(root, whole)
        except Exception as error:
            self.close()
            raise _explained(error) from None

    def _list(self, root: str, whole: ReadRequest) -> None:
        self.single = self.fs.info(root)["type"] != "directory"
        if self.single and _suffix(root) == ".zip":
            self.packed_at = self._modified(root)
            self.fs = ZipFileSystem(self.stack.enter_context(self.fs.open(root)), skip_instance_cache=True)
            self.stack.callback(self.fs.close)
            members = self.fs.zip.infolist()
            whole.check_bytes(sum(member.file_size for member in members))
            if any(member.flag_bits & 1 for member in members):
                raise BadInput("the zip is encrypted. Unpack it, and give the folder as the source.")
            self.single, inside = False, self._entries("")
            # Zipping a folder puts the folder itself on top.
            wrapped = len(inside) == 1 and self.fs.isdir(inside[0])
            if wrapped and inside[0] in INPUTS:
                wrapped = any(_stem(path) in INPUTS for path in self._entries(inside[0]))
            root = inside[0] if wrapped else ""
        self.paths = [root] if self.single else self._entries(root)
        if self.single and _suffix(root) in WORKBOOKS:
            self.sheets = sheet_names(self.fs.cat_file(root), whole)

    def _entries(self, folder: str) -> list[str]:
        paths = (path.rstrip("/") for path in self.fs.ls(folder, detail=False))
        return sorted(path for path in paths if path != folder and not _name(path).startswith(_HIDDEN))

    def _modified(self, path: str) -> datetime | None:
        try:
            return self.packed_at or self.fs.modified(path).astimezone(UTC)
        except NotImplementedError:
            return None

    def _matches(self, table: str) -> list[str]:
        exact = [path for path in self.paths if _name(path).casefold() == table.casefold() and _suffix(path)]
        named = [path for path in self.paths if plain(_stem(path)) == plain(table)]
        usable = [path for path in named if _suffix(path) in READABLE or self.fs.isdir(path)]
        return exact or usable or named

    def names(self) -> list[str]:
        return self.sheets or [_stem(path) for path in self.paths if _suffix(path) in (*READABLE, "")]

    def has(self, table: str) -> bool:
        return bool(self._matches(table)) or plain(table) in map(plain, self.sheets)

    def read(self, request: ReadRequest) -> Raw:
        if request.query is not None:
            raise BadInput("a query needs a database as its source. For files, use where and lookups.")
        paths = self.paths if self.single else self._matches(request.table)
        if not paths:
            names = self.names()
            hint = suggest(request.table, names) if names else "The source holds no tables."
            raise BadInput(f'the source has no file named "{request.table}". {hint}')
        if len(paths) > 1:
            raise BadInput(
                f"it could be {' or '.join(map(_name, paths))}. Remove one, or name one in "
                f"tables.{request.place.table}.table."
            )
        request.place.label = _name(paths[0]) + (f" ({request.table})" if len(self.sheets) > 1 else "")
        try:
            return self._read(paths[0], request)
        except Exception as error:
            raise _explained(error) from None

    def _read(self, path: str, request: ReadRequest) -> Raw:
        if self.fs.isdir(path) or _suffix(path) == ".parquet":
            return self._read_parquet(path, request)
        if _suffix(path) not in READABLE:
            raise BadInput("this kind of file is not read. Save it as CSV, TSV, xlsx or Parquet.")
        request.check_bytes(self.fs.size(path))
        modified, data = self._modified(path), self.fs.cat_file(path)
        if _suffix(path) in WORKBOOKS:
            request.place.unit = "row"
            named = self.single and request.table != request.place.table and not self._matches(request.table)
            raw = read_workbook(data, request, exactly=named)
        else:
            raw = read_delimited(data, request, self.encoding)
        raw.modified = modified
        return raw

    def _read_parquet(self, path: str, request: ReadRequest) -> Raw:
        request.place.unit = "row"
        parts = [
            part
            for part in sorted(self.fs.find(path) if self.fs.isdir(path) else [path])
            if not any(name.startswith(_HIDDEN) and "=" not in name for name in part[len(path) :].split("/"))
        ]
        if not parts:
            raise BadInput("the folder holds no Parquet files. Export it again, or remove the folder.")
        collector = None
        for part in parts:
            with self.fs.open(part) as file:
                stored = pq.ParquetFile(file)
                # A partitioned export keeps a column in its folder names: term_id=2026FA/part-0.parquet.
                folders = dict(
                    name.split("=", 1) for name in part[len(path) :].split("/")[:-1] if "=" in name
                )
                header = list(dict.fromkeys([*stored.schema_arrow.names, *folders]))
                collector = collector or Collector(request, header)
                wanted = {name: header[position] for name, position in request.positions(header).items()}
                if wanted.keys() != collector.positions.keys():
                    raise BadInput("its parts have different columns. Export them again together.")
                request.check_rows(collector.rows + stored.metadata.num_rows)
                own = [column for column in wanted.values() if column in stored.schema_arrow.names]
                for batch in stored.iter_batches(1 << 20, columns=own):
                    columns = {
                        name: batch[column] if column in own else _partition(folders[column], len(batch))
                        for name, column in wanted.items()
                    }
                    collector.add(columns, len(batch))
                    if request.sample:
                        return collector.finish()
        assert collector is not None
        raw = collector.finish()
        raw.modified = max(filter(None, map(self._modified, parts)), default=None)
        return raw

    def close(self) -> None:
        self.stack.close()


def _partition(value: str, rows: int) -> pa.Array:
    return pa.repeat("" if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value), rows)


def _explained(error: Exception) -> Exception:
    if isinstance(error, FileNotFoundError):
        return BadInput("it does not exist. Check the source setting.")
    if isinstance(error, PermissionError):
        return BadInput("permission to read it is denied. Check the account that runs nextterm.")
    if isinstance(error, _DAMAGED) or (type(error) is OSError and error.errno is None):
        return BadInput("it is damaged, cut off or not what its name says. Export it again.")
    if isinstance(error, OSError) or type(error).__module__.startswith(("botocore", "aiohttp")):
        return Transient(f"The source cannot be read just now: {redact(str(error))}")
    return error


def _name(path: str) -> str:
    return PurePosixPath(path).name


def _stem(path: str) -> str:
    return PurePosixPath(path.removesuffix(".gz")).stem


def _suffix(path: str) -> str:
    return PurePosixPath(path).suffix.lower()
