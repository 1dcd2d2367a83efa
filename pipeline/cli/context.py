"""From parsed options to the night that a command works on."""

import logging
import os
import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TaskID, TextColumn, TimeElapsedColumn

from pipeline.settings import Settings, load
from pipeline.stages import locks
from pipeline.stages.night import Night, Request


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
    given = {name: value for name in Request.model_fields if (value := getattr(options, name, None))}
    return Request.model_validate({"as_of": date.today()} | given)


def show_logs() -> None:
    log = logging.getLogger("pipeline")
    log.handlers, log.propagate = [logging.StreamHandler(sys.stderr)], False
    log.setLevel(logging.INFO)


@contextmanager
def night_of(
    options: Namespace, settings: Settings | None = None, run_id: str | None = None
) -> Iterator[Night]:
    """With logs and progress on standard error: bars on a terminal, and a line for each step elsewhere."""
    console, log = Console(stderr=True), logging.getLogger("pipeline")
    settings = settings or settings_of(options)
    columns = TextColumn("{task.description:16}"), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
    bars = Progress(
        *columns, console=console, transient=True, redirect_stdout=False, disable=not console.is_terminal
    )
    tasks: list[TaskID] = []

    def progress(label: str, done: int, total: int) -> None:
        if not done and (not tasks or bars.tasks[-1].finished):
            tasks.append(bars.add_task(label, total=total))
            if not console.is_terminal:
                log.info("%s: %d %s", label, total, "job" if total == 1 else "jobs")
        bars.update(tasks[-1], completed=done)

    with bars, locks.handling_students(settings.workdir):
        show_logs()
        yield Night(settings, progress=progress, **({"run_id": run_id} if run_id else {}))
