"""The commands that set up Airflow: up and install-dags."""

import json
import os
import shutil
import signal
import socket
import sys
import time
from argparse import Namespace
from datetime import UTC, datetime
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from secrets import token_urlsafe

import pipeline
from pipeline.cli.airflow_api import HOST, AirflowApi, answers
from pipeline.cli.processes import Processes
from pipeline.errors import BadInput

PASSWORDS = "simple_auth_manager_passwords.json.generated"
NIGHTLY = "nextterm_nightly"


def install_dags(options: Namespace) -> None:
    """Copy the DAGs and the plugin into an Airflow home."""
    home = options.airflow_home.expanduser().absolute()
    _copy_dags(home)
    print(f"Copied the DAGs to {home / 'dags'}, and the plugin to {home / 'plugins'}.")
    print(f"Set NEXTTERM_CONFIG and NEXTTERM_WORKDIR for Airflow, restart it, and unpause {NIGHTLY}.")


def up(options: Namespace) -> None:
    """Write the demo, and run Airflow and MLflow on loopback until interrupted."""
    from pipeline.cli.nights import write_demo
    from pipeline.tracking.runs import UI_MODE, Tracker

    if not find_spec("airflow"):
        raise BadInput("Airflow is not installed. Install nextterm with its airflow extra.")
    _check_ports({"--airflow-port": options.airflow_port, "--mlflow-port": options.mlflow_port})
    # The demo stays apart from whatever this shell is set up for.
    for name in list(os.environ):
        if name.startswith(("AIRFLOW", "NEXTTERM", "MLFLOW_TRACKING")):
            del os.environ[name]
    settings = write_demo(options)
    workdir = settings.workdir
    home = workdir / "airflow"
    with Tracker(settings.mlflow, workdir).connected() as tracker:
        # Made here, its artifacts are plain files, which `nextterm run` can also write with no server.
        experiment = tracker.experiment
    _copy_dags(home)
    password = admin_password(home)

    airflow = f"http://{HOST}:{options.airflow_port}"
    mlflow = f"http://{HOST}:{options.mlflow_port}"
    environment = _environment(workdir, airflow, mlflow) | {"MLFLOW_BACKEND_STORE_URI": tracker.uri}
    for ending in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, signal.default_int_handler)
    print("Starting Airflow and MLflow.", file=sys.stderr)
    with Processes(home / "logs") as servers:

        def start(name: str, program: str, *arguments: object) -> None:
            command = [Path(sys.executable).with_name(program), *arguments]
            servers.start(name, [str(word) for word in command], environment)

        listen_on = ("--host", HOST, "--workers", 1, "--port")
        start("mlflow", "mlflow", "server", "--no-serve-artifacts", *listen_on, options.mlflow_port)
        start("migrate", "airflow", "db", "migrate")
        servers.finish("migrate")
        start("api-server", "airflow", "api-server", *listen_on, options.airflow_port)
        servers.wait_for("Airflow", partial(answers, options.airflow_port, "/api/v2/version"))
        servers.wait_for("MLflow", partial(answers, options.mlflow_port, "/health"))
        # Asked before the scheduler starts, which would change the answer.
        outlook = _outlook(AirflowApi(airflow, password))
        start("dag-processor", "airflow", "dag-processor")
        start("scheduler", "airflow", "scheduler", "--skip-serve-logs")

        print(f"Airflow: {airflow} (user admin; the password is in {home / PASSWORDS})")
        print(f"MLflow:  {mlflow}/#/experiments/{experiment}/runs{UI_MODE}")
        print(f"Page:    {workdir / 'report.html'} (open it in a browser once a run has ended)")
        print(f"{outlook} Ctrl-C stops everything.", flush=True)
        while True:
            servers.check()
            time.sleep(1)


def _outlook(airflow: AirflowApi) -> str:
    """A sentence on whether the nightly DAG will run now. An earlier `up` may have used today's slot."""
    runs_now = "The nightly DAG runs the demo now."
    dags = {dag["dag_id"]: dag for dag in airflow.ask("dags?exclude_stale=false")["dags"]}
    if NIGHTLY not in dags:
        return runs_now
    if dags[NIGHTLY]["is_paused"]:
        return f"The DAG {NIGHTLY} is paused. Unpause it in Airflow to run the demo."
    if airflow.runs(NIGHTLY, "queued", "running"):
        return "The nightly DAG goes on with the run that it had begun."
    next_run = dags[NIGHTLY]["next_dagrun_run_after"]
    if next_run and datetime.fromisoformat(next_run) <= datetime.now(UTC):
        return runs_now
    return f"No run is due until the next night. To run the demo now, trigger {NIGHTLY} in Airflow."


def admin_password(home: Path) -> str:
    """The password of the user admin, made on first use. Airflow would make its own, and log it."""
    file = home / PASSWORDS
    if not file.exists():
        file.touch(0o600)
        file.write_text(json.dumps({"admin": token_urlsafe(16)}))
    return str(json.loads(file.read_text())["admin"])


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
