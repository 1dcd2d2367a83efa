"""Sources that are odd but ordinary, from CSV files to published tables."""

import json
import random

import pyarrow.parquet as pq
import pytest

from pipeline.models.registry import MODELS
from tests.checker import CATALOGUES, INTERACTIONS, Checker
from tests.commands import command
from tests.worlds import TODAY, World, planted, took, write_csv

AWKWARD = ["007", "7", "NA", "1e3", "数学 1", "a,b", "{0}"]
STUDENTS = AWKWARD + [f"s{number}" for number in range(53)]


def chose(target, items, each):
    dice = random.Random(0)
    return {
        INTERACTIONS[target]: [
            {"student_id": student, f"{target}_id": item} | ({"rank": rank} if target == "major" else {})
            for student in STUDENTS
            for rank, item in enumerate(dice.sample(items, each), 1)
        ]
    }


def catalogue(ids, **columns):
    return {"courses": [{"course_id": course} | columns for course in ids]}


SOURCES = {
    "only enrollments, each row twice": {"enrollments": chose("course", AWKWARD, 3)["enrollments"] * 2},
    "only participations": chose("activity", AWKWARD, 2),
    "only major preferences": chose("major", AWKWARD, 5),
    "one row for each student": chose("course", AWKWARD, 1),
    "one row for each student, in sequence": {
        "enrollments": [row | {"sequence": 1} for row in chose("course", AWKWARD, 1)["enrollments"]]
    },
    "two courses, and everyone took both": chose("course", ["A", "B"], 2) | catalogue("AB", subject="one"),
    "most courses taken by nobody": chose("course", AWKWARD, 2)
    | catalogue([*AWKWARD, *"ABCDEFGHIJKL"], title="Seminar", hours=3),
    "all students inactive": chose("course", AWKWARD, 3)
    | {"students": [{"student_id": student, "active": False} for student in STUDENTS]},
}
WHOLE_NIGHTS = [name for name in SOURCES if name.startswith("only")]


def target_of(rows):
    return next(target for target, table in INTERACTIONS.items() if table in rows)


def checker_for(rows):
    target = target_of(rows)
    items = [{f"{target}_id": row[f"{target}_id"]} for row in rows[INTERACTIONS[target]]]
    implied = {"students": [{"student_id": student} for student in STUDENTS], CATALOGUES[target]: items}
    return Checker(implied | rows, TODAY, None)


@pytest.mark.parametrize("name", SOURCES)
def test_every_model_serves(name):
    rows = SOURCES[name]
    world, checker, target = World(rows), checker_for(rows), target_of(rows)
    for model in (model for model in MODELS if not MODELS[model].lacks(world.data, target)):
        published = world.published(model, target)
        assert checker.list_faults(published, target, 10) == [], model
        assert checker.reason_faults(published, target) == [], model


@pytest.mark.parametrize("name", WHOLE_NIGHTS)
def test_a_night_publishes(name, tmp_path):
    rows, current = SOURCES[name], tmp_path / "work" / "tables" / "current"
    source, target = write_csv(rows, tmp_path / "sis"), target_of(rows)
    _, notes = command("run", "--source", source, "--workdir", tmp_path / "work", "--as-of", TODAY)
    published = pq.read_table(current / f"{target}_recommendations.parquet").to_pylist()
    assert checker_for(rows).list_faults(published, target, 10) == []
    assert all(row["term_id"] is None for row in published)
    for skipped in CATALOGUES.keys() - {target}:
        assert f"Skipping the {skipped} target" in notes
        assert not (current / f"{skipped}_recommendations.parquet").exists()


def test_too_few_rows_for_any_target(tmp_path):
    source = write_csv({"enrollments": [took("s", "A"), took("t", "B")]}, tmp_path / "sis")
    _, message = command("run", "--source", source, "--workdir", tmp_path / "work", status=2)
    assert "2 usable rows" in message
    assert not (tmp_path / "work" / "tables" / "current").exists()


def test_a_source_whose_students_are_all_inactive_is_refused_by_that_name(tmp_path):
    source = write_csv(SOURCES["all students inactive"], tmp_path / "sis")
    _, message = command("run", "--source", source, "--workdir", tmp_path / "work", status=2)
    assert "active" in message.splitlines()[-1]
    assert not (tmp_path / "work" / "tables" / "current").exists()


def test_init_then_validate_then_evaluate(tmp_path):
    rows = planted(200)
    rows["enrollments"] = [{"Student Number": row.pop("student_id")} | row for row in rows["enrollments"]]
    source, work = write_csv(rows, tmp_path / "our sis"), ("--workdir", tmp_path / "work")
    command("init", "--source", source, *work)
    assert "exists" in command("init", "--source", source, *work, status=2)[1]
    summary, _ = command("validate", *work, "--as-of", TODAY)
    assert "2,000" in summary
    assert "coming" in summary

    printed, _ = command("evaluate", *work, "--as-of", TODAY, "--models", "popular,itemknn", "--json")
    results = json.loads(printed)["course"]
    assert list(results) == ["popular", "itemknn"]
    names = {"kfold/f1_at_10", "kfold/coverage_at_10", "kfold/rmse", "kfold/mae", "next/ndcg_at_10"}
    assert names <= results["itemknn"]["metrics"].keys()
    popular, itemknn = (result["metrics"]["next/ndcg_at_10"]["mean"] for result in results.values())
    assert itemknn > 1.5 * popular
    assert 'Did you mean "ease"' in command("evaluate", *work, "--models", "eas", status=2)[1]
    assert not (tmp_path / "work" / "tables" / "current").exists()


def test_a_leaver_is_learned_from_and_gets_no_list(tmp_path):
    listed = STUDENTS[len(AWKWARD) : -10]
    rows = chose("course", list("ABCDEFG"), 3) | {"students": [{"student_id": student} for student in listed]}
    source = write_csv(rows, tmp_path / "sis")
    command("run", "--source", source, "--workdir", tmp_path / "work", "--model", "popular")
    published = pq.read_table(tmp_path / "work" / "tables" / "current" / "course_recommendations.parquet")
    assert set(published["student_id"].to_pylist()) == set(listed)
    [stored] = (tmp_path / "work").glob("store/snapshots/*/enrollments.parquet")
    assert set(pq.read_table(stored)["student_id"].to_pylist()) == set(STUDENTS)
