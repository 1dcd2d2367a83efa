"""From parsed options to the work folder that a command works on."""

import logging
import os
import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from pipeline.memory import reuse_freed_memory
from pipeline.operations.upgrade import upgrade
from pipeline.redaction import printable
from pipeline.runs import locks
from pipeline.runs.request import Request
from pipeline.runs.workspace import Workspace
from pipeline.settings import Settings, load

log = logging.getLogger("pipeline")


def settings_of(options: Namespace) -> Settings:
    changes = [*options.changes, *options.later_changes]
    settings = load(
        options.config, changes, source=options.source, workdir=options.workdir, workers=options.workers
    )
    # These libraries would write to the home folder.
    for variable, name in (
        ("PYSTOW_HOME", "pystow"),
        ("MPLCONFIGDIR", "matplotlib"),
        ("TORCHINDUCTOR_CACHE_DIR", "torch"),
    ):
        os.environ.setdefault(variable, str(settings.workdir / ".cache" / name))
    return settings


def request_of(options: Namespace) -> Request:
    given = {name: value for name, value in vars(options).items() if name in Request.model_fields and value}
    return Request.model_validate({"as_of": date.today()} | given)


class _PrintableLog(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return printable(super().format(record))


def show_logs() -> None:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_PrintableLog())
    log.handlers = [handler]
    log.propagate = False
    log.setLevel(logging.INFO)


def workspace_of(options: Namespace) -> Workspace:
    """The work folder, brought up to date if it was moved or was written by an earlier release."""
    show_logs()
    workspace = Workspace(settings_of(options))
    upgrade(workspace)
    return workspace


@contextmanager
def working(options: Namespace, settings: Settings | None = None) -> Iterator[Workspace]:
    """The same, with progress on standard error: bars on a terminal, and a line for each step elsewhere."""
    console = Console(stderr=True)
    columns = [TextColumn("{task.description:16}"), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()]
    bars = Progress(
        *columns, console=console, transient=True, redirect_stdout=False, disable=not console.is_terminal
    )

    def progress(label: str, done: int, total: int) -> None:
        if not done:
            bars.add_task(label, total=total)
            if not console.is_terminal:
                log.info("%s: %d %s", label, total, "job" if total == 1 else "jobs")
        bars.update(bars.task_ids[-1], completed=done)

    reuse_freed_memory()
    workspace = Workspace(settings or settings_of(options), progress)
    with bars, locks.handling_students(workspace.folder):
        show_logs()
        upgrade(workspace)
        yield workspace
