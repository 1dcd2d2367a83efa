import json
import re
from dataclasses import dataclass

import pytest
import yaml

from benchmarks.postgres import running_postgres
from pipeline.cli.processes import Processes
from tests.nights import AS_OF, nextterm
from tests.ops.stack import DOCKER, SERVICES, Stack
from tests.tiny import CHEAP, current_lists, university, write_site

STUDENT_ID = re.compile(rb"(?<![A-Za-z0-9+/])S\d{7}(?![A-Za-z0-9+/])")


@dataclass
class Secrets:
    passwords: list

    def absent_from(self, what, text):
        data = text.encode() if isinstance(text, str) else text
        assert not STUDENT_ID.search(data), what
        assert not [password for password in self.passwords if password.encode() in data], what


@pytest.fixture(scope="session")
def stack(tmp_path_factory):
    """PostgreSQL, the MLflow server, and Dask with two workers."""
    root = tmp_path_factory.mktemp("stack")
    with running_postgres() as postgres, Processes(root / "logs") as processes:
        stack = Stack(root, processes, postgres)
        stack.start("mlflow")
        stack.start("dask-scheduler")
        settings = yaml.safe_load(stack.local((DOCKER / "nextterm.yaml").read_text()))
        (root / "etc").mkdir()
        (root / "etc" / "nextterm.yaml").write_text(json.dumps(settings | {"models": CHEAP}))
        stack.wait("dask-scheduler")
        workers = [str(replica) for replica in range(SERVICES["dask-worker"]["deploy"]["replicas"])]
        for replica in workers:
            stack.start("dask-worker", replica)
        stack.wait("mlflow", *(f"dask-worker{replica}" for replica in workers))
        yield stack


@pytest.fixture(scope="session")
def secrets(stack):
    assert STUDENT_ID.search(university()["students"]["student_id"][0].as_py().encode())
    return Secrets([stack.variables["POSTGRES_PASSWORD"], stack.variables["AIRFLOW_PASSWORD"]])


@pytest.fixture(scope="session")
def undisturbed(tmp_path_factory):
    """The lists of a plain run of the blend, from SQLite and on one thread."""
    workdir = write_site(tmp_path_factory.mktemp("undisturbed"))
    nextterm("run", "--workdir", workdir, "--as-of", AS_OF, "--model", "blend", "--workers", 1)
    return current_lists(workdir)
