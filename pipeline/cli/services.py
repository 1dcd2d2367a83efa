"""The commands that set up Airflow: up and install-dags."""

import json
import os
import shutil
import signal
import socket
import sys
import time
from argparse import Namespace
from functools import partial
from http.client import HTTPConnection, HTTPException
from importlib.util import find_spec
from pathlib import Path
from secrets import token_urlsafe

import pipeline
from pipeline.cli.processes import Processes
from pipeline.errors import BadInput

HOST = "127.0.0.1"
PASSWORDS = "simple_auth_manager_passwords.json.generated"


def install_dags(options: Namespace) -> None:
    home = options.airflow_home.expanduser().absolute()
    _copy_dags(home)
    print(f"Copied the DAGs to {home / 'dags'}, and the plugin to {home / 'plugins'}.")
    print("Set NEXTTERM_CONFIG and NEXTTERM_WORKDIR for Airflow, restart it, and unpause nextterm_nightly.")


def up(options: Namespace) -> None:
    from pipeline.cli.nights import write_demo
    from pipeline.tracking.runs import Tracker

    if not find_spec("airflow"):
        raise BadInput("Airflow is not installed. Install nextterm with its airflow extra.")
    _check_ports({"--airflow-port": options.airflow_port, "--mlflow-port": options.mlflow_port})
    # The demo stays apart from whatever this shell is set up for.
    for name in [name for name in os.environ if name.startswith(("AIRFLOW", "NEXTTERM", "MLFLOW_TRACKING"))]:
        del os.environ[name]
    settings = write_demo(options)
    workdir, home = settings.workdir, settings.workdir / "airflow"
    tracker = Tracker(settings.mlflow, workdir)
    with tracker.connected():
        # Made here, its artifacts are plain files, which `nextterm run` can also write with no server.
        assert tracker.experiment
    _copy_dags(home)
    if not (home / PASSWORDS).exists():
        (home / PASSWORDS).touch(0o600)
        (home / PASSWORDS).write_text(json.dumps({"admin": token_urlsafe(16)}))
    airflow, mlflow = (f"http://{HOST}:{port}" for port in (options.airflow_port, options.mlflow_port))
    environment = _environment(workdir, airflow, mlflow) | {"MLFLOW_BACKEND_STORE_URI": tracker.uri}
    for ending in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, signal.default_int_handler)
    print("Starting Airflow and MLflow.", file=sys.stderr)
    with Processes(home / "logs") as servers:

        def start(name: str, program: str, *arguments: object) -> None:
            servers.start(
                name, [str(Path(sys.executable).with_name(program)), *map(str, arguments)], environment
            )

        alone = ("--host", HOST, "--workers", 1, "--port")
        start("mlflow", "mlflow", "server", "--no-serve-artifacts", *alone, options.mlflow_port)
        start("migrate", "airflow", "db", "migrate")
        servers.finish("migrate")
        start("api-server", "airflow", "api-server", *alone, options.airflow_port)
        servers.wait_for("Airflow", partial(_answers, options.airflow_port, "/api/v2/version"))
        servers.wait_for("MLflow", partial(_answers, options.mlflow_port, "/health"))
        start("dag-processor", "airflow", "dag-processor")
        start("scheduler", "airflow", "scheduler", "--skip-serve-logs")
        print(f"Airflow: {airflow} (user admin; the password is in {home / PASSWORDS})\nMLflow:  {mlflow}")
        print("The nightly DAG runs the demo now. Ctrl-C stops everything.", flush=True)
        while True:
            servers.check()
            time.sleep(1)


def _copy_dags(home: Path) -> None:
    package = Path(pipeline.__file__).parent
    # A wheel carries them inside the package; a checkout has them beside it.
    root = package / "airflow_files" if (package / "airflow_files").is_dir() else package.parent
    for folder in ("dags", "plugins"):
        (home / folder).mkdir(parents=True, exist_ok=True)
        for file in (root / folder).glob("*.py"):
            if file.resolve() != (home / folder / file.name).resolve():
                shutil.copyfile(file, home / folder / file.name)


def _environment(workdir: Path, airflow: str, mlflow: str) -> dict[str, str]:
    return os.environ | {
        "AIRFLOW_HOME": str(workdir / "airflow"),
        "AIRFLOW__API__BASE_URL": airflow,
        "AIRFLOW__CORE__DAGS_ARE_PAUSED_AT_CREATION": "false",
        "AIRFLOW__CORE__HOSTNAME_CALLABLE": "socket.gethostname",
        "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
        "AIRFLOW__CORE__PARALLELISM": "3",
        # Training keeps the cores busy, and Airflow's default of five seconds would then fail good tasks.
        "AIRFLOW__WORKERS__EXECUTION_API_TIMEOUT": "60",
        "MLFLOW_DEFAULT_ARTIFACT_ROOT": str(workdir / "mlflow" / "artifacts"),
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
        "MLFLOW_TRACKING_URI": mlflow,
        "NEXTTERM_WORKDIR": str(workdir),
        # Unpaused, it would run last Sunday's slot at once, beside the first night.
        "NEXTTERM_WEEKLY_SCHEDULE": "none",
        "XDG_CACHE_HOME": str(workdir / ".cache"),
        "no_proxy": ",".join(filter(None, [HOST, os.environ.get("no_proxy"), os.environ.get("NO_PROXY")])),
    }


def _check_ports(ports: dict[str, int]) -> None:
    if len(set(ports.values())) < len(ports):
        raise BadInput(f"Give different ports for {' and '.join(ports)}.")
    for option, port in ports.items():
        try:
            socket.create_server((HOST, port)).close()
        except OSError:
            raise BadInput(f"Port {port} is taken or not allowed. Give another with {option}.") from None


def _answers(port: int, path: str) -> bool:
    connection = HTTPConnection(HOST, port, timeout=5)
    try:
        connection.request("GET", path)
        return connection.getresponse().status == 200
    except (OSError, HTTPException):
        return False
    finally:
        connection.close()
