"""Connections as sites write them, in Airflow's form or as URIs, and the webhook behind one."""

import hmac
import json
from base64 import b64encode

import pytest
from sqlalchemy import make_url
from sqlalchemy.dialects.oracle.oracledb import OracleDialect_oracledb

from tests.airflow_.webhook import SIGNED_PATH, running_webhook

# Sets each Connection as a variable, and has Airflow read it.
ASK = """
import json, os, sys
import airflow.settings
sys.path.append(os.environ["AIRFLOW__CORE__PLUGINS_FOLDER"])
from nextterm_alerts import alert, deadline_missed
from nextterm_connections import stage_environment

def use(conn_id, given):
    os.environ[f"AIRFLOW_CONN_NEXTTERM_{conn_id}"] = given if isinstance(given, str) else json.dumps(given)

def variables(conn_id, given):
    for standard in ("SOURCE", "PUBLISH", "MLFLOW"):
        use(standard, "sqlite:////none")
    use(conn_id, given)
    try:
        environment = stage_environment()
    except Exception as error:
        return {"error": f"{type(error).__name__}: {error}"}
    watched = ("NEXTTERM", "MLFLOW_TRACKING")
    ours = {name: value for name, value in environment.variables.items() if name.startswith(watched)}
    return ours | {"masked": environment.masked(str(ours))}

asked = json.loads(sys.argv[1])
answers = {}
for conn_id in ("SOURCE", "MLFLOW"):
    answers[conn_id] = {name: variables(conn_id, given) for name, given in asked[conn_id].items()}
for name, given in asked["webhooks"].items():
    use("ALERTS", given)
    alert("drift", "Something moved.", "dag", name)
use("ALERTS", asked["webhooks"]["signed uri"])
for name, run in asked["late runs"].items():
    deadline_missed({"dag_run": {"dag_id": "dag", "dag_run_id": name, **run}}, 240)
print(json.dumps(answers))
"""
LOGIN = {"host": "db", "login": "sis", "password": "hunter2"}
ORACLE = LOGIN | {"conn_type": "oracle", "port": 1521}
POSTGRES = LOGIN | {"conn_type": "postgres", "schema": "sis"}
SOURCES = {
    "folder": ({"conn_type": "fs", "extra": {"path": "/srv/my export"}}, "/srv/my export"),
    "folder uri": ("fs://?path=%2Fsrv%2Fexport", "/srv/export"),
    "file uri": ("file:///srv/export.zip", "/srv/export.zip"),
    "generic": ({"conn_type": "generic", "host": "/srv/export"}, "/srv/export"),
    "bucket": ("s3://bucket/exports/sis", "s3://bucket/exports/sis"),
    "oracle": (ORACLE | {"schema": "PROD"}, "oracle+oracledb://sis:hunter2@db:1521/?service_name=PROD"),
    "oracle service": (
        ORACLE | {"schema": "SATURN", "extra": {"service_name": "PROD", "thick_mode": False}},
        "oracle+oracledb://sis:hunter2@db:1521/?service_name=PROD",
    ),
    "oracle sid": (
        ORACLE | {"schema": "SATURN", "extra": {"sid": "XE"}},
        "oracle+oracledb://sis:hunter2@db:1521/XE",
    ),
    "postgres": (
        POSTGRES | {"extra": {"cursor": "dictcursor", "iam": False, "sslmode": "require"}},
        "postgresql+psycopg://sis:hunter2@db/sis?sslmode=require",
    ),
    "postgres iam": (
        POSTGRES | {"extra": {"iam": True, "aws_conn_id": "aws"}},
        "postgresql+psycopg://sis:hunter2@db/sis",
    ),
    "postgres socket": (
        POSTGRES | {"host": "/run/postgresql", "port": 5433},
        "postgresql+psycopg://sis:hunter2@/sis?host=%2Frun%2Fpostgresql%3A5433",
    ),
    "mysql": (
        LOGIN | {"conn_type": "mysql", "extra": {"sqlalchemy_scheme": "mysql+pymysql", "ssl": {"ca": "ca"}}},
        "mysql+pymysql://sis:hunter2@db/?ssl_ca=ca",
    ),
    "sql server": ("mssql://sis:hunter2@db/sis", "mssql+pymssql://sis:hunter2@db/sis"),
    "odbc": ("odbc://sis:hunter2@db/sis?driver=SQL+18", "mssql+pyodbc://sis:hunter2@db/sis?driver=SQL+18"),
}
BAD_SOURCES = {
    "iam alone": (POSTGRES | {"password": None, "extra": {"iam": True}}, "asks for IAM"),
    "no type": (LOGIN, "has no type"),
    "a list of extras": (POSTGRES | {"extra": "[1]"}, "must be a JSON object"),
}
SERVER = {"conn_type": "http", "host": "https://127.0.0.1/mlflow", "port": 1}
MLFLOW_TOKENS = {
    "password": SERVER | {"password": "hunter2"},
    "login token": SERVER | {"login": "token", "password": "hunter2"},
    "extra": SERVER | {"extra": {"token": "hunter2"}},
    "header": SERVER | {"extra": {"Authorization": "Bearer hunter2"}},
    "uri": "https://127.0.0.1:1/mlflow?token=hunter2",
}
QUEUED = {"state": "running", "run_type": "manual", "queued_at": "2026-03-02T02:00:00Z", "logical_date": None}
LATE_RUNS = {
    "running": QUEUED | {"run_type": "scheduled", "logical_date": "2026-03-02T02:00:00Z"},
    "queued": QUEUED | {"state": "queued", "conf": {"as_of": "2026-03-02"}},
    "failed": QUEUED | {"state": "failed"},
    "backfill": QUEUED | {"run_type": "backfill"},
    "past day": QUEUED | {"conf": {"as_of": "2025-09-01"}},
}


