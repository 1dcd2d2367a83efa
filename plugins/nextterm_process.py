"""A command whose whole family of processes ends with the task, however the task ends."""

import os
import signal
import subprocess
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from tempfile import TemporaryFile
from threading import Thread

# A task that gets SIGKILL cleans nothing up, but its pipes close. This shell then kills its own group.
GUARD = ["/bin/sh", "-c", "read _; kill -s KILL 0"]


class ProcessGroup:
    def __init__(self) -> None:
        self._guard: subprocess.Popen[bytes] | None = None

    def run(
        self, command: Sequence[str], environment: Mapping[str, str], on_log: Callable[[str], None]
    ) -> tuple[int, str]:
        """The exit status and standard output. Lines of standard error go to `on_log` as they come."""
        with (
            subprocess.Popen(GUARD, stdin=subprocess.PIPE, env={}, process_group=0) as self._guard,
            TemporaryFile() as output,
            subprocess.Popen(
                command,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.PIPE,
                encoding="utf-8",
                errors="replace",
                process_group=self._guard.pid,
            ) as process,
        ):

            def relay() -> None:
                for line in process.stderr or ():
                    on_log(line.rstrip())

            # In a thread, because orphaned workers hold the pipe open until they are killed below.
            reader = Thread(target=relay, daemon=True)
            try:
                reader.start()
                status = process.wait()
            finally:
                self.kill()
                reader.join()
            output.seek(0)
            return status, output.read().decode(errors="replace")

    def kill(self) -> None:
        # Once the guard has been waited for, its number may belong to someone else.
        if self._guard and self._guard.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(self._guard.pid, signal.SIGKILL)
