"""Run as a program: victim.py kill|fill STAGE,STAGE OPTION...

Tries each stage until it succeeds, as a scheduler would. Each try is struck just before the first step
that no earlier try was struck at: by SIGKILL, or by the system refusing every further write to a file.
"""

import json
import os
import re
import resource
import signal
import sys
from collections import Counter
from importlib import import_module

import sqlalchemy as sa

from pipeline.cli import main

FAULTS = {
    "kill": lambda: os.kill(os.getpid(), signal.SIGKILL),
    "fill": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0)),
}
# Loaded once here, so that a try costs a fork.
SLOW = """pipeline.tracking.runs pipeline.tracking.registry
pipeline.runs.stages.tables pipeline.runs.stages.fit
pipeline.cli.nights mlflow.pyfunc matplotlib.figure dask.threaded lightgbm sklearn.feature_extraction.text"""


def watch(stage, struck, tell, fault):
    counts, armed = Counter(), [True]

    def step(name):
        name = re.sub(r"[0-9a-f]{24,}|\d{9}~|~[0-9a-f]{6}\.", "*", name)
        counts[name] += 1
        # Elsewhere, a step that repeats is struck only the first time.
        name += f" #{counts[name]}" * (stage in ("tables", "publish") and "journal" not in name)
        if name not in struck and armed and armed.pop():
            os.write(tell, name.encode())
            fault()

    def audit(event, arguments):
        if event in ("os.rename", "os.symlink") and re.search(
            "/(store|tables|copy|journal|baselines)/", str(arguments[1])
        ):
            step(f"{event} {arguments[1]}")
        elif event == "http.client.send" and isinstance(arguments[1], bytes):
            call = re.match(rb"POST \S+", arguments[1])
            if call and b"search" not in call[0]:
                step(call[0].decode())

    sys.addaudithook(audit)
    sa.event.listen(sa.Engine, "commit", lambda _: step("commit"))


def steps_struck(stage, fault, options):
    struck = []
    while True:
        hear, tell = os.pipe()
        if not (child := os.fork()):
            watch(stage, struck, tell, FAULTS[fault])
            os._exit(main(["stage", stage, *options]))
        os.close(tell)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        with open(hear) as pipe:
            step = pipe.read()
        if status == 0:
            return struck
        assert step, f"{stage} failed unprovoked, after {struck}"
        assert status == {"kill": -signal.SIGKILL, "fill": 1}[fault]
        struck.append(step)


if __name__ == "__main__":
    fault, stages, *options = sys.argv[1:]
    for module in SLOW.split():
        import_module(module)
    print(json.dumps({stage: steps_struck(stage, fault, options) for stage in stages.split(",")}))
