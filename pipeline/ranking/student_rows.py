"""Results that hold a row for each student, with the students' IDs beside them."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array, vstack


@dataclass(frozen=True)
class StudentRows:
    """Every array or sparse matrix of a subclass has a row for each ID. Other fields hold for all rows."""

    ids: pa.Array

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, students: slice | np.ndarray) -> Self:
        ids = self.ids[students] if isinstance(students, slice) else self.ids.take(students)
        chosen = {name: rows[students] for name, rows in self.arrays().items()}
        return replace(self, ids=ids, **chosen)

    @classmethod
    def join(cls, blocks: Sequence[Self]) -> Self:
        """One or more blocks of students, one after another."""
        joined: dict[str, Any] = {}
        for name, first in blocks[0].arrays().items():
            parts = [getattr(block, name) for block in blocks]
            joined[name] = np.concatenate(parts) if isinstance(first, np.ndarray) else vstack(parts, "csr")
        ids = pa.concat_arrays([block.ids for block in blocks])
        return replace(blocks[0], ids=ids, **joined)

    def check_students(self, ids: pa.Array) -> None:
        """Refuse to be paired with other students, or with the same ones in another order."""
        if not self.ids.equals(ids):
            raise ValueError(f"The {type(self).__name__} are for other students than those given.")

    def arrays(self) -> dict[str, Any]:
        """The fields that have a row for each student."""
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: value for name, value in values.items() if isinstance(value, np.ndarray | csr_array)}


def at_items(matrix: np.ndarray | csr_array, items: np.ndarray) -> np.ndarray:
    """From a matrix of students by items, the cell of each student's items. It is 0 for an item of -1."""
    cells = np.zeros(items.shape, matrix.dtype)
    student, place = np.nonzero(items >= 0)
    if len(student):
        cells[student, place] = matrix[student, items[student, place]]
    return cells


def pair_keys(student: np.ndarray, item: np.ndarray) -> np.ndarray:
    """One number for each pair of a student and an item."""
    return student.astype(np.int64) << 32 | item
