"""The demand for the courses of small sources, and its score once the term has begun."""

from datetime import date, timedelta

import numpy as np
import pyarrow as pa
import pytest

from pipeline.planning.demand.courses import estimate_demand
from pipeline.planning.demand.scoring import score_forecast
from pipeline.planning.enrolments import Enrolments
from tests.worlds import TERM_ROWS, World, table_rows, took

FALLS, SPRINGS = ("T1", "T3", "T5"), ("T2", "T4", "running")


def demand_of(rows, **options):
    world = World(rows, **options)
    encoded = world.encoded
    return estimate_demand(
        Enrolments.read(world.tables, world.data.catalogue, encoded.point_in_time, encoded.term)
    )


def takers(course, count, terms, status="completed"):
    return [
        took(f"{term}-{course}-{number}", course, term, status) for term in terms for number in range(count)
    ]


def seasonal(*more):
    """Each fall, 40 take `open`, 20 `full` and 10 `retired`. Each spring, 70 take `spring`."""
    past = [*takers("open", 40, FALLS), *takers("full", 20, FALLS), *takers("retired", 10, FALLS)]
    courses = [("open", True), ("full", True), ("retired", False), ("spring", True)]
    return {
        "terms": TERM_ROWS,
        "courses": table_rows("course_id active", *courses),
        "enrollments": [*past, *takers("spring", 70, SPRINGS), *more],
        "offerings": table_rows(
            "course_id term_id seats_left", ("open", "coming", 14), ("full", "coming", 0)
        ),
    }


def by_course(demand, column):
    return dict(zip(demand.ids.to_pylist(), getattr(demand, column).tolist(), strict=True))


def test_full_and_unoffered_courses_have_a_demand_and_inactive_ones_none():
    demand = demand_of(seasonal())
    expected = by_course(demand, "expected")
    assert expected["open"] == pytest.approx(2 * expected["full"], rel=0.02)
    assert expected["open"] + expected["full"] == pytest.approx(70, abs=0.2)
    assert expected["spring"] > expected["open"]
    assert expected["retired"] == 0
    assert by_course(demand, "offered") == {"open": True, "full": True, "retired": False, "spring": False}
    assert by_course(demand, "seats_left") == {"open": 14, "full": 0, "retired": 0, "spring": 0}
    assert ((demand.low <= demand.expected) & (demand.expected <= demand.high)).all()
    chances = demand.seat_chances(pa.array(["spring", "open", "unknown"]))
    assert chances == pytest.approx([1, 14 / expected["open"], 1], abs=0.005)


def test_bookings_count_once_and_a_waiting_list_is_demand():
    booked = [
        row | {"section_id": name} for row in takers("open", 30, ["coming"], "registered") for name in "1L"
    ]
    demand = demand_of(seasonal(*booked, *takers("full", 33, ["coming"], "waitlisted")))
    assert by_course(demand, "booked") == {"open": 30, "full": 0, "retired": 0, "spring": 0}
    assert by_course(demand, "expected")["full"] == 33
    assert 10 < by_course(demand, "expected")["open"] < 25


def test_transfer_credit_and_dropped_rows_are_no_demand():
    others = [row | {"student_id": f"other{number}"} for number, row in enumerate(takers("full", 50, FALLS))]
    for status in ("transferred", "dropped"):
        demand = demand_of(seasonal(*(row | {"status": status} for row in others)))
        assert demand.expected.tolist() == demand_of(seasonal()).expected.tolist()


def test_a_minor_target_term_is_forecast_from_its_own_season():
    rows = seasonal(*takers("open", 6, ["summer24", "summer25"]))
    summers = [(f"summer{year}", date(2000 + year, 6, 1), True) for year in (24, 25, 26)]
    rows["terms"] = TERM_ROWS + table_rows("term_id start_date minor", *summers)
    rows["offerings"] += table_rows("course_id term_id", ("open", "summer26"))
    assert by_course(demand_of(rows, term="summer26"), "expected")["open"] == 6
    assert demand_of(rows).expected.tolist() == demand_of(seasonal()).expected.tolist()


@pytest.mark.parametrize("column", ["sequence", "enrolled_at", None])
def test_a_source_without_terms_has_a_forecast(column):
    def when(step):
        values = {"sequence": step, "enrolled_at": date(2025, 1, 1) + timedelta(130 * step)}
        return {column: values[column]} if column else {}

    random = np.random.default_rng(0)
    rows = [
        took(f"s{student}", str(course), **when(step))
        for student in range(300)
        for step, course in enumerate(random.choice(12, 3, replace=False, p=[0.23] + [0.07] * 11))
    ]
    demand = demand_of({"enrollments": rows})
    assert demand.expected.sum() == pytest.approx(300, rel=0.01)
    assert demand.expected.argmax() == 0
    assert (demand.seat_chances(demand.ids) == 1).all()


def test_bookings_alone_give_no_forecast():
    rows = seasonal() | {"enrollments": takers("open", 5, ["coming"], "registered")}
    assert demand_of(rows) is None


def test_a_forecast_is_scored_once_its_term_has_begun():
    published = table_rows(
        "course_id term_id expected low high seats_left booked offered",
        ("open", "coming", 30.0, 25, 35, None, 10, True),
        ("full", "coming", 40.0, 33, 47, 20, 0, True),
        ("spring", "coming", 70.0, 60, 80, 0, 0, False),
    )
    rows = seasonal(
        *takers("open", 50, ["coming"], "registered"), *takers("full", 20, ["coming"], "registered")
    )
    del rows["offerings"]

    def score(as_of):
        world = World(rows, as_of)
        table = pa.Table.from_pylist(published)
        return score_forecast(table, world.tables, world.data.catalogue, world.encoded.point_in_time)

    assert score(date(2026, 8, 31)) is None
    found = score(date(2026, 9, 20))
    assert (found.expected, found.came, found.sizeable, found.coverage) == (50, 60, 2, 0.5)
    assert found.error == pytest.approx(10 / 60)
