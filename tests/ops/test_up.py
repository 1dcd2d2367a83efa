import json
import os
import signal
import subprocess
import time
from contextlib import contextmanager

import psutil
import pytest

from benchmarks.dag import free_port
from pipeline.cli.airflow_api import AirflowApi
from pipeline.cli.nights import DEMO_SETTINGS
from pipeline.cli.services import PASSWORDS
from tests.nights import NEXTTERM, nextterm
from tests.tiny import CHEAP

pytestmark = pytest.mark.ops


@contextmanager
def running_up(options, home):
    """The process, and the four lines that it prints once the servers are up."""
    environment = os.environ | {"HOME": str(home), "NEXTTERM_PUBLISH_SQL": f"sqlite:///{home}/real.db"}
    command = [NEXTTERM, "up", *map(str, options)]
    with subprocess.Popen(command, cwd=home, env=environment, stdout=subprocess.PIPE, text=True) as up:
        try:
            yield up, [up.stdout.readline() for _ in range(4)]
        finally:
            up.send_signal(signal.SIGINT)


def test_up_runs_the_demo_on_loopback_stops_everything_and_claims_no_second_run(tmp_path):
    workdir = tmp_path / "my work"
    home = tmp_path / "home"
    ports = [free_port(), free_port()]
    workdir.mkdir()
    home.mkdir()
    (workdir / "nextterm.yaml").write_text(f"{DEMO_SETTINGS}models: {json.dumps(CHEAP)}\n")
    options = ["--workdir", workdir, "--students", 200, "--courses", 40]
    options += ["--airflow-port", ports[0], "--mlflow-port", ports[1]]

    with running_up(options, home) as (up, (airflow, mlflow, page, outlook)):
        password = json.loads((workdir / "airflow" / PASSWORDS).read_text())["admin"]
        api = AirflowApi(airflow.split()[1], password)
        assert "--airflow-port" in nextterm("up", *options, status=2).stderr
        deadline = time.monotonic() + 900
        while not api.ended_runs("nextterm_nightly"):
            assert time.monotonic() < deadline
            time.sleep(5)
        [run] = api.ended_runs("nextterm_nightly")
        family = psutil.Process(up.pid).children(recursive=True)
        pids = {process.pid for process in family}
        sockets = [each for each in psutil.net_connections() if each.pid in pids and each.status == "LISTEN"]

    assert "runs the demo now" in outlook
    assert run["state"] == "success"
    assert "workflowType=machine_learning" in mlflow
    assert str(workdir / "report.html") in page
    assert (workdir / "report.html").exists()
    assert (workdir / "tables/current/major_recommendations.parquet").exists()
    assert {each.laddr for each in sockets} == {("127.0.0.1", port) for port in ports}
    assert up.returncode == 130
    _, alive = psutil.wait_procs(family, 10)
    assert all(process.status() == psutil.STATUS_ZOMBIE for process in alive)
    assert not list(home.iterdir())

    with running_up(options, home) as (_, printed):
        assert printed[-1].startswith("No run is due")
