"""The reported figures, against the same figures worked out from the raw rows."""

from collections import Counter

import numpy as np
import pytest

from pipeline.evaluation.comparison import Comparison, compare, protocols_for
from pipeline.evaluation.measuring import Evaluation, StoredDataset, measure
from pipeline.models.itemknn import ItemKnn
from pipeline.models.popular import Popular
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
    comparisons = {"course": Comparison(recipes=recipes, protocols=["kfold", "next"])}
    return compare(StoredDataset(world.context, "dataset"), comparisons, Evaluation(k=K), Pool(workers))[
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
    comparisons = {"course": Comparison(recipes={"popular": recipe("popular")}, protocols=["kfold"])}
    outcome = compare(StoredDataset(world.context, "dataset"), comparisons, Evaluation(k=K), Pool(1))[
        "course"
    ]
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


def test_rating_errors_by_hand():
    """Each student rates one course 1 and one 5, and the model says 2 whatever it is asked."""
    enrollments = [
        took(f"s{n}", c, rating=rating) for n in range(60) for c, rating in (("low", 1), ("high", 5))
    ]
    world = World({"enrollments": enrollments})
    holdout = world.training_set().hide("fold0")
    hidden = Counter(course for _, course in world.pairs(holdout.held))

    class SaysTwo(Popular):
        def ratings(self, batch):
            return np.full((len(batch), 2), 2.0)

    totals = measure(holdout, SaysTwo("course", holdout.training_set.popularity), K).totals
    assert totals["mae"] == pytest.approx((hidden["low"] + 3 * hidden["high"]) / hidden.total())
    assert totals["rmse"] == pytest.approx(np.sqrt((hidden["low"] + 9 * hidden["high"]) / hidden.total()))


def test_only_the_folds_and_only_a_model_of_ratings_report_errors(reported):
    assert 1 < reported["itemknn"].metrics["kfold/rmse"].mean < 2.2
    assert "next/rmse" not in reported["itemknn"].metrics
    assert "kfold/rmse" not in reported["popular"].metrics


def test_a_fit_that_fails_is_logged_and_tried_again(world, monkeypatch, caplog):
    def fail(training_set, config):
        raise np.linalg.LinAlgError("The matrix is not positive definite.")

    again = World(world.rows)
    with monkeypatch.context() as patch:
        patch.setattr(ItemKnn, "fit", fail)
        assert results(again, workers=1)["itemknn"].metrics[f"next/ndcg_at_{K}"].mean == 0
    assert "itemknn could not be fitted on the next split of the course target" in caplog.text
    assert results(again, workers=1)["itemknn"].metrics[f"next/ndcg_at_{K}"].mean > 0.1


@pytest.mark.parametrize(("in_last_term", "deciding"), [(25, "kfold"), (120, "next")])
def test_a_term_of_a_few_students_does_not_pick_the_champion(in_last_term, deciding):
    rows = planted(120)
    staying = {row["student_id"] for row in rows["students"][:in_last_term]}
    taken = [row for row in rows["enrollments"] if row["term_id"] != "T5"]
    taken += [took(s, f"{g}-course19", "T5", "completed", "A") for s in sorted(staying) for g in "abcd"]
    world = World(rows | {"enrollments": taken})
    world.context.store.write("dataset", pack(world.data))
    protocols = protocols_for(StoredDataset(world.context, "dataset"), "course")
    assert sorted(protocols) == ["kfold", "next"]
    assert protocols[-1] == deciding


def test_one_worker_and_two_agree(world, reported):
    assert results(World(world.rows), workers=1) == reported
