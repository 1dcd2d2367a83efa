"""What a row amounts to, and who is owed a list."""

from datetime import date
from pathlib import Path

import pytest

from pipeline.academics.attempts import IGNORED, RULES, finished_rows
from pipeline.academics.grades import Grades
from pipeline.academics.history import State
from pipeline.datasets.notes import record_notes
from tests.academics.registrar import Registrar, campus, passed, term
from tests.worlds import TODAY, took

FALL = [
    term("spring", "2026-01-12", "2026-05-08"),
    term("fall", "2026-08-24", "2026-12-11"),
    term("half", "2026-10-19", "2026-12-11", minor=True),
    term("next", "2027-01-18", "2027-05-07"),
]
WITHOUT_ENDS = [row | {"end_date": None} for row in FALL]


def state(status, grade, as_of, terms=FALL, classmates=None, exported_on=None, in_term="fall"):
    """Of one row, beside three classmates in the fall who have the grade `classmates`."""
    rows = [took(f"c{n}", "A", "fall", "registered", classmates) for n in range(3)]
    rows += [took(f"c{n}", "B", "spring", "completed", "B") for n in range(3)]
    rows.append(took("s", "A", in_term, status, grade))
    exported_on = exported_on and date.fromisoformat(exported_on)
    registrar = Registrar(
        {"terms": terms, "enrollments": rows}, date.fromisoformat(as_of), exported_on=exported_on
    )
    return "".join(registrar.states()) or "ignored"


DAYS = ["2026-06-01", "2026-11-10", "2026-12-20", "2027-02-01", "2027-09-01"]


@pytest.mark.parametrize(
    ("status", "grade", "expected"),
    [
        # Before the term, during it, after its end, in the next term, and long after.
        ("registered", None, "UPCOMING PENDING PENDING PENDING LAPSED"),
        ("in_progress", "F", "ignored PENDING FAILED FAILED FAILED"),
        ("registered", "B", "UPCOMING PENDING PASSED PASSED PASSED"),
        ("registered", "W", "ignored WITHDRAWN WITHDRAWN WITHDRAWN WITHDRAWN"),
        ("completed", "B", "UPCOMING PASSED PASSED PASSED PASSED"),
        ("completed", "I", "UPCOMING PENDING PENDING PENDING LAPSED"),
        ("completed", None, "UPCOMING PASSED PASSED PASSED PASSED"),
        (None, None, "UPCOMING PENDING PENDING PASSED PASSED"),
        (None, "AU", "ignored ignored ignored ignored ignored"),
        ("withdrawn", "B", "ignored WITHDRAWN WITHDRAWN WITHDRAWN WITHDRAWN"),
        ("transferred", None, "PASSED PASSED PASSED PASSED PASSED"),
        ("waitlisted", None, "WAITLISTED ignored ignored ignored ignored"),
        ("dropped", "B", "ignored ignored ignored ignored ignored"),
    ],
)
def test_a_row_through_the_year(status, grade, expected):
    assert [state(status, grade, day) for day in DAYS] == expected.split()


def test_without_an_end_date_grades_are_final_once_most_rows_have_one():
    assert state("registered", "F", "2026-12-20", WITHOUT_ENDS) == "PENDING"
    assert state("registered", "F", "2026-12-20", WITHOUT_ENDS, classmates="IP") == "PENDING"
    assert state("registered", "F", "2026-12-20", WITHOUT_ENDS, classmates="B") == "FAILED"
    assert state(None, None, "2026-12-20", WITHOUT_ENDS, classmates="B") == "PENDING"


def test_before_the_end_date_everyones_midterm_grades_are_provisional():
    assert state("in_progress", "F", "2026-11-10", classmates="B") == "PENDING"


def test_a_run_looks_back_only_if_the_term_had_ended_by_the_export():
    assert state("completed", "F", "2026-11-10", exported_on="2026-12-11") == "FAILED"
    assert state("completed", "F", "2026-11-10", exported_on="2026-12-12") == "PENDING"
    assert state("completed", "F", "2026-12-20", exported_on="2027-09-01") == "FAILED"
    assert state("completed", "B", "2026-06-01", exported_on="2027-01-01") == "ignored"
    assert state("registered", None, "2026-06-01", exported_on="2027-01-01") == "UPCOMING"


