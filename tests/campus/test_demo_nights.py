"""Whole nights on the demo university, held to the independent checker."""

import json
from datetime import date

import pytest

from pipeline.demo import generate, write_sqlite
from tests.campus.destinations import read_run
from tests.checker import CATALOGUES, Checker, demo_checker, rows_of
from tests.commands import command
from tests.tiny import CHEAP


def all_faults(checker, tables):
    faults = checker.night_faults(tables, top_n=10)
    for target in CATALOGUES:
        faults += checker.reason_faults(tables[f"{target}_recommendations"], target)
    return faults


@pytest.fixture(scope="module")
def night(demo_night):
    _, tables = read_run(demo_night / "tables" / "current")
    return demo_checker(demo_night), tables


def test_the_demo_as_it_comes_breaks_no_rule(night):
    checker, tables = night
    assert all_faults(checker, tables) == []


def test_the_demo_shows_every_kind_of_row(night):
    _, tables = night
    courses = tables["course_recommendations"]
    assert {"pinned", "retake", "counts_toward_major"} <= {row["reason_code"] for row in courses}
    for column in ("conditional", "take_with", "waiting_on"):
        assert any(row[column] for row in courses), column
    assert "not_applicable" in {row["reason_code"] for row in tables["short_lists"]}


@pytest.mark.ops
@pytest.mark.parametrize(
    ("seed", "day"),
    [(1, date(2025, 10, 15)), (2, date(2026, 1, 5)), (3, date(2026, 7, 1))],
    ids=["in term", "between terms", "in summer"],
)
def test_other_universities_at_other_times_of_year_break_no_rule(seed, day, tmp_path):
    university = generate(500, 120, seed, day)
    write_sqlite(university, tmp_path / "sis.db")
    settings = {"source": "sqlite:///sis.db", "workdir": ".", "models": CHEAP}
    (tmp_path / "nextterm.yaml").write_text(json.dumps(settings))
    command("run", "--workdir", tmp_path, "--as-of", day, "--model", "itemknn")
    _, tables = read_run(tmp_path / "tables" / "current")
    assert all_faults(Checker(rows_of(university), day), tables) == []
