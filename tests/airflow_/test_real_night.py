"""The DAGs with the real command, on a small demo."""

import pandas as pd
import pytest

from tests.nights import AS_OF, NEXTTERM, nextterm

pytestmark = pytest.mark.ops


@pytest.fixture(scope="module")
def night(airflow):
    workdir = airflow.home / "work"
    nextterm(
        "demo", "--students", 150, "--courses", 40, "--as-of", AS_OF, "--generate-only", "--workdir", workdir
    )
    # Each metapath costs two tasks, so keep one for each target.
    with open(workdir / "nextterm.yaml", "a") as settings:
        print("models: {when: {metapaths: {course: [SPS], activity: [SAS], major: [SAS]}}}", file=settings)
    # The real command, after noting what the cache holds as each stage starts.
    command = airflow.home / "nextterm"
    command.write_text(
        f'#!/bin/sh\nfind work/store/cache -type f >"before-$2" 2>&1\nexec "{NEXTTERM}" "$@"\n'
    )
    command.chmod(0o700)
    plan = {
        "weekly": {"dag": "nextterm_weekly", "conf": {"as_of": AS_OF}},
        "consumer": {"dag": "nextterm_example_consumer"},
        "bad model": {"dag": "nextterm_nightly", "conf": {"as_of": AS_OF, "model": "eas"}},
    }
    environment = {
        "NEXTTERM_EXECUTABLE": str(command),
        "NEXTTERM_WORKDIR": str(workdir),
        "NEXTTERM_RETRIES": "0",
    }
    return workdir, airflow.test_runs(plan, **environment)


def test_the_dag_publishes_the_same_lists_as_the_command(night, airflow, tmp_path):
    workdir, runs = night
    assert {state for _, state in runs["weekly"]["tasks"]} == {"success"}, airflow.log[-5000:]
    nextterm("run", "--config", workdir / "nextterm.yaml", "--workdir", tmp_path, "--as-of", AS_OF)
    for target in ("course", "activity", "major"):
        table = f"{target}_recommendations"
        ours, theirs = (
            pd.read_parquet(folder / f"tables/current/{table}.parquet") for folder in (workdir, tmp_path)
        )
        assert runs["weekly"]["events"][f"nextterm.{table}"] == {"run_id": ours.run_id[0], "rows": len(ours)}
        pd.testing.assert_frame_equal(ours.drop(columns="run_id"), theirs.drop(columns="run_id"))


@pytest.mark.parametrize("step", ["walks", "embedding", "transe"])
def test_later_tasks_compute_no_walk_embedding_or_transe(night, airflow, step):
    early, late = (
        {line for line in (airflow.home / f"before-{stage}").read_text().splitlines() if f"/{step}/" in line}
        for stage in ("evaluate", "prune")
    )
    assert early
    assert late <= early


def test_the_consumer_reads_the_table(night):
    assert len(night[1]["consumer"]["xcoms"]["most_recommended return_value"]) == 10


def test_bad_input_fails_with_its_message(night, airflow):
    assert night[1]["bad model"]["state"] == "failed"
    assert 'Did you mean "ease"?' in airflow.log.partition("[task_failed]")[2]
