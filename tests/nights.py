"""Running the command, and one small published night that tests may read."""

import subprocess
import sys
from pathlib import Path

import pytest
from filelock import FileLock

AS_OF = "2026-03-01"
NEXTTERM = str(Path(sys.executable).with_name("nextterm"))


def nextterm(*arguments, status=0, **options):
    done = subprocess.run([NEXTTERM, *map(str, arguments)], capture_output=True, text=True, **options)
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done


@pytest.fixture(scope="session")
def demo_night(tmp_path_factory, worker_id):
    """The work folder of a finished demo night, shared by all test processes. Tests must not change it."""
    root = tmp_path_factory.getbasetemp()
    workdir = (root if worker_id == "master" else root.parent) / "demo night"
    with FileLock(f"{workdir}.lock"):
        if not (workdir / "tables" / "current").exists():
            done = nextterm(
                "demo", "--students", 1000, "--courses", 120, "--as-of", AS_OF, "--workdir", workdir
            )
            workdir.with_suffix(".out").write_text(done.stdout)
            workdir.with_suffix(".err").write_text(done.stderr)
    return workdir
