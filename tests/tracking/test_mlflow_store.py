"""MLflow stores in SQLite, under work folders that are copied, moved, shared and damaged."""

import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import date
from pathlib import Path

import mlflow
import pandas as pd
import pytest
from alembic.script import ScriptDirectory

from pipeline.errors import BadInput
from pipeline.tracking import registry, site, sqlite_store
from pipeline.tracking.config import Tracking
from pipeline.tracking.logged_model import as_default
from pipeline.tracking.runs import Tracker

DAY = date(2026, 3, 1)


def tracker_of(workdir, store=None):
    uri = f"sqlite:///{store}" if store else None
    return Tracker(Tracking(tracking_uri=uri), workdir)


def files_in(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def versions_in(tracker):
    return sorted(str(version.version) for version in tracker.client.search_model_versions())


def champion_version(workdir):
    """As a user would ask: through MLflow alone."""
    with as_default(f"sqlite:///{sqlite_store.store_file(workdir)}"):
        model = mlflow.pyfunc.load_model("models:/nextterm-course@champion")
    answer = model.predict(pd.DataFrame({"student_id": ["new"], "record": ["{}"]}))
    return answer["model_version"][0]


@pytest.fixture(scope="module")
def original(empty_store, tmp_path_factory, register):
    """A work folder with two versions. Tests must not change it."""
    workdir = shutil.copytree(empty_store, tmp_path_factory.mktemp("original") / "my wörk_1")
    tracker = tracker_of(workdir)
    register(tracker, "first")
    register(tracker, "second")
    tracker.open_night("unfinished", DAY)
    return workdir


def test_a_copy_writes_and_prunes_only_its_own_files(original, tmp_path):
    before = files_in(original)
    copy = shutil.copytree(original, tmp_path / "copy")
    tracker = tracker_of(copy)
    for run_id in ("unfinished", "new"):
        tracker.client.log_text(tracker.open_night(run_id, DAY), "a page", "report.html")
    assert registry.prune(tracker, {}) == 1
    assert files_in(original) == before
    assert len(list(copy.rglob("MLmodel"))) == 1
    assert len(list(copy.glob("mlflow/artifacts/*/artifacts/report.html"))) == 2


def test_a_moved_folder_serves_its_champion(original, tmp_path):
    first_place = shutil.copytree(original, tmp_path / "100% first")
    sqlite_store.relocate(first_place)
    moved = first_place.rename(tmp_path / "second")
    sqlite_store.try_to_relocate(moved)
    assert champion_version(moved) == "2"
    assert not first_place.exists()
    with closing(sqlite3.connect(sqlite_store.store_file(moved))) as database:
        locations = [line for line in database.iterdump() if "file://" in line]
    assert locations
    assert all(moved.as_uri() in line for line in locations)


def test_an_experiment_that_someone_else_placed_keeps_its_location(new_store, tmp_path):
    tracker = tracker_of(new_store("work"))
    elsewhere = [f"{tracker.workdir.as_uri()}/mlflow/artifacts-2", "file:///srv/mlflow/artifacts"]
    theirs = [tracker.client.create_experiment(location, location) for location in elsewhere]
    client = tracker_of(shutil.copytree(tracker.workdir, tmp_path / "copy")).client
    assert [client.get_experiment(each).artifact_location for each in theirs] == elsewhere


@pytest.mark.parametrize("owner_recorded", [True, False])
def test_a_copy_that_shares_mlflow_prunes_nothing_of_the_originals(
    new_store, tmp_path, register, owner_recorded
):
    shared = sqlite_store.store_file(new_store("server"))
    workdir = tmp_path / "work"
    register(tracker_of(workdir, shared), "first")
    register(tracker_of(workdir, shared), "second")
    if not owner_recorded:
        (workdir / "mlflow" / site.OWNER).unlink()
    copy = tracker_of(shutil.copytree(workdir, tmp_path / "copy"), shared)
    ours = tracker_of(workdir, shared)
    night = ours.open_night("tonight", DAY)

    copy.abandon_all_but([])
    copy.discard(night)
    copy.mark_rollback("first", ["tonight"])
    assert registry.prune(copy, {}) == 0
    run = ours.client.get_run(night)
    assert (run.info.status, run.info.lifecycle_stage) == ("RUNNING", "active")
    assert "rollback" not in run.data.tags

    # The original spares what the copy needs, and prunes it once the copy has let go.
    registry.prune(copy, {"course": {"1"}})
    assert registry.prune(ours, {}) == 0
    registry.prune(copy, {})
    assert versions_in(ours) == ["2"]


def test_a_renamed_folder_keeps_its_mark(new_store, tmp_path):
    shared = sqlite_store.store_file(new_store("server"))
    mark = tracker_of(tmp_path / "work", shared).site
    assert tracker_of((tmp_path / "work").rename(tmp_path / "moved"), shared).site == mark


def test_the_own_store_is_known_by_a_relative_uri_too(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "sqlite:///work/mlflow/mlflow.db")
    assert Tracking().own_store(tmp_path / "work")
    assert not Tracking().own_store(tmp_path / "other")


@pytest.mark.ops
def test_first_runs_may_create_one_store_together(tmp_path):
    first_run = """
import sys
from datetime import date
from pathlib import Path
from pathlib import Path
from pipeline.tracking.config import Tracking
from pipeline.tracking.runs import Tracker
print(flush=True)
input()
with Tracker(Tracking(tracking_uri=sys.argv[1]), Path(sys.argv[2])).connected() as tracker:
    tracker.open_night("first", date.today())
"""
    store = tmp_path / "new" / "shared.db"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    runs = [
        subprocess.Popen([sys.executable, "-c", first_run, f"sqlite:///{store}", tmp_path / name], **pipes)
        for name in "abc"
    ]
    for run in runs:
        run.stdout.readline()
    for run in runs:
        print(file=run.stdin, flush=True)
    assert [run.wait(300) for run in runs] == [0, 0, 0]
    tracker = tracker_of(tmp_path / "a", store)
    assert len(tracker.client.search_runs([tracker.experiment])) == 3


@pytest.mark.parametrize("written_by", ["older", "newer"])
def test_a_store_of_another_schema_names_the_remedy_and_is_not_retried(new_store, written_by):
    workdir = new_store("work")
    store = sqlite_store.store_file(workdir)
    migrations = ScriptDirectory(Path(mlflow.__file__).parent / "store" / "db_migrations")
    revision = migrations.get_revision("head").down_revision if written_by == "older" else "unknown"
    with closing(sqlite3.connect(store)) as database, database:
        database.execute("UPDATE alembic_version SET version_num = ?", [revision])
        if written_by == "newer":
            database.execute("DROP TABLE issues")
    remedy = f"mlflow db upgrade sqlite:///{store}"
    with pytest.raises(BadInput, match=remedy), tracker_of(workdir).connected() as tracker:
        tracker.open_night("night", DAY)


def test_a_damaged_store_is_named_and_left_alone(new_store, caplog):
    workdir = new_store("work")
    store = sqlite_store.store_file(workdir)
    store.write_bytes(store.read_bytes()[:5000])
    with pytest.raises(BadInput, match=f"{store} is damaged"), tracker_of(workdir).connected() as tracker:
        tracker.open_night("night", DAY)
    sqlite_store.try_to_relocate(workdir)
    assert "is damaged" in caplog.text
    assert store.stat().st_size == 5000
