"""What a plan makes of each kind of rule for courses."""

import numpy as np
import pytest

from benchmarks.degrees.product import planner_and_students
from pipeline.planning.degree_plans.advising import advise
from tests.degrees.college import AS_OF, COURSES, advised, college_rows, needs, rule, taking, took

CHAIN = [needs("B", "A"), needs("C", "B")]


def offerings(**by_term):
    return [{"course_id": course, "term_id": term} for term, courses in by_term.items() for course in courses]


def restricted(course, attribute, value=None, **cells):
    return [{"course_id": course, "attribute": attribute, "value": value} | cells]


def test_prerequisites_are_planned_and_only_the_longest_chain_is_critical():
    result = advised([rule("1", "CD")], prerequisites=CHAIN)
    assert (result.plan, result.critical) == ("AD B C", "ABC")
    assert [(row["term_id"], row["rule_id"]) for row in result.plan_rows] == [
        ("S26", None),
        ("S26", "1"),
        ("F26", None),
        (None, "1"),
    ]
    assert (result.status["terms_to_go"], result.status["fewest_proved"]) == (3, True)
    assert (result.status["credits_to_go"], result.status["finish_term_id"]) == (6, None)


def test_the_best_ranked_electives_are_chosen_unless_they_cost_a_term():
    rules = [rule("1", [{"subject": "X"}], need=2)]
    assert advised(rules, ranked="GEA").plan == "EG"
    result = advised(rules, ranked="CGEA", prerequisites=CHAIN)
    assert (result.plan, result.critical) == ("EG", "")


def test_a_better_rank_comes_before_fewer_courses():
    larger = {course: {"hours": 4} for course in "ABC"}
    rules = [rule("1", [{"subject": "X"}], unit="credits", need=12)]
    assert advised(rules, ranked="HGFE", about=larger).plan == "EFGH"


def test_a_rule_that_accepts_too_many_courses_to_search_is_planned_from_a_sample():
    rules = [rule("core", "C"), rule("total", [{"subject": "X"}], unit="credits", need=30, shares=True)]
    rows = college_rows(rules, prerequisites=CHAIN)
    rows["courses"] += [{"course_id": f"Z{number}", "subject": "X", "hours": 3} for number in range(400)]
    planner, batch = planner_and_students(rows, AS_OF)
    ranked = [300, 200, 100, 7, 50, 60, 70, 80]
    advice = advise(planner, batch, np.array([ranked]))
    assert sorted(advice.plans.course) == sorted([0, 1, 2, *ranked[:7]])
    assert sorted(advice.plans.course[advice.plans.critical]) == [0, 1, 2]
    assert (advice.statuses.terms_to_go[0], advice.statuses.fewest_proved[0]) == (3, True)


def test_a_published_term_goes_by_its_offerings_and_a_later_one_by_its_season():
    past = {"F25": "AB", "S25": COURSES, "S26": "CDEF"}
    assert advised([rule("1", "ACG")], offerings=offerings(**past)).plan == "C A G"
    assert advised([rule("1", "B")], offerings=offerings(**past, F26="AC")).plan == "- - B"


def test_a_lecture_and_its_lab_go_together():
    together = [needs("A", "B", concurrent=True), needs("B", "A", concurrent=True), needs("D", "C")]
    assert advised([rule("1", "AD")], prerequisites=together, student={"load": 6}).plan in (
        "AB C D",
        "C AB D",
    )


def test_booked_courses_use_the_load_and_open_the_next_step():
    result = advised([rule("1", "ABD")], [taking("A", "S26")], prerequisites=CHAIN, student={"load": 3})
    assert result.plan in ("- B D", "- D B")
    assert advised([rule("1", "B")], [taking("A", "F25")], prerequisites=CHAIN).plan == "B"
    assert advised([rule("1", "B")], [taking("A", "U26")], prerequisites=CHAIN).plan == "- B"
    finishing = advised([rule("1", "A")], [taking("A", "S26")]).status
    assert (finishing["status"], finishing["finish_term_id"]) == ("complete_if_passed", "S26")


