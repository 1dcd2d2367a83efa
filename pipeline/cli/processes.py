"""Servers that are started together and stopped together."""

import os
import signal
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self

import psutil

from pipeline.errors import Transient

START_SECONDS = 600
STOP_SECONDS = 15


class Processes:
    """Named processes, each of which writes to `NAME.log` in the folder. Leaving the block stops them all."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.running: dict[str, subprocess.Popen[bytes]] = {}

    def __enter__(self) -> Self:
        self.folder.mkdir(parents=True, exist_ok=True)
        return self

    def __exit__(self, *_: object) -> None:
        self.stop(*self.running)

    def start(self, name: str, command: Sequence[str], environment: Mapping[str, str]) -> None:
        """Start one, and do not wait for it."""
        with open(self.folder / f"{name}.log", "ab") as log:
            # In its own session, so that Ctrl-C reaches only us, who stop everything in order.
            self.running[name] = subprocess.Popen(
                command,
                env=environment,
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def finish(self, name: str) -> None:
        """Wait for one that is meant to end."""
        if self.running[name].wait() == 0:
            del self.running[name]
        self.check()

    def check(self) -> None:
        """Raise if any has stopped."""
        for name, process in self.running.items():
            if process.poll() is not None:
                raise Transient(f"{name} stopped. See {self.folder / name}.log.")

    def wait_for(self, name: str, ready: Callable[[], object]) -> None:
        """Wait until `ready()` is true, unless a process stops first."""
        deadline = time.monotonic() + START_SECONDS
        while not ready():
            self.check()
            if time.monotonic() > deadline:
                raise Transient(
                    f"{name} is not ready after {START_SECONDS} s. See the logs in {self.folder}."
                )
            time.sleep(0.5)

    def stop(self, *names: str) -> None:
        """Ask them to end, then kill what is left, with descendants that moved to sessions of their own."""
        stopping = [self.running.pop(name) for name in names]
        descendants = [child for process in stopping for child in _descendants(process)]
        for process in stopping:
            process.terminate()
        deadline = time.monotonic() + STOP_SECONDS
        try:
            for process in stopping:
                with suppress(subprocess.TimeoutExpired):
                    process.wait(max(0, deadline - time.monotonic()))
        finally:
            for process in stopping:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                process.wait()
            for descendant in descendants:
                with suppress(psutil.NoSuchProcess):
                    descendant.kill()


def _descendants(process: subprocess.Popen[bytes]) -> list[psutil.Process]:
    # Once a process has been waited for, its number may belong to someone else.
    if process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            return list(psutil.Process(process.pid).children(recursive=True))
    return []
