import os
import select
import signal
import subprocess
import sys

import pytest

# The stage starts a worker that ignores SIGTERM. Both hold the pipe open for as long as they live.
TASK = """
import os, signal, sys
from nextterm_process import ProcessGroup
group = ProcessGroup()
signal.signal(signal.SIGTERM, lambda *_: group.kill())
signal.signal(signal.SIGALRM, lambda *_: sys.exit("timed out"))
stage = 'trap "" TERM; exec 3>"$0"; sleep 60 & echo $$ >&2; wait'
group.run(["sh", "-c", stage, sys.argv[1]], os.environ, lambda line: print(line, flush=True))
"""


@pytest.mark.parametrize(
    ("victim", "blow"),
    [("task", signal.SIGKILL), ("task", signal.SIGTERM), ("task", signal.SIGALRM), ("stage", signal.SIGKILL)],
)
def test_a_stage_and_its_workers_end_with_the_task(tmp_path, pytestconfig, victim, blow):
    os.mkfifo(tmp_path / "alive")
    command = [sys.executable, "-c", TASK, tmp_path / "alive"]
    plugins = pytestconfig.rootpath / "plugins"
    with (
        subprocess.Popen(command, cwd=plugins, stdout=subprocess.PIPE) as task,
        open(tmp_path / "alive") as alive,
    ):
        stage = int(task.stdout.readline())
        assert not select.select([alive], [], [], 0)[0]
        os.kill(task.pid if victim == "task" else stage, blow)
        assert select.select([alive], [], [], 20)[0]
        task.wait(20)
