"""An Airflow home for tests."""

import json
import os
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent
ROOT = HERE.parents[1]


class Airflow:
    """An Airflow home of its own, with this project's DAGs and plugins."""

    def __init__(self, home, python=sys.executable):
        self.home = home
        self.interpreter = python
        self.log = ""
        self.environment = {
            name: value for name, value in os.environ.items() if not name.startswith(("AIRFLOW", "NEXTTERM"))
        }
        self.environment |= {
            "AIRFLOW_HOME": str(home),
            "AIRFLOW__CORE__DAGS_FOLDER": str(ROOT / "dags"),
            "AIRFLOW__CORE__PLUGINS_FOLDER": str(ROOT / "plugins"),
            "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
            "AIRFLOW__CORE__HOSTNAME_CALLABLE": "socket.gethostname",
        }

    def python(self, *arguments, **environment):
        """In a process of its own, since importing Airflow takes over a process's logging."""
        done = subprocess.run(
            [self.interpreter, *arguments],
            env=self.environment | environment,
            cwd=self.home,
            capture_output=True,
            text=True,
            timeout=900,
        )
        self.log += done.stdout + done.stderr
        assert done.returncode == 0, self.log[-5000:]
        return done.stdout

    def test_runs(self, plan, **environment):
        (self.home / "plan.json").write_text(json.dumps(plan))
        self.python(HERE / "driver.py", "plan.json", "results.json", **environment)
        return json.loads((self.home / "results.json").read_text())

    def stand_in(self):
        """A command that takes the place of `nextterm`."""
        command = self.home / "nextterm"
        command.write_text(f'#!/bin/sh\nexec "{sys.executable}" -S "{HERE / "stand_in.py"}" "$@"\n')
        command.chmod(0o700)
        return str(command)

    def calls(self, name):
        """What the stand-in recorded in the file of this name."""
        return [json.loads(line) for line in (self.home / name).read_text().splitlines()]
