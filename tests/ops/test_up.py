import json
import os
import signal
import subprocess
import time

import psutil
import pytest

from pipeline.cli.nights import DEMO_SETTINGS
from pipeline.cli.services import PASSWORDS
from tests.nights import NEXTTERM, nextterm
from tests.ops.stack import AirflowApi, free_port
from tests.tiny import CHEAP

pytestmark = pytest.mark.ops


def test_up_runs_the_demo_on_loopback_and_stops_everything(tmp_path):
    workdir, home, ports = tmp_path / "my work", tmp_path / "home", (free_port(), free_port())
    workdir.mkdir()
    home.mkdir()
    (workdir / "nextterm.yaml").write_text(f"{DEMO_SETTINGS}models: {json.dumps(CHEAP)}\n")
    options = ["--workdir", workdir, "--students", 200, "--courses", 40]
    options += ["--airflow-port", ports[0], "--mlflow-port", ports[1]]
    environment = os.environ | {"HOME": str(home), "NEXTTERM_PUBLISH_SQL": f"sqlite:///{home}/real.db"}
    command = [NEXTTERM, "up", *map(str, options)]
    with subprocess.Popen(command, cwd=home, env=environment, stdout=subprocess.PIPE, text=True) as up:
        try:
            url = up.stdout.readline().split()[1]
            api = AirflowApi(url, json.loads((workdir / "airflow" / PASSWORDS).read_text())["admin"])
            assert "--airflow-port" in nextterm("up", *options, status=2).stderr
            deadline = time.monotonic() + 900
            while not (runs := api.ended("nextterm_nightly", 1)):
                assert time.monotonic() < deadline
                time.sleep(1)
            family = psutil.Process(up.pid).children(recursive=True)
            ours = [each for each in psutil.net_connections() if each.pid in [kin.pid for kin in family]]
        finally:
            up.send_signal(signal.SIGINT)
    assert runs[0]["state"] == "success"
    assert (workdir / "tables/current/major_recommendations.parquet").exists()
    assert {each.laddr for each in ours if each.status == "LISTEN"} == {("127.0.0.1", port) for port in ports}
    assert up.returncode == 130
    assert not [kin for kin in psutil.wait_procs(family, 10)[1] if kin.status() != psutil.STATUS_ZOMBIE]
    assert not list(home.iterdir())
