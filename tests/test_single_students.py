"""`records` and the registered model, on the demo night."""

import json
import os
import re
import shutil
import subprocess
import sys
from zipfile import ZipFile

import pyarrow.parquet as pq
import pytest

from pipeline.data.schema import TARGETS
from pipeline.errors import BadInput
from pipeline.tracking.bundle import ABOUT, Bundle
from tests.commands import command

PREDICT = """
import json, sys
import mlflow, pandas

mlflow.set_tracking_uri(sys.argv[1])
records = pandas.DataFrame(json.load(sys.stdin))
for target in sys.argv[2:]:
    answer = mlflow.pyfunc.load_model(f"models:/nextterm-{target}@champion").predict(records)
    answer.to_parquet(f"{target}.parquet")
"""


def published(workdir, target="course"):
    return pq.read_table(workdir / "tables" / "current" / f"{target}_recommendations.parquet").to_pylist()


@pytest.mark.parametrize("code", ["installed", pytest.param("its own", marks=pytest.mark.ops)])
def test_the_champions_in_a_fresh_process_return_the_published_lists(demo_night, tmp_path, code):
    if code == "its own":
        (tmp_path / "pipeline.py").write_text("raise SystemExit('This module is a user\\'s own.')")
    students = sorted({row["student_id"] for row in published(demo_night)})[::3]
    records, _ = command("records", *students, "--workdir", demo_night)
    uri = f"sqlite:///{shutil.copy(demo_night / 'mlflow' / 'mlflow.db', tmp_path)}"
    done = subprocess.run(
        [sys.executable, "-c", PREDICT, uri, *TARGETS],
        input=records,
        text=True,
        capture_output=True,
        cwd=tmp_path,
        env=os.environ | {"XDG_CACHE_HOME": str(tmp_path)},
    )
    assert done.returncode == 0, done.stderr
    for target in TARGETS:
        expected = [row for row in published(demo_night, target) if row["student_id"] in students]
        assert pq.read_table(tmp_path / f"{target}.parquet").to_pylist() == expected != []


@pytest.fixture(scope="module")
def bundle(demo_night):
    bundles = (Bundle.read(path.parent) for path in (demo_night / "mlflow").rglob(ABOUT))
    return next(
        b
        for b in bundles
        if (b.serving_model.target, b.serving_model.fitted_model.name) == ("course", "blend")
    )


def listed(bundle, record):
    return bundle.answer(["someone"], [json.dumps(record)])["course_id"].to_pylist()


def test_a_record_written_by_hand(bundle):
    first = listed(bundle, {})[0]
    tidy = {"enrollments": [{"course_id": first, "status": "in_progress"}], "students": [{"level": "2"}]}
    typed = {
        "enrollments": [{"course_id": first, "status": "In Progress", "grade": ""}],
        "students": [{"level": 2}],
    }
    assert listed(bundle, typed) == listed(bundle, tidy)
    assert len(listed(bundle, tidy)) == 10
    assert first not in listed(bundle, tidy)
    assert first not in listed(bundle, {"enrollments": [{"course_id": f" {first} ", "grade": 85}]})
    assert (
        listed(bundle, {"students": [{"opt_out": True}]})
        == listed(bundle, {"students": [{"active": False}]})
        == []
    )
    assert len(bundle.answer([], [])) == 0


@pytest.mark.parametrize(
    ("record", "message"),
    [
        ("{", "Record 2"),
        ("[]", "Record 2"),
        ('{"enrolments": []}', "Record 2: enrolments"),
        ('{"enrollments": [{"term_id": "T"}]}', "course_id"),
        ('{"enrollments": [{"course_id": "CS-101", "status": "done"}]}', "status"),
        ('{"enrollments": [{"course_id": "CS-101", "enrolled_at": "yesterday"}]}', "enrolled_at"),
        ('{"enrollments": [{"course_id": "CS-101", "grade": "great"}]}', "grade"),
        ('{"enrollments": [{"course_id": "CS-101", "sequence": 99999999999999999999}]}', "sequence"),
        ('{"students": [{"gpa": NaN}]}', "gpa"),
        ('{"students": [{}, {}]}', "Record 2: students"),
        ('{"overrides": [{"item_id": "CS-101", "action": "forbid"}]}', "action"),
        (
            '{"enrollments": [{"course_id": "CS101"}]}',
            "Record 2: .* no course 'CS101'. Did you mean 'CS-101'",
        ),
        ('{"enrollments": [{"course_id": "CS-101", "term_id": "2025 fall"}]}', "no term '2025 fall'"),
        ('{"overrides": [{"item_id": "CS101", "action": "deny"}]}', "no course 'CS101'"),
        ('{"participations": [{"activity_id": "nothing"}]}', "no activity"),
        ('{"declarations": [{"major_id": "nothing"}]}', "no major"),
        pytest.param(" " * 5_000_001, "limit", id="too long"),
    ],
)
def test_a_malformed_record_is_refused_without_naming_the_student(bundle, record, message):
    with pytest.raises(BadInput, match=message) as error:
        bundle.answer(["first-student", "second-student"], ["{}", record])
    assert "-student" not in str(error.value)


def test_a_record_may_pin_and_deny(bundle):
    first, *_, last = listed(bundle, {})
    overrides = [{"item_id": last, "action": "Pin"}, {"item_id": first, "action": "deny", "target": "course"}]
    changed = listed(bundle, {"overrides": overrides})
    assert changed[0] == last
    assert first not in changed


def test_a_model_carries_only_the_code_that_serves(bundle, tmp_path):
    bundle.write(tmp_path)
    [archive] = (tmp_path / "code").iterdir()
    with ZipFile(archive) as code:
        folders = {name.split("/")[1] for name in code.namelist()}
        sources = "".join(code.read(name).decode() for name in code.namelist())
    assert not re.search(r"^\s*(from|import) pipeline\b", sources, re.M)
    assert {"serving", "academics", "models"} <= folders
    assert not folders & {
        "cli",
        "runs",
        "sources",
        "publish",
        "monitoring",
        "demo",
        "migrations",
        "settings.py",
    }
