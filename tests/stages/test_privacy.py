"""Opting out and being forgotten hold on every path."""

import json
import shutil

import pyarrow as pa
import pytest

from pipeline.runs.forgotten import Forgotten
from tests.nights import AS_OF
from tests.stages.traces import traces_of


def test_an_opt_out_reaches_kept_runs_and_survives_a_rollback(running_site):
    site = running_site
    first = site.current.run_id
    student, *others = site.students()
    site.change(f"UPDATE students SET opt_out = 1 WHERE student_id = '{student}'")
    site.run()
    assert not traces_of(site, student)
    site("rollback")
    assert site.current.run_id == first
    assert site.students() == others
    assert not traces_of(site, student)

    # The run that is current again was made before anyone but those four had opted out.
    site.change("UPDATE students SET opt_out = 0")
    assert "5 of the 5 who had opted out" in site("validate", "--as-of", AS_OF, status=2).err


def test_a_student_whose_rows_were_all_dropped_leaves_no_trace_either(running_site):
    site = running_site
    site.change("INSERT INTO students (student_id) VALUES ('zqxjkvbw')")
    site.change(
        "INSERT INTO enrollments (student_id, course_id, term_id, status) "
        "SELECT 'zqxjkvbw', course_id, term_id, 'dropped' FROM enrollments LIMIT 1"
    )
    site.run()
    assert "baselines" in traces_of(site, "zqxjkvbw")
    site("forget", "zqxjkvbw")
    assert not traces_of(site, "zqxjkvbw")


def test_nobody_gets_anothers_list_when_the_record_of_an_erasure_is_lost(running_site):
    site = running_site
    lists = site.lists()
    site("forget", site.students()[0])
    shutil.rmtree(site.workdir / "forgotten")
    site.run(status=2)
    assert "would come back" in site.printed.err
    # As after restoring all but the store from an older backup.
    for file in site.workdir.glob("journal/*ForgottenChanged*"):
        file.unlink()
    site.run()
    assert site.lists() == lists


@pytest.mark.parametrize("damage", ["deleted", "older", "cut short"])
def test_lost_hashes_stop_the_night(running_site, damage):
    site = running_site
    file = site.workdir / "forgotten" / "hashes.json"
    first, second = site.students()[:2]
    site("forget", first)
    older = file.read_bytes()
    site("forget", second)
    file.unlink()
    if damage != "deleted":
        file.write_bytes(older if damage == "older" else older[:40])
    for command in (["validate", "--as-of", AS_OF], ["forget", second]):
        assert "hashes.json" in site(*command, status=2).err
    shutil.rmtree(file.parent)
    site("forget", first, second)
    assert "2 asked to be forgotten" in site("validate", "--as-of", AS_OF).err


def test_a_forgotten_student_is_known_without_their_leading_zeros(running_site):
    running_site("forget", "00123")
    forgotten = Forgotten(running_site.workspace)
    assert forgotten.among(pa.array(["123", "456"])).tolist() == [True, False]
    assert forgotten.among(pa.array(["00123", "123", "00456"])).tolist() == [True, False, False]


def test_an_id_in_any_cell_of_a_row_that_was_set_aside_is_erased(running_site):
    site = running_site
    student = site.students()[0]
    site.change(f"INSERT INTO enrollments (student_id, course_id) VALUES ('CS-101', '{student}')")
    site("validate", "--as-of", AS_OF)
    assert "set-aside" in traces_of(site, student)
    site("forget", student)
    assert not traces_of(site, student)


def test_a_mistyped_id_is_said_and_can_be_taken_back(running_site):
    site = running_site
    student = site.students()[0]
    printed = site("forget", student, "S0000000").out
    assert "Not found: number 2" in printed
    assert "Number 2 of those given is not forgotten" in site("forget", "--undo", student, "S1", status=2).err
    site("forget", "--undo", student, "S0000000")
    assert student not in site.students()
    site("refresh", "--as-of", AS_OF)
    assert student in site.students()


def test_no_password_reaches_mlflow_or_the_journal(running_site):
    site = running_site
    secrets = {"source": "postgresql://reader:two words@127.0.0.1:1/sis?sslpassword=more words"}
    settings = site.workspace.settings.model_copy(update=secrets)
    assert settings.loggable()["source"] == "postgresql://reader:***@127.0.0.1:1/sis?***"
    assert "words" not in json.dumps(settings.frozen())
