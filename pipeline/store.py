"""Files under one root, local or on object storage, and the cache of pure steps."""

import json
import logging
import os
import re
import threading
import uuid
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from importlib.metadata import version
from pathlib import Path
from typing import IO, Any

import fsspec
import pyarrow as pa
import pyarrow.parquet as pq

from pipeline.errors import Damaged
from pipeline.packing import checked_arrays, digest, pack, unpack
from pipeline.redaction import redact

log = logging.getLogger(__name__)

COMPUTING_FOLDERS = (
    "kernels",
    "data",
    "academics",
    "datasets",
    "ranking",
    "models",
    "planning",
    "serving",
    "evaluation",
)
COMPUTING_LIBRARIES = ("numpy", "scipy", "numba", "gensim", "lightgbm", "torch", "pykeen", "scikit-learn")
# The formatter gives both these exact forms, and parsing every file would cost each task half a second.
_DOCSTRING = re.compile(r'^ *""".*?"""$', re.MULTILINE | re.DOTALL)
_COMMENT = re.compile(r"""^ *#.*|  # [^"']*$""")

_computing: dict[str, threading.Lock] = {}


@dataclass(frozen=True)
class Store:
    """A reference that is cheap to send to a worker. A file in it is either whole or absent."""

    url: str

    @cached_property
    def fs(self) -> fsspec.AbstractFileSystem:
        # Other processes write here too, so a remembered listing would go stale.
        return fsspec.url_to_fs(self.url, use_listings_cache=False)[0]

    @property
    def local(self) -> bool:
        return "file" in self.fs.protocol

    def path(self, name: str = "") -> str:
        return f"{self.fs._strip_protocol(self.url)}/{name}".rstrip("/")

    def exists(self, name: str) -> bool:
        return bool(self.fs.exists(self.path(name)))

    def names(self, folder: str) -> list[str]:
        paths = self.fs.ls(self.path(folder), detail=False) if self.exists(folder) else []
        return sorted(name for path in paths if not (name := path.rsplit("/", 1)[-1]).startswith("."))

    def remove(self, *names: str) -> None:
        """Remove files or folders, and check that they went: S3 reports a refused delete as a success."""
        present = [name for name in names if self.exists(name)]
        if present:
            self.fs.rm([self.path(name) for name in present], recursive=True)
        for name in present:
            if self.exists(name):
                raise PermissionError(f"{redact(self.url)} refuses to delete {name}")

    def writing(self, name: str) -> AbstractContextManager[IO[bytes]]:
        """A file that appears when the block ends well, and that other users cannot read."""
        return self._writing_to_disk(name) if self.local else self._uploading(name)

    @contextmanager
    def _writing_to_disk(self, name: str) -> Iterator[IO[bytes]]:
        final = Path(self.path(name))
        final.parent.mkdir(parents=True, exist_ok=True)
        partial = final.with_name(f".{final.name}.{uuid.uuid4().hex}")
        try:
            with open(partial, "wb", opener=lambda path, flags: os.open(path, flags, 0o640)) as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            partial.replace(final)
        finally:
            partial.unlink(missing_ok=True)

    @contextmanager
    def _uploading(self, name: str) -> Iterator[IO[bytes]]:
        upload = self.fs.open(self.path(name), "wb", autocommit=False)
        try:
            with upload:
                yield upload
            upload.commit()
        except BaseException:
            # The parts of an upload that is left open hold student data which no listing shows.
            upload.discard()
            raise

    def write(self, name: str, data: bytes) -> None:
        with self.writing(name) as file:
            file.write(data)

    def read(self, name: str) -> bytes:
        return bytes(self.fs.cat_file(self.path(name)))

    def write_json(self, name: str, value: Any) -> None:
        self.write(name, json.dumps(value, indent=2, ensure_ascii=False).encode())

    def read_json(self, name: str, default: Any = None) -> Any:
        if not self.exists(name):
            return default
        with self._naming_damage(name):
            return json.loads(self.read(name))

    def write_table(self, name: str, table: pa.Table, **options: Any) -> None:
        with self.writing(name) as file:
            pq.write_table(table, file, write_page_checksum=True, **options)

    def read_table(self, name: str, **options: Any) -> pa.Table:
        with self._naming_damage(name):
            return pq.read_table(
                self.path(name), filesystem=self._remote, page_checksum_verification=True, **options
            )

    def read_footer(self, name: str) -> pq.FileMetaData:
        """A Parquet file's columns and number of rows, without reading the rows."""
        with self._naming_damage(name), self.fs.open(self.path(name)) as file:
            return pq.read_metadata(file)

    def holds(self, name: str) -> bool:
        """Whether a packed value is there, and is as it was written."""
        if not self.exists(name):
            return False
        try:
            with self._naming_damage(name):
                checked_arrays(self.read(name))
        except Damaged as damage:
            log.warning("%s It is computed again.", damage)
            return False
        return True

    def load[T](self, name: str, kind: type[T]) -> T:
        with self._naming_damage(name):
            return unpack(kind, self.read(name))

    def add(self, folder: str, value: object) -> str:
        """Store a value under a name made from its content, and return that name."""
        name = f"{folder}/{digest(value)}"
        if not self.holds(name):
            self.write(name, pack(value))
        return name

    def keep[T](self, name: str, kind: type[T], compute: Callable[[], T]) -> T:
        """The value stored under `name`, computed first if it is missing or damaged."""
        with _computing.setdefault(self.path(name), threading.Lock()):
            if self.exists(name):
                try:
                    return self.load(name, kind)
                except Damaged as damage:
                    log.warning("%s It is computed again.", damage)
            value = compute()
            self.write(name, pack(value))
            return value

    def shared[T](self, name: str, kind: type[T]) -> T:
        """A value that is named by its content, read once for all the jobs of this process."""
        with _computing.setdefault(self.path(name), threading.Lock()):
            return _loaded(self, name, kind)  # type: ignore[arg-type]

    @property
    def _remote(self) -> fsspec.AbstractFileSystem | None:
        return None if self.local else self.fs

    @contextmanager
    def _naming_damage(self, name: str) -> Iterator[None]:
        """The libraries' own messages name no file, and may quote what it holds."""
        place = redact(f"{self.url.rstrip('/')}/{name}")
        try:
            yield
        except FileNotFoundError:
            raise Damaged(f"{place} is missing.") from None
        except Damaged, pa.ArrowInvalid, json.JSONDecodeError, UnicodeDecodeError:
            raise Damaged(f"{place} is damaged.") from None
        except OSError as error:
            # Arrow reports a bad page as a bare OSError. Those of the system and the network have a number.
            if type(error) is OSError and error.errno is None:
                raise Damaged(f"{place} is damaged.") from None
            raise


def clear_memory() -> None:
    """Drop what `Store.shared` holds in this process."""
    _loaded.cache_clear()


@lru_cache(maxsize=12)
def _loaded(store: Store, name: str, kind: type) -> Any:
    return store.load(name, kind)


def step_name(step: str, *inputs: Any) -> str:
    """Where a pure step's result is cached: by all that it reads, and the code that reads it."""
    return f"cache/{step}/{digest(code_version(), *inputs)}"


@cache
def code_version() -> str:
    """A name for the code and libraries that compute steps. Comments and docstrings do not change it."""
    package = Path(__file__).parent
    files = [package / "ids.py", package / "packing.py"]
    for folder in COMPUTING_FOLDERS:
        files += sorted((package / folder).rglob("*.py"))
    libraries = [version(name) for name in COMPUTING_LIBRARIES]
    return digest([_statements(file) for file in files], libraries)


def _statements(file: Path) -> list[str]:
    """The lines of a source file that can change what it computes."""
    source = _DOCSTRING.sub("", file.read_text("utf-8"))
    lines = (_COMMENT.sub("", line) for line in source.splitlines())
    return [line for line in lines if line.strip()]
