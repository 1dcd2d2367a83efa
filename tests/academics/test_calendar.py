"""Minor terms, the target term, and the terms of the years to come."""

from datetime import date, timedelta

import numpy as np
import pytest

from pipeline.academics.calendar import check_as_of
from pipeline.academics.term_sizes import usable
from pipeline.datasets.notes import record_notes
from pipeline.errors import BadInput
from tests.academics.registrar import Registrar, term
from tests.worlds import took

STARTS = {"WI": "01-02", "SP": "01-18", "SU": "05-20", "FA": "08-24"}
TERMS = [
    term(f"{year}{season}", f"20{year}-{day}") for year in (25, 26, 27) for season, day in STARTS.items()
]
ENROLLED = {"25WI": 2, "25SP": 28, "25SU": 5, "25FA": 30, "26WI": 2, "26SP": 29}


def source(as_of, terms=TERMS, enrolled=ENROLLED, offered=None, named=None, **stated):
    rows = {
        "terms": [row | stated.get(f"t{row['term_id']}", {}) for row in terms],
        "enrollments": [took(f"s{n}", "c0", name) for name, size in enrolled.items() for n in range(size)],
        "offerings": [
            {"course_id": f"c{number}", "term_id": name}
            for name, size in (offered or {}).items()
            for number in range(size)
        ],
    }
    return Registrar(rows, date.fromisoformat(as_of), named)


def target(as_of, **options):
    return source(as_of, **options).encoded.term


def test_lists_pass_over_a_term_that_was_small_last_year():
    registrar = source("2026-03-01")
    assert registrar.encoded.term == "26FA"
    assert "Minor terms get no lists: 26SU." in record_notes(registrar.tables, registrar.encoded)[0]
    assert target("2026-08-23") == "26FA"
    assert target("2026-08-24") == "27SP"


@pytest.mark.parametrize(("summer", "expected"), [(0, "26FA"), (9, "26FA"), (10, "26SU")])
def test_with_no_history_the_offerings_tell_a_minor_term(summer, expected):
    offered = {"26SP": 30, "26SU": summer, "26FA": 30}
    assert target("2026-03-01", enrolled={"26SP": 30}, offered=offered) == expected


def test_few_registrations_so_far_do_not_make_a_term_minor():
    assert target("2026-03-01", enrolled=ENROLLED | {"26FA": 1}) == "26FA"


def test_an_export_that_thins_out_in_earlier_years_has_no_more_minor_terms():
    terms = [term(f"{year}", f"{year}-08-24") for year in range(2020, 2027)]
    enrolled = {f"{2020 + number}": 2**number for number in range(6)}
    assert not source("2026-03-01", terms, enrolled).data.calendar.minor.any()


def test_what_the_source_states_goes_before_sizes():
    assert target("2026-03-01", t26SU={"minor": False}) == "26SU"
    assert target("2026-03-01", t26FA={"minor": True}) == "27SP"
    assert target("2026-03-01", named="26SU") == "26SU"


def test_a_term_is_the_target_until_its_registration_ends():
    late = {"registration_ends": date(2026, 9, 4)}
    assert target("2026-09-03", t26FA=late) == "26FA"
    assert target("2026-09-04", t26FA=late) == "27SP"


def test_a_source_may_have_no_target_term():
    assert target("2028-01-01") is None
    assert target("2026-03-01", terms=[]) is None


@pytest.mark.parametrize(
    ("as_of", "options", "message"),
    [
        ("2026-03-01", {"offered": {"26SP": 3}}, 'no row for the target term "26FA"'),
        ("2028-01-01", {"offered": {"26SP": 3}}, "no main term that starts after 2028-01-01"),
        ("2026-03-01", {"named": "26FAL"}, 'Did you mean "26FA"'),
    ],
)
def test_a_term_that_cannot_be_served_is_refused(as_of, options, message):
    with pytest.raises(BadInput, match=message):
        target(as_of, **options)


def test_the_main_terms_go_on_by_season_past_the_end_of_the_calendar():
    coming = source("2026-03-01").data.calendar.main_terms_from("26FA", 6)
    assert [each.term_id for each in coming] == ["26FA", "27SP", "27FA", None, None, None]
    assert [each.season for each in coming] == [1, 0, 1, 0, 1, 0]
    assert coming[4].start - coming[2].start == 365


def test_many_small_terms_do_not_set_the_usual_size():
    assert np.flatnonzero(usable(np.array([9, 12, 300, 8, 0, 11, 280, 99]))).tolist() == [2, 6, 7]


def test_an_as_of_date_after_tomorrow_is_refused():
    check_as_of(date.today() + timedelta(days=1))
    with pytest.raises(BadInput, match="in the future"):
        check_as_of(date.today() + timedelta(days=3))
