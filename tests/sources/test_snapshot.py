import json
from datetime import date

import numpy as np
import pyarrow as pa
import pytest

from pipeline.data.coded import row_keys
from pipeline.data.schema import conform
from pipeline.data.snapshot import Snapshot
from pipeline.errors import BadInput
from pipeline.store import Store

ROWS = pa.table(
    {
        "student_id": ["b", "a", "a"],
        "course_id": ["x", "y", "x"],
        "enrolled_at": [None, date(2026, 1, 5), None],
    }
)
COURSES = pa.table({"course_id": ["x", "y"]})
SNAPSHOT = Snapshot.of({"enrollments": ROWS, "courses": COURSES})


def test_the_digest_follows_content_alone():
    again = pa.concat_tables([ROWS[2:], ROWS[:0], ROWS])
    assert Snapshot.of({"courses": COURSES, "enrollments": again, "majors": pa.table({})}) == SNAPSHOT
    swapped = ROWS.set_column(0, "student_id", pa.array(["a", "b", "a"]))
    assert Snapshot.of({"enrollments": swapped, "courses": COURSES}).digest != SNAPSHOT.digest


def test_row_keys_order_rows_however_wide_they_are():
    columns = np.random.default_rng(0).choice([-1, 0, 2**30], (8, 500))
    assert np.array_equal(np.argsort(row_keys(columns), kind="stable"), np.lexsort(columns[::-1]))


def test_saving_and_loading(tmp_path):
    store = Store(str(tmp_path))
    SNAPSHOT.save(store)
    assert Snapshot.load(store, SNAPSHOT.digest) == SNAPSHOT
    some = Snapshot.load(store, SNAPSHOT.digest, students=["b"])
    assert some.tables == {
        "enrollments": conform("enrollments", ROWS[:1]),
        "courses": conform("courses", COURSES),
    }

    store.write_json(f"snapshots/{SNAPSHOT.digest}/manifest.json", {"format": 99})
    with pytest.raises(BadInput, match="Upgrade"):
        Snapshot.load(store, SNAPSHOT.digest)


def test_saving_again_mends_a_damaged_snapshot(tmp_path):
    store = Store(str(tmp_path))
    SNAPSHOT.save(store)
    (tmp_path / "snapshots" / SNAPSHOT.digest / "courses.parquet").write_bytes(b"PAR1")
    SNAPSHOT.save(store)
    assert Snapshot.load(store, SNAPSHOT.digest) == SNAPSHOT


def test_records_are_json():
    records = json.loads(json.dumps(SNAPSHOT.records(["a", "new"])))
    assert [row.get("enrolled_at") for row in records["a"]["enrollments"]] == [None, "2026-01-05"]
    assert records["new"] == {"enrollments": []}
