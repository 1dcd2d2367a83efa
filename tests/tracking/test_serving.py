"""The champion under `mlflow models serve`."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import pytest
import requests

from tests.nights import nextterm

pytestmark = pytest.mark.ops


@pytest.fixture(scope="module")
def ask(demo_night, tmp_path_factory):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    folder, address = tmp_path_factory.mktemp("serving"), f"http://127.0.0.1:{port}"
    environment = os.environ | {
        "MLFLOW_TRACKING_URI": f"sqlite:///{demo_night}/mlflow/mlflow.db",
        "MLFLOW_MODEL_CATALOG_URI": "",
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
    }
    serve = (
        f"mlflow models serve -m models:/nextterm-course@champion --env-manager local -h 127.0.0.1 -p {port}"
    )
    with (folder / "log").open("w") as log:
        server = subprocess.Popen(
            serve.split(), env=environment, cwd=folder, stdout=log, stderr=log, start_new_session=True
        )
    try:
        deadline = time.monotonic() + 180
        while True:
            assert server.poll() is None and time.monotonic() < deadline, (folder / "log").read_text()
            try:
                requests.get(f"{address}/ping", timeout=60).raise_for_status()
                break
            except requests.ConnectionError:
                time.sleep(0.5)
        yield lambda rows: requests.post(
            f"{address}/invocations", json={"dataframe_records": rows}, timeout=180
        )
    finally:
        if server.poll() is None:
            os.killpg(server.pid, signal.SIGTERM)
        server.wait()


def test_a_known_student_gets_the_published_list(ask, demo_night):
    published = pd.read_parquet(demo_night / "tables/current/course_recommendations.parquet")
    theirs = published[published.student_id == published.student_id.iloc[0]]
    records = json.loads(nextterm("records", theirs.student_id.iloc[0], "--workdir", demo_night).stdout)
    answer = pd.DataFrame(ask(records).json()["predictions"])
    for column in ("student_id", "course_id", "rank", "reason", "model", "model_version"):
        assert answer[column].tolist() == theirs[column].tolist()


def test_a_new_student_gets_a_list_from_their_record(ask):
    def listed(record):
        answer = ask([{"student_id": "new", "record": json.dumps(record)}]).json()["predictions"]
        assert [(row["student_id"], row["rank"]) for row in answer] == [
            ("new", rank) for rank in range(1, 11)
        ]
        return [row["course_id"] for row in answer]

    first = listed({})[0]
    assert first not in listed({"enrollments": [{"course_id": first, "term_id": "2025-fall", "grade": "A"}]})


def test_a_bad_record_is_the_callers_error(ask):
    answer = ask([{"student_id": "new", "record": "{"}])
    assert answer.status_code == 400
    assert "record" in answer.json()["message"]
