"""The DAGs in a real Airflow, with a stand-in for the command."""

import json
import re
from datetime import UTC, datetime
from urllib.parse import quote

import pytest
from sqlalchemy import make_url

from pipeline.outputs.manifest import RUN_ID
from tests.airflow_.webhook import SIGNED_PATH, running_webhook

PASSWORD = "p@ss/w:rd 100%"
QUOTED = quote(PASSWORD, safe="")
ALERT = {"code": "drift", "message": "Most moved: \x1b[2JAlgebra <!channel>."}
TABLES = {"course_recommendations": 20, "short_lists": 0}
PUBLISHED = {"published": True, "tables": TABLES, "alerts": [ALERT]}
NO_METAPATHS = {"extract prepare": {"metapaths": []}}
SHRANK = "enrollments lost 40% of its rows.\nIf this is intended, pass --accept-shrink."
PLAN = {
    "night": {
        "dag": "nextterm_nightly",
        "logical_date": "2026-03-02T03:00:00+00:00",
        "script": {"extract prepare": {"metapaths": ["ACA", "SAS", "SMS_2"]}, "tables publish": PUBLISHED},
    },
    "backfill": {
        "dag": "nextterm_weekly",
        "conf": {"as_of": "2025-01-31", "model": "ease", "major_model": "popular", "accept_shrink": True},
        "script": NO_METAPATHS | {"tables publish": PUBLISHED | {"published": False}},
    },
    "crash": {
        "dag": "nextterm_nightly",
        "script": NO_METAPATHS
        | {"exits": {"transe": [1, 2, 2]}, "last_words": "Traceback (most recent call last):\nKeyError: S01"},
    },
    "refused": {
        "dag": "nextterm_nightly",
        "script": {"extract prepare": {"failure": SHRANK}, "exits": {"extract prepare": [2, 2]}},
    },
    "refresh": {"dag": "nextterm_refresh", "script": {"refresh": PUBLISHED | {"alerts": []}}},
    "overtaken": {"dag": "nextterm_refresh", "script": {"refresh": {"published": False, "tables": TABLES}}},
}
CONNECTIONS = {
    "AIRFLOW_CONN_NEXTTERM_SOURCE": f"postgres://sis:{QUOTED}@127.0.0.1:1/records?sslmode=require",
    "AIRFLOW_CONN_NEXTTERM_PUBLISH": "sqlite:////data/out.db",
    "AIRFLOW_CONN_NEXTTERM_MLFLOW": f"https://ml:{QUOTED}@127.0.0.1:1",
    "AIRFLOW_CONN_CLUBS": json.dumps({"conn_type": "generic", "password": "any text"}),
    "NEXTTERM_CONNECTIONS": "EXTRA_CLUBS=clubs, EXTRA_USER=nextterm_source:login",
}


@pytest.fixture(scope="module")
def runs(airflow):
    plan = {}
    for name, step in PLAN.items():
        plan[name] = dict(step)
        script = plan[name].pop("script") | {"calls": str(airflow.home / name)}
        plan[name]["environment"] = {"SCRIPTS": json.dumps({step["dag"]: script})}
    # An alert that is not delivered must not fail the run.
    with running_webhook(lambda post: 500) as (address, posts):
        results = airflow.test_runs(
            plan,
            **CONNECTIONS,
            AIRFLOW_CONN_NEXTTERM_ALERTS=f"http://{address}{SIGNED_PATH}",
            NEXTTERM_EXECUTABLE=airflow.stand_in(),
            NEXTTERM_CONFIG="/etc/my settings.yaml",
            NEXTTERM_TIMEZONE="America/Chicago",
            NEXTTERM_RETRY_SECONDS="0",
        )
    for name, result in results.items():
        result["calls"] = airflow.calls(name)
        result["alerts"] = [post.alert for post in posts if post.alert["dag_run_id"] == result["run_id"]]
    return results


def commands(run):
    return [" ".join([call["command"], *call["arguments"][4:]]) for call in run["calls"]]


def test_a_night_calls_every_stage_as_of_its_local_date(runs):
    first, *side_by_side, evaluate, degrees, register, publish = commands(runs["night"])
    assert runs["night"]["state"] == "success"
    assert first == "extract prepare --as-of 2026-03-01"
    groups = ("ACA,SMS_2", "SAS")
    mapped = [f"{stage} --metapath {group}" for stage in ("walks", "embedding") for group in groups]
    assert sorted(side_by_side) == sorted([*mapped, "transe", "similarity"])
    assert [evaluate, degrees] == ["evaluate fit score", "degrees"]
    assert [register, publish] == ["seats register", "tables publish"]


