"""`explain`: its answers on a small campus, and the command on the demo night."""

import json
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

from pipeline.data.schema import TARGETS, conform
from pipeline.serving.explanation import Explanation
from tests.checker import read_sqlite
from tests.commands import command
from tests.serving.campus import CALCULUS, COMMON, RARE, campus, pins
from tests.worlds import table_rows, took


def explanation_in(world):
    own_rows = {
        name: table.filter(pc.field("student_id") == "reader")
        if "student_id" in table.column_names
        else table
        for name, table in world.tables.items()
    }
    published = {"course_recommendations": world.published("popular"), "short_lists": []}
    return Explanation("reader", own_rows, {"course": world.serving_model("popular")}, published)


@pytest.fixture(scope="module")
def explanation():
    world = campus(
        ("CALC1", "T5", "completed", "D"),
        ("E39", "T2", None, "84"),
        ("E38", "T3", "dropped"),
        ("CHEM", "running", "in_progress"),
        prerequisites=[*CALCULUS, {"course_id": "E01", "required_course_id": "CHEM"}],
        restrictions=table_rows("course_id attribute value", ("SEMINAR", "major", "ART")),
        equivalences=table_rows("course_id same_as_course_id", ("E02", "E00")),
        major="BIO",
    )
    return explanation_in(world)


def test_the_transcript_is_in_order_of_time_with_the_sources_own_grades(explanation):
    assert [(row["course_id"], row["grade"], row["counts_as"]) for row in explanation.transcript()] == [
        ("E39", "84", "passed"),
        ("E38", None, "nothing"),
        ("CALC1", "D", "passed"),
        ("CHEM", None, "pending"),
    ]


@pytest.mark.parametrize(
    ("course", "rank", "barred_by", "words"),
    [
        ("E01", 2, None, "conditional on a grade still to come in CHEM"),
        ("CALC2", None, "lacks_prerequisite", "CALC1 with a grade of C or better"),
        ("SEMINAR", None, "restricted", "only for major ART"),
        ("E39", None, "in_record", "already in the student's record"),
        ("E02", None, None, "twin E00 is listed instead"),
        ("E20", None, None, "ranks 20 of"),
    ],
)
def test_why_a_course_is_listed_or_not(explanation, course, rank, barred_by, words):
    [answer] = explanation.about_item(course)["answers"]
    assert (answer["recommended"], answer["rank"], answer["barred_by"]) == (rank is not None, rank, barred_by)
    assert words in answer["text"]


def test_a_lecture_and_its_lab_are_one_line_of_the_transcript(explanation):
    rows = [took("reader", "CHEM", "running", section_id=section) for section in ("lecture", "lab")]
    tables = explanation.tables | {"enrollments": conform("enrollments", pa.Table.from_pylist(rows))}
    assert [row["course_id"] for row in replace(explanation, tables=tables).transcript()] == ["CHEM"]


def test_a_student_who_has_left_the_table_of_students(explanation):
    tables = {name: table for name, table in explanation.tables.items() if name != "students"}
    leaver = replace(explanation, tables=tables, published={"course_recommendations": [], "short_lists": []})
    assert "not in the table students" in leaver.overview()["no_list"]


def test_a_student_in_the_holdout_arm_is_shown_no_ranking(explanation):
    withheld = [{"target": "course", "reason_code": "holdout"}]
    held_out = replace(explanation, published={"course_recommendations": [], "short_lists": withheld})
    assert "holdout" in held_out.overview()["no_list"]
    assert "holdout" in held_out.about_item("E00")["answers"][0]["text"]


@pytest.fixture(scope="module")
def explain(demo_night):
    return lambda *arguments, status=0: "".join(
        command("explain", *arguments, "--workdir", demo_night, status=status)
    )


def published(workdir, name):
    return pq.read_table(workdir / "tables" / "current" / f"{name}.parquet").to_pylist()


def test_the_command_shows_the_published_rows(demo_night, explain):
    courses = published(demo_night, "course_recommendations")
    student = next(row["student_id"] for row in courses if row["conditional"])
    lines = explain(student).splitlines()
    overview = json.loads(explain(student, "--json"))
    for target in TARGETS:
        rows = [
            row for row in published(demo_night, f"{target}_recommendations") if row["student_id"] == student
        ]
        assert overview["lists"][target] == json.loads(json.dumps(rows, default=str))
        for row in rows:
            assert any(row[f"{target}_id"] in line and row["reason"][:40] in line for line in lines)
    for row in overview["transcript"]:
        assert any(row["course_id"] in line and row["counts_as"] in line for line in lines)
    first = overview["lists"]["course"][0]
    assert f"rank 1: {first['reason']}" in explain(student, first["course_id"])


def test_the_command_for_those_with_no_list(demo_night, explain):
    students = read_sqlite(demo_night / "sis.db")["students"]
    inactive = next(row["student_id"] for row in students if not row["active"] and not row["opt_out"])
    opted_out = next(row["student_id"] for row in students if row["opt_out"])
    assert "not active" in explain(inactive)
    assert "no course, activity or major" in explain(inactive, "nothing", status=2)
    assert opted_out not in explain(opted_out, status=2)


@pytest.mark.parametrize("arguments", [[], ["CHEM"], ["--json"], ["CHEM", "--json"]])
def test_terminal_escapes_in_a_title_are_not_printed(monkeypatch, explain, arguments):
    courses = [{"course_id": course, "title": "Red \x1b[31m\x9b2J\x07"} for course in COMMON + RARE]
    world = campus(("E00", "T5"), courses=courses, overrides=pins("CHEM"))
    monkeypatch.setattr("pipeline.operations.explain.explanation_of", lambda *_: explanation_in(world))
    shown = explain("reader", *arguments)
    assert "Red" in shown
    assert not set(shown) & set("\x1b\x9b\x07")
