"""What each kind of rule and record means to an audit."""

import numpy as np
import pytest

from benchmarks.degrees.product import planner_and_students
from pipeline.academics.degrees.audit import Auditor, unmet_rules
from tests.degrees.college import AS_OF, advised, college_rows, rule, taking, took
from tests.degrees.random_degrees import random_campus

COMPLETE = ("complete", 0)


def waiver(rule_id):
    return {"item_id": rule_id, "action": "allow", "target": "rule"}


def same(course, other, one_way=False):
    return {"course_id": course, "same_as_course_id": other, "one_way": one_way}


def test_courses_go_where_they_are_needed_and_not_where_they_first_fit():
    result = advised([rule("1", "AB", need=1), rule("2", "AC", need=1)], [took("A"), took("B")])
    assert result.to_go == COMPLETE
    assert [result.progress[each]["courses"] for each in "12"] == ["B", "A"]
    assert (result.status["terms_to_go"], result.plan) == (0, "")


@pytest.mark.parametrize(("shares", "to_go"), [(False, ("incomplete", 3)), (True, COMPLETE)])
def test_a_course_counts_again_only_below_a_rule_that_shares(shares, to_go):
    rules = [rule("1", "A"), rule("2", shares=shares), rule("3", "AB", need=1, parent_rule_id="2")]
    assert advised(rules, [took("A")]).to_go == to_go


def test_a_shared_course_is_not_added_twice_into_one_sum_of_credits():
    rules = [rule("1", "AB", unit="credits", need=6, shares=True), rule("2", "A", parent_rule_id="1")]
    assert advised(rules, [took("A")]).to_go == ("incomplete", 3)


def test_a_child_passes_up_credits_once_it_is_met_and_within_its_cap():
    rules = [rule("1", "AB", unit="credits", need=9), rule("2", "CDE", need=2, at_most=4, parent_rule_id="1")]
    assert advised(rules, [took("A"), took("C")]).progress["1"]["have"] == 3
    assert advised(rules, [took(course) for course in "ACDE"]).progress["1"]["have"] == 7


def test_ranges_and_tags_with_exceptions():
    listed = [{"subject": "x", "number_from": 200, "number_to": 400}, {"tag": "lab"}]
    rules = [rule("1", [*listed, {"course_id": "C", "exclude": True}], unit="credits", need=12)]
    tags = [{"course_id": course, "relation": "kind", "value": "Lab"} for course in "CGH"]
    result = advised(
        rules, [took(course) for course in "ABCDEG"], course_tags=tags, about={"D": {"number": "400L"}}
    )
    assert (result.progress["1"]["courses"], result.plan) == ("B, D, G", "H")


@pytest.mark.parametrize(
    ("record", "to_go", "status"),
    [
        ([took("A", "C")], COMPLETE, "met"),
        ([took("A", "C-")], ("incomplete", 3), "unmet"),
        ([took("A", "F")], ("incomplete", 3), "unmet"),
        ([took("A", "B", "F24"), took("A", "D")], COMPLETE, "met"),
        ([took("A", None, status="transferred")], COMPLETE, "met"),
        ([took("A", "D"), taking("A")], ("complete_if_passed", 0), "in_progress"),
        ([took("A", "B"), taking("A")], COMPLETE, "met"),
        ([taking("A", "S26", status="waitlisted")], ("incomplete", 3), "unmet"),
    ],
)
def test_a_minimum_grade_holds_below_its_rule(record, to_go, status):
    result = advised([rule("1", min_grade="C"), rule("2", "A", parent_rule_id="1")], record)
    assert (result.to_go, result.progress["2"]["status"]) == (to_go, status)


def test_an_enrolments_own_credits_count():
    result = advised([rule("1", "AB", unit="credits", need=5)], [took("A", credits=2.67)])
    assert (result.progress["1"]["have"], result.to_go) == (2.67, ("incomplete", 3))


