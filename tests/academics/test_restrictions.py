"""Restrictions, antirequisites, overrides, seats, institutions, and whom majors are for."""

from datetime import date, timedelta

import pytest

from pipeline.academics.catalogue import bring_up_to_date
from pipeline.academics.grades import Grades
from pipeline.datasets.dataset import build_dataset
from pipeline.datasets.notes import record_notes, rules_not_applied
from pipeline.errors import BadInput
from tests.academics.registrar import Registrar, campus, needs, override, passed
from tests.worlds import TODAY, table_rows, took


def restricted(*rows):
    """Restrictions on course A."""
    return table_rows("course_id attribute value exclude", *(("A", *row) for row in rows))


@pytest.mark.parametrize(
    ("rows", "student", "may"),
    [
        ([("level", "JR"), ("level", "SR")], {"level": "SR"}, True),
        ([("level", "JR"), ("level", "SR")], {"level": "sr"}, True),
        ([("level", "JR"), ("level", "SR")], {"level": "FR"}, False),
        ([("level", "JR")], {}, False),
        ([("level", "FR", True)], {"level": "FR"}, False),
        ([("level", "FR", True)], {"level": "SO"}, True),
        ([("level", "FR", True)], {}, True),
        ([("career", "UG"), ("campus", "north")], {"career": "UG", "campus": "north"}, True),
        ([("career", "UG"), ("campus", "north")], {"career": "UG", "campus": "south"}, False),
        ([("program", "BSc")], {"program": "BA"}, False),
        ([("major", "art")], {"major_id": "art"}, True),
        ([("consent",)], {}, False),
    ],
)
def test_a_restriction_holds_unless_it_is_waived(rows, student, may):
    tables = {"student": student, "restrictions": restricted(*rows)}
    assert campus(**tables).offered() == ("ABC" if may else "BC")
    assert may or rows[-1][0] in campus(**tables).why("A")
    assert campus(**tables, overrides=[override("allow", "A")]).offered() == "ABC"


def test_a_second_major_counts_for_and_against():
    tables = {"student": {"major_id": "art"}, "declarations": [{"student_id": "s", "major_id": "law"}]}
    assert campus(**tables, restrictions=restricted(("major", "law"))).offered() == "ABC"
    barring = campus(**tables, restrictions=restricted(("major", "art"), ("major", "law", True)))
    assert barring.why("A").endswith("not for major law, and the student's major is art and law")


@pytest.mark.parametrize(
    ("attempts", "may"),
    [
        ([passed("B"), ("C", "running", "in_progress")], True),
        ([passed("B"), passed("C", "F")], False),
        ([passed("B"), ("C", "coming", "registered")], False),
        ([passed("B", "D", "T4"), passed("B")], False),
        ([passed("R", term="T4"), passed("R")], True),
        ([took("s", *passed("R"), section_id=section) for section in ("lecture", "lab")], False),
        ([took("s", *passed("B"), credits=6)], True),
    ],
)
def test_credits_are_those_earned_or_in_progress(attempts, may):
    courses = [{"course_id": course, "hours": 3, "repeatable": course == "R"} for course in "ABCR"]

    def offered(*restriction):
        tables = campus(*attempts, restrictions=restricted(restriction)).tables
        rows = {name: table.to_pylist() for name, table in tables.items()}
        return Registrar(rows | {"courses": courses}).offered()

    assert ("A" in offered("min_credits", "6")) == may
    assert ("A" in offered("min_credits", "6", True)) != may


@pytest.mark.parametrize(
    ("attempt", "barred"),
    [
        (passed("B"), True),
        (passed("C"), True),
        (("B", "coming", "registered"), True),
        (passed("B", "F"), False),
    ],
)
def test_an_antirequisite_bars_in_one_direction_and_is_not_waived(attempt, barred):
    tables = {
        "antirequisites": [{"course_id": "A", "barred_by_course_id": "B"}],
        "equivalences": [{"course_id": "C", "same_as_course_id": "B"}],
        "overrides": [override("allow", "A")],
    }
    expected = f"an antirequisite is in the student's record: {attempt[0]}" if barred else None
    assert campus(attempt, **tables).why("A") == expected
    assert campus(passed("A"), **tables).offered() == "BC"


def test_an_override_holds_through_its_last_day_for_its_student_and_target():
    def offered(*overrides):
        return campus(prerequisites=[needs("B", "A")], overrides=overrides).offered()

    assert offered(override("allow", "B", until=TODAY)) == "ABC"
    assert offered(override("allow", "B", until=TODAY - timedelta(days=1))) == "AC"
    assert offered(override("allow", "B"), override("deny", "B"), override("pin", "B")) == "AC"
    assert offered(override("pin", "B")) == "AC"
    assert (
        offered(override("deny", "A", target="activity"), override("deny", "C", student_id="other")) == "AC"
    )


