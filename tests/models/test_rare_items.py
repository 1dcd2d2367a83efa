"""Nothing that is published or registered lets a reader work out a student's record from a rare item."""

from dataclasses import replace

import numpy as np
import pytest

from pipeline.models.fkgcf.model import similar_items
from pipeline.models.registry import MODELS
from pipeline.packing import digest
from pipeline.ranking.popularity import SMALLEST_GROUP
from tests.worlds import World, planted, recipe, took

PUBLISHABLE = [name for name in MODELS if recipe(name).publishable]


def with_seminar(group, takers, term="T3"):
    """Some students of one group also take a seminar, and join a club."""
    rows = planted(200, programs=True)
    students = [row["student_id"] for row in rows["students"] if row["program"] == group][:takers]
    grade = "A" if group == "a" else "D"
    rows["courses"] += [{"course_id": "seminar", "department": "x"}]
    rows["enrollments"] += [took(s, "seminar", term, "completed", grade, rating=5) for s in students]
    rows["participations"] = [{"student_id": student, "activity_id": "club"} for student in students]
    return World(rows)


def stored(world, name):
    """All that the model keeps about items. Trees hold thresholds that many candidates share, and no item."""
    model = world.fit(name)
    return digest(replace(model, rerankers=None) if name == "blend" else model), digest(
        model.reason_links(world.training_set().learnable)
    )


@pytest.fixture(scope="module")
def two_worlds():
    return with_seminar("a", SMALLEST_GROUP - 1), with_seminar("b", SMALLEST_GROUP - 1)


@pytest.mark.parametrize("name", PUBLISHABLE)
def test_a_model_is_the_same_whoever_took_a_rare_course(two_worlds, name):
    one, other = two_worlds
    assert stored(one, name) == stored(other, name)


def test_similar_courses_are_the_same_whoever_took_a_rare_course(two_worlds):
    one, other = (similar_items(recipe("fkgcf").on(world.training_set()), 10) for world in two_worlds)
    assert digest(one) == digest(other)
    assert one.fused[[two_worlds[0].items().index("seminar")]].nnz == 10


def test_a_course_with_ten_takers_is_learned_from():
    world = with_seminar("a", SMALLEST_GROUP)
    weights = world.fit("itemknn").weights.toarray()[world.items().index("seminar")]
    assert world.items()[weights.argmax()].startswith("a-")


def test_what_follows_a_course_needs_ten_students_who_went_on():
    rows = with_seminar("a", 1).rows
    rows["enrollments"] += [
        took(row["student_id"], "seminar", "T5", "completed") for row in rows["students"][1:30]
    ]
    world = World(rows)
    weights = world.fit("transitions").weights.toarray()
    seminar = world.items().index("seminar")
    assert weights[:, seminar].any()
    assert not weights[seminar].any()


def test_a_grade_that_few_got_has_no_vector():
    rows = planted(200)
    first = rows["enrollments"][0]
    first["grade"] = "D"
    world = World(rows)
    [space] = world.fit("when", metapaths={"course": ["SPS"]}, tune={}).spaces
    by_band = space.vectors["P"].reshape(len(world.items()), 4, -1).any(axis=2)
    assert by_band[:, 2].any()
    assert not by_band[:, 0].any()


@pytest.mark.parametrize("name", MODELS)
def test_where_every_course_is_rare_the_most_taken_come_first(name):
    enrollments = [
        took(f"s{student:02}", f"c{course}", sequence=course)
        for course in range(9)
        for student in range(course * 3, course * 3 + 9 - course)
    ]
    lists = World({"enrollments": enrollments}).lists(name)
    assert lists["s20"][:3] == ["c0", "c1", "c2"]
    assert np.all([len(items) > 0 for items in lists.values()])
