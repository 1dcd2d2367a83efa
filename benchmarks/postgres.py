"""A real PostgreSQL on loopback, for tests and benchmarks."""

import os
import secrets
import shutil
import socket
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import psycopg


@dataclass(frozen=True)
class Postgres:
    port: int
    password: str

    def url(self, database: str = "postgres", scheme: str = "postgresql+psycopg") -> str:
        return f"{scheme}://nextterm:{self.password}@127.0.0.1:{self.port}/{database}"

    def new_database(self) -> str:
        """The SQLAlchemy URL of an empty database."""
        name = f"db_{secrets.token_hex(6)}"
        with psycopg.connect(self.url(scheme="postgresql"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)


def programs() -> Path:
    on_path = shutil.which("initdb")
    found = [Path(on_path).resolve()] if on_path else sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    if not found:
        raise RuntimeError("PostgreSQL's initdb is missing. On Debian: apt-get install postgresql")
    return found[-1].parent


@contextmanager
def running_postgres() -> Iterator[Postgres]:
    folder = programs()
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        server = Postgres(probe.getsockname()[1], secrets.token_hex(12))
    with tempfile.TemporaryDirectory(prefix="nextterm-postgres-") as home:
        # PostgreSQL refuses to run as root.
        user = "nobody" if os.geteuid() == 0 else None
        if user:
            shutil.chown(home, user)
        Path(home, "password").write_text(server.password)
        Path(home, "password").chmod(0o644)

        def run(program: str, *arguments: str) -> None:
            command = [str(folder / program), "-D", "data", *arguments]
            done = subprocess.run(command, cwd=home, user=user, capture_output=True, text=True)
            if done.returncode:
                raise RuntimeError(f"{program} failed: {done.stderr}")

        login = ["--username=nextterm", "--pwfile=password", "--auth=scram-sha-256"]
        run("initdb", *login, "--no-sync", "--encoding=UTF8", "--locale=C")
        options = f"-p {server.port} -h 127.0.0.1 -c unix_socket_directories='' -c fsync=off"
        run("pg_ctl", "start", "--wait", "--log=log", "-o", options)
        try:
            yield server
        finally:
            run("pg_ctl", "stop", "--wait", "--mode=immediate")
