"""The reported figures, against the same figures worked out from the raw rows."""

from collections import Counter

import numpy as np
import pytest

from pipeline.evaluation.comparison import Comparison, compare
from pipeline.evaluation.measuring import Evaluation, StoredDataset
from pipeline.packing import pack
from pipeline.parallel import Pool
from tests.worlds import World, planted, recipe, took

K = 5


@pytest.fixture(scope="module")
def world():
    rows = planted(80)
    rows["courses"] += [{"course_id": "new"}]
    rows["courses"][0]["active"] = False
    rows["enrollments"] += [
        took(f"entrant{n}", c, "T5", "completed") for n in range(12) for c in ("new", "b-course01")
    ]
    rows["offerings"] = [
        {"course_id": row["course_id"], "term_id": term, "seats_left": 0}
        for row in rows["courses"]
        for term in ("T5", "coming")
        if not row["course_id"].startswith("d")
    ]
    return World(rows)


def results(world, workers):
    world.context.store.write("dataset", pack(world.data))
    recipes = {name: recipe(name) for name in ("popular", "itemknn")}
    contests = {"course": Comparison(recipes=recipes, protocols=["kfold", "next"])}
    return compare(StoredDataset(world.context, "dataset"), contests, Evaluation(k=K), Pool(workers))[
        "course"
    ].results()


@pytest.fixture(scope="module")
def reported(world):
    return results(world, workers=2)


def recalls(train, held, candidates):
    """Of the most chosen candidates, for each student with something hidden."""
    counts, found = Counter(item for _, item in train), {}
    for student in {student for student, _ in held}:
        ranked = sorted((c for c in candidates if (student, c) not in train), key=lambda c: (-counts[c], c))
        found[student] = sum((student, c) in held for c in ranked[:K]) / sum(s == student for s, _ in held)
    return found


def test_kfold_ranks_every_course_outside_the_training_history():
    rows = [took(row["student_id"], row["course_id"]) for row in planted(80)["enrollments"]]
    world = World({"enrollments": rows})
    world.context.store.write("dataset", pack(world.data))
    contests = {"course": Comparison(recipes={"popular": recipe("popular")}, protocols=["kfold"])}
    outcome = compare(StoredDataset(world.context, "dataset"), contests, Evaluation(k=K), Pool(1))["course"]
    everything, expected = {(row["student_id"], row["course_id"]) for row in rows}, []
    for number in range(5):
        held = world.pairs(world.training_set().hide(f"fold{number}").held)
        expected.append(np.mean(list(recalls(everything - held, held, world.items()).values())))
    metrics = outcome.results()["popular"].metrics
    found = metrics[f"kfold/recall_at_{K}"]
    assert found.folds == pytest.approx(expected)
    assert (found.mean, found.spread) == pytest.approx((np.mean(expected), np.std(expected, ddof=1)))
    assert found.low < found.mean < found.high
    assert "kfold/rmse" not in metrics


def test_next_applies_that_terms_offerings_but_not_todays_seats_or_flags(world, reported):
    hidden = [row["course_id"] for row in world.rows["enrollments"] if row["term_id"] == "T5"]
    metrics = reported["itemknn"].metrics
    assert metrics["next/ineligible_share"].mean == pytest.approx(np.mean([c[0] == "d" for c in hidden]))
    assert {f"next/{part}/ndcg_at_{K}" for part in ("new_students", "new_items")} <= metrics.keys()
    assert metrics[f"next/new_items/recall_at_{K}"].mean == 0


def test_rating_errors(world, reported):
    holdout = world.training_set().hide("fold0")
    predicted = recipe("itemknn").fit(holdout.training_set).ratings(holdout.students)
    errors = predicted[holdout.held.student, holdout.held.item] - holdout.held.rating
    metrics = reported["itemknn"].metrics
    assert metrics["kfold/rmse"].folds[0] == pytest.approx(np.sqrt(np.nanmean(errors**2)), rel=1e-5)
    assert metrics["kfold/mae"].folds[0] == pytest.approx(np.nanmean(abs(errors)), rel=1e-5)


def test_one_worker_and_two_agree(world, reported):
    assert results(World(world.rows), workers=1) == reported
