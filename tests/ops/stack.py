"""The services of docker/compose.yaml as plain processes: the same commands, on loopback and free ports."""

import os
import re
import secrets
import shlex
import subprocess
import sys
from functools import partial
from pathlib import Path

import psycopg
import sqlalchemy as sa
import yaml

from benchmarks.dag import free_port

DOCKER = Path(__file__).parents[2] / "docker"
SERVICES = yaml.safe_load((DOCKER / "compose.yaml").read_text())["services"]


class Stack:
    def __init__(self, root, processes, postgres):
        self.root = root
        self.processes = processes
        self.postgres = postgres
        self.ports = {"5432": postgres.port} | {
            port: free_port() for port in ("5000", "8080", "8786", "8787")
        }
        self.variables = {
            "POSTGRES_PASSWORD": postgres.password,
            "AIRFLOW_PASSWORD": secrets.token_hex(12),
        }
        self.checks = {}
        self.s3_port = free_port()
        self.s3 = {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{self.s3_port}",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_ACCESS_KEY_ID": "testing",
            "AWS_SECRET_ACCESS_KEY": "testing",
        }
        with psycopg.connect(postgres.url(scheme="postgresql"), autocommit=True) as connection:
            for statement in ["CREATE DATABASE nextterm", *(DOCKER / "databases.sql").read_text().split(";")]:
                connection.execute(statement)

    def new_source(self, tables):
        url = self.postgres.new_database()
        for name, table in tables.items():
            table.to_pandas().to_sql(name, sa.create_engine(url, poolclass=sa.NullPool), index=False)
        return url.replace("+psycopg", "")

    def local(self, text):
        """What a container says, as a process on this machine must say it."""
        text = re.sub(r"\b(postgres|mlflow|dask-scheduler|airflow-api)(?=:\d)|0\.0\.0\.0", "127.0.0.1", text)
        text = re.sub(rf"\b({'|'.join(self.ports)})\b", lambda port: str(self.ports[port[0]]), text)
        text = re.sub(r"/data\b|/etc\b", lambda folder: f"{self.root}{folder[0]}", text)
        return re.sub(r"\$\{(\w+)[^}]*\}", lambda name: self.variables[name[1]], text).replace("$$", "$")

    def environment(self, service):
        own = {
            name: value for name, value in os.environ.items() if not name.startswith(("AIRFLOW", "NEXTTERM"))
        }
        image = {
            "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
            "MLFLOW_MODEL_CATALOG_URI": "",
        }
        given = SERVICES[service].get("environment", {})
        return own | image | self.s3 | {name: self.local(value) for name, value in given.items()}

    def start(self, service, replica="", **environment):
        # Each container has every port to itself.
        self.ports["8790"] = free_port()
        command = SERVICES[service]["command"]
        words = [self.local(word) for word in (shlex.split(command) if isinstance(command, str) else command)]
        if service == "dask-worker":
            words += ["--host", "127.0.0.1"]
        self.processes.start(service + replica, words, self.environment(service) | environment)
        check = SERVICES[service].get("healthcheck")
        if check:
            self.checks[service + replica] = [self.local(word) for word in check["test"][1:]], service

    def wait(self, *names):
        """Until each passes its own health check."""
        for name in names:
            self.processes.wait_for(name, partial(self.is_healthy, name))

    def is_healthy(self, name):
        check, service = self.checks[name]
        return subprocess.run(check, env=self.environment(service), capture_output=True).returncode == 0
