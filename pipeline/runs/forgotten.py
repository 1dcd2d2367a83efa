"""Students who asked to be forgotten, as keyed hashes: enough to recognise an ID, and not to list them."""

import hmac
from collections.abc import Iterable
from secrets import token_hex

import numpy as np
import pyarrow as pa
from pydantic import BaseModel, ValidationError

from pipeline.errors import BadInput, Damaged, check_format
from pipeline.runs.events import ForgottenChanged
from pipeline.runs.journal import FORMAT
from pipeline.runs.workspace import Workspace

KEY = "forgotten/key"
HASHES = "forgotten/hashes.json"
REMEDY = "Restore it from a backup. If there is none, delete forgotten/, and forget those students again."


class Hashes(BaseModel, frozen=True):
    format: int = FORMAT
    revision: int = 0
    key_check: str = ""
    students: list[str] = []
    unpadded: list[str] = []
    """Of the IDs that begin with zeros, without those. A spreadsheet drops them."""


class Forgotten:
    def __init__(self, workspace: Workspace, may_start_afresh: bool = False) -> None:
        """Raises `BadInput` if forgotten students could come back. Only `forget` may start afresh."""
        self.workspace = workspace
        files = workspace.files
        self.key = files.read(KEY).strip() if files.exists(KEY) else b""
        self.hashes = self._read_hashes()
        changed = workspace.journal.latest(ForgottenChanged)
        self.expected_revision = changed.revision if changed else 0
        if self.hashes.key_check and self.hashes.key_check != self._hash(""):
            raise self._lost(KEY, "missing or changed")
        is_deleted = not self.key and not self.hashes.key_check
        if self.hashes.revision < self.expected_revision and not (is_deleted and may_start_afresh):
            raise self._lost(HASHES, "missing or out of date")

    def among(self, ids: pa.Array) -> np.ndarray:
        """Which of the IDs, all those of one source, are of forgotten students."""
        if not self.hashes.students:
            return np.zeros(len(ids), bool)
        texts = ids.fill_null("").to_pylist()
        known = set(self.hashes.students)
        if not any(text.startswith("0") for text in texts):
            known.update(self.hashes.unpadded)
        return np.array([self._hash(text) in known for text in texts], bool)

    def holds(self, student_id: str) -> bool:
        return self._hash(student_id) in self.hashes.students

    def add(self, ids: list[str]) -> None:
        if not self.key:
            self.key = token_hex(32).encode()
            self.workspace.files.write(KEY, self.key)
        students = {*self.hashes.students, *map(self._hash, ids)}
        self._write(students, {*self.hashes.unpadded, *self._unpadded(ids)})

    def remove(self, ids: list[str]) -> None:
        students = set(self.hashes.students) - set(map(self._hash, ids))
        self._write(students, set(self.hashes.unpadded) - self._unpadded(ids))

    def _write(self, students: Iterable[str], unpadded: Iterable[str]) -> None:
        self.expected_revision = max(self.hashes.revision, self.expected_revision) + 1
        self.hashes = Hashes(
            revision=self.expected_revision,
            key_check=self._hash(""),
            students=sorted(students),
            unpadded=sorted(unpadded),
        )
        self.workspace.files.write_json(HASHES, self.hashes.model_dump())
        self.workspace.journal.record(ForgottenChanged(revision=self.hashes.revision))

    def _read_hashes(self) -> Hashes:
        try:
            hashes = Hashes.model_validate(self.workspace.files.read_json(HASHES, {}))
        except Damaged, ValidationError:
            raise self._lost(HASHES, "damaged") from None
        check_format(HASHES, hashes.format, FORMAT)
        return hashes

    def _lost(self, name: str, state: str) -> BadInput:
        path = self.workspace.files.path(name)
        return BadInput(f"{path} is {state}, so forgotten students would come back. {REMEDY}")

    def _unpadded(self, ids: list[str]) -> set[str]:
        return {self._hash(text.lstrip("0") or "0") for text in ids if text.startswith("0")}

    def _hash(self, text: str) -> str:
        return hmac.digest(self.key, text.encode(), "sha256").hex()
