import itertools
import os
import pickle
import random
import time
from datetime import UTC, datetime

import numpy as np
import pytest

from pipeline.academics.checks import Prerequisite, impossible_cycles
from pipeline.errors import Transient

TWO = "student_id,course_id\n"
MANY = TWO + "".join(f"s{n},c\n" for n in range(200))


def test_every_fault_is_reported_at_once(export):
    refusal = export.write(
        enrollments="student_id,course_id,status,grade\ns,a,completed,A\ns,b,RE,WF\nt,a,RE,WF\nt,x,,\n",
        courses="course_id,hours\na,3\nb,three\na,4\n",
        major_preferences="student_id,major_id,rank\ns,m,0\n",
        prerequisites="course_id,required_course_id\na,b\nb,a\n",
        terms="term_id\nT\n",
    ).refusal()
    assert {(f.table, f.column, f.count, f.first_line) for f in refusal.findings if f.blocking} == {
        ("terms", None, 0, None),
        ("courses", "hours", 1, 3),
        ("courses", "hours", 2, 2),
        ("enrollments", "status", 2, 3),
        ("enrollments", "grade", 2, 3),
        ("enrollments", "course_id", 1, 5),
        ("major_preferences", "rank", 1, 2),
        ("prerequisites", "required_course_id", 2, 2),
    }
    assert '2 rows with a value of grade that is not in the grade scale: "WF" (first at line 3)' in str(
        refusal
    )
    assert refusal.set_aside["enrollments"]["course_id"].to_pylist() == ["x"]
    assert str(pickle.loads(pickle.dumps(refusal))) == str(refusal)


def test_a_few_stray_rows_are_set_aside_and_more_block(export):
    export.write(enrollments=MANY + "s1,gone\n,c\n", courses="course_id\nc\n")
    found = export.extract()
    assert found.rows["enrollments"] == 200
    assert found.set_aside["enrollments"].select(["line", "reason"]).to_pylist() == [
        {"line": 202, "reason": "a value of course_id that is not in courses"},
        {"line": 203, "reason": "no student_id"},
    ]
    assert "checks.max_set_aside" in str(export.write(enrollments=MANY + "s1,gone\n" * 3).refusal())


def test_a_student_outlives_their_major(export):
    export.write(enrollments=TWO + "s,c\n", students="student_id,major_id\ns,old\n", majors="major_id\nnew\n")
    assert export.rows("students", "student_id", "major_id", checks={"max_set_aside": 1}) == [("s", None)]


@pytest.mark.parametrize(
    "row",
    ["jdoe,c,asmith", ",c,jsecret", "c,x,jsecret", "A,c,jsecret", "jdoe,c,B00999", "jdoe,c,j@secret.edu"],
)
def test_a_shifted_student_id_is_never_quoted(export, row):
    export.write(enrollments=f"student_id,course_id,grade\nasmith,c,A\nB00123,c,B\n{row}\n")
    message = str(export.refusal())
    assert "grade scale" in message and row.rsplit(",", 1)[1] not in message


def test_unknown_students_and_headerless_rows_are_never_quoted(export):
    assert "jsecret" not in str(export.write(enrollments="jsecret,c\nother,c\n").refusal())
    assert "jsecret" not in str(
        export.write(enrollments=TWO + "jsecret,c\n", students="student_id\ns\n").refusal()
    )


@pytest.mark.parametrize(("grades", "maximum"), [("3.7 2 4 0", 4), ("12 15.5 9 18", 20)])
def test_grades_on_a_smaller_scale_block(export, grades, maximum):
    export.write(
        enrollments="student_id,course_id,grade\n" + "".join(f"s,c{g},{g}\n" for g in grades.split())
    )
    assert "grades.maximum" in str(export.refusal())
    assert export.extract(grades={"maximum": maximum, "pass_mark": maximum / 2}).rows == {"enrollments": 4}


def test_a_hard_course_is_not_another_scale(export):
    export.write(enrollments="student_id,course_id,grade\ns,a,12\nt,a,30\nu,a,55\nv,a,0\n")
    assert export.extract().rows == {"enrollments": 4}


def test_numbers_that_the_scale_defines(export):
    export.write(enrollments='student_id,course_id,grade\ns,a,"1,0"\nt,a,5\n')
    assert export.rows("enrollments", "grade", grades={"scale": {"1.0": 98, "5.0": "fail"}}) == [
        ("1.0",),
        ("5.0",),
    ]


