"""The promises that every model in the registry keeps."""

from dataclasses import fields, is_dataclass, replace

import numpy as np
import pyarrow as pa
import pytest
from scipy.sparse import csr_array

from pipeline.models.registry import MODELS
from pipeline.packing import digest, pack, unpack
from pipeline.serving.model import ServingModel, Stamp
from pipeline.serving.records import tables_of
from tests.worlds import TODAY, World, own_share, planted, recipe

STUDENTS = 403
PUBLISHABLE = [name for name in MODELS if recipe(name).publishable]
every_model = pytest.mark.parametrize("name", MODELS)


@pytest.fixture(scope="module")
def world():
    return World(planted(STUDENTS))


@pytest.fixture(scope="module")
def twin(world):
    return World({name: rows[::-1] for name, rows in world.rows.items()}, sort=False)


def test_the_registry_has_the_documented_models():
    assert set(PUBLISHABLE) >= {"popular", "itemknn", "ease", "transitions", "when", "fkgcf", "blend"}
    assert not recipe("userknn").publishable
    assert not recipe("when", walks={"all_nodes": True}).publishable


@every_model
def test_finds_planted_structure(world, name):
    # Only `popular` is told the groups, since every model falls back on it. Chance is one in six.
    source = World(planted(STUDENTS, programs=True)) if name == "popular" else world
    assert own_share(source.lists(name)) > 0.9


def test_the_planted_structure_is_not_plain_popularity_and_is_enough_for_a_reranker(world):
    assert own_share(world.lists("popular")) < 0.4
    assert world.lists("blend") != world.lists("ease")


@every_model
def test_repeats_with_a_seed_in_any_row_order(world, twin, name):
    assert digest(twin.fit(name)) == digest(world.fit(name))


@every_model
def test_reloads_equal(world, name):
    serving_model, batch = world.serving_model(name), world.data.students
    items, scores = world.fit(name).top(batch, serving_model.term_rules.rules.codes(batch), 10)
    recommendations = unpack(ServingModel, pack(serving_model)).recommend(batch)
    assert np.array_equal(recommendations.items, items)
    assert np.array_equal(recommendations.scores, scores)


@every_model
def test_serves_unseen_students(world, name):
    taken = ", ".join(f'{{"course_id": "c-course0{n}", "term_id": "T5"}}' for n in range(5))
    records = [f'{{"enrollments": [{taken}]}}', "{}", '{"enrollments": [{"course_id": "unheard of"}]}']
    rows = world.serving_model(name).answer(
        *tables_of(records), pa.array(["c", "blank", "odd"]), Stamp("1", "r", TODAY)
    )
    assert rows["student_id"].to_pylist() == ["c"] * 10 + ["blank"] * 10 + ["odd"] * 10
    assert np.isfinite(rows["score"]).all()
    if name != "popular":
        assert own_share({"c": rows["course_id"].to_pylist()}) == 1


@every_model
def test_serves_an_empty_block(world, name):
    nobody = world.data.students[0:0]
    assert world.serving_model(name).recommend(nobody).items.shape == (0, 10)
    assert world.fit(name).top(nobody, np.empty((0, 80), np.int8), 10)[0].shape == (0, 10)


@every_model
def test_scores_one_student_exactly_as_in_a_block(world, name):
    serving_model, batch = world.serving_model(name), world.data.students
    together = serving_model.recommend(batch)
    for student in (0, 77, STUDENTS - 1):
        alone = serving_model.recommend(batch[student : student + 1])
        assert digest(alone) == digest(together[student : student + 1])


@every_model
def test_a_list_longer_than_the_catalogue_holds_all_that_is_eligible(world, name):
    assert {len(set(items)) for items in world.lists(name, top_n=150).values()} == {80 - 10}


def largest_numbers(value):
    """The length of every axis, and every integer large enough to be a student's hash."""
    if isinstance(value, csr_array):
        return set(value.shape)
    if isinstance(value, np.ndarray):
        return set(value.shape) | (set(value.ravel().tolist()) if value.dtype == np.uint64 else set())
    if is_dataclass(value):
        value = [getattr(value, field.name) for field in fields(value)]
    parts = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return {number for part in parts for number in largest_numbers(part)}


@every_model
def test_only_a_model_that_is_never_published_holds_students(world, name):
    holds = largest_numbers(world.fit(name)) & {STUDENTS, *world.data.students.key.tolist()}
    assert bool(holds) == (name not in PUBLISHABLE)
    assert b"-student0" not in pack(world.serving_model(name))


@pytest.mark.parametrize("name", [*PUBLISHABLE, "userknn"])
def test_a_published_model_scores_a_record_alike_whoever_has_it(world, name):
    """A model that knew its students would score them otherwise under another's ID and position."""
    batch = world.data.students[0:50]
    others = world.data.students[50:100]
    disguised = replace(batch, ids=others.ids, key=others.key, position=others.position)
    nothing_barred = np.zeros((50, 80), np.int8)
    own, as_another = (world.fit(name).top(each, nothing_barred, 10) for each in (batch, disguised))
    assert (digest(own) == digest(as_another)) == (name in PUBLISHABLE)
