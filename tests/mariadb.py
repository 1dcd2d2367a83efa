"""A real MariaDB on loopback."""

import os
import secrets
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import pymysql
from pymysql.constants import CLIENT

SECONDS_TO_START = 120


@dataclass(frozen=True)
class MariaDB:
    port: int
    password: str

    def url(self, database, user="nextterm", password=None):
        return f"mariadb+pymysql://{user}:{password or self.password}@127.0.0.1:{self.port}/{database}"

    def execute(self, script, database=None):
        login = {"host": "127.0.0.1", "port": self.port, "user": "nextterm", "password": self.password}
        options = {"database": database, "autocommit": True, "client_flag": CLIENT.MULTI_STATEMENTS}
        with closing(pymysql.connect(**login, **options)) as connection, connection.cursor() as cursor:
            cursor.execute(script)
            while cursor.nextset():
                pass

    def new_database(self, script):
        """The name of a new database, in which the script has run."""
        name = f"db_{secrets.token_hex(6)}"
        self.execute(f"CREATE DATABASE {name}; USE {name}; {script}")
        return name


def program(name):
    found = shutil.which(name, path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
    if not found:
        raise RuntimeError(f"These tests need MariaDB's {name}. On Debian: apt-get install mariadb-server")
    return found


@contextmanager
def running_mariadb():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        server = MariaDB(probe.getsockname()[1], secrets.token_hex(12))
    with tempfile.TemporaryDirectory(prefix="nextterm-mariadb-") as home:
        common = [
            "--no-defaults",
            f"--datadir={home}/data",
            "--innodb-log-file-size=4M",
            "--skip-name-resolve",
        ]
        if os.geteuid() == 0:
            common.append("--user=root")
        subprocess.run(
            [program("mariadb-install-db"), *common, "--skip-test-db"], check=True, capture_output=True
        )
        Path(home, "init.sql").write_text(
            f"GRANT ALL ON *.* TO nextterm@'127.0.0.1' IDENTIFIED BY '{server.password}' WITH GRANT OPTION;\n"
        )
        options = [
            "--bind-address=127.0.0.1",
            f"--port={server.port}",
            f"--socket={home}/socket",
            f"--init-file={home}/init.sql",
            f"--log-error={home}/log",
            "--skip-ssl",
        ]
        with subprocess.Popen([program("mariadbd"), *common, *options]) as process:
            try:
                _wait_for(server, process, Path(home, "log"))
                yield server
            finally:
                process.kill()


def _wait_for(server, process, log):
    deadline = time.monotonic() + SECONDS_TO_START
    while process.poll() is None and time.monotonic() < deadline:
        try:
            return server.execute("SELECT 1")
        except pymysql.OperationalError:
            time.sleep(0.2)
    raise RuntimeError(f"MariaDB did not start: {log.read_text()}")
