"""Bad rules are reported with their rows, and stop only their own major."""

import pyarrow as pa
import pytest

from benchmarks.degrees.product import planner_and_students
from pipeline.academics.degrees.faults import rule_faults
from pipeline.data.schema import LAYOUTS
from tests.degrees.college import AS_OF, advised, college_rows, rule, took

SOUND = [rule("sound", "H", major_id="N")]


def faults_of(rules, **more):
    rows = college_rows(SOUND + rules, **more)
    planner, _ = planner_and_students(rows, AS_OF)
    tables = {name: pa.Table.from_pylist(own, LAYOUTS[name].schema) for name, own in rows.items()}
    return rule_faults(tables, planner.catalogue, planner.course_rules)


@pytest.mark.parametrize(
    ("rules", "rows", "words"),
    [
        ([rule("1", parent_rule_id="2"), rule("2", parent_rule_id="1")], [1, 2], "cycle"),
        ([rule("1", "A"), rule("2", "B", parent_rule_id="2")], [2], "cycle"),
        (
            [rule("1", "A", catalog_year=2020), rule("2", "B", parent_rule_id="9")],
            [2],
            '"9", which is not in',
        ),
        ([rule("1", "A", unit="credits")], [1], "does not say how many credits"),
        ([rule("1", [{"subject": "X"}])], [1], "does not say how many courses"),
        ([rule("1", "A", need=-1)], [1], "negative"),
        ([rule("1", "AB", need=3)], [1], "needs 3 courses, and only 2 can be had"),
        ([rule("1", need=2), rule("2", "A", parent_rule_id="1")], [1], "needs 2 rules, and only 1"),
        ([rule("1", unit="credits", need=5), rule("2", "AB", at_most=4, parent_rule_id="1")], [1], "only 4"),
        ([rule("1", "AB"), rule("2", "A"), rule("3", "B")], [1], "a course counts toward only one"),
    ],
)
def test_rules_that_nobody_could_meet(rules, rows, words):
    faults = faults_of(rules)
    assert [(fault.table, fault.row) for fault in faults] == [("degree_rules", row) for row in rows]
    assert all(words in fault.message for fault in faults)
    result = advised(SOUND + rules, [took("A"), took("B")], declarations=[{"major_id": "N"}])
    assert result.to_go == ("incomplete", None)
    assert f'"{rules[rows[0] - 1][0]["rule_id"]}"' in result.status["problem"]
    assert (result.statuses["N"]["problem"], result.plan) == (None, "H")


def test_an_unknown_course_does_not_shrink_a_rule_that_needs_them_all():
    rules = [rule("1", "AZ")]
    assert [(fault.table, fault.row) for fault in faults_of(rules)] == [
        ("degree_rules", 1),
        ("rule_courses", 2),
    ]
    assert advised(rules, [took("A")]).progress["1"]["status"] == "unmet"


def test_a_course_without_hours_is_given_the_usual_and_reported():
    unknown = {"A": {"hours": None}}
    [fault] = faults_of([rule("1", "A")], about=unknown)
    assert '"A", which has no hours' in fault.message
    assert advised([rule("1", "A")], about=unknown).to_go == ("incomplete", 3)


def test_rules_that_nest_too_deep_are_refused():
    chain = [rule(str(level), parent_rule_id=str(level - 1) if level else None) for level in range(3000)]
    [fault] = faults_of(chain)
    assert "limit of 50 levels" in fault.message


def test_sound_rules_have_no_faults():
    assert faults_of([rule("1", "A", unit="credits", need=6)], about={"A": {"repeatable": True}}) == []