@pytest.mark.parametrize("early", [("registered", "IP"), ("completed", "A"), ("transferred", None)])
def test_a_row_in_the_coming_term_hides_nobodys_grades(early):
    registrar = campus(
        passed("A", "F", "running"), ("B", "coming", *early), options={"as_of": date(2026, 7, 1)}
    )
    assert registrar.offered() == "AC"


def test_lapsed_rows_are_counted_and_the_wait_can_be_set():
    registrar = campus(passed("A", "I", "T1"), ("B", "T2", "registered"))
    assert "lapsed: 2." in record_notes(registrar.tables, registrar.encoded)[0]
    assert campus(passed("A", "I")).states() == ["PENDING"]
    assert campus(passed("A", "I"), options={"grades": Grades(lapse_days=30)}).states() == ["LAPSED"]


def test_rows_lapse_without_a_calendar():
    days = [date(2023, 9, 1), date(2025, 9, 1)]
    dated = [took("s", "A", grade="I", enrolled_at=day) for day in days]
    assert Registrar({"enrollments": dated}).states() == ["LAPSED", "PENDING"]
    in_sequence = [took("s", "A", f"term{step}", grade="I", sequence=step) for step in range(4)]
    assert Registrar({"enrollments": in_sequence}).states() == ["LAPSED", "PENDING", "PENDING", "PENDING"]


def test_a_platform_that_never_closes_rows_does_not_offer_old_courses_again():
    rows = [took("s", "A", "T1", "in_progress"), took("s", "B", "running", "in_progress")]
    assert campus(enrollments=rows).states() == ["PASSED", "PENDING"]


def test_finished_rows_are_those_passed_failed_or_withdrawn():
    attempts = [
        passed("A"),
        passed("B", "F"),
        passed("C", "W"),
        passed("D", "I"),
        ("E", "coming", "registered"),
    ]
    tables = campus(enrollments=[took("s", *attempt) for attempt in attempts], courses="ABCDE").tables
    assert finished_rows(tables, Grades(), TODAY).tolist() == [True, True, True, False, False]


@pytest.mark.parametrize(
    ("attempts", "student", "owed"),
    [
        ([], {}, True),
        ([], {"active": False}, False),
        ([], {"opt_out": True}, False),
        ([], {"graduates_on": date(2026, 8, 31), "active": True}, False),
        ([], {"graduates_on": date(2026, 9, 1)}, True),
        ([passed("A", term="T2")], {}, True),
        ([passed("A", term="T1")], {}, False),
        ([passed("A", term="T1")], {"active": True}, True),
        ([passed("A", term="T1"), ("B", "coming", "registered")], {}, True),
        ([("A", "T1", "transferred")], {}, True),
    ],
)
def test_who_is_owed_a_list(attempts, student, owed):
    assert ("s" in campus(*attempts, student=student).owed()) == owed


def test_a_mistyped_year_does_not_make_everyone_else_an_alumnus():
    rows = [took("s", "A", enrolled_at=date(2026, 1, 9)), took("t", "A", enrolled_at=date(2062, 1, 9))]
    assert Registrar({"enrollments": rows}).owed() == ["s", "t"]


def test_a_leaver_who_has_gone_from_students_gets_no_list():
    rows = [took("here", "A"), took("gone", "A")]
    assert Registrar({"enrollments": rows}).owed() == ["gone", "here"]
    assert Registrar({"enrollments": rows, "students": [{"student_id": "here"}]}).owed() == ["here"]


def test_the_manual_lists_the_rules_in_the_order_in_which_they_apply():
    page = (Path(__file__).parents[2] / "docs" / "eligibility.md").read_text()
    table = page.split("| Status | Grade | Term | The row is |\n")[1].split("\n\n")[0]
    documented = [line.split("|")[-2].split()[0].upper() for line in table.splitlines()[1:]]
    words = {IGNORED: "IGNORED", State.UPCOMING: "BOOKED", State.REGISTERED: "BOOKED"}
    assert documented == [words.get(rule.state) or rule.state.name for rule in RULES]
