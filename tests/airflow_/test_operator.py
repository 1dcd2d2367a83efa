"""The DAGs in a real Airflow, with a stand-in for the command."""

import json
import re
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from threading import Thread
from urllib.parse import quote

import pytest
from sqlalchemy import make_url

from pipeline.publish.manifest import RUN_ID

PASSWORD = "p@ss/w:rd 100%"
QUOTED = quote(PASSWORD, safe="")
ALERT = {"code": "stale_model", "message": "The weights are 9 days old."}
TABLES = {"course_recommendations": 20, "short_lists": 0}
PLAN = {
    "night": {
        "dag": "nextterm_nightly",
        "logical_date": "2026-03-02T03:00:00+00:00",
        "script": {
            "extract": {"metapaths": ["SAS", "SMS_2"]},
            "publish": {"published": True, "tables": TABLES, "alerts": [ALERT]},
        },
    },
    "backfill": {
        "dag": "nextterm_weekly",
        "conf": {"as_of": "2025-01-31", "model": "ease", "accept_shrink": True},
        "script": {
            "extract": {"metapaths": []},
            "publish": {"published": False, "tables": TABLES, "alerts": []},
        },
    },
    "failure": {
        "dag": "nextterm_nightly",
        "script": {"extract": {"metapaths": []}, "exits": {"transe": [1, 2, 2]}},
    },
}
CONNECTIONS = {
    "AIRFLOW_CONN_NEXTTERM_SOURCE": f"postgres://sis:{QUOTED}@127.0.0.1:1/records?sslmode=require",
    "AIRFLOW_CONN_NEXTTERM_PUBLISH": "sqlite:////data/out.db",
    "AIRFLOW_CONN_NEXTTERM_MLFLOW": json.dumps(
        {
            "conn_type": "http",
            "host": "127.0.0.1",
            "schema": "https",
            "port": 1,
            "login": "ml",
            "password": PASSWORD,
        }
    ),
    "AIRFLOW_CONN_CLUBS": json.dumps({"conn_type": "generic", "password": "any text"}),
    "NEXTTERM_CONNECTIONS": "EXTRA_CLUBS=clubs, EXTRA_USER=nextterm_source:login",
}


@pytest.fixture(scope="module")
def alerts():
    received = []

    class Webhook(BaseHTTPRequestHandler):
        def do_POST(self):
            received.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_error(500)  # An alert that is not delivered must not fail the run.

    with HTTPServer(("127.0.0.1", 0), Webhook) as server:
        Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/secret-path", received
        server.shutdown()


@pytest.fixture(scope="module")
def runs(airflow, alerts):
    command = airflow.home / "nextterm"
    command.write_text(
        f'#!/bin/sh\nexec "{sys.executable}" -S "{Path(__file__).with_name("stand_in.py")}" "$@"\n'
    )
    command.chmod(0o700)
    plan = {name: dict(step) for name, step in PLAN.items()}
    for name, step in plan.items():
        step["environment"] = {"SCRIPT": json.dumps(step.pop("script") | {"calls": f"{airflow.home}/{name}"})}
    results = airflow.test_runs(
        plan,
        **CONNECTIONS,
        AIRFLOW_CONN_NEXTTERM_ALERTS=alerts[0],
        NEXTTERM_EXECUTABLE=str(command),
        NEXTTERM_CONFIG="/etc/my settings.yaml",
        NEXTTERM_TIMEZONE="America/Chicago",
        NEXTTERM_RETRY_SECONDS="0",
    )
    for name, result in results.items():
        result["calls"] = [json.loads(line) for line in (airflow.home / name).read_text().splitlines()]
    return results


def commands(run):
    return [" ".join([call["stage"], *call["arguments"][4:]]) for call in run["calls"]]


def test_a_night_calls_every_stage_as_of_its_local_date(runs):
    called = commands(runs["night"])
    assert runs["night"]["state"] == "success"
    assert [called[0], *called[-3:]] == ["extract --as-of 2026-03-01", "evaluate", "register", "publish"]
    mapped = [f"{stage} --metapath {name}" for stage in ("walks", "embedding") for name in ("SAS", "SMS_2")]
    assert sorted(called[1:-3]) == sorted([*mapped, "transe", "similarity"])


def test_params_reach_extract_and_no_metapaths_skips_nothing_else(runs):
    assert commands(runs["backfill"]) == [
        "extract --as-of 2025-01-31 --model ease --retune --accept-shrink",
        *("transe", "similarity", "evaluate", "register", "publish", "prune"),
    ]


def test_each_run_has_one_id_over_tasks_and_retries(runs):
    starts = {tuple(call["arguments"][:4]) for run in runs.values() for call in run["calls"]}
    assert len(starts) == len(runs)
    for option, run_id, *config in starts:
        assert option == "--run-id" and re.fullmatch(RUN_ID, run_id)
        assert config == ["--config", "/etc/my settings.yaml"]


def test_only_published_tables_get_asset_events(runs):
    run_id = runs["night"]["calls"][0]["arguments"][1]
    expected = {f"nextterm.{table}": {"run_id": run_id, "rows": rows} for table, rows in TABLES.items()}
    assert runs["night"]["events"] == expected
    assert runs["backfill"]["events"] == {}


def test_a_transient_failure_is_retried_and_bad_input_is_not(runs):
    assert commands(runs["failure"])[1:] == ["transe", "transe"]
    assert runs["failure"]["state"] == "failed"


def test_alerts_and_failures_reach_the_webhook(runs, alerts):
    raised, failed = alerts[1]
    assert raised.items() >= ALERT.items()
    assert failed["code"] == "task_failed"
    assert "transe cannot go on.\nHere is the remedy." in failed["message"]


def test_tasks_link_to_mlflow_even_when_they_fail(runs):
    assert runs["night"]["xcoms"]["metapath.walks _link_MLflowLink"] == "http://127.0.0.1/run"
    assert runs["failure"]["xcoms"]["transe _link_MLflowLink"] == "http://127.0.0.1/run"


def test_connections_become_variables(runs):
    given = runs["night"]["calls"][0]["environment"]
    source = make_url(given["NEXTTERM_SOURCE"])
    assert source[:6] == ("postgresql+psycopg", "sis", PASSWORD, "127.0.0.1", 1, "records")
    assert source.query == {"sslmode": "require"}
    assert given["NEXTTERM_PUBLISH_SQL"] == "sqlite:////data/out.db"
    mlflow = [given[f"MLFLOW_TRACKING_{part}"] for part in ("URI", "USERNAME", "PASSWORD")]
    assert mlflow == ["https://127.0.0.1:1", "ml", PASSWORD]
    assert (given["EXTRA_CLUBS"], given["EXTRA_USER"]) == ("any text", "sis")
    assert not [name for name in given if name.startswith("AIRFLOW")]


def test_secrets_stay_out_of_logs_alerts_and_the_database(runs, airflow, alerts):
    assert "connecting to postgresql" in airflow.log
    stored = b"".join(file.read_bytes() for file in airflow.home.glob("airflow.db*")).decode("latin-1")
    for secret in (PASSWORD, QUOTED, "secret-path"):
        assert secret not in f"{airflow.log} {alerts[1]} {stored}"
