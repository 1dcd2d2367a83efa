"""The wheel and the compose file. No image is built."""

import json
import logging
import os
import re
import shutil
import subprocess
import sys
import zipfile

import pytest
from distributed.cli.dask_worker import main as dask_worker
from distributed.worker_memory import parse_memory_limit

from tests.nights import nextterm
from tests.ops.stack import DOCKER, SERVICES

ROOT = DOCKER.parent
SECRETS = {"POSTGRES_PASSWORD": "one", "AIRFLOW_PASSWORD": "two", "NEXTTERM_SOURCE": "three"}


def compose_config(**variables):
    program = ["docker-compose"] if shutil.which("docker-compose") else ["docker", "compose"]
    options = ["--env-file", DOCKER / ".env.example", "-f", DOCKER / "compose.yaml", "--profile", "cli"]
    own = {name: value for name, value in os.environ.items() if name not in SECRETS}
    command = [*program, *options, "config", "--format", "json"]
    return subprocess.run(command, env=own | variables, capture_output=True, text=True)


def airflow_files(root):
    return {
        file.relative_to(root): file.read_bytes()
        for part in ("dags", "plugins")
        for file in root.glob(f"{part}/*.py")
    }


@pytest.mark.ops
def test_the_compose_file_is_valid_and_safe():
    done = compose_config(**SECRETS)
    assert (done.returncode, done.stderr) == (0, "")
    services = json.loads(done.stdout)["services"]
    assert {port["host_ip"] for each in services.values() for port in each.get("ports", ())} == {"127.0.0.1"}
    for name, service in services.items():
        assert "healthcheck" in service or service["restart"] == "no", name
        assert service["image"] == "nextterm" or service["user"] not in ("root", "0")
        assert all(os.path.isfile(mount["source"]) for mount in service["volumes"] if mount["type"] == "bind")
    [build] = [service["build"] for service in services.values() if "build" in service]
    assert (build["context"], build["dockerfile"]) == (str(ROOT), "docker/Dockerfile")
    for missing in SECRETS:
        assert missing in compose_config(**SECRETS | {missing: ""}).stderr


def test_a_worker_may_use_all_the_memory_however_many_cores_there_are():
    arguments = SERVICES["dask-worker"]["command"].split()[2:]
    options = dask_worker.make_context("worker", arguments).params
    log = logging.getLogger(__name__)
    assert parse_memory_limit(options["memory_limit"], options["nthreads"], 32, logger=log) is None


def test_the_image_copies_only_what_exists_and_does_not_run_as_root():
    text = (DOCKER / "Dockerfile").read_text()
    allowed = (DOCKER / "Dockerfile.dockerignore").read_text().split()
    sources = [
        source for line in re.findall(r"^COPY (?!--from)(.*)", text, re.M) for source in line.split()[:-1]
    ]
    assert "pipeline" in sources
    assert not [source for source in sources if not (ROOT / source).exists() or f"!{source}" not in allowed]
    assert re.findall(r"^USER (.*)", text, re.M)[-1] == "nextterm"


def test_install_dags_from_a_checkout(tmp_path):
    nextterm("install-dags", tmp_path / "airflow home")
    assert airflow_files(tmp_path / "airflow home") == airflow_files(ROOT) != {}


@pytest.mark.ops
def test_install_dags_from_the_wheel(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True
    )
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
    code = "import pipeline.cli as cli; print(cli.__file__); cli.main(['install-dags', '../home'])"
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path / "site", text=True)
    assert printed.startswith(str(tmp_path / "site"))
    assert airflow_files(tmp_path / "home") == airflow_files(ROOT)
