import json
import os
import subprocess
import sys
from pathlib import Path

import pytest


class Airflow:
    """An Airflow home of its own, with this project's DAGs and plugins."""

    def __init__(self, home, root):
        self.home, self.log = home, ""
        self.environment = {
            **{
                name: value
                for name, value in os.environ.items()
                if not name.startswith(("AIRFLOW", "NEXTTERM"))
            },
            "AIRFLOW_HOME": str(home),
            "AIRFLOW__CORE__DAGS_FOLDER": str(root / "dags"),
            "AIRFLOW__CORE__PLUGINS_FOLDER": str(root / "plugins"),
            "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
            "AIRFLOW__CORE__HOSTNAME_CALLABLE": "socket.gethostname",
        }

    def python(self, *arguments, **environment):
        done = subprocess.run(
            [sys.executable, *arguments],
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
        self.python(Path(__file__).with_name("driver.py"), "plan.json", "results.json", **environment)
        return json.loads((self.home / "results.json").read_text())


@pytest.fixture(scope="module")
def airflow(tmp_path_factory, pytestconfig):
    return Airflow(tmp_path_factory.mktemp("airflow"), pytestconfig.rootpath)
