"""The nightly DAG under the real scheduler, from PostgreSQL to PostgreSQL, with MLflow and Dask."""

import subprocess
from datetime import date

import pytest

from benchmarks.postgres import programs
from pipeline.cli.airflow_api import AirflowApi
from tests.nights import nextterm
from tests.ops.reader import polling
from tests.ops.stack import SERVICES
from tests.publish.runs import read_folders, read_sql
from tests.tiny import current_lists, lists_of, university, write_site

pytestmark = pytest.mark.ops

NIGHTLY = "nextterm_nightly"
CONSUMER = "nextterm_example_consumer"
MONTH = str(date.today().replace(day=1))
AIRFLOW = ("airflow-api", "airflow-dags", "airflow-scheduler")


@pytest.fixture(scope="module")
def airflow(stack):
    stack.variables["NEXTTERM_SOURCE"] = stack.new_source(university(MONTH))
    stack.start("airflow-init")
    stack.processes.finish("airflow-init")
    # Its last slot was at the start of this month, and unpausing runs that at once.
    timing = {"NEXTTERM_SCHEDULE": "@monthly", "NEXTTERM_RETRY_SECONDS": "1"}
    for service in AIRFLOW:
        stack.start(service, **timing)
    stack.wait(*AIRFLOW)
    api = AirflowApi(stack.local("http://airflow-api:8080"), stack.variables["AIRFLOW_PASSWORD"])
    stack.processes.wait_for("The DAGs", lambda: api.ask("dags")["total_entries"] == 4)
    yield api
    stack.processes.stop(*AIRFLOW)


def ended(stack, airflow, dag, count):
    stack.processes.wait_for(dag, lambda: len(airflow.ended_runs(dag)) >= count)
    return airflow.ended_runs(dag)[count - 1]


def command(stack, *arguments):
    entry = [stack.local(word) for word in SERVICES["cli"]["entrypoint"]]
    return nextterm(*entry[1:], *arguments, env=stack.environment("cli"))


def test_a_scheduled_and_a_manual_night_then_bad_input(stack, airflow, secrets, tmp_path):
    tables = stack.root / "data/work/tables"
    sql = stack.postgres.url("nextterm")
    for dag in (CONSUMER, NIGHTLY):
        airflow.ask(f"dags/{dag}", "PATCH", {"is_paused": False})
    scheduled = ended(stack, airflow, NIGHTLY, 1)
    assert (scheduled["run_type"], scheduled["state"]) == ("scheduled", "success")
    assert ended(stack, airflow, CONSUMER, 1)["state"] == "success"
    first, published = read_sql(sql)
    assert first["as_of"] == scheduled["run_after"][:10]
    nextterm("run", "--workdir", write_site(tmp_path, MONTH), "--as-of", first["as_of"])
    assert lists_of(published) == current_lists(tmp_path)

    with polling(lambda: read_sql(sql), lambda: read_folders(tables)) as seen:
        airflow.ask(
            f"dags/{NIGHTLY}/dagRuns", "POST", {"logical_date": None, "conf": {"as_of": first["as_of"]}}
        )
        manual = ended(stack, airflow, NIGHTLY, 2)
        assert (manual["run_type"], manual["state"]) == ("manual", "success")
        assert ended(stack, airflow, CONSUMER, 2)["state"] == "success"
        second, published = read_sql(sql)
        assert (lists_of(published), second["targets"]) == (current_lists(tmp_path), first["targets"])
        links = airflow.ask(f"dags/{NIGHTLY}/dagRuns/{manual['dag_run_id']}/taskInstances/publish/links")
        assert second["mlflow_run_id"] in links["extra_links"]["MLflow run"]

        airflow.ask(
            f"dags/{NIGHTLY}/dagRuns", "POST", {"logical_date": None, "conf": {"as_of": "2999-01-01"}}
        )
        refused = ended(stack, airflow, NIGHTLY, 3)
        extract = airflow.ask(f"dags/{NIGHTLY}/dagRuns/{refused['dag_run_id']}/taskInstances/extract")
        assert (extract["state"], extract["try_number"]) == ("failed", 1)
        logs = stack.root / "data/airflow/logs"
        [log] = logs.glob(f"dag_id={NIGHTLY}/run_id={refused['dag_run_id']}/task_id=extract/*.log")
        assert "2999-01-01 is in the future" in log.read_text()
        assert second["run_id"] in command(stack, "status").stdout
        command(stack, "rollback")
    assert seen == {first["run_id"], second["run_id"]}
    assert read_sql(sql)[0]["run_id"] == first["run_id"]

    folders = ("logs", "data/airflow/logs", "data/mlflow")
    files = [file for folder in folders for file in (stack.root / folder).rglob("*") if file.is_file()]
    assert {"MLmodel", "report.html", "attempt=1.log"} <= {file.name for file in files}
    for file in files:
        secrets.absent_from(file, file.read_bytes())
    for database in ("airflow", "mlflow"):
        dump = subprocess.check_output([programs() / "pg_dump", stack.postgres.url(database, "postgresql")])
        assert second["run_id"].encode() in dump
        secrets.absent_from(database, dump)
