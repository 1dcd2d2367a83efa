from datetime import date

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from pipeline.academics.grades import Grades
from pipeline.errors import BadInput
from tests.checker import Checker
from tests.worlds import TERM_ROWS, TODAY, World, table_rows, took

COURSES, STUDENTS = list("ABCDEF"), ["s1", "s2", "s3", "s4"]
PAST = [
    *(("completed", grade) for grade in (None, "A", "C", "D", "F", "P", "NP", "W", "I", "AU", "75", "59")),
    *((status, grade) for status in (None, "registered") for grade in ("B", "F", "W")),
    *((status, None) for status in ("transferred", "withdrawn", "dropped", "waitlisted")),
]
ATTEMPTS = [
    *((term, *result) for term in ("T4", "T5") for result in PAST),
    *[("running", status, None) for status in ("in_progress", "registered", "waitlisted", "withdrawn")] * 3,
    *[(term, status, None) for term in ("coming", "later") for status in ("registered", "dropped")] * 2,
    ("coming", "waitlisted", None),
    (None, "transferred", None),
]


@st.composite
def catalogues(draw):
    def rows(columns, *choices, most):
        cells = st.tuples(*map(st.sampled_from, choices))
        return table_rows(columns, *draw(st.lists(cells, max_size=most)))

    def mostly(usual, rare):
        return draw(st.sampled_from([usual] * 5 + rare))

    attempts = rows("student course attempt", STUDENTS, COURSES, ATTEMPTS, most=24)
    needs = rows(
        "course_id required_course_id group min_grade concurrent",
        *(COURSES, COURSES, [None, "g", "h"], [None, None, "C", "80"], [None, False, True, True]),
        most=8,
    )
    return {
        "terms": TERM_ROWS,
        "students": [{"student_id": student, "active": mostly(None, [True, False])} for student in STUDENTS],
        "courses": [
            {"course_id": c, "active": mostly(True, [None, False]), "repeatable": mostly(None, [True])}
            for c in COURSES
        ],
        "enrollments": [took("s1", "A", "T1", "completed", "F")]
        + [took(row["student"], row["course"], *row["attempt"]) for row in attempts],
        "prerequisites": [row for row in needs if row["course_id"] != row["required_course_id"]],
        "equivalences": rows("course_id same_as_course_id", COURSES, COURSES, most=2),
        "offerings": [
            {"course_id": course, "term_id": term, "seats_left": mostly(None, [3, 0, -1])}
            for term in ("coming", "later")
            for course in COURSES
            if course == "A" or mostly(True, [False])
        ]
        * draw(st.booleans()),
    }


@settings(max_examples=200, deadline=None, derandomize=True, database=None, phases=[Phase.generate])
@given(catalogues(), st.sampled_from(["coming", "later"]), st.sets(st.sampled_from(COURSES), max_size=1))
def test_lists_hold_exactly_what_the_checker_allows(rows, term, blocked):
    world, checker = World(rows, term=term), Checker(rows, TODAY, term, blocked)
    if not checker.open["course"]:
        with pytest.raises(BadInput, match="No course is open"):
            world.published("popular", blocked=blocked)
        return
    for top_n in (2, len(COURSES)):
        published = world.published("popular", top_n=top_n, blocked=blocked)
        assert checker.list_faults(published, "course", top_n) == []


def offered(*attempts, needs=None, world=None, **tables):
    """What student s may take of A, B (which needs A) and C, and whether that is conditional."""
    rows = {
        "terms": TERM_ROWS,
        "students": [{"student_id": "s"}],
        "courses": [{"course_id": course} for course in "ABC"],
        "enrollments": [took("other", "C", term, "completed", "B") for term in ("T1", "T2", "T3")]
        + [took("s", *attempt) for attempt in attempts],
        "prerequisites": [{"course_id": "B", "required_course_id": "A"} | (needs or {})],
    }
    published = World(rows | tables, **world or {}).published("popular")
    return "".join(
        sorted(row["course_id"] + "?" * row["conditional"] for row in published if row["student_id"] == "s")
    )