@pytest.mark.parametrize(
    ("sections", "is_open"),
    [
        ([("lecture", "1", 0), ("lab", "2", 9)], False),
        ([("lecture", "1", -3), ("lecture", "2", 1), ("lab", "3", None)], True),
        ([("lecture", "1", None), ("lab", "2", 0), ("lab", "3", 0)], False),
    ],
)
def test_a_course_is_full_when_any_component_is(sections, is_open):
    rows = [("A", "coming", *section) for section in sections]
    offerings = table_rows("course_id term_id component section_id seats_left", ("B", "coming"), *rows)
    registrar = campus(offerings=offerings, overrides=[override("allow", "A")])
    assert registrar.offered() == ("AB" if is_open else "B")


def test_what_is_barred_for_good_leaves_out_what_time_may_cure():
    rows = [("A", "campus", "north"), ("B", "level", "SR"), ("C", "min_credits", "90"), ("D", "consent")]
    registrar = campus(
        courses="ABCDEF",
        restrictions=table_rows("course_id attribute value", *rows),
        prerequisites=[needs("F", "B")],
        overrides=[override("deny", "E")],
    )
    barred = registrar.eligibility().barred_for_good(registrar.student())
    assert barred.tolist() == [[True, False, False, False, True, False]]


def test_a_blocked_id_must_exist_and_some_course_must_be_open():
    courses = ["CS 101", "CS 202"]
    assert campus(courses=courses, options={"blocked": ["CS 101"]}).offered() == "CS 202"
    with pytest.raises(BadInput, match=r'blocked\.course names "CS101".*Did you mean "CS 101"'):
        campus(courses=courses, options={"blocked": ["CS101"]}).offered()
    with pytest.raises(BadInput, match="No course is open"):
        campus(courses=courses, options={"blocked": courses}).offered()


def test_activities_that_are_all_inactive_give_empty_lists():
    rows = {
        "participations": table_rows("student_id activity_id", ("s", "choir"), ("t", "chess")),
        "activities": table_rows("activity_id active", ("choir", False), ("chess", False)),
    }
    assert Registrar(rows).offered(target="activity") == ""


@pytest.mark.parametrize(("courses_each", "separate"), [(50, True), (48, False)])
def test_students_keep_to_their_own_institution(courses_each, separate):
    taken = [
        took(f"{school}{student}", f"{school}{(5 * student + step) % courses_each}")
        for school in "XY"
        for student in range(10)
        for step in range(12)
    ]
    # One ID that both use does not make them one.
    taken += [took("X1", "stray"), took("Y1", "stray")]
    courses = sorted({row["course_id"] for row in taken} | {"Xnew", "Ynew"})
    registrar = Registrar(
        {
            "enrollments": taken,
            "courses": [{"course_id": course, "department": course[0]} for course in courses],
            "students": [{"student_id": "entrant"}],
        }
    )
    assert "Xnew" in registrar.offered("X0")
    assert ("Y" not in registrar.offered("X0")) == separate
    assert "X1" in registrar.offered("entrant") and "Y1" in registrar.offered("entrant")
    assert (
        any("institution" in note for note in record_notes(registrar.tables, registrar.encoded)) == separate
    )


@pytest.mark.parametrize(
    ("student", "expected"),
    [
        ({}, "LM"),
        ({"career": "UG", "graduates_on": date(2028, 5, 1)}, "LM"),
        ({"career": "UG", "graduates_on": date(2027, 5, 1)}, ""),
        ({"level": "Senior"}, ""),
        ({"career": "LAW"}, ""),
        ({"level": "GR"}, ""),
    ],
)
def test_majors_are_for_undergraduates_with_time_left(student, expected):
    masters = [{"student_id": f"g{number}", "career": "GR", "major_id": "G"} for number in range(3)]
    registrar = campus(
        students=[
            {"student_id": "s", "major_id": "A"} | student,
            {"student_id": "u", "career": "UG"},
            *masters,
        ],
        majors=[{"major_id": major} for major in "ABDGLM"],
        declarations=[{"student_id": "s", "major_id": "B"}, {"student_id": "u", "major_id": "A"}],
        overrides=[override("deny", "D", target="major")],
    )
    assert registrar.offered(target="major") == expected
    assert "G" not in registrar.offered("u", target="major")


def test_the_operator_is_told_of_rules_that_cannot_be_applied():
    registrar = campus(prerequisites=[needs("B", "A")], restrictions=restricted(("campus", "north")))
    line = rules_not_applied(registrar.tables)
    assert "antirequisites" in line and "overrides" in line
    assert "prerequisites" not in line and "restrictions" not in line
    assert record_notes(registrar.tables, registrar.encoded) == [
        "Nobody meets the restrictions by campus, since students.campus is empty."
    ]


def test_an_older_catalogue_holds_back_what_a_newer_course_may_bar_and_reads_todays_scale():
    old = campus(courses="ABCD").catalogue
    today = campus(
        passed("N"),
        passed("D", "50"),
        courses="ABCDMN",
        equivalences=table_rows("course_id same_as_course_id", ("A", "N"), ("C", "M")),
        antirequisites=table_rows("course_id barred_by_course_id", ("B", "N")),
        options={"grades": Grades(pass_mark=50, scale={"A": 80, "B": 70})},
    )
    today.catalogue = bring_up_to_date(old, today.tables, today.catalogue.grades)
    today.data = build_dataset(today.tables, today.catalogue, TODAY).dataset
    assert today.offered() == "C"
    assert "newer than the model" in today.why("B")
