"""Changing held-out rows changes nothing that a split learned: weights, tuned values, rerankers or lists."""

import random

import numpy as np
import pytest

from pipeline.models.blend import mixing
from pipeline.models.registry import MODELS
from pipeline.packing import digest
from tests.worlds import World, planted, recipe, took


@pytest.fixture(autouse=True)
def blend_keeps_its_mix(monkeypatch):
    """In this world one member ties with the mix. Were it used alone, no reranker would be compared."""
    monkeypatch.setattr(mixing, "CLEARLY", np.inf)


def source():
    rows, dice = planted(400, programs=True), random.Random(0)
    students = [row["student_id"] for row in rows["students"]]
    rows["students"] = [row | {"gpa": 3.0, "level": "2"} for row in rows["students"]]
    rows["majors"] = [{"major_id": f"m{n}"} for n in range(6)]
    rows["activities"] = [{"activity_id": f"club{n}"} for n in range(6)]
    rows["major_preferences"] = [
        {"student_id": student, "major_id": f"m{major}", "rank": rank}
        for student in students
        for rank, major in enumerate(dice.sample(range(6), 3), 1)
    ]
    rows["participations"] = [
        {"student_id": student, "activity_id": f"club{club}", "term_id": f"T{dice.randint(1, 5)}"}
        for student in students
        for club in dice.sample(range(6), 2)
    ]
    return rows


def hidden_pairs(rows, target, table):
    """Every pair that the fold would hide, whether or not the student chose it."""
    students, items = (World(rows).students, World(rows).items(target))
    world = World(
        rows | {table: [{"student_id": s, f"{target}_id": i, "rank": 1} for s in students for i in items]}
    )
    return world.pairs(world.training_set(target).hide("fold1").held, target)


def assert_same_is_learned(rows, changed, target, step):
    first, second = (World(each).training_set(target).hide(step) for each in (rows, changed))
    assert digest(first.held) != digest(second.held)
    for name, model in MODELS.items():
        if model.lacks(first.training_set.data, target):
            continue
        one, other = (recipe(name).fit(holdout.training_set) for holdout in (first, second))
        assert digest(one) == digest(other), name
        assert recipe(name).tuned(first.training_set) == recipe(name).tuned(second.training_set), name
        assert np.array_equal(first.lists(one, 5), second.lists(other, 5)), name
    if target == "course":
        assert recipe("blend").fit(first.training_set).rerankers.known


def test_a_course_fold():
    rows = source()
    hidden = hidden_pairs(rows, "course", "enrollments")
    kept = [row for row in rows["enrollments"] if (row["student_id"], row["course_id"]) not in hidden]
    others = [
        took(*pair, term, "completed", "F", rating=9) for pair in sorted(hidden)[::5] for term in ("T1", "T5")
    ]
    # Today's GPA and level would follow the changed grades.
    students = [row | {"gpa": 1.0, "level": "4"} for row in rows["students"]]
    assert_same_is_learned(
        rows, rows | {"enrollments": kept + others, "students": students}, "course", "fold1"
    )


def test_a_major_fold():
    rows = source()
    hidden = hidden_pairs(rows, "major", "major_preferences")
    kept = [row for row in rows["major_preferences"] if (row["student_id"], row["major_id"]) not in hidden]
    others = [{"student_id": student, "major_id": major, "rank": 1} for student, major in sorted(hidden)[::2]]
    students = [row | {"major_id": dict(hidden).get(row["student_id"])} for row in rows["students"]]
    assert_same_is_learned(
        rows, rows | {"major_preferences": kept + others, "students": students}, "major", "fold1"
    )


@pytest.mark.parametrize("clock", ["terms", "sequence"])
def test_a_cut(clock):
    rows, dice = source(), random.Random(1)
    courses = [row["course_id"] for row in rows["courses"]]

    def altered(row):
        if row["term_id"] == "T5":
            return row | {"course_id": dice.choice(courses), "grade": "F", "rating": 9}
        # On the night of the cut, the grades of the term before were not in yet.
        return row | {"grade": "F", "rating": 9} if (row["term_id"], clock) == ("T4", "terms") else row

    changed = rows | {"enrollments": list(map(altered, rows["enrollments"]))}
    if clock == "terms":
        changed["participations"] = [row for row in rows["participations"] if row["term_id"] != "T5"]
        changed["students"] = [row | {"gpa": 1.0, "level": "4"} for row in rows["students"]]
    else:
        for each in (rows, changed):
            each["enrollments"] = [
                r | {"term_id": None, "sequence": int(r["term_id"][1])} for r in each["enrollments"]
            ]
    assert_same_is_learned(rows, changed, "course", "next")
