"""The independent checker against every model's lists for a demo source."""

import pytest

from pipeline.demo import generate
from pipeline.models.registry import MODELS
from tests.checker import CATALOGUES, Checker, rows_of
from tests.worlds import TODAY, World, recipe


@pytest.fixture(scope="module")
def university():
    rows = rows_of(generate(500, 80, 1, TODAY))
    gone = {row["student_id"] for row in rows["students"] if row["opt_out"]}
    rows = {name: [row for row in part if row.get("student_id") not in gone] for name, part in rows.items()}
    return World(rows), Checker(rows, TODAY)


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


def test_the_checker_notices_spoiled_rows(university):
    world, checker = university
    published = world.published("ease")
    row = next(row for row in published if row["conditional"] and row["because_of"])
    own = [other for other in published if other["student_id"] == row["student_id"]]
    barred = min(checker.items["course"].keys() - checker.eligible(row["student_id"], "course").keys())
    for change in ({"conditional": False}, {"course_id": barred}, {"rank": 99}):
        spoiled = [other | change if other is row else other for other in own]
        assert row["student_id"] in dict(checker.list_faults(spoiled, "course", 10))
    assert checker.reason_faults([row | {"reason_code": "retake", "because_of": barred}], "course")
