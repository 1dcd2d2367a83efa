"""Columns as small integers, so that text is handled once per distinct value and rows sort as numbers."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc


@dataclass(frozen=True)
class Coded:
    """A column as its distinct values, and a code for each row."""

    codes: np.ndarray
    """Each row's position in `values`; -1 for null."""
    values: pa.Array
    """Distinct and sorted, so codes compare as their values do. Some may be unused."""

    @classmethod
    def of(cls, column: pa.Array | pa.ChunkedArray) -> Coded:
        """The column, coded, with no unused value."""
        encoded = pc.dictionary_encode(column)
        if isinstance(encoded, pa.ChunkedArray):
            encoded = encoded.combine_chunks()
        order = np.asarray(pc.sort_indices(encoded.dictionary))
        rank = np.full(len(order) + 1, -1, np.int32)  # The last is for null.
        rank[order] = np.arange(len(order))
        coded = cls(rank[np.asarray(encoded.indices.fill_null(-1))], encoded.dictionary.take(order))
        return coded.compact() if pa.types.is_dictionary(column.type) else coded

    @classmethod
    def constant(cls, value: object, rows: int, kind: pa.DataType) -> Coded:
        """A column with one value in every row."""
        return cls.of(pa.array([value], kind)).take(np.zeros(rows, np.int8))

    def spread(self, per_value: Sequence | np.ndarray | pa.Array, null: object = False) -> np.ndarray:
        """Something known of each value, for each row."""
        known = np.asarray(per_value) if len(per_value) else np.array([], np.asarray(null).dtype)
        return np.append(known, np.array([null], known.dtype))[self.codes]

    def recode(self, values: pa.Array) -> Coded:
        """With each value replaced by its counterpart; these may repeat or be null."""
        inner = Coded.of(values)
        return Coded(self.spread(inner.codes, -1), inner.values)

    def take(self, rows: np.ndarray) -> Coded:
        """The rows at these positions, or under this mask."""
        return Coded(self.codes[rows], self.values)

    def emptied(self, rows: np.ndarray) -> Coded:
        """With null in the rows under this mask."""
        return Coded(np.where(rows, -1, self.codes), self.values).compact() if rows.any() else self

    def among(self, values: pa.Array) -> np.ndarray:
        """Which rows hold one of the values."""
        return self.spread(pc.is_in(self.values, value_set=values))

    def compact(self) -> Coded:
        """Without unused values."""
        used = np.zeros(len(self.values) + 1, bool)
        used[self.codes] = True
        used = used[:-1]
        if used.all():
            return self
        return Coded(self.spread(np.cumsum(used, dtype=np.int32) - 1, -1), self.values.filter(used))

    def decode(self) -> pa.Array:
        """The column as Arrow holds it."""
        return self.as_dictionary().dictionary_decode()

    def as_dictionary(self) -> pa.DictionaryArray:
        return pa.DictionaryArray.from_arrays(pa.array(self.codes, mask=self.codes < 0), self.values)


def row_keys(columns: Iterable[np.ndarray]) -> np.ndarray:
    """One integer a row that orders and tells rows apart as the columns of codes do, left to right."""
    first, *others = columns
    key = first.astype(np.int64) + 1
    for codes in others:
        size = int(codes.max(initial=-1)) + 2
        if size == 1:  # The column is empty.
            continue
        if int(key.max()) >= 2**62 // size:  # Renumber the keys before they overflow.
            key = np.unique(key, return_inverse=True)[1]
        key *= size
        key += codes
        key += 1
    return key


def runs(key: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows in key order, and where in that order each distinct key starts."""
    # An extract is sorted once and then stays sorted through every later step.
    order = np.arange(len(key)) if np.all(key[1:] >= key[:-1]) else np.argsort(key)
    ordered = key[order]
    return order, np.flatnonzero(np.append(len(key) > 0, ordered[1:] != ordered[:-1]))


def distinct_rows(columns: Iterable[np.ndarray]) -> np.ndarray:
    """The position of one row for each combination of codes, in their order."""
    order, starts = runs(row_keys(columns))
    return order[starts]


def spread_runs(per_run: np.ndarray, starts: np.ndarray, rows: int) -> np.ndarray:
    """Something known of each run, for each of its rows."""
    return np.repeat(per_run, np.diff(starts, append=rows))
