"""Whatever fails, a reader sees only whole runs, and a retry ends with the lists of an undisturbed run."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import psycopg
import pytest
from distributed import Client

from pipeline.runs.run import published_run
from pipeline.runs.table import STAGES
from pipeline.runs.workspace import Workspace
from pipeline.settings import load
from tests.nights import AS_OF, NEXTTERM, nextterm
from tests.ops.reader import polling
from tests.publish.runs import read_folders, read_sql
from tests.tiny import lists_of, university, write_site

pytestmark = pytest.mark.ops


@dataclass
class Site:
    workdir: Path
    sql: str
    secrets: object

    def options(self, *more):
        return [*more, "--workdir", str(self.workdir), "--as-of", AS_OF, "--model", "blend"]

    def __call__(self, *arguments, status=0):
        done = nextterm(*self.options(*arguments), status=status)
        self.secrets.absent_from("the log", done.stderr)
        return done

    def begin(self, *arguments):
        return subprocess.Popen([NEXTTERM, *self.options(*arguments)], stderr=subprocess.PIPE, text=True)

    def strike(self, fault, *stages):
        command = [sys.executable, Path(__file__).with_name("victim.py"), fault, ",".join(stages)]
        done = subprocess.run([*command, *self.options("--run-id", fault)], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr[-3000:]
        assert "Traceback" not in done.stderr
        self.secrets.absent_from("the log", done.stderr)
        return json.loads(done.stdout.splitlines()[-1])

    def clear_cache(self):
        for folder in ("cache", "lessons", "models"):
            shutil.rmtree(self.workdir / "store" / folder, ignore_errors=True)

    @property
    def reads(self):
        folders = (self.workdir / "tables", self.workdir / "copy")
        return [lambda: read_sql(self.sql), *(lambda url=url: read_folders(url) for url in folders)]

    @property
    def workspace(self):
        return Workspace(load(workdir=str(self.workdir)))


@pytest.fixture(scope="module")
def published(stack, secrets, tmp_path_factory):
    """A work folder with three destinations, and another model's run in them."""
    sql = stack.postgres.new_database()
    workdir = write_site(
        tmp_path_factory.mktemp("faults"),
        source=stack.new_source(university()),
        publish={"sql": sql, "object_storage": "copy"},
        mlflow={"tracking_uri": stack.local("http://mlflow:5000"), "model_prefix": "faults"},
    )
    nextterm("run", "--workdir", workdir, "--as-of", AS_OF, "--model", "popular")
    return Site(workdir, sql, secrets)


@pytest.fixture
def site(published, undisturbed):
    """Reads throughout the test, which must end by publishing one new run."""
    before = published.workspace.publisher.current().run_id
    with polling(*published.reads) as seen:
        yield published
    night = published_run(published.workspace)
    assert seen - {before} == {night.run_id}
    for read in published.reads:
        manifest, tables = read()
        assert (manifest["run_id"], lists_of(tables)) == (night.run_id, undisturbed)
    tracker = night.workspace.tracker
    champion = tracker.client.get_model_version_by_alias("faults-course", "champion")
    assert str(champion.version) == manifest["targets"]["course"]["model_version"]
    versions = tracker.client.search_model_versions("name = 'faults-course'")
    # The first run and the blend's each have a winner and an FKGCF, however often the blend's is repeated.
    assert sorted(version.tags["model"] for version in versions) == ["blend", "fkgcf", "fkgcf", "popular"]
    [run] = tracker.client.search_runs([tracker.experiment], f"tags.run_id = '{night.run_id}'")
    assert run.info.status == "FINISHED"


def test_sigkill_in_every_stage_and_at_every_step_of_publishing(site):
    site.clear_cache()
    struck = site.strike("kill", *STAGES)
    for stage in ("walks", "embedding", "transe", "similarity"):
        assert any(f"/cache/{stage}/" in step for step in struck[stage])
    expected = {
        "extract": ["Extracted"],
        "evaluate": ["/cache/split_metrics/", "log-batch"],
        "register": ["model-versions/create", "model-versions/set-tag"],
        "tables": ["kill/manifest.json"],
        "publish": ["tables/current", "copy/current", "commit", "alias #1", "alias #2"],
    }
    for stage, steps in expected.items():
        assert not [step for step in steps if step not in "\n".join(struck[stage])]


