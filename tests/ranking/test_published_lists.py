"""The independent checker against the demo's published tables, and against every model on a demo source."""

import pyarrow.parquet as pq
import pytest

from pipeline.demo import generate
from pipeline.models.registry import MODELS
from tests.checker import CATALOGUES, Checker, coming_term, demo_checker
from tests.worlds import TODAY, World, recipe, took


@pytest.fixture(scope="module")
def checker(demo_night):
    return demo_checker(demo_night)


def table(workdir, name):
    return pq.read_table(workdir / "tables" / "current" / f"{name}.parquet").to_pylist()


@pytest.mark.parametrize("target", CATALOGUES)
def test_the_demo_night_is_eligible_complete_and_truthful(demo_night, checker, target):
    published = table(demo_night, f"{target}_recommendations")
    assert checker.list_faults(published, target, 10) == []
    assert checker.reason_faults(published, target) == []
    assert {row["term_id"] for row in published} == {checker.term}
    active = [student for student, row in checker.students.items() if row["active"]]
    counts = {student: len(checker.eligible(student, target)) for student in active}
    short = {
        row["student_id"]: row["listed"]
        for row in table(demo_night, "short_lists")
        if row["target"] == target
    }
    assert short == {student: count for student, count in counts.items() if count < 10}


def test_the_checker_notices_spoiled_rows(demo_night, checker):
    published = table(demo_night, "course_recommendations")
    row = next(row for row in published if row["conditional"] and row["because_of"])
    own = [other for other in published if other["student_id"] == row["student_id"]]
    barred = min(checker.items["course"].keys() - checker.eligible(row["student_id"], "course").keys())
    for change in ({"conditional": False}, {"course_id": barred}, {"rank": 99}):
        faults = checker.list_faults(
            [other | change if other is row else other for other in own], "course", 10
        )
        assert row["student_id"] in dict(faults)
    assert checker.reason_faults([row | {"reason_code": "retake", "because_of": barred}], "course")


@pytest.fixture(scope="module")
def university():
    rows = {name: part.to_pylist() for name, part in generate(500, 80, 1, TODAY).items()}
    gone = {row["student_id"] for row in rows["students"] if row["opt_out"]}
    rows = {name: [row for row in part if row.get("student_id") not in gone] for name, part in rows.items()}
    return World(rows), Checker(rows, TODAY, coming_term(rows, TODAY))


@pytest.mark.parametrize("target", CATALOGUES)
@pytest.mark.parametrize("model", [name for name in MODELS if recipe(name).publishable])
def test_every_model_is_eligible_complete_and_truthful(university, model, target):
    world, checker = university
    if MODELS[model].lacks(world.data, target):
        assert (model, target) == ("transitions", "major")
        return
    published = world.published(model, target)
    assert checker.list_faults(published, target, 10) == []
    assert checker.reason_faults(published, target) == []


@pytest.mark.parametrize(
    ("model", "code"), [("itemknn", "taken_together"), ("transitions", "taken_after"), ("popular", "popular")]
)
@pytest.mark.parametrize("others", [9, 11])
def test_a_reason_never_rests_on_fewer_than_ten_others(model, code, others):
    enrollments = [
        took(f"s{n}", course, sequence=step) for n in range(others) for step, course in enumerate("AB")
    ]
    # The reader failed B, so they are among those who chose it and it is open to them.
    enrollments += [took("reader", "A", sequence=0), took("reader", "B", grade="F", sequence=1)]
    [row] = World({"enrollments": enrollments}).published(model)
    assert row["reason_code"] == (code if others > 10 else "available")
