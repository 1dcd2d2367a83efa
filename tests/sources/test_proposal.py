"""The settings that `nextterm init` proposes where no preset fits."""

import shutil

import pytest
import sqlalchemy as sa
import yaml

from pipeline.sources import propose
from tests.commands import command


def proposed(export, **files):
    return yaml.safe_load(propose(str(export.write(**files).path)))


def test_a_proposal_runs_once_its_todos_are_settled(export):
    export.write(
        registrations="EMPLID,Subject,Catalog Nbr,STRM,Status,Grade,Email\n"
        "007,MATH,101,2248,Enrolled,,a@x\n008,MATH,101,2248,W,WF,b@x\n",
        clubs="Club Name,Kind\nChess,games\n",
    )
    text = propose(str(export.path))
    assert "TODO activity_id" in text and '#     "WF":' in text and "a@x" not in text and "007" not in text
    settings = yaml.safe_load(text)
    assert '"W"' in str(export.refusal(**settings))

    settings["tables"]["enrollments"]["values"]["status"]["W"] = "waitlisted"
    settings["tables"]["activities"]["columns"] = {"activity_id": "Club Name"}
    settings["grades"] = {"scale": {"WF": "fail"}}
    assert export.rows("enrollments", "student_id", "course_id", "term_id", "status", **settings) == [
        ("007", "MATH 101", "2248", "in_progress"),
        ("008", "MATH 101", "2248", "waitlisted"),
    ]


def test_users_and_items(export):
    settings = proposed(export, log="user_id,item_id,timestamp\nu,b,1700000900\nu,a,1700000000\n")
    rows = export.rows("enrollments", "student_id", "course_id", "sequence", **settings)
    assert rows == [("u", "a", 1700000000), ("u", "b", 1700000900)]


def test_the_table_with_results_is_preferred(export):
    settings = proposed(
        export,
        studentRegistration="code_module,code_presentation,id_student\nA,2013J,1\nB,2013B,1\n",
        studentInfo="code_module,code_presentation,id_student,final_result\nA,2013J,1,Withdrawn\nB,2013B,1,Pass\n",
    )
    assert list(settings["tables"]) == ["enrollments"]
    assert settings["grades"]["scale"] == {"Pass": "pass", "Withdrawn": "withdrawn"}
    (first, later), (_, earlier) = export.rows("enrollments", "grade", "sequence", **settings)
    assert first == "WITHDRAWN" and earlier < later


def test_terms_named_for_seasons_are_not_taken_to_sort(export):
    settings = proposed(export, enrollments="student_id,course_id,term\n1,A,2024F\n1,B,2024S\n")
    assert "sequence_from_term" not in settings["tables"]["enrollments"]


@pytest.mark.parametrize(
    ("column", "left", "stayed", "expected"),
    [
        ("drop_date", "2026-02-01", "", [("B", None)]),
        ("withdrawn", "Y", "N", [("A", "withdrawn"), ("B", None)]),
    ],
)
def test_withdrawals_are_found(export, column, left, stayed, expected):
    settings = proposed(export, enrollments=f"student_id,course_id,{column}\n1,A,{left}\n1,B,{stayed}\n")
    assert export.rows("enrollments", "course_id", "status", **settings) == expected


def test_a_transcript_gives_the_catalogue_and_keeps_institutions_apart(export):
    settings = proposed(
        export,
        transcripts="mcid,term_course,abbrev,number,institution,course,grade\n"
        "1,19881,MA,1,J,Sums,S/P\n2,19891,MA,1,J,Algebra,A\n3,19881,MA,1,K,Logic,B\n",
    )
    assert export.rows("courses", "course_id", "title", **settings) == [
        ("J MA 1", "Algebra"),
        ("K MA 1", "Logic"),
    ]


def test_settings_outlast_a_dated_export(export, tmp_path):
    export.write(enrollments="student_id,course_id\n1,A\n")
    settings = yaml.safe_load(propose(shutil.make_archive(tmp_path / "sis_2027-01-03", "zip", export.path)))
    export.write(enrollments="student_id,course_id\n1,B\n")
    shutil.make_archive(tmp_path / "sis_2027-01-04", "zip", export.path)
    assert export.rows("enrollments", "course_id", **settings) == [("B",)]


def test_init_ends_with_what_is_left_out(export, tmp_path):
    export.write(enrollments="student_id,course_id,grade\n1,A,B\n", offerings="course_id,term_id\nA,F\n")
    printed, _ = command("init", "--source", export.path, "--workdir", tmp_path / "work")
    assert "No prerequisites: lists may hold courses that students cannot take." in printed
    assert "No offerings" not in printed and "No grades" not in printed


def test_an_unknown_source_gets_a_hint(export):
    assert "things has: student_id, widget" in propose(
        str(export.write(things="student_id,widget\n1,2\n").path)
    )


@pytest.mark.ops
def test_tables_in_another_schema(export, postgres_url):
    with sa.create_engine(postgres_url, poolclass=sa.NullPool).begin() as connection:
        connection.exec_driver_sql(
            "CREATE SCHEMA sis; CREATE TABLE sis.registrations AS SELECT 'u' AS user_id, 'a' AS item_id"
        )
    settings = yaml.safe_load(propose(postgres_url)) | {"source": postgres_url}
    assert export.rows("enrollments", "student_id", "course_id", **settings) == [("u", "a")]
