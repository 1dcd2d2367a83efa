"""What people see of a night in MLflow: its link, its marks, and no secret."""

import os
import socket
import sys
from datetime import date
from urllib.parse import quote

import mlflow
import pytest

from benchmarks.dag import free_port
from pipeline.cli.airflow_api import answers
from pipeline.cli.processes import Processes
from pipeline.errors import BadInput, Transient
from pipeline.tracking import registry, sqlite_store
from pipeline.tracking.config import Tracking
from pipeline.tracking.logged_model import as_default
from pipeline.tracking.runs import Tracker

DAY = date(2026, 3, 1)
PASSWORD = "correct horse/b@ttery"


def test_a_link_opens_in_the_mode_for_models_and_holds_no_login(new_store):
    config = Tracking(ui_url="https://ops:hunter2@mlflow.example.edu/mlflow/")
    tracker = Tracker(config, new_store("work"))
    night = tracker.open_night("night", DAY)
    page = f"https://mlflow.example.edu/mlflow/#/experiments/1/runs/{night}"
    assert tracker.url(night) == f"{page}?workflowType=machine_learning"


def test_a_rollback_marks_what_it_undid_and_restored(new_store):
    tracker = Tracker(Tracking(), new_store("work"))
    nights = {run_id: tracker.open_night(run_id, DAY) for run_id in ("mon", "tue", "wed", "thu")}
    for night in nights.values():
        tracker.log(night, tags={"published": "true"})

    def marks():
        tags = [tracker.client.get_run(night).data.tags for night in nights.values()]
        return [(each["published"], each.get("rollback")) for each in tags]

    tracker.mark_rollback("tue", ["wed", "thu", "not-in-mlflow"])
    assert marks() == [("true", None), ("true", "restored"), ("false", "undone"), ("false", "undone")]
    assert "rollback to run tue" in tracker.client.get_run(nights["wed"]).data.tags["rollback/note"]
    tracker.mark_rollback("thu", [])
    assert marks()[3] == ("true", "restored")


def test_no_param_tag_or_failure_holds_a_password(new_store):
    tracker = Tracker(Tracking(), new_store("work"))
    night = tracker.open_night("night", DAY)
    url = f"postgresql://reader:{PASSWORD}@db/sis"
    tracker.log(night, params={"tables": {"urls": [url]}}, tags={"alert/source": f"{url} is old"})
    tracker.close(night, f"extract: cannot reach {url}")
    stored = sqlite_store.store_file(tracker.workdir).read_bytes()
    assert b"cannot reach postgresql://reader:***@db/sis" in stored
    assert b"horse" not in stored
    assert b"ttery" not in stored


@pytest.mark.parametrize(("login", "token"), [("ops:hunter2@", ""), ("hunter2@", ""), ("", "hunter2\n")])
def test_a_server_that_is_down_is_named_without_its_login(tmp_path, monkeypatch, login, token):
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    monkeypatch.setenv("MLFLOW_TRACKING_TOKEN", token)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        tracker = Tracker(Tracking(tracking_uri=f"http://{login}{address}"), tmp_path)
        with pytest.raises(Transient) as failure, tracker.connected():
            tracker.open_night("night", DAY)
    assert str(failure.value).startswith(f"MLflow at http://{address} failed")
    assert "hunter2" not in str(failure.value)


@pytest.fixture(scope="module")
def guarded_server(tmp_path_factory):
    """The address of a real MLflow server that asks for a login, and its folder."""
    folder = tmp_path_factory.mktemp("guarded")
    address = f"127.0.0.1:{free_port()}"
    host, port = address.split(":")
    # Without the cache, the server spends a third of a second on the password of every request.
    (folder / "auth.ini").write_text(
        "[mlflow]\ndefault_permission = READ\ndatabase_uri = sqlite:///users.db\nadmin_username = admin\n"
        "auth_cache_ttl_seconds = 600\n"
    )
    environment = os.environ | {
        "MLFLOW_AUTH_CONFIG_PATH": str(folder / "auth.ini"),
        "MLFLOW_AUTH_ADMIN_PASSWORD": PASSWORD,
        "MLFLOW_FLASK_SERVER_SECRET_KEY": "for this test",
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    }
    server = [sys.executable, "-m", "mlflow", "server", "--app-name", "basic-auth", "--workers", "1"]
    server += ["--host", host, "--port", port, "--backend-store-uri", f"sqlite:///{folder}/mlflow.db"]

    with Processes(folder) as processes:
        processes.start("mlflow", server, environment)
        processes.wait_for("MLflow", lambda: answers(port, "/health"))
        yield address, folder


@pytest.mark.ops
@pytest.mark.parametrize("login_in", ["variables", "url"])
def test_a_server_behind_a_login_takes_a_night(guarded_server, tmp_path, monkeypatch, register, login_in):
    address, folder = guarded_server
    uri = f"http://admin:{quote(PASSWORD, safe='')}@{address}"
    if login_in == "variables":
        uri = f"http://{address}"
        monkeypatch.setenv("MLFLOW_TRACKING_USERNAME", "admin")
        monkeypatch.setenv("MLFLOW_TRACKING_PASSWORD", PASSWORD)
    with Tracker(Tracking(tracking_uri=uri, model_prefix=login_in), tmp_path).connected() as tracker:
        register(tracker, "first")
        register(tracker, "second")
        night = tracker.open_night("second", DAY)
        tracker.client.log_text(night, "the page", "report.html")
        assert registry.prune(tracker, {}) == 1
        assert tracker.url(night).startswith(f"http://{address}/#/")
    with as_default(uri):
        assert mlflow.pyfunc.load_model(f"models:/{login_in}-course@champion").metadata.run_id == night
    for file in [*folder.rglob("*"), *tmp_path.rglob("*")]:
        assert file.is_dir() or b"ttery" not in file.read_bytes(), file


@pytest.mark.ops
@pytest.mark.parametrize("login", ["", "admin:hunter2@"])
def test_a_refused_login_says_what_to_set_and_is_not_retried(guarded_server, tmp_path, login):
    tracker = Tracker(Tracking(tracking_uri=f"http://{login}{guarded_server[0]}"), tmp_path)
    with pytest.raises(BadInput, match="MLFLOW_TRACKING_PASSWORD") as failure, tracker.connected():
        tracker.open_night("night", DAY)
    assert "hunter2" not in str(failure.value)
