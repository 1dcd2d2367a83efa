"""A command whose whole family of processes ends with the task, however the task ends."""

import os
import signal
import subprocess
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from tempfile import TemporaryFile
from threading import Thread

# A task that gets SIGKILL cleans nothing up, but its pipes close. This shell then kills its own group.
GUARD = ["/bin/sh", "-c", "read _; kill -s KILL 0"]


class ProcessGroup:
    """Runs a command in the process group of a guard, which outlives the task just long enough to end it."""

    def __init__(self) -> None:
        self._guard: subprocess.Popen[bytes] | None = None

    def run(
        self, command: Sequence[str], environment: Mapping[str, str], on_log: Callable[[str], None]
    ) -> tuple[int, str]:
        """The exit status and standard output. Lines of standard error go to `on_log` as they come."""
        self._guard = subprocess.Popen(GUARD, stdin=subprocess.PIPE, env={}, process_group=0)
        with self._guard, TemporaryFile() as output:
            process = subprocess.Popen(
                command,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.PIPE,
                encoding="utf-8",
                errors="replace",
                process_group=self._guard.pid,
            )
            # In a thread, because orphaned workers hold the pipe open until they are killed below.
            reader = Thread(target=_relay, args=(process.stderr, on_log), daemon=True)
            with process:
                try:
                    reader.start()
                    status = process.wait()
                finally:
                    self.kill()
                    reader.join()
            output.seek(0)
            return status, output.read().decode(errors="replace")

    def kill(self) -> None:
        """End the command and everything that it started."""
        # Once the guard has been waited for, its number may belong to someone else.
        if self._guard and self._guard.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(self._guard.pid, signal.SIGKILL)


def _relay(lines: Iterable[str], on_log: Callable[[str], None]) -> None:
    for line in lines:
        on_log(line.rstrip())
