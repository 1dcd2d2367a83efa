"""Rollback, erasure and retention."""

import json
import shutil
import sqlite3
from contextlib import closing

import pytest

from pipeline.runs.events import Prepared
from pipeline.runs.run import all_runs
from tests.stages.traces import traces_of
from tests.tiny import change_source


def interrupt(*_, **__):
    raise KeyboardInterrupt


def test_rollback_moves_tables_and_champion_once_and_the_bad_fit_stays_out(site, monkeypatch):
    site.run()
    assert "No earlier run" in site("rollback", status=2).err
    good, lists, version = site.run(), site.lists(), site.champion
    site.new_day()
    bad = site.run()
    assert site.champion != version
    site.stages("flying", "extract", "evaluate", "register")

    with monkeypatch.context() as patch:
        patch.setattr("pipeline.tracking.registry.point", interrupt)
        site("rollback", status=130)
    assert site.status()["unfinished_rollback"] == good
    site("rollback")
    assert (site.current.run_id, site.lists(), site.champion) == (good, lists, version)
    assert not site.stages(bad, "publish")["published"]

    # This run had registered the bad fit before the rollback.
    told = site.stages("flying", "publish")
    assert "old_weights" in [alert["code"] for alert in told["alerts"]]
    assert (site.current.run_id, site.champion) == ("flying", version)

    assert "not kept" in site("rollback", "nope", status=2).err
    site.mlflow.delete_model_version(
        "nextterm-course", site.workspace.publisher.manifest(bad).targets["course"].model_version
    )
    assert "no longer has version" in site("rollback", bad, status=2).err
    assert site.current.run_id == "flying"


def test_a_night_does_not_fall_back_on_its_own_mlflow(site, new_site):
    site.set(mlflow={"tracking_uri": new_site("server").workspace.tracker.uri})
    first = site.run()
    site.set(mlflow={})
    assert site.run(status=1) == first
    assert "MLFLOW_TRACKING_URI" in site.printed.err
    (site.workdir / "places.json").unlink()
    assert site.run() != first
    assert site.champion == site.served.model_version


def test_nights_that_never_publish_are_pruned(site):
    site.set(retention={"cached_runs": 1, "unfinished_days": 0})
    for run in "abcd":
        site.new_day()
        site.stages(run, "extract")
    assert [run.run_id for run in all_runs(site.workspace)] == ["d"]


def test_forget_reaches_everything_and_lasts(site):
    site.set(publish={"sql": "sqlite:///out.db", "object_storage": "copy"})
    first = site.run()
    students = sorted({row[0] for row in site.lists()["course_recommendations"]})
    gone, other = students[:2]
    change_source(site.workdir, f"INSERT INTO enrollments (student_id, course_id) VALUES ('{gone}', 'NOPE')")
    site.run()
    site.stages("flying", "extract", "evaluate")
    before = site.lists()["course_recommendations"]
    assert traces_of(site, gone) == {"store", "baselines", "tables", "copy", "out.db", "set-aside"}

    for command in (["forget", gone], ["rollback"]):
        assert "NEXTTERM_PUBLISH_SQL" in site(*command, "--set", "publish.sql=null", status=2).err
    assert "NEXTTERM_PUBLISH_SQL" in site("run", "--set", "publish.sql=null", status=1).err
    assert "Erased 1 of the 2" in site("forget", gone, "stranger").out
    assert not traces_of(site, gone)
    assert site.lists()["course_recommendations"] == [row for row in before if row[0] != gone]
    assert not [file for file in (site.workdir / "forgotten").iterdir() if file.stat().st_mode & 0o007]

    site("rollback")
    assert site.current.run_id == first
    site("explain", gone, status=2)
    assert "ease" in site("explain", other).out
    assert json.loads(site("records", other).out)[0]["student_id"] == other
    assert site.stages("flying", "register", "publish")["published"]
    assert not traces_of(site, gone)
    with closing(sqlite3.connect(site.workdir / "out.db")) as database:
        listed = database.execute("SELECT DISTINCT student_id FROM course_recommendations").fetchall()
    assert sorted(student for [student] in listed) == students[1:]

    (site.workdir / "forgotten" / "key").unlink()
    assert "Restore it" in site("validate", status=2).err


