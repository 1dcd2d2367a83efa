"""Folders into which exports are dropped night after night."""

import os
import time
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from pipeline.errors import Transient
from pipeline.sources.config import Extraction
from pipeline.sources.readers.opening import Sources

TWO = "student_id,course_id\n"


def drop(export, *names):
    """Each file holds one enrolment, in a course that is named after its position."""
    for position, name in enumerate(names):
        (export.path / name).parent.mkdir(exist_ok=True)
        (export.path / name).write_text(f"{TWO}s,{position}\n")
    return export


def files_read(export, **settings):
    return [int(course) for (course,) in export.rows("enrollments", "course_id", **settings)]


def age(path, hours):
    os.utime(path, (time.time() - hours * 3600,) * 2)


@pytest.mark.parametrize(
    ("names", "read"),
    [
        (["enrollments_20270103.csv"], [0]),
        (["enrollments_20270103.csv", "Enrollments 2027-01-02.txt"], [0]),
        (["2026-12-31_enrollments.csv", "2027-01-01_enrollments.csv"], [1]),
        (["enrollments_20270103_0200.csv", "enrollments_20270103_1400.csv"], [1]),
        (["enrollments_1.csv", "enrollments_2.csv"], [0, 1]),
        (
            [
                "enrollments_20270102_part1.csv",
                "enrollments_20270103_part1.csv",
                "enrollments_20270103_part2.csv",
            ],
            [1, 2],
        ),
        (["enrollments/ug.csv", "enrollments/grad.csv", "enrollments/_SUCCESS"], [0, 1]),
        (["enrollments.csv", "enrollments.csv.md5", "enrollments.pdf", "enrollments.csv.bak"], [0]),
    ],
)
def test_the_current_files_are_read(export, names, read):
    assert files_read(drop(export, *names)) == read
    with Sources(Extraction(source=str(export.path))) as sources:
        assert {name.lower() for name in sources.open().names()} == {"enrollments"}


@pytest.mark.parametrize(
    "names",
    [
        ["enrollments.csv", "enrollments_2.csv"],
        ["enrollments.csv", "enrollments (1).csv"],
        ["enrollments.csv", "enrollments - Copy.csv"],
        ["enrollments.csv", "enrollments_20270103.csv"],
        ["enrollments.csv", "enrollments_graduate.csv"],
        ["enrollments.csv", "enrolments.csv"],
        ["enrollments_2025.csv", "enrollments_2026.csv"],
        ["enrollments_1.csv", "enrollments_3.csv"],
        ["enrollments_20270102.csv", "enrollments_20270103.csv.gpg"],
        ["enrollments.csv", "students_01032027.csv"],
        ["enrollments.csv", "opt-outs.csv"],
    ],
)
def test_a_file_that_would_go_unread_stops_the_run_until_it_is_ignored(export, names):
    assert names[-1] in str(drop(export, *names).refusal())
    named = {"enrollments": {"table": names[0]}}
    assert files_read(export, tables=named, checks={"ignore_files": names[-1]}) == [0]


def test_a_dated_students_file_is_not_passed_over(export):
    export.write(enrollments=TWO + "s,c\nout,c\n", students_20270103="student_id,opt_out\ns,\nout,Y\n")
    assert export.rows("enrollments", "student_id") == [("s",)]


def test_other_files_and_skipped_tables_are_left_alone(export):
    export.write(enrollments=TWO + "s,0\n", students_emails="student_id,email\ns,a\n", terms_2019="x\n")
    assert files_read(export, tables={"terms": {"skip": True}}) == [0]


def test_a_further_file_of_a_mapped_table_is_noticed_unless_another_table_reads_it(export):
    export.write(taken="pidm,course_id\ns,0\n", taken_abroad="pidm,course_id\nt,1\n")
    tables = {"enrollments": {"table": "taken", "columns": {"student_id": "pidm"}}}
    assert "taken_abroad.csv: not read" in str(export.refusal(tables=tables))
    columns = {"student_id": "pidm", "activity_id": "course_id"}
    tables["participations"] = {"source": str(export.path / "taken_abroad.csv"), "columns": columns}
    assert files_read(export, tables=tables) == [0]


def test_settings_that_name_one_date_do_not_miss_the_next(export):
    pinned = {"enrollments": {"table": "taken_20270102"}}
    assert files_read(drop(export, "taken_20270101.csv", "taken_20270102.csv"), tables=pinned) == [1]
    assert 'table to "taken"' in str(drop(export, "taken_20270103.csv").refusal(tables=pinned))


def test_a_glob_gives_parts_or_the_newest_day(export):
    drop(export, "e_ug_20270102.csv", "e_grad_20270102.csv", "e_ug_20270103.csv", "e_grad_20270103.csv")
    for mapping in ({"table": "e_*.csv"}, {"source": f"{export.path}/e_*"}):
        assert files_read(export, tables={"enrollments": mapping}) == [2, 3]
    (export.path / "e_grad_20270103.csv").unlink()
    assert "e_grad_20270102.csv" in str(export.refusal(tables={"enrollments": {"table": "e_*"}}))


def test_a_glob_over_dated_zips(export):
    for day in (2, 3):
        with zipfile.ZipFile(export.path / f"sis_2027010{day}.zip", "w") as packed:
            packed.writestr("enrollments.csv", f"{TWO}s,{day}\n")
    assert files_read(export, source=f"{export.path}/sis_*.zip") == [3]


def test_dated_files_in_a_tables_folder_may_be_parts_or_exports(export):
    drop(export, "enrollments/20270102.csv", "enrollments/20270103.csv")
    assert "different dates" in str(export.refusal())
    assert files_read(export, tables={"enrollments": {"source": f"{export.path}/enrollments/*"}}) == [1]


def test_a_fault_in_a_part_is_located_in_that_part(export):
    export.write(
        enrollments_1=TWO + "s,a\nt,a\n", enrollments_2=TWO + "u,a\nv,gone\n", courses="course_id\na\n"
    )
    refusal = export.refusal()
    assert "first at line 3 of enrollments_2.csv" in str(refusal)
    assert refusal.set_aside["enrollments"].select(["file", "line"]).to_pylist() == [
        {"file": "enrollments_2.csv", "line": 3}
    ]
    assert "different columns" in str(
        export.write(enrollments_2="student_id,course_id,grade\nu,a,A\n").refusal()
    )


def part(export, name, student, grade, hours_old=0):
    path = export.path / "enrollments" / name
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table({"student_id": [student], "course_id": ["c"], "grade": [grade]}), path)
    age(path, hours_old)


@pytest.mark.parametrize(("new", "old", "student"), [("part-0", "part-1", "t"), ("a9f2", "07bc", "s")])
def test_a_stale_part_stops_the_run(export, new, old, student):
    part(export, f"{new}.parquet", "s", "F")
    part(export, f"{old}.parquet", student, "A", hours_old=24)
    assert "stale part" in str(export.refusal()) and old in str(export.refusal())


def test_parts_that_were_added_to_are_read_and_count_as_old_as_their_oldest(export):
    part(export, "part-0.parquet", "s", "A", hours_old=48)
    part(export, "part-1.parquet", "t", "B")
    assert export.rows("enrollments", "grade") == [("A",), ("B",)]
    with pytest.raises(Transient):
        export.extract(checks={"max_age_hours": 24})


def test_an_untouched_partition_of_a_past_term_is_not_stale(export):
    part(export, "term_id=old/part-0.parquet", "s", "F", hours_old=9000)
    part(export, "term_id=new/part-0.parquet", "s", "B")
    assert export.rows("enrollments", "grade", checks={"max_age_hours": 24}) == [("B",), ("F",)]
