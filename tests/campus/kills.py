"""The command, in a process that is killed at a chosen step."""

import multiprocessing
import os
import signal
import sys

from pipeline.cli import main

# Loaded once, so that a process costs a fork.
SLOW_IMPORTS = [
    "tests.campus.kills",
    "pipeline.runs.runner",
    "mlflow.pyfunc",
    "matplotlib.figure",
    "lightgbm",
]


def killed_command(arguments, place, step):
    """Whether the command died, as it was about to put its `step`th file under a folder named `place`."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(SLOW_IMPORTS)
    process = context.Process(target=run_until, args=(list(map(str, arguments)), place, step))
    process.start()
    process.join()
    assert process.exitcode in (0, -signal.SIGKILL), f"{arguments} failed by itself"
    return process.exitcode != 0


def run_until(arguments, place, step):
    files = []

    def watch(event, details):
        if event == "os.rename" and f"/{place}/" in str(details[1]):
            files.append(details[1])
            if len(files) == step:
                os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(watch)
    sys.exit(main(arguments))