@pytest.mark.ops
@pytest.mark.parametrize(
    "step", ["pipeline.publish.publisher.Publisher.forget", "pipeline.runs.erasure._recount_snapshots"]
)
def test_the_next_run_completes_an_erasure_that_was_cut_short(site, monkeypatch, step):
    site.run()
    gone = site.lists()["course_recommendations"][0][0]
    with monkeypatch.context() as patch:
        patch.setattr(step, interrupt)
        site("forget", gone, status=130)
    assert traces_of(site, gone)
    assert site.status()["unfinished_erasure"]
    site.stages("next", "extract")
    assert not traces_of(site, gone)
    assert not site.status()["unfinished_erasure"]


@pytest.mark.ops
def test_plain_runs_keep_the_disk_bounded_and_rollback_possible(site):
    site.set(publish={"keep_runs": 1}, retention={"cached_runs": 1, "unfinished_days": 0})
    store, sizes = site.workdir / "store", []
    site.stages("killed", "extract", "prepare")
    (debris := store / "datasets" / f".{'0' * 24}.123").touch()
    (foreign := store / "models" / "someone else's").parent.mkdir()
    foreign.touch()
    for _ in range(4):
        site.new_day()
        site.run()
        counted = [*store.glob("[dtms]*/*"), *store.glob("cache/split_metrics/*"), *store.glob("runs/*")]
        sizes.append((len(counted), len(site.versions()), len(list(site.workdir.rglob("MLmodel")))))
    assert sizes[-1] == sizes[-2]
    assert sizes[-1][1] == sizes[-1][2] == 2 * len(site.workspace.publisher.runs())
    assert (debris.exists(), foreign.exists()) == (False, True)
    assert site.nights()[0].info.status == "KILLED"
    site("rollback")
    assert site.champion == site.served.model_version
    student, course = site.lists()["course_recommendations"][0][:2]
    assert "is recommended" in site("explain", student, course).out
    site("explain", student, site.lists()["similar_courses"][0][0])


@pytest.mark.ops
def test_prune_spares_a_run_in_flight(site):
    site.set(publish={"keep_runs": 1}, retention={"cached_runs": 1})
    site.stages("flying", "extract", "evaluate", "register")
    cached = set(site.workdir.glob("store/cache/*/*"))
    site.new_day()
    site.run()
    assert json.loads(site("stage", "prune").out)["removed"] == {"runs": 0, "files": 0, "model_versions": 0}
    assert cached <= set(site.workdir.glob("store/cache/*/*"))
    assert site.stages("flying", "publish")["tables"]


@pytest.mark.ops
def test_two_work_folders_share_one_mlflow(new_site):
    ours, theirs = new_site("ours"), new_site("theirs")
    theirs.set(mlflow={"tracking_uri": ours.workspace.tracker.uri}, publish={"keep_runs": 1})
    ours.stages("same", "extract", "evaluate", "register", "publish")
    theirs.stages("same", "extract", "evaluate", "register")
    assert "mlflow.model_prefix" in theirs("stage", "publish").err
    assert len(ours.nights()) == 2
    assert theirs.served == ours.served

    # They forget the run, and with it their use of the version.
    theirs.new_day()
    theirs.run()
    shutil.rmtree(theirs.workdir / "tables" / "runs" / "same")
    theirs("stage", "prune")
    assert all_runs(theirs.workspace)[0].need(Prepared).dataset != ours.published.need(Prepared).dataset
    ours("rollback", "same")
    theirs.run("--set", "mlflow.model_prefix=law")
    assert ours.champion == ours.served.model_version
    assert ours.mlflow.get_model_version_by_alias("law-course", "champion")
