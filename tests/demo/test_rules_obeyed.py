"""The demo's students register as its own rules allow, and can finish its degrees."""

from collections import Counter, defaultdict
from datetime import date

import pytest

from pipeline.demo import generate
from tests.checker import Checker, rows_of
from tests.checker.schedules import Timetable

SIZES = [(100, 32, 3), (240, 40, 0), (400, 120, 1), (400, 300, 2)]


@pytest.mark.parametrize("size", SIZES, ids=str)
@pytest.mark.parametrize(
    ("registering", "studying"),
    [(date(2026, 1, 10), date(2026, 2, 1)), (date(2026, 8, 20), date(2026, 9, 1))],
    ids=["spring", "fall"],
)
def test_students_take_only_what_registration_allowed(size, registering, studying):
    before = rows_of(generate(*size, registering))
    term = before["terms"][-1]["term_id"]
    in_term = [row for row in rows_of(generate(*size, studying))["enrollments"] if row["term_id"] == term]
    before["enrollments"] = [row for row in before["enrollments"] if row["term_id"] != term]
    # Entrants bring their transfer credit with them.
    before["enrollments"] += [row for row in in_term if row["status"] == "transferred"]
    # The seats are those left on one day, and a student who opts out still obeys the rules.
    before["offerings"] = [row | {"seats_left": None} for row in before["offerings"]]
    before["students"] = [row | {"opt_out": False} for row in before["students"]]
    checker = Checker(before, registering)

    taken = defaultdict(set)
    for row in in_term:
        if row["status"] != "transferred":
            taken[row["student_id"]].add(row["course_id"])
    assert len(taken) > size[0] / 3
    for student, courses in taken.items():
        assert checker.refusals(student, courses) == {}
        load = checker.students[student]["load"] or 15
        assert sum(checker.items["course"][course]["hours"] for course in courses) <= load


@pytest.mark.parametrize("size", SIZES[1:3], ids=str)
def test_booked_sections_exist_and_never_clash(size):
    rows = rows_of(generate(*size, date(2026, 3, 1)))
    booked = defaultdict(list)
    for row in rows["enrollments"]:
        if row["status"] != "transferred":
            booked[row["term_id"], row["student_id"]].append((row["course_id"], row["section_id"]))
    timetables = {row["term_id"]: Timetable(rows["offerings"], row["term_id"]) for row in rows["terms"]}
    for (term, _), sections in booked.items():
        assert timetables[term].clashes(sections) == []
        if term == "2026-fall":
            assert timetables[term].incomplete(sections) == []


@pytest.mark.parametrize("size", [(2000, 32), (2000, 120)], ids=str)
def test_every_degree_has_graduates_who_completed_it(size):
    today = date(2026, 3, 1)
    checker = Checker(rows_of(generate(*size, 0, today)), today)
    tried = Counter()
    completed = Counter()
    for student, about in checker.students.items():
        if about["active"]:
            continue
        for major, catalog_year in checker.declared(student).items():
            if tried[major] < 20:
                tried[major] += 1
                completed[major] += checker.has_completed(student, major, catalog_year)
    assert set(+completed) == checker.items["major"].keys()
    assert 0.4 < completed.total() / tried.total() < 1