def test_params_reach_extract_and_no_metapaths_skips_nothing_else(runs):
    assert commands(runs["backfill"]) == [
        "extract prepare --as-of 2025-01-31 --accept-shrink --model ease,major=popular --retune",
        *("transe", "similarity", "evaluate fit score", "degrees", "seats register", "tables publish"),
        "prune",
    ]


def test_a_refresh_is_one_command_for_its_own_day(runs):
    [command] = commands(runs["refresh"])
    as_of = re.fullmatch(r"refresh --as-of (\S+) --json", command)[1]
    assert (datetime.now(UTC) - datetime.fromisoformat(as_of).replace(tzinfo=UTC)).days in (0, 1)


def test_each_run_has_one_id_over_tasks_and_retries(runs):
    starts = {tuple(call["arguments"][:4]) for run in runs.values() for call in run["calls"]}
    assert len(starts) == len(runs)
    for option, run_id, *config in starts:
        assert option == "--run-id" and re.fullmatch(RUN_ID, run_id)
        assert config == ["--config", "/etc/my settings.yaml"]


@pytest.mark.parametrize(("published", "not_published"), [("night", "backfill"), ("refresh", "overtaken")])
def test_only_published_tables_get_asset_events(runs, published, not_published):
    run_id = runs[published]["calls"][0]["arguments"][1]
    expected = {f"nextterm.{table}": {"run_id": run_id, "rows": rows} for table, rows in TABLES.items()}
    assert runs[published]["events"] == expected
    assert runs[not_published]["events"] == {}


def test_a_transient_failure_is_retried_and_bad_input_is_not(runs):
    assert commands(runs["crash"])[1:] == ["transe", "transe"]
    assert len(commands(runs["refused"])) == 1
    assert runs["crash"]["state"] == runs["refused"]["state"] == "failed"


def test_an_alert_keeps_the_sources_text_as_text(runs, airflow):
    [alert] = runs["night"]["alerts"]
    assert (alert["code"], alert["message"]) == ("drift", r"Most moved: \x1b[2JAlgebra <!channel>.")
    assert alert["text"].startswith(r"Most moved: \x1b[2JAlgebra &lt;!channel&gt;.")
    assert "\x1b[2J" not in airflow.log


def test_a_failure_leads_with_its_cause_and_names_the_param(runs):
    [alert] = runs["refused"]["alerts"]
    assert alert["code"] == "task_failed"
    assert alert["text"].splitlines()[:4] == [
        "enrollments lost 40% of its rows.",
        "If this is intended, pass the DAG param accept_shrink.",
        "The task extract failed. Its log has the details.",
        "MLflow: http://127.0.0.1/run",
    ]


def test_a_traceback_stays_out_of_the_alert(runs):
    [alert] = runs["crash"]["alerts"]
    assert alert["message"].startswith("nextterm stopped unexpectedly")
    assert "S01" not in alert["text"]


def test_a_run_that_publishes_nothing_alerts_unless_it_is_a_backfill(runs):
    assert [alert["code"] for alert in runs["overtaken"]["alerts"]] == ["not_published"]
    assert runs["backfill"]["alerts"] == runs["refresh"]["alerts"] == []


@pytest.mark.parametrize(
    ("run", "task"), [("night", "metapath.walks"), ("crash", "transe"), ("refused", "extract")]
)
def test_tasks_link_to_mlflow_even_when_they_fail(runs, run, task):
    assert runs[run]["xcoms"][f"{task} _link_MLflowLink"] == "http://127.0.0.1/run"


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


def test_secrets_stay_out_of_logs_alerts_and_the_database(runs, airflow):
    assert "connecting to postgresql" in airflow.log
    assert "did not take the alert (500)" in airflow.log
    alerts = [run["alerts"] for run in runs.values()]
    stored = b"".join(file.read_bytes() for file in airflow.home.glob("airflow.db*")).decode("latin-1")
    for secret in (PASSWORD, QUOTED, "secret-path", "s3cret"):
        assert secret not in f"{airflow.log} {alerts} {stored}"
