"""The default demo's first night under Airflow's real scheduler, against the command line plus a minute."""

import json
import signal
import subprocess
import tempfile
import time
from datetime import datetime
from pathlib import Path
from typing import Any

from pipeline.cli.services import PASSWORDS
from tests.nights import NEXTTERM, nextterm
from tests.ops.stack import AirflowApi, free_port

ALLOWANCE = 60


def run(data: Path) -> list[dict[str, Any]]:
    """One run each, in new work folders. `data` is not used: the university is generated."""
    with tempfile.TemporaryDirectory() as scratch:
        # Neither side pays for compiling the kernels.
        nextterm("demo", "--students", 300, "--courses", 60, "--workdir", Path(scratch, "warm"))
        nextterm("demo", "--generate-only", "--workdir", Path(scratch, "cli"))
        start = time.perf_counter()
        nextterm("run", "--workdir", Path(scratch, "cli"))
        peer = time.perf_counter() - start + ALLOWANCE
        ours = _dag_seconds(Path(scratch, "dag"))
    peer_name = f"nextterm run + {ALLOWANCE} s"
    return [{"name": "dag", "ours": ours, "peer": peer, "peer_name": peer_name, "ratio": peer / ours}]


def _dag_seconds(workdir: Path) -> float:
    """From the start of the first task to the end of the DAG run, by Airflow's own records."""
    ports = ["--airflow-port", str(free_port()), "--mlflow-port", str(free_port())]
    with subprocess.Popen(
        [NEXTTERM, "up", "--workdir", workdir, *ports], stdout=subprocess.PIPE, text=True
    ) as up:
        try:
            assert up.stdout
            url = up.stdout.readline().split()[1]
            api = AirflowApi(url, json.loads((workdir / "airflow" / PASSWORDS).read_text())["admin"])
            while not (runs := api.ended("nextterm_nightly", 1)):
                time.sleep(5)
            first = api(f"dags/nextterm_nightly/dagRuns/{runs[0]['dag_run_id']}/taskInstances/extract")
        finally:
            up.send_signal(signal.SIGINT)
    if runs[0]["state"] != "success":
        raise RuntimeError("The DAG run failed.")
    return (
        datetime.fromisoformat(runs[0]["end_date"]) - datetime.fromisoformat(first["start_date"])
    ).total_seconds()