@pytest.mark.parametrize(
    ("attempts", "needs", "expected"),
    [
        ([], {}, "AC"),
        ([("A", "T5", "completed", "D")], {}, "BC"),
        ([("A", "T5", "completed", "F")], {}, "AC"),
        ([("A", "T5", "withdrawn")], {}, "AC"),
        ([("A", "T5", "completed", "C-")], {"min_grade": "C"}, "C"),
        ([("A", "T5", "completed", "C")], {"min_grade": "C"}, "BC"),
        ([("A", None, "transferred")], {"min_grade": "A"}, "BC"),
        ([("A", "T4", "completed", "A"), ("A", "T5", "completed", "F")], {"min_grade": "B"}, "BC"),
        ([("A", "running", "in_progress")], {}, "B?C"),
        ([("A", "T5", "completed", "I")], {}, "B?C"),
        ([("A", "T5", "completed", "D"), ("A", "running", "in_progress")], {"min_grade": "B"}, "B?C"),
        ([("A", "coming", "registered")], {}, "C"),
        ([("A", "coming", "registered")], {"concurrent": True}, "BC"),
        ([("A", "later", "registered")], {"concurrent": True}, "C"),
        ([], {"concurrent": True}, "ABC"),
        ([("A", "coming", "waitlisted")], {"concurrent": True}, "C"),
        ([("A", "T4", "registered", "F")], {}, "AC"),
        ([("A", "running", "in_progress", "F")], {}, "B?C"),
        ([("A", "running", "waitlisted")], {}, "AC"),
    ],
)
def test_a_prerequisite(attempts, needs, expected):
    assert offered(*attempts, needs=needs) == expected


def test_a_lecture_and_lab_that_need_each_other_stand_or_fall_together():
    pair = table_rows("course_id required_course_id concurrent", ("A", "B", True), ("B", "A", True))
    seats = table_rows("course_id term_id seats_left", ("A", "coming", 0), ("B", "coming"), ("C", "coming"))
    assert offered(prerequisites=pair) == "ABC"
    assert offered(prerequisites=pair, offerings=seats) == "C"


def test_a_minimum_grade_is_on_the_schools_own_scale():
    world = {"grades": Grades(maximum=4, pass_mark=1)}
    assert offered(("A", "T5", None, "2.7"), needs={"min_grade": "2.7"}, world=world) == "BC"
    assert offered(("A", "T5", None, "2.3"), needs={"min_grade": "2.7"}, world=world) == "C"
    assert offered(("A", "T5", None, "0.7"), world=world) == "AC"


def test_a_blank_grade_in_the_running_term_of_a_graded_source_is_still_to_come():
    assert offered(("C", "T5", None, "A"), ("A", "running"), needs={"min_grade": "B"}) == "B?"


def test_transfer_credit_posted_to_the_coming_term_is_not_recommended():
    assert "A" not in offered(("A", "coming", "transferred"))


@pytest.mark.parametrize("status", ["transferred", "in_progress"])
def test_rows_for_the_coming_term_do_not_erase_the_grades_of_the_term_just_ended(status):
    summer = {"as_of": date(2026, 7, 1)}
    assert offered(("A", "running", "completed", "F"), ("C", "coming", status), world=summer) == "A"


def test_a_course_in_the_target_term_is_no_earlier_than_its_dependant():
    world = {"term": "running"}
    assert offered(("A", "running", "in_progress"), world=world) == "C"
    assert offered(("A", "running", "in_progress"), needs={"concurrent": True}, world=world) == "BC"


def test_a_registration_dated_by_the_first_day_of_the_course_bars_it():
    rows = [
        took("s", "C", enrolled_at=date(2025, 9, 1)),
        took("s", "A", status="registered", enrolled_at=date(2026, 9, 1)),
    ]
    assert offered(enrollments=rows, terms=[], prerequisites=[]) == "B"


def test_activities_that_are_all_inactive_give_empty_lists():
    rows = {
        "participations": table_rows("student_id activity_id", ("s", "choir"), ("t", "chess")),
        "activities": table_rows("activity_id active", ("choir", False), ("chess", False)),
    }
    assert World(rows).published("popular", "activity") == []
