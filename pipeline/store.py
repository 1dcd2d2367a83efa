"""Files under one root, local or on object storage, and the cache of pure steps."""

import json
import os
import threading
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import IO, Any, TypeVar

import fsspec
import pyarrow as pa
import pyarrow.parquet as pq

from pipeline.packing import digest, pack, unpack

T = TypeVar("T")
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

    def remove(self, name: str) -> None:
        if self.exists(name):
            self.fs.rm(self.path(name), recursive=True)

    @contextmanager
    def writing(self, name: str) -> Iterator[IO[bytes]]:
        """A file that appears when the block ends well, and that other users cannot read."""
        if not self.local:
            with self.fs.open(self.path(name), "wb", autocommit=False) as upload:
                yield upload
            upload.commit()
            return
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

    def write(self, name: str, data: bytes) -> None:
        with self.writing(name) as file:
            file.write(data)

    def read(self, name: str) -> bytes:
        return bytes(self.fs.cat_file(self.path(name)))

    def write_json(self, name: str, value: Any) -> None:
        self.write(name, json.dumps(value, indent=2, ensure_ascii=False).encode())

    def read_json(self, name: str, default: Any = None) -> Any:
        return json.loads(self.read(name)) if self.exists(name) else default

    def write_table(self, name: str, table: pa.Table) -> None:
        with self.writing(name) as file:
            pq.write_table(table, file)

    def read_table(self, name: str, **options: Any) -> pa.Table:
        return pq.read_table(self.path(name), filesystem=None if self.local else self.fs, **options)

    def keep(self, name: str, kind: type[T], compute: Callable[[], T]) -> T:
        """The value stored under `name`, computed first if it is not there."""
        with _computing.setdefault(self.path(name), threading.Lock()):
            if not self.exists(name):
                self.write(name, pack(value := compute()))
                return value
        return unpack(kind, self.read(name))

    def shared(self, name: str, kind: type[T]) -> T:
        """A value that is named by its content, read once for all the jobs of this process."""
        with _computing.setdefault(self.path(name), threading.Lock()):
            return _loaded(self, name, kind)  # type: ignore[arg-type]


def clear_memory() -> None:
    """Drop what `Store.shared` holds in this process."""
    _loaded.cache_clear()


@lru_cache(maxsize=8)
def _loaded(store: Store, name: str, kind: type) -> Any:
    return unpack(kind, store.read(name))


def step_name(step: str, *inputs: Any) -> str:
    """Where a pure step's result is cached: by all that it reads, and the code that reads it."""
    return f"cache/{step}/{digest(code_version(), *inputs)}"


@cache
def code_version() -> str:
    root = Path(__file__).parent
    learning = ("kernels", "data", "academics", "datasets", "ranking", "models", "serving", "evaluation")
    files = sorted(path for part in learning for path in (root / part).rglob("*.py"))
    return digest([path.read_text("utf-8") for path in files])
