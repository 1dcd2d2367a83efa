"""What Airflow adds to the demo's first night: the DAG under the real scheduler, less the command line."""

import signal
import socket
import subprocess
import sys
import tempfile
import time
from datetime import datetime
from pathlib import Path
from typing import Any

from pipeline.cli.airflow_api import HOST, AirflowApi
from pipeline.cli.services import NIGHTLY, admin_password

NEXTTERM = Path(sys.executable).with_name("nextterm")
ALLOWANCE = 30


def run(data: Path, nextterm: Path = NEXTTERM) -> list[dict[str, Any]]:
    """One run each, in new work folders. `data` is not used: the university is generated.

    Give the `nextterm` of another installation to time that one.
    """

    def command(*arguments: object) -> None:
        subprocess.run([nextterm, *map(str, arguments)], capture_output=True, check=True)

    with tempfile.TemporaryDirectory() as scratch:
        # Neither side pays for compiling the kernels.
        command("demo", "--students", 300, "--courses", 60, "--workdir", Path(scratch, "warm"))
        command("demo", "--generate-only", "--workdir", Path(scratch, "cli"))
        start = time.perf_counter()
        command("run", "--workdir", Path(scratch, "cli"))
        command_seconds = time.perf_counter() - start
        dag_seconds = _dag_seconds(nextterm, Path(scratch, "dag"))
    limit = command_seconds + ALLOWANCE
    row = {
        "name": "dag",
        "ours": dag_seconds,
        "peer": limit,
        "peer_name": f"nextterm run + {ALLOWANCE} s",
        "ratio": limit / dag_seconds,
        "added_seconds": dag_seconds - command_seconds,
    }
    return [row]


def free_port() -> int:
    with socket.create_server((HOST, 0)) as probe:
        return int(probe.getsockname()[1])


def _dag_seconds(nextterm: Path, workdir: Path) -> float:
    """From the start of the first task to the end of the DAG run, by Airflow's own records."""
    ports = ["--airflow-port", str(free_port()), "--mlflow-port", str(free_port())]
    with subprocess.Popen([nextterm, "up", "--workdir", workdir, *ports], stdout=subprocess.PIPE) as up:
        try:
            assert up.stdout
            url = up.stdout.readline().decode().split()[1]
            api = AirflowApi(url, admin_password(workdir / "airflow"))
            while not api.ended_runs(NIGHTLY):
                time.sleep(5)
            [dag_run] = api.ended_runs(NIGHTLY)
            first_task = api.ask(f"dags/{NIGHTLY}/dagRuns/{dag_run['dag_run_id']}/taskInstances/extract")
        finally:
            up.send_signal(signal.SIGTERM)
    if dag_run["state"] != "success":
        raise RuntimeError("The DAG run failed.")
    began = datetime.fromisoformat(first_task["start_date"])
    return (datetime.fromisoformat(dag_run["end_date"]) - began).total_seconds()
