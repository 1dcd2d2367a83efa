"""Folds, cuts, as-of dates and the target term."""

import random
from datetime import date, timedelta

import numpy as np
import pytest

from pipeline.academics.students import State
from pipeline.datasets.splits import cut, fold
from pipeline.errors import BadInput
from pipeline.packing import digest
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
        lambda term: {"term_id": {"T1": "z", "T5": "a"}.get(term, term)},
        lambda term: {"enrolled_at": TERMS[term] + timedelta(days=3)},
        lambda term: {"sequence": int(term[1]) * 10**12},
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
    then, backfill = World(ROWS | {"enrollments": so_far + running}, as_of), World(ROWS, as_of)
    assert backfill.encoded.term == "T4"
    assert digest(backfill.data) == digest(then.data)


def test_rows_dated_after_the_as_of_date_are_not_learned_from():
    days = {"on": date(2026, 3, 1), "after": date(2026, 3, 2)}
    rows = [took("s", name, "running", enrolled_at=day) for name, day in days.items()]
    world = World({"terms": TERM_ROWS, "enrollments": [*rows, took("s", "booked", "coming", "registered")]})
    assert world.pairs(world.data.students.choices("course")) == {("s", "on")}


def term_for(as_of, named=None, offered=(), terms=TERM_ROWS):
    offerings = [{"course_id": "A", "term_id": term} for term in offered]
    return World(
        {"enrollments": [took("s", "A")], "terms": terms, "offerings": offerings}, as_of, named
    ).encoded.term


def test_the_target_term():
    assert term_for(date(2026, 8, 31)) == "coming"
    assert term_for(date(2026, 9, 1)) == "later"
    assert term_for(date(2026, 3, 1), named="later") == "later"
    assert term_for(date(2030, 1, 1)) is None
    assert term_for(date(2026, 3, 1), terms=[]) is None


@pytest.mark.parametrize(
    ("as_of", "options", "message"),
    [
        (date(2026, 3, 1), {"offered": ["running"]}, 'no row for the target term "coming"'),
        (date(2030, 1, 1), {"offered": ["running"]}, "no main term that starts after 2030-01-01"),
        (date(2026, 3, 1), {"named": "comming"}, 'Did you mean "coming"'),
    ],
)
def test_a_term_that_cannot_be_served_is_refused(as_of, options, message):
    with pytest.raises(BadInput, match=message):
        term_for(as_of, **options)
