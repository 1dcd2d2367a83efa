"""Reruns, backfills, overlapping runs and failures."""

import socket

import pytest
from filelock import FileLock

from pipeline.runs import locks
from tests.nights import AS_OF, nextterm
from tests.tiny import change_source

LATER = ("evaluate", "register", "publish")


def test_reruns_add_nothing_and_a_backfill_moves_nothing(site):
    site.run()
    lists, versions = site.lists(), site.versions()
    second = site.run()
    assert (site.lists(), site.versions()) == (lists, versions)
    for stage in ("extract", "register", "publish"):
        site.stages(second, stage)
    assert (site.lists(), site.versions(), len(site.nights())) == (lists, versions, 2)

    aliases = site.mlflow.get_registered_model("nextterm-course").aliases
    assert site.run(as_of="2025-10-01") == second
    assert site.mlflow.get_registered_model("nextterm-course").aliases == aliases
    assert [str(run.as_of) for run in site.workspace.publisher.runs()][-1] == "2025-10-01"
    assert site.status()["unfinished_runs"] == []


@pytest.mark.ops
def test_of_two_overlapping_runs_the_later_extract_stays(site):
    site.stages("early", "extract")
    site.new_day()
    site.stages("late", "extract")
    assert [(run["run_id"], run["stage"]) for run in site.status()["unfinished_runs"]] == [
        ("early", "prepare"),
        ("late", "prepare"),
    ]
    assert site.stages("late", *LATER)["published"]
    assert not site.stages("early", *LATER)["published"]
    assert (site.current.run_id, site.champion) == ("late", site.served.model_version)


def test_bad_input_changes_nothing_and_shows_in_status_and_mlflow(site):
    good, lists = site.run(), site.lists()
    change_source(site.workdir, "DELETE FROM enrollments WHERE rowid % 2 = 0")
    assert (site.run(status=2), site.lists()) == (good, lists)
    message = site.status()["unfinished_runs"][0]["failure"]
    assert "--accept-shrink" in message
    assert site.printed.err.endswith(f"{message}\n")
    assert f"failed in extract: {message}" in site("status").out
    failed = site.nights()[-1]
    assert (failed.info.status, failed.data.tags["failure"]) == ("FAILED", f"extract: {message}")

    site.stages(good, "publish")
    listing = nextterm("status", "--workdir", site.workdir, env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert good in listing.stdout
    assert not {"mlflow", "torch", "dask"} & {line.split()[-1] for line in listing.stderr.splitlines()}


@pytest.mark.ops
def test_a_failed_destination_shows_in_status_and_a_retry_completes_it(site):
    (blocker := site.workdir / "out").write_text("A file where the folder should be.")
    site.set(publish={"sql": "sqlite:///out/tables.db"})
    run = site.run(status=1)
    status = site.status()
    assert [each["problem"] for each in status["destinations"]] == [None, f"should hold run {run}"]
    assert (status["unfinished_runs"][0]["stage"], site.nights()[0].info.status) == ("publish", "FAILED")
    assert site.champion == site.served.model_version
    blocker.unlink()
    site.stages(run, "publish")
    status = site.status()
    assert [each["run_id"] for each in status["destinations"]] == [run, run]
    assert (status["unfinished_runs"], site.nights()[0].info.status) == ([], "FINISHED")


def test_a_database_behind_mlflow_that_is_down_is_worth_a_retry(site):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        uri = f"postgresql://ops:hunter2@127.0.0.1:{closed.getsockname()[1]}/mlflow"
        printed = site(
            "run", "--as-of", AS_OF, "--model", "ease", "--set", f"mlflow.tracking_uri={uri}", status=1
        )
    assert printed.err.splitlines()[-1].startswith("MLflow at postgresql://ops:***@")
    assert "hunter2" not in printed.err + site("status").out


@pytest.mark.parametrize("command", [["run"], ["stage", "prune"], ["forget", "S1"]])
def test_a_held_lock_is_worth_a_retry(site, command):
    with FileLock(site.workdir / ".lock"):
        assert "holds the lock" in site(*command, status=1).err


def test_an_erasure_does_not_begin_beside_a_running_stage(site):
    with locks.handling_students(site.workdir):
        assert "holds the lock" in site("forget", "S1", status=1).err
    assert not (site.workdir / "forgotten").exists()
