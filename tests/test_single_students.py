"""`records`, the registered model and `explain`, on the demo night."""

import json
import shutil
import subprocess
import sys

import pyarrow.parquet as pq
import pytest

from pipeline.errors import BadInput
from pipeline.tracking.bundle import ABOUT, Bundle
from tests.checker import CATALOGUES, demo_checker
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


@pytest.fixture(scope="module")
def checker(demo_night):
    return demo_checker(demo_night)


def test_the_champions_in_a_fresh_process_return_the_published_lists(demo_night, checker, tmp_path):
    students = sorted(checker.students)[::3]
    records, _ = command("records", *students, "--workdir", demo_night)
    uri = f"sqlite:///{shutil.copy(demo_night / 'mlflow' / 'mlflow.db', tmp_path)}"
    done = subprocess.run(
        [sys.executable, "-c", PREDICT, uri, *CATALOGUES],
        input=records,
        text=True,
        capture_output=True,
        cwd=tmp_path,
    )
    assert done.returncode == 0, done.stderr
    for target in CATALOGUES:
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
        ('{"enrollments": [{"course_id": "A", "status": "done"}]}', "status"),
        ('{"enrollments": [{"course_id": "A", "enrolled_at": "yesterday"}]}', "enrolled_at"),
        ('{"enrollments": [{"course_id": "A", "grade": "great"}]}', "grade"),
        ('{"enrollments": [{"course_id": "A", "sequence": 99999999999999999999}]}', "sequence"),
        ('{"students": [{"gpa": NaN}]}', "gpa"),
        pytest.param(" " * 5_000_001, "limit", id="too long"),
    ],
)
def test_a_malformed_record_is_refused_without_naming_the_student(bundle, record, message):
    with pytest.raises(BadInput, match=message) as error:
        bundle.answer(["first-student", "second-student"], ["{}", record])
    assert "-student" not in str(error.value)


@pytest.fixture(scope="module")
def explain(demo_night):
    return lambda *arguments, status=0: "".join(
        command("explain", *arguments, "--workdir", demo_night, status=status)
    )


def test_explain_shows_the_published_lists(demo_night, explain):
    row = next(row for row in published(demo_night) if row["conditional"])
    lines = explain(row["student_id"]).splitlines()
    for target in CATALOGUES:
        for own in (own for own in published(demo_night, target) if own["student_id"] == row["student_id"]):
            assert any(own[f"{target}_id"] in line and own["reason"] in line for line in lines)
    answer = explain(row["student_id"], row["course_id"])
    assert f"rank {row['rank']}: {row['reason']}" in answer
    assert "conditional" in answer


def test_explain_says_why_not(demo_night, checker, explain):
    lists = published(demo_night)
    student = next(row["student_id"] for row in lists if row["conditional"])
    eligible = checker.eligible(student, "course").keys()
    taken = {course for course, outcome, _ in checker.attempts["course"][student] if outcome == "passed"}
    touched = {same for course, *_ in checker.attempts["course"][student] for same in checker.same[course]}
    active = {course for course, row in checker.items["course"].items() if row["active"]} - touched
    offered = {row["course_id"] for row in checker.rows["offerings"] if row["term_id"] == checker.term}
    unprepared = checker.open["course"] - touched - eligible
    cases = {
        "already in the student's record": {
            c for c in taken if not checker.items["course"][c].get("repeatable")
        },
        "not offered": active - offered,
        "full": active & offered - checker.open["course"],
        "prerequisite is not met": unprepared,
        "is eligible, but": eligible - {row["course_id"] for row in lists if row["student_id"] == student},
    }
    for words, courses in cases.items():
        assert words in explain(student, min(courses))
    needs = [
        rule["required_course_id"] for group in checker.groups[min(unprepared)].values() for rule in group
    ]
    assert any(course in explain(student, min(unprepared)) for course in needs)


def test_explain_for_those_with_no_list(checker, explain):
    inactive = next(student for student, row in checker.students.items() if not row["active"])
    opted_out = next(row["student_id"] for row in checker.rows["students"] if row["opt_out"])
    assert "not active" in explain(inactive)
    assert "no course, activity or major" in explain(inactive, "nothing", status=2)
    assert opted_out not in explain(opted_out, status=2)
