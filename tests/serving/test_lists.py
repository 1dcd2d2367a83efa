"""The order of a list and what its rows say."""

from dataclasses import replace
from datetime import date

import numpy as np
import pyarrow as pa
import pytest
from scipy.sparse import csr_array

from pipeline.outputs.recommendations import with_first_listed
from pipeline.packing import digest
from pipeline.ranking.needs import DegreeNeeds, RuleNames
from pipeline.serving.model import Stamp
from tests.serving.campus import CALCULUS, COMMON, campus, pins
from tests.worlds import TODAY, table_rows


def rows_of(world, needs=None, seat_chances=None, top_n=10):
    """The reader's rows by course, in order. Their scores must sort them in that same order."""
    model = world.serving_model("popular", top_n=top_n)
    if seat_chances:
        chances = np.array([seat_chances.get(course, 1) for course in world.items()], np.float32)
        model = replace(model, term_rules=replace(model.term_rules, seat_chances=chances))
    batch = world.data.students[np.array([world.students.index("reader")])]
    lists = model.lists(batch, model.candidates(batch), needs)
    rows = model.list_table(lists, Stamp("1", "run", TODAY)).to_pylist()
    assert rows == sorted(rows, key=lambda row: (-row["score"], row["course_id"]))
    return {row["course_id"]: row for row in rows}


def degree_needs(world, critical=(), core=(), electives=()):
    def matrix(values):
        return csr_array(np.array([[values.get(course, 0) for course in world.items()]], np.int32))

    biology = world.items("major").index("BIO")
    return DegreeNeeds(
        ids=pa.array(["reader"]),
        rules=RuleNames(
            ids=pa.array(["core", "electives"]),
            titles=pa.array(["Core courses", None]),
            majors=np.array([biology, biology]),
            compulsory=np.array([True, False]),
        ),
        critical=matrix(dict.fromkeys(critical, 1)),
        counts_toward=matrix(dict.fromkeys(core, 1) | dict.fromkeys(electives, 2)),
        credits_to_go=csr_array((1, 2)),
    )


def test_a_plain_list_is_in_the_models_order_with_its_columns():
    rows = rows_of(campus())
    assert list(rows) == COMMON[:10]
    assert rows["E01"] | {"score": 0} == {
        "student_id": "reader",
        "course_id": "E01",
        "rank": 2,
        "score": 0,
        "reason_code": "popular",
        "reason": "59 students have chosen E01",
        "because_of": None,
        "conditional": False,
        "term_id": "coming",
        "model": "popular",
        "model_version": "1",
        "run_id": "run",
        "as_of": TODAY,
        "title": "E01",
        "chance": None,
        "first_listed": TODAY,
        "credits": 3,
        "counts_toward": None,
        "take_with": None,
        "waiting_on": None,
        "crowded": False,
    }


def test_pins_come_first_if_the_student_is_eligible():
    rows = rows_of(campus(overrides=pins("SEMINAR", "E20", "CALC2"), prerequisites=CALCULUS))
    assert list(rows) == ["E20", "SEMINAR", *COMMON[:8]]
    assert [row["reason_code"] for row in rows.values()][:3] == ["pinned", "pinned", "popular"]
    assert rows["SEMINAR"]["reason"] == "Your adviser picked Seminar for you"


def test_more_pins_than_places():
    assert list(rows_of(campus(overrides=pins(*COMMON[5:])), top_n=3)) == COMMON[5:8]


def test_critical_courses_follow_pins():
    world = campus(major="BIO", overrides=pins("E20"), prerequisites=CALCULUS)
    needs = degree_needs(world, critical=["CHEM", "E05", "CALC2"], core=["CHEM", "E01"], electives=["E02"])
    rows = rows_of(world, needs)
    assert list(rows)[:6] == ["E20", "E05", "CHEM", "E00", "E01", "E02"]
    assert "CALC2" not in rows
    said = {
        course: (row["reason_code"], row["because_of"], row["counts_toward"]) for course, row in rows.items()
    }
    assert said["CHEM"] == ("critical", None, "core")
    assert said["E02"] == ("counts_toward_major", "BIO", "electives")
    assert rows["E01"]["reason"] == "Counts toward Biology (Core courses). 59 students have chosen E01"


def test_the_audit_outranks_the_flat_list_of_requirements():
    world = campus(major="BIO", requirements=table_rows("major_id course_id", ("BIO", "E00"), ("BIO", "E01")))
    seat_chances = {"E00": 0.1}
    assert "E00" in rows_of(world, None, seat_chances)
    audited = rows_of(world, degree_needs(world), seat_chances)
    assert "E00" not in audited
    assert (audited["E01"]["reason"].split(".")[0], audited["E01"]["counts_toward"]) == (
        "Part of Biology",
        None,
    )


def test_a_title_that_courses_share_is_told_apart_by_the_id():
    courses = [{"course_id": course, "title": "Special Topics"} for course in COMMON]
    assert rows_of(campus(courses=courses))["E00"]["reason"] == "60 students have chosen Special Topics (E00)"


def test_a_pass_that_is_too_low_is_sure_of_a_place():
    rows = rows_of(campus(("CALC1", "T5", "completed", "D"), prerequisites=CALCULUS))
    assert list(rows) == [*COMMON[:9], "CALC1"]
    assert (rows["CALC1"]["reason_code"], rows["CALC1"]["because_of"]) == ("retake", "CALC1")
    assert rows["CALC1"]["reason"] == "Take Calc1 again: Calc2 needs a better grade in it"
    assert "CALC1" not in rows_of(campus(("CALC1", "T5", "completed", "C"), prerequisites=CALCULUS))


