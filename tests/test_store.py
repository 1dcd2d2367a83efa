"""Packing, and the cache of pure steps."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pytest
from scipy.sparse import csr_array

from pipeline.academics.grades import Grades
from pipeline.packing import digest, pack, unpack
from pipeline.store import Store


@dataclass(frozen=True)
class Parcel:
    arrays: dict[str, np.ndarray]
    matrices: list[csr_array]
    ids: pa.Array
    grades: Grades | None
    nothing: Grades | None
    number: float


PARCEL = Parcel(
    {"turned": np.arange(6.0).reshape(2, 3).T, "empty": np.empty((0, 4), np.int8), "flags": np.array([True])},
    [csr_array(np.eye(2, 5, dtype=np.float32)), csr_array((3, 0))],
    pa.array(["007", "7", None, "数学"]),
    Grades(scale={"WF": "fail", "AB": 88}),
    None,
    np.float32(0.5),
)


def test_a_value_comes_back_as_it_was():
    back = unpack(Parcel, pack(PARCEL))
    for name, array in PARCEL.arrays.items():
        np.testing.assert_array_equal(back.arrays[name], array, strict=True)
    for found, matrix in zip(back.matrices, PARCEL.matrices, strict=True):
        np.testing.assert_array_equal(found.toarray(), matrix.toarray(), strict=True)
    assert (back.ids, back.grades, back.nothing, back.number) == (PARCEL.ids, PARCEL.grades, None, 0.5)
    assert digest(back) == digest(PARCEL)


def test_digests_tell_content_shape_and_type_apart():
    zeros = np.zeros(4, np.int32)
    values = [zeros, zeros + 1, zeros.reshape(2, 2), zeros.astype(np.float32), [zeros[:1], zeros[1:]]]
    values += [
        [zeros[:3], zeros[3:]],
        PARCEL,
        replace(PARCEL, grades=Grades()),
        replace(PARCEL, ids=PARCEL.ids[1:]),
    ]
    assert len(set(map(digest, values))) == len(values)


def test_a_step_is_computed_once_whoever_asks(tmp_path):
    calls = []

    def ask(_):
        return (
            Store(str(tmp_path))
            .keep("cache/step", np.ndarray, lambda: calls.append(1) or np.arange(3))
            .tolist()
        )

    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(ask, range(8))) == [[0, 1, 2]] * 8
    assert calls == [1]


def test_a_failed_write_leaves_the_old_file_alone(tmp_path):
    store = Store(str(tmp_path))
    store.write("file", b"old")
    with pytest.raises(ZeroDivisionError), store.writing("file") as file:
        file.write(b"half")
        raise ZeroDivisionError
    assert [(path.name, path.read_bytes()) for path in tmp_path.iterdir()] == [("file", b"old")]
