"""Without offerings, transcripts tell which courses no longer run."""

from datetime import date

import pytest

from pipeline.datasets.notes import record_notes
from tests.academics.registrar import Registrar
from tests.worlds import took

TERMS = [date(year, month, 1) for year in range(2020, 2026) for month in (2, 9)]
TAKERS_BY_TERM = {
    "always": [20] * 12,
    "autumn": [0, 10] * 6,
    "biennial": [10, 0, 0, 0] * 3,
    "renumbered": [10] * 5 + [0] * 7,
    "small": [1, 0, 0, 1, 0, 1] + [0] * 6,
}
RUNNING = "".join(["always", "autumn", "biennial", "small"])


def source(clock):
    rows = []
    for course, takers in TAKERS_BY_TERM.items():
        for place, count in enumerate(takers):
            when = {
                "terms": {"term": f"T{place}"},
                "dates": {"enrolled_at": TERMS[place]},
                "term codes": {"term": f"T{place}", "sequence": place},
                "own steps": {"sequence": place},
            }[clock]
            rows += [took(f"s{place}-{student}", course, grade="A", **when) for student in range(count)]
    terms = [{"term_id": f"T{place}", "start_date": start} for place, start in enumerate(TERMS)]
    terms.append({"term_id": "coming", "start_date": date(2026, 9, 1)})
    return {"enrollments": rows, "students": [{"student_id": "s"}], "terms": terms * (clock == "terms")}


@pytest.mark.parametrize("clock", ["terms", "dates", "term codes"])
def test_a_course_whose_takers_stopped_is_not_offered(clock):
    registrar = Registrar(source(clock))
    assert registrar.offered() == RUNNING
    notes = record_notes(registrar.tables, registrar.encoded)
    assert any("taken to be retired: 1." in note for note in notes)


def test_a_students_own_steps_say_nothing_of_when_a_course_ran():
    assert "renumbered" in Registrar(source("own steps")).offered()


def test_what_the_source_states_decides():
    rows = source("terms")
    courses = [{"course_id": course, "active": True} for course in TAKERS_BY_TERM]
    offerings = [{"course_id": "renumbered", "term_id": "coming"}]
    assert "renumbered" in Registrar(rows | {"courses": courses}).offered()
    assert Registrar(rows | {"offerings": offerings}).offered() == "renumbered"


def test_a_stray_date_retires_nothing():
    rows = source("dates")
    rows["enrollments"].append(took("typo", "always", enrolled_at=date(2099, 1, 1)))
    assert Registrar(rows).offered() == RUNNING