def webhooks(address):
    host, port = address.split(":")
    form = {"conn_type": "http", "host": f"http://{address}{SIGNED_PATH}"}
    return {
        "signed uri": f"http://{address}{SIGNED_PATH}",
        "signed form": form,
        "signed form with port": form | {"host": f"http://{host}{SIGNED_PATH}", "port": port},
        "signed password": {"conn_type": "generic", "password": f"http://{address}{SIGNED_PATH}"},
        "login": f"http://ops:p%40ss@{address}{SIGNED_PATH}",
        "token": form | {"password": "hunter2"},
        "header in form": form | {"extra": {"Api-Key": "hunter2", "timeout": 5}},
        "header in uri": f"http://{address}{SIGNED_PATH}&X-Api-Key=hunter2",
        "hmac": form | {"extra": {"hmac_secret": "hunter2"}},
        "redirected": f"http://{address}/moved",
        "unsigned": f"http://{address}/secret-path",
    }


@pytest.fixture(scope="module")
def asked(airflow):
    statuses = {SIGNED_PATH: 200, "/moved": 307}
    with running_webhook(lambda post: statuses.get(post.path, 403)) as (address, posts):
        question = {
            "SOURCE": {name: given for name, (given, _) in (SOURCES | BAD_SOURCES).items()},
            "MLFLOW": MLFLOW_TOKENS,
            "webhooks": webhooks(address),
            "late runs": LATE_RUNS,
        }
        output = airflow.python("-c", ASK, json.dumps(question))
    return json.loads(output.splitlines()[-1]) | {"posts": {post.alert["dag_run_id"]: post for post in posts}}


@pytest.mark.parametrize("name", SOURCES)
def test_a_standard_connection_gives_a_usable_source(asked, name):
    answer = asked["SOURCE"][name]
    assert answer.get("NEXTTERM_SOURCE") == SOURCES[name][1], answer
    assert "hunter2" not in answer["masked"]


@pytest.mark.parametrize(
    ("name", "reaches"), [("oracle", {"service_name": "PROD"}), ("oracle sid", {"sid": "XE"})]
)
def test_sqlalchemy_reads_oracles_url_as_meant(asked, name, reaches):
    class Driver:
        @staticmethod
        def makedsn(host, port, **service):
            return service

    dialect = OracleDialect_oracledb()
    dialect.dbapi = Driver
    _, options = dialect.create_connect_args(make_url(asked["SOURCE"][name]["NEXTTERM_SOURCE"]))
    assert options["dsn"] == reaches


@pytest.mark.parametrize("name", BAD_SOURCES)
def test_an_unusable_connection_is_named_and_not_retried(asked, name):
    error = asked["SOURCE"][name]["error"]
    assert error.startswith("AirflowFailException")
    assert "nextterm_source" in error
    assert BAD_SOURCES[name][1] in error


@pytest.mark.parametrize("name", MLFLOW_TOKENS)
def test_mlflow_gets_its_token(asked, name):
    answer = asked["MLFLOW"][name]
    assert answer["MLFLOW_TRACKING_URI"] == "https://127.0.0.1:1/mlflow"
    assert answer["MLFLOW_TRACKING_TOKEN"] == "hunter2"
    assert "MLFLOW_TRACKING_USERNAME" not in answer
    assert "hunter2" not in answer["masked"]


@pytest.mark.parametrize("name", ["signed uri", "signed form", "signed form with port", "signed password"])
def test_a_signed_url_arrives_whole(asked, name):
    assert asked["posts"][name].path == SIGNED_PATH


@pytest.mark.parametrize(
    ("name", "header", "value"),
    [
        ("login", "Authorization", f"Basic {b64encode(b'ops:p@ss').decode()}"),
        ("token", "Authorization", "Bearer hunter2"),
        ("header in form", "Api-Key", "hunter2"),
        ("header in uri", "X-Api-Key", "hunter2"),
    ],
)
def test_a_webhook_gets_its_login_and_headers(asked, name, header, value):
    post = asked["posts"][name]
    assert (post.path, post.headers[header]) == (SIGNED_PATH, value)
    assert "timeout" not in post.headers


def test_the_body_is_signed_and_the_key_is_not_sent(asked):
    post = asked["posts"]["hmac"]
    assert (
        post.headers["X-Hub-Signature-256"] == f"sha256={hmac.digest(b'hunter2', post.body, 'sha256').hex()}"
    )
    assert "hunter2" not in f"{post.path} {post.headers}"


def test_only_the_refused_and_the_redirected_alert_are_logged_as_lost(asked, airflow):
    assert asked["posts"]["redirected"].path == "/moved"
    assert airflow.log.count("did not take the alert") == 2
    assert "(307)" in airflow.log
    assert "(403)" in airflow.log


def test_a_deadline_alerts_only_for_a_live_run_that_has_not_ended(asked):
    assert set(LATE_RUNS) & set(asked["posts"]) == {"running", "queued"}
