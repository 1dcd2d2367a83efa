import itertools
import os
import pickle
import random
import time
from datetime import UTC, date, datetime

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


def forgetting(*students):
    return {"forgotten": lambda ids: np.isin(ids.to_pylist(), students)}


@pytest.mark.parametrize("row", ["c,{}", "s1,{} again", ",{}"])
@pytest.mark.parametrize("student", ["out", "erased"])
def test_a_slipped_cell_does_not_write_down_a_student_who_is_left_out(export, row, student):
    export.write(
        enrollments=MANY + row.format(student) + "\n",
        students="student_id,opt_out\nout,Y\n" + "".join(f"s{n},N\n" for n in range(200)),
        courses="course_id\nc\n",
    )
    found = export.extract(forgetting("erased"))
    [written] = found.set_aside["enrollments"].to_pylist()
    assert (written["line"], written["student_id"], written["course_id"]) == (202, None, None)
    assert not any(f'"{student}' in finding.message for finding in found.findings)


def test_with_no_catalogue_a_swapped_row_does_not_make_a_student_a_course(export):
    found = export.write(enrollments=MANY + "c,erased\n").extract(forgetting("erased"))
    assert set(found.snapshot.tables["enrollments"]["course_id"].to_pylist()) == {"c"}
    assert "erased" not in str(found.set_aside["enrollments"].to_pylist())


def test_lost_zeros_do_not_bring_a_student_back(export):
    export.write(enrollments=TWO + "12,c\n34,c\n56,c\n", students="student_id,opt_out\n0012,Y\n34,N\n56,N\n")
    found = export.extract(forgetting("000034"))
    assert found.snapshot.tables["enrollments"]["student_id"].to_pylist() == ["56"]
    assert found.opted_out.to_pylist() == ["0012"]


def test_ids_that_differ_in_zeros_are_two_students_where_both_are_listed(export):
    export.write(enrollments=TWO + "007,c\n7,c\n")
    assert export.rows("enrollments", "student_id", options=forgetting("007")) == [("7",)]


def test_leaving_does_not_undo_an_opt_out(export):
    export.write(enrollments=TWO + "back,c\nleft,c\n", students="student_id,opt_out\nback,N\n")
    found = export.extract({"had_opted_out": lambda ids: np.ones(len(ids), bool)})
    assert found.snapshot.tables["enrollments"]["student_id"].to_pylist() == ["back"]
    assert found.opted_out.to_pylist() == ["left"]


def test_the_given_columns_count_those_who_are_left_out(export):
    export.write(enrollments=TWO + "s,c\n", students="student_id,opt_out,level,gpa\ns,,,\nout,Y,2,\n")
    assert export.extract().given["students"] == {"student_id", "opt_out", "level"}


def campus(export, listed):
    """Students 0 to 59 took a course long ago, and 60 to 99 are taking one."""
    rows = [f"{n:04},a,old,B\n" for n in range(60)] + [f"{n:04},a,now,\n" for n in range(60, 100)]
    return export.write(
        enrollments="student_id,course_id,term_id,grade\n" + "".join(rows),
        students="student_id\n" + "\n".join(listed),
        terms="term_id,start_date\nold,2020-01-10\nnow,2026-08-25\n",
    )


def test_leavers_keep_their_history(export):
    found = campus(export, [f"{n:04}" for n in range(60, 100)]).extract({"as_of": date(2026, 10, 1)})
    assert (found.rows["enrollments"], found.rows["students"]) == (100, 40)
    assert "60 of its students are not in students" in found.findings[0].message


@pytest.mark.parametrize(
    "listed",
    [
        [str(n) for n in range(100)],
        [f"{n:04}" if n > 20 else str(n) for n in range(100)],
        [f"X{n}" for n in range(100)],
        [f"{n:04}" for n in range(90)],
    ],
    ids=["no zeros", "some without zeros", "another kind of ID", "current students are missing"],
)
def test_ids_that_do_not_join_are_no_leavers(export, listed):
    refusal = campus(export, listed).refusal({"as_of": date(2026, 10, 1)})
    assert "student_id that is not in students" in str(refusal)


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
