"""The work folder that each release wrote must open whole.

Each `work.tar.xz` holds three nights on a tiny synthetic university, with an MLflow store and a SQLite
destination. The third night, by `popular`, was rolled back, and then one student was forgotten.
"""

import json
import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

import mlflow
import pandas as pd
import pytest

from pipeline.data.snapshot import Snapshot
from pipeline.runs.events import Reviewed
from pipeline.runs.run import published_run
from pipeline.runs.workspace import Workspace
from pipeline.serving.parts import FORMAT
from pipeline.settings import load
from tests.commands import command

ARCHIVES = sorted(Path(__file__).parent.glob("*/work.tar.xz"))
LIST_COLUMNS = ["student_id", "rank", "course_id"]


@pytest.fixture(params=ARCHIVES, ids=lambda archive: archive.parent.name)
def workdir(request, tmp_path):
    with tarfile.open(request.param) as archive:
        archive.extractall(tmp_path, filter="tar")
    return tmp_path / "nextterm"


def status(workdir):
    return json.loads(command("status", "--json", "--workdir", workdir)[0])


def published_lists(workdir):
    return pd.read_parquet(workdir / "tables/current/course_recommendations.parquet")


def sql_lists(workdir):
    with closing(sqlite3.connect(workdir / "out.db")) as database:
        return pd.read_sql("SELECT * FROM course_recommendations ORDER BY student_id, rank", database)


def served_lists(workdir, students):
    records = json.loads(command("records", *students, "--workdir", workdir)[0])
    client = Workspace(load(workdir=str(workdir))).tracker.client
    champion = client.get_model_version_by_alias("nextterm-course", "champion")
    folder = client.get_logged_model(champion.tags["logged_model"]).artifact_location
    return mlflow.pyfunc.load_model(folder).predict(pd.DataFrame(records))


def same_lists(first, second):
    return first[LIST_COLUMNS].values.tolist() == second[LIST_COLUMNS].values.tolist()


def test_every_format_is_pinned():
    assert [archive.parent.name for archive in ARCHIVES] == [f"v{number + 1}" for number in range(FORMAT)]


def test_a_work_folder_goes_through_every_command(workdir):
    old_lists = published_lists(workdir)
    students = sorted(set(old_lists.student_id))
    before = status(workdir)
    old_run = before["published"]["run_id"]
    assert before["published"]["folder"] == str(workdir / "tables/runs" / old_run)
    assert before["rolled_back_models"] == {"course": ["popular"]}
    assert before["rollback_to"] == before["kept_runs"][0]
    assert before["unfinished_runs"] == []
    assert [each["problem"] for each in before["destinations"]] == [None, None]
    first = old_lists.iloc[0]
    assert "rank 1" in command("explain", first.student_id, first.course_id, "--workdir", workdir)[0]
    assert same_lists(served_lists(workdir, students), old_lists)

    command("run", "--workdir", workdir, "--as-of", "2026-03-04")
    new_lists = published_lists(workdir)
    assert set(new_lists.student_id) <= set(students), "The forgotten student is still in the source."
    assert same_lists(sql_lists(workdir), new_lists)
    assert list(sql_lists(workdir)) == list(new_lists)
    assert sql_lists(workdir).title.notna().all()
    assert status(workdir)["rolled_back_models"] == {"course": ["popular"]}
    trend = published_run(Workspace(load(workdir=str(workdir)))).need(Reviewed).summary.trend
    assert [str(point.as_of) for point in trend] == ["2026-03-01", "2026-03-02", "2026-03-04"]

    command("rollback", "--workdir", workdir)
    assert status(workdir)["published"]["run_id"] == old_run
    assert same_lists(sql_lists(workdir), old_lists)
    assert same_lists(served_lists(workdir, students), old_lists)

    assert "Erased 1 of the 1" in command("forget", students[0], "--workdir", workdir)[0]
    assert same_lists(sql_lists(workdir), old_lists[old_lists.student_id != students[0]])
    for file in workdir.rglob("*.parquet"):
        assert students[0] not in pd.read_parquet(file).astype(str).values, file


def test_a_snapshot_opens_with_all_its_rows(workdir):
    store = Workspace(load(workdir=str(workdir))).store
    for digest in store.names("snapshots"):
        rows = store.read_json(f"snapshots/{digest}/manifest.json")["rows"]
        tables = Snapshot.load(store, digest).tables
        assert {name: len(table) for name, table in tables.items()} == rows
        assert rows["enrollments"] > 1000
