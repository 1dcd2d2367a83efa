"""Prerequisites, co-requisites, equivalences, retakes and steps back."""

from datetime import date
from itertools import pairwise

import pytest

from pipeline.academics.checks import Prerequisite, impossible_cycles
from pipeline.academics.grades import Grades
from tests.academics.registrar import campus, needs, override, passed
from tests.worlds import table_rows, took

B_NEEDS_A = [needs("B", "A")]
CHAIN = [needs("B", "A", min_grade="C"), needs("C", "B", min_grade="C")]
LECTURE_AND_LAB = [needs("A", "B", concurrent=True), needs("B", "A", concurrent=True)]
SITTING_IN_A = ("A", "running", "in_progress")


def same(*rows):
    return table_rows("course_id same_as_course_id one_way", *rows)


@pytest.mark.parametrize(
    ("attempts", "terms", "expected"),
    [
        ([], {}, "AC"),
        ([passed("A", "D")], {}, "BC"),
        ([passed("A", "F")], {}, "AC"),
        ([("A", "T5", "withdrawn")], {}, "AC"),
        ([passed("A", "C-")], {"min_grade": "C"}, "AC"),
        ([passed("A", "C")], {"min_grade": "C"}, "BC"),
        ([passed("A", "84")], {"min_grade": "B"}, "BC"),
        ([passed("A", "82")], {"min_grade": "B"}, "AC"),
        ([("A", None, "transferred")], {"min_grade": "A"}, "BC"),
        ([("A", "coming", "transferred")], {}, "BC"),
        ([passed("A", "A", "T4"), passed("A", "F")], {"min_grade": "B"}, "BC"),
        ([SITTING_IN_A], {}, "B?C"),
        ([passed("A", "I")], {}, "B?C"),
        ([passed("A", "I", "T1")], {}, "AC"),
        ([passed("A", "D"), SITTING_IN_A], {"min_grade": "B"}, "B?C"),
        ([("A", "coming", "registered")], {}, "C"),
        ([("A", "coming", "registered")], {"concurrent": True}, "BC"),
        ([("A", "later", "registered")], {"concurrent": True}, "C"),
        ([], {"concurrent": True}, "ABC"),
        ([("A", "coming", "waitlisted")], {"concurrent": True}, "C"),
        ([("A", "running", "waitlisted")], {}, "AC"),
    ],
)
def test_a_prerequisite(attempts, terms, expected):
    assert campus(*attempts, prerequisites=[needs("B", "A", **terms)]).offered() == expected


def test_every_group_must_be_met_by_one_of_its_options():
    rules = [needs("D", "A", group="1"), needs("D", "B", group="1"), needs("D", "C")]

    def offered(*courses):
        return campus(*map(passed, courses), courses="ABCDE", prerequisites=rules).offered()

    assert "D" in offered("B", "C")
    assert "D" not in offered("A", "B")
    assert "D" not in offered("C")


def test_a_course_booked_before_a_later_target_term_is_still_to_be_graded():
    booked = ("A", "coming", "registered")
    assert campus(booked, prerequisites=B_NEEDS_A, options={"term": "later"}).offered() == "B?C"


def test_a_course_in_the_target_term_is_no_earlier_than_its_follower():
    options = {"term": "running"}
    assert campus(SITTING_IN_A, prerequisites=B_NEEDS_A, options=options).offered() == "C"
    together = [needs("B", "A", concurrent=True)]
    assert campus(SITTING_IN_A, prerequisites=together, options=options).offered() == "BC"


@pytest.mark.parametrize(
    ("grades", "minimum", "enough", "too_low", "failing"),
    [
        (Grades(maximum=4, pass_mark=1), "2.7", "2.7", "2.3", "0.7"),
        (Grades(maximum=4), "B", "3.0", "2.9", "0"),
        (Grades(best=1, worst=5, pass_mark=4, scale={"B": 2}), "2.3", "1.7", "2.7", "5"),
    ],
)
def test_a_minimum_grade_is_on_the_schools_own_scale(grades, minimum, enough, too_low, failing):
    def given(grade):
        rules = [needs("B", "A", min_grade=minimum)]
        return campus(passed("A", grade), prerequisites=rules, options={"grades": grades})

    assert given(enough).offered() == "BC"
    assert given(too_low).states() == ["PASSED"]
    assert given(too_low).why("B").endswith(f"It needs A with a grade of {minimum} or better")
    assert given(failing).states() == ["FAILED"]