def test_those_who_opt_out_or_are_forgotten_leave_no_row_anywhere(export):
    export.write(
        enrollments=TWO + "stays,c\nout,c\nout,gone\nerased,gone\nfiltered,c\n",
        students="student_id,opt_out,kind\nstays,,a\nout,Y,a\nerased,N,a\nfiltered,Y,b\n",
        courses="course_id\nc\n",
    )
    options = {
        "forgotten": lambda ids: np.array([one == "erased" for one in ids.to_pylist()]),
        "previous": {"enrollments": 5, "students": 3},
    }
    found = export.extract(options, audit_columns=["kind"], tables={"students": {"where": {"kind": "a"}}})
    for name in ("enrollments", "students", "audit"):
        assert found.snapshot.tables[name]["student_id"].to_pylist() == ["stays"]
    assert not found.set_aside
    assert [f.count for f in found.findings if f.column == "opt_out"] == [2]


def test_an_unreadable_opt_out_blocks_and_keeps_its_rows_out(export):
    export.write(
        enrollments=TWO + "s,gone\n", students="student_id,opt_out\ns,maybe\n", courses="course_id\nc\n"
    )
    refusal = export.refusal()
    assert "values.opt_out" in str(refusal) and not refusal.set_aside


def test_a_shrunken_or_vanished_table_blocks_until_accepted(export):
    export.write(enrollments=MANY)
    assert export.extract({"previous": {"enrollments": 250}}).rows == {"enrollments": 200}
    for previous in ({"enrollments": 251}, {"prerequisites": 9}):
        assert "--accept-shrink" in str(export.refusal({"previous": previous}))
        assert "shrank" in export.extract({"previous": previous, "accept_shrink": True}).findings[0].message


def test_an_empty_table_blocks_only_where_it_is_needed(export):
    export.write(enrollments=MANY, participations="student_id,activity_id\n")
    assert list(export.extract().snapshot.tables) == ["enrollments"]
    assert "tables.students.skip" in str(export.write(students="student_id\n").refusal())
    assert export.extract(tables={"students": {"skip": True}}).rows == {"enrollments": 200}


def test_a_stale_export_is_worth_a_retry(export):
    export.write(enrollments="student_id,course_id,loaded\ns,c,2020-01-05 03:00:00+01\n")
    day = {"max_age_hours": 24}
    assert export.extract(checks=day).exported_at
    stamped = {"enrollments": {"exported_at": "loaded"}}
    assert export.extract(tables=stamped).exported_at == datetime(2020, 1, 5, 2, tzinfo=UTC)
    os.utime(export.path / "enrollments.csv", (time.time() - 25 * 3600,) * 2)
    with pytest.raises(Transient, match=r"25\.0 hours"):
        export.extract(checks=day)


def all_can_be_taken(rules, courses):
    """By trying every set of courses as the next term."""

    def allowed(course, passed, term):
        groups = {}
        for at, rule in enumerate(rules):
            if rule.course == course:
                met = rule.required in passed or (rule.concurrent and rule.required in term)
                groups.setdefault(rule.group or at, []).append(met)
        return all(map(any, groups.values()))

    passed = set()
    for _ in courses:
        for term in (t for size in range(len(courses)) for t in itertools.combinations(courses, size + 1)):
            if all(allowed(course, passed, term) for course in term):
                passed |= set(term)
    return len(passed) == len(courses)


def test_cycles_agree_with_trying_every_plan():
    rng, outcomes = random.Random(0), set()
    for _ in range(400):
        rules = [
            Prerequisite(*rng.choices("abcd", k=2), rng.choice([None, "1", "1"]), rng.random() < 0.4)
            for _ in range(rng.randint(1, 6))
        ]
        outcomes.add(possible := all_can_be_taken(rules, "abcd"))
        assert possible == (not impossible_cycles(rules)), rules
    assert outcomes == {True, False}


def test_only_the_cycle_is_blamed_and_an_equivalent_course_opens_it():
    rules = [Prerequisite(*pair, None, None) for pair in ("ab", "ba", "ca")]
    assert impossible_cycles(rules) == [0, 1]
    assert impossible_cycles(rules, [("b", "x")]) == []
