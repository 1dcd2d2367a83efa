"""Typed values to bytes and back, without pickle.

A value is a tree of dataclasses, settings, lists, dicts, scalars, arrays, sparse matrices and Arrow
data. The bytes are one safetensors file. They name fields and never classes, so loading runs no
stored code, and the reader says which type it expects.
"""

import dataclasses
import json
from collections.abc import Callable, Mapping
from functools import cache
from hashlib import sha256
from types import NoneType, UnionType
from typing import Any, get_args, get_origin, get_type_hints
from zlib import crc32

import numpy as np
import pyarrow as pa
import safetensors.numpy
from pydantic import BaseModel
from safetensors import SafetensorError
from scipy.sparse import csr_array

from pipeline.errors import Damaged

Read = Callable[[Any, Any], Any]
"""Given a type and a stored field, returns the field's value."""
Upgrade = Callable[[dict[str, Any], Read], dict[str, Any]]
"""Given a dataclass's stored fields, returns today's. Each is either still as stored, or a finished value."""
_hints = cache(get_type_hints)


def pack(value: Any) -> bytes:
    arrays: dict[str, np.ndarray] = {}
    tree = json.dumps(_flatten(value, arrays))
    arrays["tree"] = np.frombuffer(tree.encode(), np.uint8)
    arrays["checksum"] = np.array([_checksum(arrays)], np.uint32)
    return safetensors.numpy.save(arrays)


def unpack[T](kind: type[T], data: bytes, upgrades: Mapping[type, Upgrade] | None = None) -> T:
    """`upgrades` turns the fields that an earlier release stored into today's, class by class."""
    arrays = checked_arrays(data)
    tree = json.loads(arrays["tree"].tobytes())
    return _Reader(arrays, upgrades or {}).read(kind, tree)


def checked_arrays(data: bytes) -> dict[str, np.ndarray]:
    """The arrays in packed bytes. Raises `Damaged` unless they are as they were written."""
    try:
        arrays = safetensors.numpy.load(data)
    except SafetensorError:
        raise Damaged("it is cut short or overwritten") from None
    written = arrays.pop("checksum", None)
    if written is not None and written[0] != _checksum(arrays):
        raise Damaged("its checksum is wrong")
    return arrays


def _checksum(arrays: dict[str, np.ndarray]) -> int:
    checksum = 0
    for name, array in sorted(arrays.items()):
        checksum = crc32(f"{name}{array.dtype}{array.shape}".encode(), checksum)
        checksum = crc32(array.data, checksum)
    return checksum


def digest(*values: Any) -> str:
    """A name for the content of anything that can be packed."""
    arrays: dict[str, np.ndarray] = {}
    hashed = sha256(json.dumps(_flatten(values, arrays)).encode())
    for array in arrays.values():
        hashed.update(f"{array.dtype}{array.shape}".encode())
        hashed.update(array.data)
    return hashed.hexdigest()[:24]


def _flatten(value: Any, arrays: dict[str, np.ndarray]) -> Any:
    match value:
        case np.ndarray():
            name = str(len(arrays))
            arrays[name] = np.ascontiguousarray(value)
            return name
        case np.generic():
            return value.item()
        case csr_array():
            return _flatten([value.data, value.indices, value.indptr, value.shape], arrays)
        case pa.Array():
            return value.to_pylist()
        case BaseModel():
            return value.model_dump(mode="json")
        case dict():
            return {name: _flatten(part, arrays) for name, part in value.items()}
        case list() | tuple():
            return [_flatten(part, arrays) for part in value]
    if dataclasses.is_dataclass(value):
        return {
            field.name: _flatten(getattr(value, field.name), arrays) for field in dataclasses.fields(value)
        }
    return value


@dataclasses.dataclass(frozen=True)
class _Reader:
    arrays: dict[str, np.ndarray]
    upgrades: Mapping[type, Upgrade]

    def read(self, kind: Any, stored: Any) -> Any:
        if not isinstance(stored, str | list | dict):
            # A number or None, or a finished value from an upgrade.
            return stored
        origin = get_origin(kind)
        parts = get_args(kind)
        if origin is UnionType:
            return self.read(next(part for part in parts if part is not NoneType), stored)
        if origin is dict:
            return {name: self.read(parts[1], part) for name, part in stored.items()}  # type: ignore[union-attr]
        if origin is list:
            return [self.read(parts[0], part) for part in stored]
        return self._read_class(kind, stored)

    def _read_class(self, kind: Any, stored: Any) -> Any:
        if kind is np.ndarray:
            return self.arrays[stored]
        if kind is csr_array:
            *names, shape = stored
            return csr_array(tuple(self.arrays[name] for name in names), shape=tuple(shape))
        if kind is pa.Array:
            return pa.array(stored, pa.string())
        if kind in self.upgrades:
            stored = self.upgrades[kind](stored, self.read)
        if isinstance(kind, type) and issubclass(kind, BaseModel):
            return kind.model_validate(stored)
        if isinstance(kind, type) and dataclasses.is_dataclass(kind):
            return kind(**{name: self.read(_hints(kind)[name], part) for name, part in stored.items()})
        return stored
