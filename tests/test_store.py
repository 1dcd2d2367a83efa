"""Packing, and the cache of pure steps."""

import ast
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from scipy.sparse import csr_array

from pipeline import store
from pipeline.academics.grades import Grades
from pipeline.packing import digest, pack, unpack
from pipeline.parallel import Pool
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
    folder = Store(str(tmp_path))
    folder.write("file", b"old")
    with pytest.raises(ZeroDivisionError), folder.writing("file") as file:
        file.write(b"half")
        raise ZeroDivisionError
    assert [(path.name, path.read_bytes()) for path in tmp_path.iterdir()] == [("file", b"old")]


def test_only_a_change_of_code_or_libraries_changes_the_code_version(tmp_path, monkeypatch):
    package = shutil.copytree(
        Path(store.__file__).parent, tmp_path / "pipeline", ignore=shutil.ignore_patterns("*.nb?")
    )
    monkeypatch.setattr(store, "__file__", str(package / "store.py"))
    version = store.code_version.__wrapped__
    first = version()
    ids = package / "ids.py"
    ids.write_text(ids.read_text().replace("IDs are text", "Reworded: IDs are text") + "\n# A comment.\n")
    assert version() == first
    ids.write_text(ids.read_text().replace(">> 30", ">> 29"))
    second = version()
    assert second != first
    monkeypatch.setattr(store, "version", lambda name: "99")
    assert version() != second


def test_the_code_version_leaves_out_docstrings_and_no_code():
    package = Path(store.__file__).parent
    for file in (file for folder in store.COMPUTING_FOLDERS for file in (package / folder).rglob("*.py")):
        kept = "\n".join(store._statements(file))
        names = {node.id for node in ast.walk(ast.parse(file.read_text())) if isinstance(node, ast.Name)}
        assert not [name for name in names if name not in kept], file
        assert '"""' not in kept, file


def test_jobs_start_in_order_and_their_results_keep_it():
    started = []
    jobs = [lambda number=number: started.append(number) or -number for number in range(25)]
    assert Pool(workers=1).map("jobs", jobs) == [-number for number in range(25)]
    assert started == list(range(25))