@pytest.mark.parametrize(("scores", "expected"), [([], "AC"), ([21], "AC"), ([18, 22], "ABC")])
def test_the_best_score_in_a_placement_test_is_an_option(scores, expected):
    rules = [needs("B", "A", group="1"), needs("B", test_id="ACT", min_score=22, group="1")]
    rows = [{"student_id": "s", "test_id": "ACT", "score": score} for score in scores]
    rows.append({"student_id": "s", "test_id": "SAT", "score": 600})
    registrar = campus(prerequisites=rules, test_scores=rows)
    assert registrar.offered() == expected
    assert "B" in expected or "a score of 22 or more in the test ACT" in registrar.why("B")


def test_a_test_with_no_minimum_needs_a_score():
    rules = [needs("B", test_id="audition")]
    scores = [{"student_id": "s", "test_id": "audition", "score": 0}]
    assert campus(prerequisites=rules).offered() == "AC"
    assert campus(prerequisites=rules, test_scores=scores).offered() == "ABC"


def test_a_lecture_and_lab_that_need_each_other_stand_or_fall_together():
    seats = table_rows("course_id term_id seats_left", ("A", "coming", 0), ("B", "coming"), ("C", "coming"))
    assert campus(prerequisites=LECTURE_AND_LAB).offered() == "ABC"
    assert campus(prerequisites=LECTURE_AND_LAB, offerings=seats).offered() == "C"
    assert campus(prerequisites=LECTURE_AND_LAB, overrides=[override("deny", "B")]).offered() == "C"


def test_a_row_names_the_corequisites_that_are_not_booked():
    rules = [needs("A", "B", concurrent=True), needs("A", "C", concurrent=True)]
    booked = ("B", "coming", "registered")
    assert campus(prerequisites=rules).conditions("A")["corequisites"] == "BC"
    assert campus(booked, prerequisites=rules).conditions("A")["corequisites"] == "C"
    assert (
        campus(prerequisites=rules, overrides=[override("allow", "A")]).conditions("A")["corequisites"] == ""
    )


def test_a_lab_waits_on_the_grade_that_its_lecture_waits_on():
    registrar = campus(("C", "running", "in_progress"), prerequisites=[*LECTURE_AND_LAB, needs("A", "C")])
    assert registrar.offered() == "A?B?"
    assert registrar.conditions("B") == {"waiting_on": "C", "corequisites": "A", "retake_for": ""}


def test_a_row_waits_on_the_twin_that_the_student_really_takes():
    registrar = campus(("C", "running", "in_progress"), prerequisites=B_NEEDS_A, equivalences=same("AC"))
    assert registrar.conditions("B")["waiting_on"] == "C"


def test_a_whole_counts_as_each_half_and_not_the_reverse():
    tables = {"equivalences": same(("W", "A", True), ("W", "C", True)), "prerequisites": [needs("B", "C")]}
    assert campus(passed("A"), courses="ABCW", **tables).offered() == "CW"
    assert campus(passed("W"), courses="ABCW", **tables).offered() == "B"
    assert campus(passed("W"), courses="ABCW", **tables).why("A").endswith("record: W")


def test_equivalences_are_followed_along_chains():
    registrar = campus(
        passed("A"), courses="ABCDE", equivalences=same("BA", ("B", "C", True), ("D", "C", True))
    )
    assert registrar.offered() == "DE"
    assert registrar.data.course_rules["course"].twins.tolist() == [0, 0, 2, 3, 4]