def test_a_pass_that_is_too_low_is_taken_again():
    assert (
        advised([rule("1", "B")], [took("A", "D")], prerequisites=[needs("B", "A", min_grade="C")]).plan
        == "A B"
    )
    assert advised([rule("1", "A", min_grade="C")], [took("A", "D")]).plan == "A"


def test_a_test_score_or_an_override_saves_a_prerequisite():
    either = [needs("B", "A", group="1"), {"course_id": "B", "group": "1", "test_id": "T", "min_score": 20}]
    for score, plan in ((19, "A B"), (20, "B")):
        scores = [{"test_id": "T", "score": score}]
        assert advised([rule("1", "B")], prerequisites=either, test_scores=scores).plan == plan
    allowed = [{"item_id": "C", "action": "allow"}]
    consent = restricted("C", "consent")
    assert advised([rule("1", "C")], prerequisites=CHAIN, restrictions=consent, overrides=allowed).plan == "C"


def test_a_minimum_of_credits_is_reached_with_the_best_ranked_courses():
    result = advised([rule("1", "A")], [took("B")], "HFC", restrictions=restricted("A", "min_credits", "9"))
    assert result.plan == "FH A"


def test_a_retired_course_is_replaced_by_the_one_that_counts_as_it():
    successor = [{"course_id": "H", "same_as_course_id": "A", "one_way": True}]
    result = advised(
        [rule("1", "AB")], prerequisites=CHAIN, equivalences=successor, about={"A": {"active": False}}
    )
    assert result.plan == "H B"


def test_a_course_comes_before_the_one_that_bars_it():
    assert (
        advised([rule("1", "AB")], antirequisites=[{"course_id": "B", "barred_by_course_id": "A"}]).plan
        == "B A"
    )


def test_a_repeatable_course_is_repeated_only_where_the_rule_needs_that():
    about = {"A": {"repeatable": True}}
    assert advised([rule("1", "A", unit="credits", need=9)], [took("A")], about=about).plan == "A A"
    assert advised([rule("1", "AB", unit="credits", need=6)], [took("A")], "A", about=about).plan == "B"


def test_one_plan_serves_every_major_and_a_course_counts_in_each():
    rules = [rule("1", "AB", need=1), rule("2", "BC", need=1, major_id="N")]
    result = advised(rules, declarations=[{"major_id": "N"}])
    assert result.plan == "B"


@pytest.mark.parametrize(
    ("tables", "cause"),
    [
        ({"about": {"A": {"active": False}}}, 'needs "C", and before it "A", which is not active'),
        ({"about": {"C": {"hours": 16}}}, '"C", which has more credits than the student\'s load of 15'),
        ({"offerings": offerings(F25="ACD", S26="ACD")}, '"B", which is not offered'),
        ({"restrictions": restricted("C", "consent")}, '"C", which needs consent'),
        ({"restrictions": restricted("C", "level", "senior")}, '"C", which a restriction'),
        ({"overrides": [{"item_id": "B", "action": "deny"}]}, '"B", which a restriction'),
    ],
)
def test_a_major_with_no_plan_names_its_rule_and_course_and_stops_no_other(tables, cause):
    rules = [rule("1", "C", title="Core"), rule("2", "D", major_id="N")]
    result = advised(rules, prerequisites=CHAIN, declarations=[{"major_id": "N"}], **tables)
    assert result.status["problem"].startswith('The rule "1" (Core) ')
    assert cause in result.status["problem"]
    assert (result.status["terms_to_go"], result.status["fewest_proved"]) == (None, False)
    assert (result.plan, result.statuses["N"]["terms_to_go"]) == ("D", 1)


def test_corequisites_that_exceed_the_load_are_named():
    together = [needs("A", "B", concurrent=True), needs("B", "A", concurrent=True)]
    assert (
        '"A", "B"' in advised([rule("1", "A")], prerequisites=together, student={"load": 4}).status["problem"]
    )