def test_only_a_repeatable_course_counts_more_than_once():
    rules = [rule("1", "AB", unit="credits", need=6)]
    twice = [took("A", term="F24"), took("A")]
    repeatable = {"A": {"repeatable": True}}
    assert advised(rules, twice).to_go == ("incomplete", 3)
    assert advised(rules, twice, about=repeatable).to_go == COMPLETE
    assert advised([rule("1", "AB")], twice, about=repeatable).to_go == ("incomplete", 3)
    two_sections = [taking("A", section_id="1"), taking("A", section_id="2")]
    assert advised(rules, two_sections, about=repeatable).to_go == ("incomplete", 3)


def test_equivalents_stand_in_but_never_count_twice():
    twins = [same("A", "B")]
    assert advised([rule("1", "A")], [took("B")], equivalences=twins).progress["1"]["courses"] == "B"
    assert advised([rule("1", "ABC", need=2)], [took("A"), took("B")], equivalences=twins).to_go[1] == 3
    one_way = [same("B", "A", one_way=True)]
    assert advised([rule("1", "A")], [took("B")], equivalences=one_way).to_go == COMPLETE
    assert advised([rule("1", "B")], [took("A")], equivalences=one_way).to_go[1] == 3
    assert advised([rule("1", "AC")], [took("A"), took("B")], equivalences=one_way).to_go[1] == 3


def test_a_manual_rule_waits_for_its_override_and_any_rule_can_be_waived():
    rules = [rule("1", unit="manual"), rule("2"), rule("3", "AB", parent_rule_id="2")]
    result = advised(rules, overrides=[waiver("2")])
    assert (result.to_go, result.progress["1"]["status"], result.plan) == (("incomplete", 0), "manual", "")
    assert advised(rules, overrides=[waiver("1"), waiver("3")]).to_go == COMPLETE


def test_a_sign_off_is_not_counted_on_where_courses_would_do():
    rules = [
        rule("1", need=1),
        rule("2", unit="manual", parent_rule_id="1"),
        rule("3", "A", parent_rule_id="1"),
    ]
    result = advised(rules)
    assert (result.to_go, result.plan) == (("incomplete", 3), "A")


@pytest.mark.parametrize(
    ("year", "followed"), [(2019, []), (2020, ["old"]), (2023, ["old"]), (None, ["new"])]
)
def test_a_student_follows_the_latest_catalogue_year_that_is_not_after_their_own(year, followed):
    rules = [rule("old", "A", catalog_year=2020), rule("new", "B", catalog_year=2024)]
    result = advised(rules, student={"catalog_year": year})
    assert list(result.progress) == followed
    assert (result.status["problem"] is None) == bool(followed)


def test_a_course_counts_toward_the_narrowest_unmet_rule():
    rules = [
        rule("any", [{"subject": "X", "number_to": 700}], unit="credits", need=6),
        rule("core", "AB"),
        rule("done", "CD", need=1),
    ]
    result = advised(rules, [took("A"), took("C")], ranked="DEFBH")
    assert result.counts_toward == {"B": "core", "D": "any", "E": "any", "F": "any"}


def test_the_feature_for_models_sees_neither_hidden_rows_nor_waivers():
    rows = college_rows([rule("1", "AB", need=1), rule("2", "C")], [took("A")], overrides=[waiver("2")])
    planner, batch = planner_and_students(rows, AS_OF)
    hidden = batch.with_history("course", batch.histories["course"].where(np.array([False])))
    assert unmet_rules(planner.rules, batch)[0, :4].tolist() == [-1, -1, 1, -1]
    assert unmet_rules(planner.rules, hidden)[0, :4].tolist() == [0, 0, 1, -1]


def test_credits_to_go_of_other_majors_are_those_of_whole_audits():
    tables, _, _ = random_campus(seed=2, students=25)
    planner, batch = planner_and_students(tables, AS_OF)
    auditor = Auditor(planner.rules, batch)
    students, curricula = np.divmod(np.arange(25 * 25), 25)
    expected = [
        auditor.audit(*pair).credits_to_go for pair in zip(students.tolist(), curricula.tolist(), strict=True)
    ]
    np.testing.assert_array_equal(auditor.credits_to_go(students, curricula), expected)
