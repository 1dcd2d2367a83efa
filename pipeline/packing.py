"""Typed values to bytes and back, without pickle.

A value is a tree of dataclasses, settings, lists, dicts, scalars, arrays, sparse matrices and Arrow
data. The bytes are one safetensors file. They name fields and never classes, so loading runs no
stored code, and the reader says which type it expects.
"""

import dataclasses
import json
from functools import cache
from hashlib import sha256
from types import NoneType, UnionType
from typing import Any, TypeVar, get_args, get_origin, get_type_hints

import numpy as np
import pyarrow as pa
import safetensors.numpy
from pydantic import BaseModel
from scipy.sparse import csr_array

T = TypeVar("T")
_hints = cache(get_type_hints)


def pack(value: Any) -> bytes:
    arrays: dict[str, np.ndarray] = {}
    tree = json.dumps(_flatten(value, arrays))
    return safetensors.numpy.save({**arrays, "tree": np.frombuffer(tree.encode(), np.uint8)})


def unpack(kind: type[T], data: bytes) -> T:
    arrays = safetensors.numpy.load(data)
    return _rebuild(kind, json.loads(arrays["tree"].tobytes()), arrays)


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


def _rebuild(kind: Any, tree: Any, arrays: dict[str, np.ndarray]) -> Any:
    origin, parts = get_origin(kind), get_args(kind)
    if tree is None:
        return None
    if origin is UnionType:
        return _rebuild(next(part for part in parts if part is not NoneType), tree, arrays)
    if origin is dict:
        return {name: _rebuild(parts[1], part, arrays) for name, part in tree.items()}
    if origin is list:
        return [_rebuild(parts[0], part, arrays) for part in tree]
    if kind is np.ndarray:
        return arrays[tree]
    if kind is csr_array:
        return csr_array(tuple(arrays[name] for name in tree[:3]), shape=tuple(tree[3]))
    if kind is pa.Array:
        return pa.array(tree, pa.string())
    if isinstance(kind, type) and issubclass(kind, BaseModel):
        return kind.model_validate(tree)
    if isinstance(kind, type) and dataclasses.is_dataclass(kind):
        return kind(**{name: _rebuild(_hints(kind)[name], part, arrays) for name, part in tree.items()})
    return tree
