"""What was tuned on one night serves later ones, but only on the folds and features that it was made for."""

from dataclasses import replace
from datetime import date

import numpy as np
import pytest

from pipeline.datasets import splits
from pipeline.ids import draw
from pipeline.models import training_set
from pipeline.models.blend import model as blend
from pipeline.models.blend.signals import MissingFeature
from tests.worlds import World, planted, recipe, took

ROWS = planted(120, programs=True)
BLEND = recipe("blend", without=["when", "fkgcf"])


@pytest.fixture
def trains(monkeypatch):
    """Whether a later night, on these rows, trains its rerankers anew."""
    calls = []
    train = blend.train
    monkeypatch.setattr(blend, "train", lambda *given: calls.append(1) or train(*given))
    context = World(ROWS).context

    def night(rows, step):
        world = World(rows)
        world.context = context
        calls.clear()
        BLEND.fit(world.training_set().hide(step).training_set)
        return bool(calls)

    return night


def test_a_few_more_rows_reuse_the_rerankers_of_the_same_fold_only(trains):
    more = ROWS | {"enrollments": [*ROWS["enrollments"], took("late", "a-course00", "T3", "completed", "A")]}
    assert [trains(ROWS, "fold0"), trains(more, "fold0"), trains(more, "fold1")] == [True, False, True]


def test_folds_that_are_dealt_by_another_hash_train_anew(trains, monkeypatch):
    trains(ROWS, "fold0")
    for module in (splits, training_set):
        monkeypatch.setattr(module, "draw", lambda keys, salt: draw(keys, salt + "other"))
    assert trains(ROWS, "fold0")


def test_another_hidden_term_trains_anew(trains):
    trains(ROWS, "next")
    assert trains(ROWS | {"enrollments": [r for r in ROWS["enrollments"] if r["term_id"] != "T5"]}, "next")


def test_a_table_that_comes_or_goes_trains_anew(trains):
    clubs = [{"student_id": row["student_id"], "activity_id": row["program"]} for row in ROWS["students"]]
    assert trains(ROWS | {"participations": clubs}, "fold0")
    assert trains(ROWS, "fold0")


def test_a_feature_that_no_member_gives_is_an_error_and_never_a_zero():
    world = World(ROWS)
    model = BLEND.fit(world.training_set())
    fewer = replace(model.signals, fitted=replace(model.signals.fitted, ease=None))
    with pytest.raises(MissingFeature, match="--retune"):
        replace(model, signals=fewer).top(world.data.students, np.zeros((120, 80), np.int8), 10)


@pytest.mark.parametrize(("recent_days", "in_time"), [(1, True), (4, False)])
def test_the_inner_split_is_a_fold_where_the_last_period_holds_much_of_the_record(recent_days, in_time):
    days = ["2024-03-01"] * (6 - recent_days) + ["2025-03-01"] * recent_days
    enrollments = [
        {
            "student_id": f"s{student}",
            "course_id": f"c{(student + place) % 9}",
            "enrolled_at": date.fromisoformat(day),
        }
        for student in range(30)
        for place, day in enumerate(days)
    ]
    assert World({"enrollments": enrollments}).training_set("course").inner.in_time == in_time


def test_a_club_that_only_the_other_students_are_in_is_not_learned_from(monkeypatch):
    monkeypatch.setitem(training_set.SAMPLE_SIZES, training_set.SMALL_SAMPLE, 150)
    rows = planted(400)
    world = World(rows)
    others = np.flatnonzero(world.training_set().other_students().choices.lengths)
    clubs = [{"student_id": world.students[each], "activity_id": world.students[each][0]} for each in others]
    sample = World(rows | {"participations": clubs}).training_set().sampled(training_set.SMALL_SAMPLE)
    fold = sample.hide("fold0").among(50)
    assert (fold.lists(BLEND.fit(fold.training_set), 5) >= 0).all()
