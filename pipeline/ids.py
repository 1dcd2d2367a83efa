"""IDs are text at the edges and positions inside."""

from collections.abc import Iterable
from hashlib import blake2b

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc


def distinct(columns: Iterable[pa.Array | pa.ChunkedArray]) -> pa.Array:
    """The IDs that the columns mention, sorted, so that ties broken by position are broken by ID."""
    of_each = [pc.unique(column).cast(pa.string()) for column in columns]
    found = pa.chunked_array(of_each, pa.string()).unique().drop_null()
    return found.take(pc.sort_indices(found))


def positions(column: pa.Array | pa.ChunkedArray, ids: pa.Array) -> np.ndarray:
    """Where each value stands in `ids`; -1 for nulls and strangers."""
    if pa.types.is_dictionary(column.type):
        encoded = column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
        of_values = np.append(positions(encoded.dictionary, ids), np.int32(-1))
        return of_values.take(np.asarray(encoded.indices.fill_null(-1)))
    return np.asarray(pc.index_in(column, value_set=ids).fill_null(-1))


def keys(ids: pa.Array) -> np.ndarray:
    """A 64-bit hash of each ID, which stays the same whoever else joins or leaves."""
    hashes = b"".join(blake2b(text.encode(), digest_size=8).digest() for text in ids.to_pylist())
    return np.frombuffer(hashes, "<u8").copy()


def draw(key: np.ndarray, salt: str) -> np.ndarray:
    """A number in [0, 1) for each key, independent between salts (SplitMix64's finaliser)."""
    mixed = key + keys(pa.array([salt]))
    mixed = (mixed ^ (mixed >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ (mixed >> 27)) * np.uint64(0x94D049BB133111EB)
    return ((mixed ^ (mixed >> 31)) >> 11) * 2.0**-53