def test_a_full_disk(site):
    assert site.strike("fill", "extract")["extract"]
    site("stage", "evaluate", "--run-id", "fill")
    struck = site.strike("fill", "register", "tables", "publish")
    assert any("course_recommendations" in step for step in struck["tables"])


def test_a_killed_dask_worker(site, stack):
    site.clear_cache()
    scheduler, processes = stack.local("tcp://dask-scheduler:8786"), stack.processes
    with Client(scheduler) as client, site.begin("run", "--set", f"dask_scheduler={scheduler}") as run:

        def all_busy():
            assert run.poll() is None
            return all(client.processing().values())

        while not all_busy():
            time.sleep(0.01)
        # The whole group, so that its nanny does not bring it back.
        os.killpg(processes.running["dask-worker0"].pid, signal.SIGKILL)
        log = run.communicate()[1]
    processes.stop("dask-worker0")
    stack.start("dask-worker", "0")
    stack.wait("dask-worker0")
    assert run.returncode == 0, log


def test_dropped_database_connections(site, stack):
    def drop(url, lock, stage):
        """The stage's connection is ended while it waits, half way, for a table that we hold."""
        url, waiting = url.replace("+psycopg", ""), "SELECT pid FROM pg_locks WHERE NOT granted"
        with psycopg.connect(url) as holder, psycopg.connect(url, autocommit=True) as admin:
            holder.execute(lock)
            with site.begin("stage", stage, "--run-id", "dropped") as run:
                stack.processes.wait_for(
                    stage, lambda: run.poll() is not None or admin.execute(waiting).rowcount
                )
                assert admin.execute(f"SELECT pg_terminate_backend(pid) FROM ({waiting}) AS blocked").rowcount
                log = run.communicate()[1]
        assert (run.returncode, "Traceback" in log) == (1, False), log
        site.secrets.absent_from("the log", log)

    drop(site.workspace.settings.source, "LOCK enrollments", "extract")
    for stage in ("extract", "evaluate", "register"):
        site("stage", stage, "--run-id", "dropped")
    drop(site.sql, "LOCK nextterm.manifest IN EXCLUSIVE MODE", "publish")
    assert "should hold run dropped" in nextterm("status", "--workdir", site.workdir).stdout
    site("stage", "publish", "--run-id", "dropped")


def test_mlflow_down(site, stack):
    before = site.workspace.publisher.current()
    site("stage", "extract", "evaluate", "register", "tables", "--run-id", "down")
    stack.processes.stop("mlflow")
    try:
        assert "MLflow at" in site("stage", "publish", "--run-id", "down", status=1).stderr
        assert site.workspace.publisher.current() == before
        assert "failed in publish" in nextterm("status", "--workdir", site.workdir).stdout
    finally:
        stack.start("mlflow")
        stack.wait("mlflow")
    site("stage", "publish", "--run-id", "down")


def test_a_half_truncated_extract_is_stopped(site):
    half = "SELECT * FROM enrollments LIMIT (SELECT count(*) / 2 FROM enrollments)"
    assert "--accept-shrink" in site("run", "--set", f"tables.enrollments.query={half}", status=2).stderr
    site("run")


def test_a_ruined_model_is_rejected(published):
    """Course similarity from an untrained knowledge graph alone, over one neighbour."""
    before = lists_of(read_sql(published.sql)[1])["course_recommendations"]
    ruin = "models.fkgcf={alpha: 1, neighbours: 1, transe: {dimension: 2, epochs: 1}}"
    options = ["--workdir", published.workdir, "--as-of", AS_OF, "--model", "fkgcf", "--set", ruin]
    with polling(*published.reads):
        assert "fkgcf was rejected" in nextterm("run", *options).stdout
    assert lists_of(read_sql(published.sql)[1])["course_recommendations"] == before
