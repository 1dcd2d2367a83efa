"""The steps that models declare are the expensive ones that their fits then ask for."""

import logging

import pytest

from pipeline.evaluation.comparison import Comparison, compare
from pipeline.evaluation.measuring import Evaluation, StoredDataset
from pipeline.evaluation.preparation import compute, declared_parts, pending_steps
from pipeline.models.training_set import OTHER_STUDENTS, SAMPLE, SAMPLE_SIZES, SMALL_SAMPLE
from pipeline.packing import pack
from pipeline.parallel import Pool
from tests.worlds import World, planted, recipe

EXPENSIVE = ("walks", "embedding", "transe", "similarity")


@pytest.fixture
def dataset(request):
    rows = planted(getattr(request, "param", 60))
    rows["course_instructors"] = [row | {"instructor_id": row["course_id"][0]} for row in rows["courses"]]
    world = World(rows)
    world.context.store.write("dataset", pack(world.data))
    return StoredDataset(world.context, "dataset")


@pytest.fixture
def comparisons():
    recipes = {"when": recipe("when", metapaths={"course": ["SKS", "KIK", "SAS"]}), "fkgcf": recipe("fkgcf")}
    return {"course": Comparison(recipes=recipes, protocols=["next"])}


def cached(dataset):
    return {stage: dataset.context.store.names(f"cache/{stage}") for stage in EXPENSIVE}


def test_a_comparison_finds_every_expensive_step_done_and_leaves_none_pending(dataset, comparisons):
    compute(dataset, pending_steps(dataset, comparisons, Evaluation(), Pool(1)), Pool(1))
    prepared = cached(dataset)
    assert all(prepared.values())
    compare(dataset, comparisons, Evaluation(), Pool(1))
    assert cached(dataset) == prepared
    assert pending_steps(dataset, comparisons, Evaluation(), Pool(1)) == []


def test_splits_share_what_holds_no_student_and_gaps_are_logged(dataset, comparisons, caplog):
    comparisons = {"course": comparisons["course"].model_copy(update={"tunes_afresh": False})}
    with caplog.at_level(logging.INFO):
        steps = pending_steps(dataset, comparisons, Evaluation(), Pool(1))
    assert sorted(step.part for step in steps if step.stage == "embedding") == ["KIK", "SKS", "SKS"]
    assert sum(step.stage == "transe" for step in steps) == 1
    assert declared_parts(comparisons) == {"SKS", "KIK", "SAS"}
    assert "Skipping SAS for the course target: it needs participations." in caplog.text


@pytest.mark.parametrize(("protocols", "students"), [(["kfold", "next"], 20), (["next", "kfold"], 60)])
def test_folds_that_decide_nothing_are_made_from_a_smaller_sample(dataset, monkeypatch, protocols, students):
    monkeypatch.setitem(SAMPLE_SIZES, SMALL_SAMPLE, 20)
    comparisons = {"course": Comparison(recipes={"popular": recipe("popular")}, protocols=protocols)}
    measured = compare(dataset, comparisons, Evaluation(), Pool(1))["course"].split_metrics
    in_folds = {student for fold in range(5) for student in measured[f"fold{fold}"]["popular"].students}
    assert (len(in_folds), len(measured["next"]["popular"].students)) == (students, 60)


def test_folds_share_a_tuning_that_has_seen_none_of_their_students(dataset, monkeypatch):
    monkeypatch.setitem(SAMPLE_SIZES, SMALL_SAMPLE, 20)
    folds = [dataset.training_set("course", (SMALL_SAMPLE, f"fold{number}")) for number in range(5)]
    in_sample = dataset.training_set("course", (SMALL_SAMPLE,)).records.choices("course").lengths > 0
    inner = folds[0].inner
    in_tuning = (inner.training_set.records.choices("course").lengths > 0) | (inner.held.lengths > 0)
    assert (in_sample.sum(), in_tuning.sum(), (in_sample & in_tuning).sum()) == (20, 20, 0)
    assert not inner.in_time
    learned = [fold.learn(int, lambda number=number: number, "key") for number, fold in enumerate(folds)]
    assert learned == [0] * 5


def test_folds_are_tuned_apart_where_there_are_too_few_other_students(dataset, monkeypatch):
    monkeypatch.setitem(SAMPLE_SIZES, SMALL_SAMPLE, 30)
    folds = [dataset.training_set("course", (SMALL_SAMPLE, f"fold{number}")) for number in range(5)]
    learned = [fold.learn(int, lambda number=number: number, "key") for number, fold in enumerate(folds)]
    assert learned == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("dataset", [400], indirect=True)
def test_a_shared_tuning_finds_its_expensive_steps_done(dataset, comparisons, monkeypatch):
    monkeypatch.setitem(SAMPLE_SIZES, SMALL_SAMPLE, 160)
    comparisons = {"course": comparisons["course"].model_copy(update={"protocols": ["kfold", "next"]})}
    steps = pending_steps(dataset, comparisons, Evaluation(), Pool(1))
    assert {step.path[0] for step in steps if step.path[-1:] == ("inner",)} == {OTHER_STUDENTS}
    compute(dataset, steps, Pool(1))
    prepared = cached(dataset)
    compare(dataset, comparisons, Evaluation(), Pool(1))
    assert cached(dataset) == prepared


def test_a_large_university_publishes_the_values_that_were_compared(dataset, monkeypatch):
    monkeypatch.setitem(SAMPLE_SIZES, SAMPLE, 50)
    ease = recipe("ease", tune={"regularisation": [3, 100]})
    compared = ease.on(dataset.training_set("course", (SAMPLE, "next")))
    compared.learn(dict[str, float], lambda: {"regularisation": 77}, "ease", ease.configs["ease"])
    assert ease.tuned(dataset.training_set("course")) == {"ease.regularisation": 77}


@pytest.mark.parametrize(
    ("protocols", "tunes_afresh", "with_folds"),
    [
        (["kfold", "next"], False, ["popular", "fkgcf"]),
        (["kfold", "next"], True, ["popular", "fkgcf", "ease"]),
        (["next", "kfold"], False, ["popular", "fkgcf", "ease"]),
    ],
)
def test_the_champions_folds_are_left_out_only_between_tunings_and_where_they_decide_nothing(
    dataset, protocols, tunes_afresh, with_folds
):
    recipes = {name: recipe(name) for name in ("popular", "fkgcf", "ease")}
    comparisons = {"course": Comparison(recipes=recipes, protocols=protocols, tunes_afresh=tunes_afresh)}
    results = compare(dataset, comparisons, Evaluation(), Pool(1))["course"].results()
    assert [name for name in recipes if "kfold/ndcg_at_10" in results[name].metrics] == with_folds
    assert all("next/ndcg_at_10" in result.metrics for result in results.values())
    assert pending_steps(dataset, comparisons, Evaluation(), Pool(1)) == []
