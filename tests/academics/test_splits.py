"""Folds, cuts and as-of dates."""

import random
from datetime import date, timedelta

import numpy as np
import pytest

from pipeline.academics.history import State
from pipeline.datasets.eligibility import split_eligibility
from pipeline.datasets.splits import cut, fold
from pipeline.packing import digest
from tests.academics.registrar import Registrar, term
from tests.worlds import TERM_ROWS, TERMS, World, planted, table_rows, took

ROWS = planted(60)
TAKEN = ROWS["enrollments"]


def pairs(rows):
    return {(row["student_id"], row["course_id"]) for row in rows}


def in_terms(*terms):
    return pairs(row for row in TAKEN if row["term_id"] in terms)


def sides(world, split):
    return world.pairs(split.train.students.histories["course"]), world.pairs(split.held)


def test_folds_share_out_the_pairs_and_keep_retakes_together():
    retakes = [row | {"term_id": "running", "status": "withdrawn", "grade": None} for row in TAKEN[::2]]
    world = World(ROWS | {"enrollments": TAKEN + retakes})
    folds = [sides(world, fold(world.data, "course", number, "salt")) for number in range(5)]
    assert sorted(pair for _, held in folds for pair in held) == sorted(pairs(TAKEN))
    for train, held in folds:
        assert train == pairs(TAKEN) - held
        assert 0.15 < len(held) / len(TAKEN) < 0.25
    assert sides(world, fold(world.data, "course", 0, "other salt")) != folds[0]


def test_a_pair_keeps_its_fold_when_others_come_and_go():
    whole, part = World(ROWS), World({"enrollments": TAKEN[205:260]})
    held, still_held = (sides(world, fold(world.data, "course", 3, "salt"))[1] for world in (whole, part))
    assert still_held == held & pairs(TAKEN[205:260]) != set()


def test_the_order_of_rows_does_not_matter():
    rows = ROWS | {"enrollments": TAKEN + [row | {"grade": "F", "rating": 1} for row in TAKEN[::7]]}
    shuffled = {name: random.Random(1).sample(part, len(part)) for name, part in rows.items()}
    assert digest(World(shuffled, sort=False).data) == digest(World(rows).data)


def test_the_cut_hides_the_latest_complete_term_and_shows_the_one_before_ungraded():
    running = [took(row["student_id"], "a-course00", "running", "in_progress") for row in ROWS["students"]]
    world = World(ROWS | {"enrollments": TAKEN + running})
    split = cut(world.data, "course")
    assert sides(world, split) == (in_terms("T1", "T2", "T3", "T4"), in_terms("T5"))
    history = split.train.students.histories["course"]
    for unknown in (history.state == State.PENDING, np.isnan(history.mark), np.isnan(history.rating)):
        assert world.pairs(history.where(unknown)) == in_terms("T4")
    # They began in September 2023: the third year at the cut, the fourth in the coming term.
    assert (set(split.train.students.level), set(world.data.students.level)) == ({2}, {3})


def test_the_cut_takes_later_activities_with_it():
    joined = table_rows("student_id activity_id term_id", *(("a-student0000", t, t) for t in ("T4", "T5")))
    world = World(ROWS | {"participations": joined})
    left = cut(world.data, "course").train.students.histories["activity"]
    assert world.pairs(left, "activity") == {("a-student0000", "T4")}


@pytest.mark.parametrize(
    "when",
    [
        lambda name: {"term_id": {"T1": "z", "T5": "a"}.get(name, name)},
        lambda name: {"enrolled_at": TERMS[name] + timedelta(days=3)},
        lambda name: {"sequence": int(name[1]) * 10**12},
    ],
    ids=["term codes out of order", "dates", "sequence"],
)
def test_each_clock_hides_the_last_step(when):
    terms = [
        row | {"term_id": {"T1": "z", "T5": "a"}.get(row["term_id"], row["term_id"])} for row in TERM_ROWS
    ]
    rows = [took(row["student_id"], row["course_id"]) | when(row["term_id"]) for row in TAKEN]
    world = World({"enrollments": rows, "terms": terms})
    assert sides(world, cut(world.data, "course")) == (in_terms("T1", "T2", "T3", "T4"), in_terms("T5"))


def test_rows_with_no_order_have_no_cut():
    assert cut(World({"enrollments": TAKEN}).data, "course") is None


def test_a_backfill_sees_what_that_night_saw():
    as_of, so_far = date(2024, 10, 1), [row for row in TAKEN if row["term_id"] in ("T1", "T2")]
    running = [
        took(row["student_id"], row["course_id"], "T3", "in_progress")
        for row in TAKEN
        if row["term_id"] == "T3"
    ]
    then = Registrar(ROWS | {"enrollments": so_far + running}, as_of)
    backfill = Registrar(ROWS, as_of, exported_on=date(2026, 3, 1))
    assert backfill.encoded.term == "T4"
    assert digest(backfill.data) == digest(then.data)


def test_rows_dated_after_the_as_of_date_are_not_learned_from():
    days = {"on": date(2026, 3, 1), "after": date(2026, 3, 2)}
    rows = [took("s", name, "running", enrolled_at=day) for name, day in days.items()]
    world = World({"terms": TERM_ROWS, "enrollments": [*rows, took("s", "booked", "coming", "registered")]})
    assert world.pairs(world.data.students.choices("course")) == {("s", "on")}


def test_the_cut_passes_over_a_summer_and_shows_the_spring_before_it_ungraded():
    summers = [term("summer", "2025-06-01"), term("winter", "2026-01-02", minor=True)]
    students = [row["student_id"] for row in ROWS["students"]]
    extra = [took(student, "extra", "summer", "completed", "A") for student in students[:25]]
    extra += [took(student, "more", "winter", "completed", "A") for student in students]
    world = World({"terms": TERM_ROWS + summers, "enrollments": TAKEN + extra})
    split = cut(world.data, "course")
    history = split.train.students.histories["course"]
    assert world.pairs(split.held) == in_terms("T5")
    assert world.pairs(history.where(history.state == State.PENDING)) == in_terms("T4") | pairs(extra[:25])


def test_a_split_cannot_tell_an_entrant_with_hidden_rows_from_one_with_none():
    entrants = [{"student_id": student, "gpa": 3.5, "level": "2"} for student in ("y", "z")]
    rows = ROWS | {
        "students": ROWS["students"] + entrants,
        "enrollments": [*TAKEN, took("y", "a-course00", "T5", "completed", "A")],
        "overrides": [{"student_id": "y", "item_id": "a-course00", "action": "allow"}],
        "restrictions": table_rows(
            "course_id attribute value",
            ("a-course00", "consent"),
            ("a-course01", "min_credits", "3"),
            ("a-course02", "level", "1"),
        ),
        "courses": [row | {"hours": 3} for row in ROWS["courses"]],
    }
    split = cut(Registrar(rows).data, "course")
    both = split.train.students[np.array([60, 61])]
    assert split.held.lengths[60:].tolist() == [1, 0]
    assert np.isnan(both.gpa).all() and both.level.tolist() == [0, 0]
    barred = split_eligibility(split, "course").codes(both) > 0
    assert barred[:, :3].tolist() == [[True, True, False]] * 2
