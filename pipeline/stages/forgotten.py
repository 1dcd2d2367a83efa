"""Students who asked to be forgotten, as keyed hashes: enough to recognise an ID, and not to list them."""

import hmac
from collections.abc import Iterable
from pathlib import Path
from secrets import token_hex

import numpy as np
import pyarrow as pa

from pipeline.errors import BadInput
from pipeline.stages.night import Record
from pipeline.store import Store

KEY, HASHES = "forgotten/key", "forgotten/hashes.json"


class Hashes(Record, frozen=True):
    key_check: str
    students: list[str]
    erased: bool
    """False while the store may still hold some of them."""


class Forgotten:
    """Kept in the work folder, since people take the store for a cache and delete it."""

    def __init__(self, workdir: Path) -> None:
        self.folder = Store(str(workdir))
        self.hashes = Hashes.read(self.folder, HASHES)
        self.key = self.folder.read(KEY).strip() if self.folder.exists(KEY) else b""
        if self.hashes and self.hashes.key_check != self._hash(""):
            raise BadInput(
                f"{self.folder.path(KEY)} is missing or changed, so forgotten students would come back. "
                "Restore it from a backup."
            )

    @property
    def pending(self) -> bool:
        return self.hashes is not None and not self.hashes.erased

    def among(self, ids: pa.Array) -> np.ndarray:
        if self.hashes is None:
            return np.zeros(len(ids), bool)
        known = set(self.hashes.students)
        return np.array([text is not None and self._hash(text) in known for text in ids.to_pylist()], bool)

    def record(self, ids: Iterable[str], erased: bool) -> None:
        if not self.key:
            self.key = token_hex(32).encode()
            self.folder.write(KEY, self.key)
        students = {*(self.hashes.students if self.hashes else ()), *map(self._hash, ids)}
        self.hashes = Hashes(key_check=self._hash(""), students=sorted(students), erased=erased)
        self.hashes.write(self.folder, HASHES)

    def _hash(self, text: str) -> str:
        return hmac.digest(self.key, text.encode(), "sha256").hex()