def test_a_retake_that_the_major_requires_comes_first():
    required = table_rows("major_id course_id", ("BIO", "CALC1"))
    low_pass = ("CALC1", "T5", "completed", "D")
    rows = rows_of(campus(low_pass, major="BIO", prerequisites=CALCULUS, requirements=required))
    assert list(rows) == ["CALC1", *COMMON[:9]]


def test_retakes_take_a_third_of_a_list_and_the_latest_are_chosen():
    low = dict(zip(COMMON[35:], ["T5", "T1", "T4", "T2", "T3"], strict=True))
    prerequisites = [
        {"course_id": "SEMINAR", "required_course_id": course, "min_grade": "C"} for course in low
    ]
    rows = rows_of(
        campus(*((course, term, None, "D") for course, term in low.items()), prerequisites=prerequisites)
    )
    assert list(rows) == [*COMMON[:7], "E35", "E37", "E39"]


@pytest.mark.parametrize("grade", ["F", "W"])
def test_a_retake_and_a_requirement_are_said_by_any_model(grade):
    required = table_rows(
        "major_id course_id", ("BIO", "E00"), ("BIO", "E01"), ("ART", "E02"), ("ART", "E01")
    )
    minor = table_rows("student_id major_id", ("reader", "ART"))
    rows = rows_of(campus(("E00", "T5", None, grade), major="BIO", requirements=required, declarations=minor))
    assert [(row["reason_code"], row["because_of"]) for row in rows.values()][:4] == [
        ("retake", "E00"),
        ("counts_toward_major", "BIO"),
        ("counts_toward_major", "ART"),
        ("popular", None),
    ]
    assert rows["E00"]["reason"] == "You can take E00 again. Counts toward Biology"


def test_only_one_of_two_twins_is_listed():
    twins = table_rows("course_id same_as_course_id", ("E03", "E00"))
    assert list(rows_of(campus(equivalences=twins))) == [*COMMON[:3], *COMMON[4:11]]
    substitutes = table_rows("course_id same_as_course_id one_way", ("E03", "E00", True))
    assert list(rows_of(campus(equivalences=substitutes))) == COMMON[:10]
    assert list(rows_of(campus(equivalences=twins, overrides=pins("E03"))))[:2] == ["E03", "E01"]


def test_a_list_fills_even_when_all_the_first_candidates_are_twins():
    twins = [{"course_id": course, "same_as_course_id": "E00"} for course in COMMON[1:35]]
    assert list(rows_of(campus(equivalences=twins), top_n=5)) == ["E00", *COMMON[35:39]]


def test_a_lab_names_its_lecture_and_a_conditional_row_what_it_awaits():
    prerequisites = table_rows(
        "course_id required_course_id concurrent", ("E00", "CHEM", True), ("E01", "CALC1", False)
    )
    running = ("CALC1", "running", "in_progress")
    rows = rows_of(campus(running, prerequisites=prerequisites))
    assert (rows["E00"]["take_with"], rows["E00"]["waiting_on"]) == ("CHEM", None)
    assert (rows["E01"]["conditional"], rows["E01"]["waiting_on"]) == (True, "CALC1")
    booked = ("CHEM", "coming", "registered")
    assert rows_of(campus(booked, prerequisites=prerequisites))["E00"]["take_with"] is None


def test_crowding_lowers_only_a_course_that_the_student_can_do_without():
    world = campus(major="BIO", overrides=pins("E03"))
    needs = degree_needs(world, core=["E00"], electives=["E01"])
    rows = rows_of(world, needs, seat_chances={"E00": 0.1, "E01": 0.1, "E02": 0.95, "E03": 0.1})
    # E02 has 58 takers, and 95% of that lies between E04's 56 and E05's 55.
    assert list(rows)[:5] == ["E03", "E00", "E04", "E02", "E05"]
    assert "E01" not in rows
    assert [course for course, row in rows.items() if row["crowded"]] == ["E03", "E00", "E02"]


def test_lists_refuse_the_candidates_of_other_students():
    world = campus()
    model = world.serving_model("popular")
    students = world.data.students
    with pytest.raises(ValueError, match="other students"):
        model.lists(students[0:2], model.candidates(students[1:3]))


def test_a_block_gives_each_student_the_list_that_they_get_alone():
    twins = [{"course_id": course, "same_as_course_id": "E25"} for course in COMMON[26:]]
    world = campus(
        ("CALC1", "T5", None, "D"), prerequisites=CALCULUS, equivalences=twins, overrides=pins("LAB")
    )
    model = world.serving_model("popular", top_n=27)
    students = world.data.students
    together = model.lists(students, model.candidates(students, 27))
    for student in range(0, len(students), 6):
        alone = students[student : student + 1]
        assert digest(model.lists(alone, model.candidates(alone, 27))) == digest(
            together[student : student + 1]
        )


def test_first_listed_lasts_while_an_item_stays_in_a_students_list():
    def night(day, previous, *pairs):
        as_of = date(2026, 3, day)
        rows = table_rows(
            "student_id course_id as_of first_listed", *((*pair, as_of, as_of) for pair in pairs)
        )
        table = pa.Table.from_pylist(rows)
        return table if previous is None else with_first_listed(table, previous, "course_id")

    def days(table):
        return [day.day for day in table["first_listed"].to_pylist()]

    first = night(1, None, "xA", "xB", "yC").drop_columns("first_listed")
    second = night(2, first, "xA", "xC", "zB")
    third = night(5, second, "xC", "xB", "xA")
    assert days(second) == [1, 2, 2]
    assert days(third) == [2, 5, 1]
    assert days(night(3, third, "xA")) == [3]
