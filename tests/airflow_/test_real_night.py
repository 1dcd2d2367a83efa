"""The DAGs with the real command under `dag.test()`. tests/ops has them under the real scheduler."""

import json

import pytest

from pipeline.runs.run import published_run
from pipeline.runs.workspace import Workspace
from pipeline.settings import load
from tests.nights import AS_OF, NEXTTERM, nextterm
from tests.tiny import current_lists, write_site


def run_dag(airflow, dag, workdir, command=NEXTTERM):
    plan = {"run": {"dag": dag, "conf": {"as_of": AS_OF}}}
    environment = {
        "NEXTTERM_EXECUTABLE": str(command),
        "NEXTTERM_WORKDIR": str(workdir),
        "NEXTTERM_RETRIES": "0",
        "NEXTTERM_METAPATH_TASKS": "1",
    }
    run = airflow.test_runs(plan, **environment)["run"]
    assert {run["state"], *(state for _, state in run["tasks"])} == {"success"}, airflow.log[-5000:]
    return run


def current_run(workdir):
    return published_run(Workspace(load(workdir=str(workdir))))


@pytest.fixture(scope="module")
def night(airflow):
    workdir = write_site(airflow.home / "work", workers=2)
    # The real command, after noting what the cache holds as each stage starts.
    command = airflow.home / "nextterm"
    command.write_text(
        f'#!/bin/sh\nfind work/store/cache -type f >"before-$2" 2>&1\nexec "{NEXTTERM}" "$@"\n'
    )
    command.chmod(0o700)
    return workdir, run_dag(airflow, "nextterm_nightly", workdir, command)


def test_the_dag_on_two_workers_publishes_the_lists_of_the_command_on_one(night, tmp_path):
    workdir, run = night
    table = "course_recommendations"
    nextterm("run", "--workdir", write_site(tmp_path), "--as-of", AS_OF, "--workers", 1)
    assert current_lists(workdir) == current_lists(tmp_path)
    manifest = json.loads((workdir / "tables/current/manifest.json").read_text())
    assert run["events"][f"nextterm.{table}"] == {
        "run_id": manifest["run_id"],
        "rows": manifest["rows"][table],
    }


@pytest.mark.parametrize("step", ["walks", "embedding", "transe"])
def test_later_tasks_compute_no_walk_embedding_or_transe(night, airflow, step):
    early = {
        line for line in (airflow.home / "before-evaluate").read_text().splitlines() if f"/{step}/" in line
    }
    late = {str(file.relative_to(airflow.home)) for file in night[0].glob(f"store/cache/{step}/*")}
    assert early
    assert late == early


@pytest.mark.ops
def test_the_weekly_dag_retunes_and_prunes_and_a_refresh_follows(airflow):
    workdir = write_site(airflow.home / "weekly")
    scratch = workdir / ".model-left-by-a-kill"
    scratch.mkdir()
    run_dag(airflow, "nextterm_weekly", workdir)
    assert current_run(workdir).request.retune
    assert not scratch.exists()

    refresh = run_dag(airflow, "nextterm_refresh", workdir)
    assert current_run(workdir).request.refresh
    assert refresh["events"]["nextterm.course_recommendations"]["run_id"] == current_run(workdir).run_id
