"""Things that a student may have any number of: majors, test scores, overrides."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa

from pipeline.ids import distinct, positions
from pipeline.kernels.products import Rows, offsets, owners


@dataclass(frozen=True)
class Facts:
    """For each student, some names, each with a number: a test with its score, a major with its year."""

    indptr: np.ndarray
    """Student s has the entries from `indptr[s]` up to `indptr[s + 1]`."""
    names: pa.Array
    code: np.ndarray
    """Each entry's position in `names`. A student has a name once."""
    number: np.ndarray
    """NaN where there is none."""

    @classmethod
    def collect(
        cls,
        students: pa.Array,
        student_id: pa.Array | pa.ChunkedArray,
        name: pa.Array | pa.ChunkedArray,
        number: np.ndarray | None = None,
        names: pa.Array | None = None,
    ) -> Self:
        """From a table's columns. Names outside `names` are left out, and a name's highest number stays."""
        if names is None:
            names = distinct([name])
        if number is None:
            number = np.full(len(name), np.nan)
        student = positions(student_id, students)
        code = positions(name, names)
        known = (student >= 0) & (code >= 0)

        pairs, pair = np.unique(student[known].astype(np.int64) << 32 | code[known], return_inverse=True)
        highest = np.full(len(pairs), np.nan, np.float32)
        np.fmax.at(highest, pair, number[known].astype(np.float32))
        indptr = offsets(np.bincount(pairs >> 32, minlength=len(students)))
        return cls(indptr, names, (pairs & 0xFFFFFFFF).astype(np.int32), highest)

    @classmethod
    def none(cls, students: int) -> Self:
        indptr = np.zeros(students + 1, np.int32)
        return cls(indptr, pa.array([], pa.string()), np.empty(0, np.int32), np.empty(0, np.float32))

    @cached_property
    def student(self) -> np.ndarray:
        """Whose each entry is."""
        return owners(self.indptr)

    def of(self, student: int) -> list[str]:
        """One student's names."""
        return self.names.take(self.code[self.indptr[student] : self.indptr[student + 1]]).to_pylist()

    def rows(self) -> Rows:
        """Students by names: 1 where the student has the name."""
        return Rows(self.indptr, self.code, np.ones(len(self.code), np.float32))

    def padded(self, renumbered: np.ndarray) -> np.ndarray:
        """Students by places: the names that each has, as `renumbered` numbers them, then -1."""
        places = np.arange(len(self.code)) - self.indptr[self.student]
        table = np.full((len(self.indptr) - 1, places.max(initial=0) + 1), -1, np.int32)
        table[self.student, places] = renumbered[self.code]
        return table

    def having(self, wanted: np.ndarray) -> np.ndarray:
        """Whether each student has any of the names that `wanted` marks."""
        found = np.zeros(len(self.indptr) - 1, bool)
        found[self.student[wanted[self.code]]] = True
        return found

    def __getitem__(self, students: slice | np.ndarray) -> Self:
        indptr, entries = entries_of(self.indptr, students)
        return type(self)(indptr, self.names, self.code[entries], self.number[entries])


def entries_of(indptr: np.ndarray, students: slice | np.ndarray) -> tuple[np.ndarray, slice | np.ndarray]:
    """The `indptr` of some of the students, and where their entries lie among everyone's."""
    if isinstance(students, slice):
        start, stop, _ = students.indices(len(indptr) - 1)
        theirs = indptr[start : stop + 1]
        return theirs - theirs[0], slice(theirs[0], theirs[-1])
    starts = indptr[:-1][students]
    lengths = indptr[1:][students] - starts
    theirs = offsets(lengths)
    return theirs, np.repeat(starts - theirs[:-1], lengths) + np.arange(theirs[-1])
