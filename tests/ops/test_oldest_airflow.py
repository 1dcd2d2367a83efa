"""The DAGs under the real scheduler of the oldest Airflow that the docs name, in a virtualenv of its own."""

import json
import re
import shutil
import sqlite3
import subprocess
from contextlib import closing
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import pytest

from benchmarks.dag import free_port
from pipeline.cli.airflow_api import answers
from pipeline.cli.processes import Processes
from tests.airflow_.home import ROOT, Airflow
from tests.airflow_.webhook import SIGNED_PATH, running_webhook

REQUIREMENTS = Path(__file__).with_name("oldest-airflow.txt")
OLDEST_PYTHON = "python3.11"
PUBLISHED = {"published": True, "tables": {"course_recommendations": 20}, "alerts": []}
SCRIPTS = {
    "nextterm_nightly": {"extract prepare": {"metapaths": ["SAS"]}, "tables publish": PUBLISHED},
    "nextterm_weekly": {
        "extract prepare": {"failure": "The export is late."},
        "exits": {"extract prepare": [1, 2]},
    },
    "nextterm_refresh": {"refresh": PUBLISHED},
}


def test_the_docs_name_the_airflow_that_is_tried():
    version = re.search(r"apache-airflow==(\S+)", REQUIREMENTS.read_text())[1]
    assert f"Airflow {version} or later" in (ROOT / "docs/airflow.md").read_text()


@pytest.fixture(scope="module")
def programs():
    """The virtualenv's `bin`. It stays in the checkout, so that only the first run pays for it."""
    venv = ROOT / ".venv-oldest-airflow"
    installed = venv / REQUIREMENTS.name
    if not installed.exists() or installed.read_text() != REQUIREMENTS.read_text():
        subprocess.run([OLDEST_PYTHON, "-m", "venv", "--clear", venv], check=True)
        subprocess.run([venv / "bin/pip", "install", "-q", "--no-compile", "-r", REQUIREMENTS], check=True)
        shutil.copy(REQUIREMENTS, installed)
    return venv / "bin"


def rows_of(airflow, query):
    with closing(sqlite3.connect(airflow.home / "airflow.db", timeout=60)) as database:
        return database.execute(query).fetchall()


def run_the_last_slots(airflow, programs, environment):
    """Start Airflow, and wait for a run of each DAG to end. Returns their states."""
    port = free_port()
    environment = airflow.environment | environment
    environment["AIRFLOW__CORE__DAGS_ARE_PAUSED_AT_CREATION"] = "false"
    environment["AIRFLOW__CORE__EXECUTION_API_SERVER_URL"] = f"http://127.0.0.1:{port}/execution/"
    environment["AIRFLOW__CORE__PARALLELISM"] = "2"

    def ended():
        return dict(
            rows_of(airflow, "SELECT dag_id, state FROM dag_run WHERE state IN ('success', 'failed')")
        )

    with Processes(airflow.home / "logs") as processes:

        def start(name, *arguments):
            processes.start(name, [str(programs / "airflow"), name, *arguments], environment)

        start("db", "migrate")
        processes.finish("db")
        start("api-server", "--host", "127.0.0.1", "--port", str(port), "--workers", "1")
        start("dag-processor")
        processes.wait_for("Airflow", partial(answers, port, "/api/v2/version"))
        start("scheduler", "--skip-serve-logs")
        errors = partial(rows_of, airflow, "SELECT stacktrace FROM import_error")
        processes.wait_for("The runs", lambda: errors() or len(ended()) == len(SCRIPTS) + 1)
        assert not errors()
    return ended()


@pytest.mark.ops
def test_the_dags_run_on_the_oldest_airflow(programs, tmp_path):
    airflow = Airflow(tmp_path)
    scripts = {dag: script | {"calls": str(tmp_path / dag)} for dag, script in SCRIPTS.items()}
    with running_webhook(lambda post: 200) as (address, posts):
        environment = {
            "AIRFLOW__SCHEDULER__CREATE_CRON_DATA_INTERVALS": "True",
            "AIRFLOW_CONN_NEXTTERM_ALERTS": f"http://{address}{SIGNED_PATH}",
            "AIRFLOW_CONN_NEXTTERM_SOURCE": "fs://?path=/srv/export",
            "NEXTTERM_EXECUTABLE": airflow.stand_in(),
            "NEXTTERM_RETRY_SECONDS": "1",
            "SCRIPTS": json.dumps(scripts),
        }
        environment |= {f"NEXTTERM_{kind}SCHEDULE": "@monthly" for kind in ("", "WEEKLY_", "REFRESH_")}
        states = run_the_last_slots(airflow, programs, environment)

    assert [states[dag] for dag in SCRIPTS] == ["success", "failed", "success"]
    first, *later = airflow.calls("nextterm_nightly")
    assert first["arguments"][2:] == ["--as-of", f"{datetime.now(UTC):%Y-%m}-01"]
    assert first["environment"]["NEXTTERM_SOURCE"] == "/srv/export"
    assert [call["arguments"][2:] for call in later if call["command"] == "walks"] == [["--metapath", "SAS"]]
    events = rows_of(airflow, "SELECT source_dag_id FROM asset_event ORDER BY 1")
    assert events == [("nextterm_nightly",), ("nextterm_refresh",)]

    assert len(airflow.calls("nextterm_weekly")) == 2
    [post] = posts
    assert post.path == SIGNED_PATH
    assert post.alert["text"].startswith("The export is late.\n")
    assert "MLflow: http://127.0.0.1/run" in post.alert["text"]
