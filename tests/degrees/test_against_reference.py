"""Audits and plans on seeded random rules, held to a plain integer program and an independent checker."""

from collections import Counter
from functools import cache

import numpy as np
import pytest

from benchmarks.degrees import plain
from benchmarks.degrees.plain_plans import fewest_terms, violations
from benchmarks.degrees.product import planner_and_students
from pipeline.academics.degrees import solving
from pipeline.academics.degrees.audit import Auditor
from pipeline.packing import pack, unpack
from pipeline.planning.degree_plans.advising import advise
from pipeline.planning.degree_plans.planner import DegreePlanner
from pipeline.planning.degree_plans.tables import degree_tables
from tests.degrees.random_degrees import AS_OF, random_campus

SEEDS = range(6)
HORIZON = 14


@cache
def advised(seed, count):
    tables, campus, students = random_campus(seed, count)
    planner, batch = planner_and_students(tables, AS_OF)
    ranked = np.random.default_rng(seed).permuted(np.tile(np.arange(14), (count, 1)), axis=1)[:, :6]
    results = degree_tables(planner, advise(planner, batch, ranked))
    return (
        campus,
        students,
        {name: table.to_pylist() for name, table in results.items()},
        planner,
        batch,
        ranked,
    )


def rows_of(rows, status):
    return [row for row in rows if row["student_id"] == status["student_id"]]


@pytest.mark.parametrize("seed", SEEDS)
def test_credits_to_go_are_the_integer_programs(seed, count=40):
    campus, students, results, *_ = advised(seed, count)
    expected = [plain.credits_to_go(student.rules, campus.credits, student.grades) for student in students]
    assert [row["credits_to_go"] for row in results["degree_status"]] == expected
    assert [row["status"] == "complete" for row in results["degree_status"]] == [
        to_go == 0 for to_go in expected
    ]
    assert 0 in expected


@pytest.mark.parametrize("seed", SEEDS)
def test_progress_is_a_valid_assignment(seed, count=40):
    campus, students, results, *_ = advised(seed, count)
    for student, status in zip(students, results["degree_status"], strict=True):
        rows = {row["rule_id"]: row for row in rows_of(results["degree_progress"], status)}
        counted = Counter()

        def credits_passed_up(rule, student=student, rows=rows, counted=counted):
            row = rows[rule.id]
            courses = row["courses"].split(", ") if row["courses"] else []
            assert all(plain.is_enough(student.grades.get(course), rule.min_grade) for course in courses)
            assert set(courses) <= set(rule.courses)
            counted.update([] if rule.shares else courses)
            credits = sum(map(campus.credits.get, courses)) + sum(map(credits_passed_up, rule.children))
            met_children = sum(rows[child.id]["status"] == "met" for child in rule.children)
            have = {"courses": len(courses), "rules": met_children, "credits": credits}[rule.unit]
            assert min(row["have"], rule.need) == min(have, rule.need)
            assert (row["status"] == "met") == (have >= rule.need)
            return min(credits, rule.at_most) * (have >= rule.need)

        for top in student.rules:
            credits_passed_up(top)
        assert max(counted.values(), default=1) == 1


@pytest.mark.parametrize("seed", SEEDS)
def test_plans_are_valid_and_quickest_and_critical_courses_cannot_slip(seed, count=40, checked=12):
    campus, students, results, *_ = advised(seed, count)
    for student, status in list(zip(students, results["degree_status"], strict=True))[:checked]:
        terms = status["terms_to_go"]
        assert fewest_terms(campus, student, HORIZON if terms is None else terms) == terms
        assert (terms is None) == (status["problem"] is not None)
        if terms is None:
            continue
        plan = rows_of(results["degree_plans"], status)
        assert violations(campus, student, [(row["step"], row["course_id"]) for row in plan]) == []
        assert max((row["step"] for row in plan), default=0) == terms
        for row in plan:
            if row["critical"] or (row["step"] == 1 and not campus.min_credits):
                can_slip = (
                    fewest_terms(campus, student, terms, not_by=(row["course_id"], row["step"])) is not None
                )
                assert row["critical"] != can_slip


def test_highs_gives_the_same_audits_where_the_search_gives_up(monkeypatch):
    *_, planner, batch, _ = advised(0, 40)
    auditor = Auditor(planner.rules, batch)
    pairs = np.arange(len(batch)), auditor.declared_curricula
    searched = auditor.credits_to_go(*pairs)
    monkeypatch.setattr(solving, "MOST_PIVOTS", 1)
    np.testing.assert_array_equal(auditor.credits_to_go(*pairs), searched)


def test_a_student_alone_gets_the_same_from_a_stored_planner():
    _, _, results, planner, batch, ranked = advised(1, 40)
    stored = unpack(DegreePlanner, pack(planner))
    alone = [
        degree_tables(stored, advise(stored, batch[at : at + 1], ranked[at : at + 1])) for at in range(40)
    ]
    for name, rows in results.items():
        assert [row for tables in alone for row in tables[name].to_pylist()] == rows