def test_a_pass_that_is_too_low_comes_back_for_the_course_that_it_holds_up():
    registrar = campus(passed("A", "D"), prerequisites=CHAIN)
    assert registrar.offered() == "A"
    assert registrar.conditions("A")["retake_for"] == "B"


@pytest.mark.parametrize(
    ("attempts", "tables"),
    [
        ([SITTING_IN_A], {}),
        ([("A", "coming", "registered")], {}),
        ([passed("B")], {}),
        ([passed("C")], {"prerequisites": [CHAIN[0], needs("C", "A")]}),
        ([passed("C")], {"prerequisites": [CHAIN[0] | {"group": "1"}, needs("B", "C", group="1")]}),
        ([], {"overrides": [override("allow", "B")]}),
        ([], {"overrides": [override("deny", "A")]}),
        ([], {"restrictions": [{"course_id": "B", "attribute": "major", "value": "art"}]}),
        ([], {"offerings": table_rows("course_id term_id", ("B", "coming"))}),
    ],
    ids=[
        "under way",
        "booked",
        "gone on",
        "moved on",
        "met",
        "waived",
        "denied",
        "restricted",
        "not offered",
    ],
)
def test_no_retake_is_offered_where_it_would_not_help(attempts, tables):
    assert "A" not in campus(passed("A", "D"), *attempts, **{"prerequisites": CHAIN} | tables).offered()


@pytest.mark.parametrize("attempt", [passed("C"), ("C", "running", "in_progress")])
def test_a_student_who_was_placed_higher_is_not_sent_back(attempt):
    registrar = campus(attempt, courses="ABCTZ", prerequisites=CHAIN, equivalences=same("AT"))
    assert registrar.offered() == "Z"
    assert "step back" in registrar.why("A")


def test_what_is_no_step_back():
    either = [needs("C", "A", group="1"), needs("C", "B", group="1")]
    assert campus(passed("A"), passed("C"), prerequisites=either).offered() == "B"
    assert campus(passed("A"), passed("B", "F"), prerequisites=LECTURE_AND_LAB).offered() == "BC"
    assert (
        campus(passed("A", "F"), ("B", "running", "in_progress"), prerequisites=B_NEEDS_A).offered() == "AC"
    )
    assert campus(passed("B"), prerequisites=B_NEEDS_A, overrides=[override("pin", "A")]).offered() == "AC"


def test_a_registration_dated_by_the_first_day_of_the_course_bars_it():
    rows = [
        took("s", "C", enrolled_at=date(2025, 9, 1)),
        took("s", "A", status="registered", enrolled_at=date(2026, 9, 1)),
        took("s", "B", "coming", "registered", enrolled_at=date(2026, 9, 1)),
    ]
    assert campus(enrollments=rows[:2], terms=[]).offered() == "B"
    assert campus(rows[2]).offered() == "AC"


@pytest.mark.parametrize("concurrent", [False, True])
def test_a_chain_of_thousands_is_followed_to_its_end(concurrent):
    courses = [f"{number:04}," for number in range(6000)]
    links = list(pairwise(courses))
    rules = [needs(*link, concurrent=concurrent) for link in links]
    without_the_first = [override("deny", courses[-1])]
    assert campus(courses=courses, prerequisites=rules, overrides=without_the_first).offered() == ""
    assert campus(passed(courses[0]), courses=courses, prerequisites=rules).offered().count(",") == (
        5999 if concurrent else 0
    )

    chain = [Prerequisite(*link, None, concurrent) for link in links]
    ring = [*chain, Prerequisite(courses[-1], courses[0], "1", False)]
    assert impossible_cycles(chain) == []
    assert impossible_cycles(ring) == list(range(6000))
    assert impossible_cycles([*ring, Prerequisite(courses[-1], None, "1", None)]) == []


def test_a_substitute_opens_a_cycle_only_in_its_own_direction():
    cycle = [Prerequisite("A", "B", None, None), Prerequisite("B", "A", None, None)]
    assert impossible_cycles(cycle, [("W", "A", True)]) == []
    assert impossible_cycles(cycle, [("A", "W", True)]) == [0, 1]
