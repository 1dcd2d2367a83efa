"""Keeping WORKDIR/report.html true: the current run's page, under what has happened since."""

import logging
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

from pipeline.errors import NexttermError
from pipeline.monitoring.present import Notice, present_page
from pipeline.runs import erasure
from pipeline.runs.events import RollbackBegun
from pipeline.runs.failures import cause_of
from pipeline.runs.run import Run
from pipeline.runs.unfinished import unfinished_runs
from pipeline.runs.workspace import Workspace

log = logging.getLogger(__name__)

PAGE = "report.html"


def update_page(workspace: Workspace) -> None:
    """Never raises: the page must not fail the work that it describes."""
    files = workspace.files
    own_page = f"tables/current/{PAGE}"
    try:
        run_page = files.read(own_page).decode(errors="replace") if files.exists(own_page) else None
        files.write(PAGE, present_page(run_page, [*_of_runs(workspace), *_of_tables(workspace)]))
    except (OSError, NexttermError) as error:
        log.warning("%s is not up to date: %s", files.path(PAGE), cause_of(error))


def _of_runs(workspace: Workspace) -> Iterator[Notice]:
    unfinished = unfinished_runs(workspace)
    failed = [run for run in unfinished if run.failure]
    for run in failed[-1:]:
        text = f"It began on {run.began[:10]}, and stopped in its {run.stage} stage:\n{run.failure}"
        if workspace.history():
            text += "\nWhat follows is the last run that was published."
        link = Run(workspace, run.run_id).mlflow_url
        yield Notice("The latest run failed.", text, link=link)
    for run in unfinished[-1:]:
        if not run.failure:
            text = f"It began at {run.began}. If that was hours ago, it was killed: start another."
            yield Notice("A run has not finished yet.", text, is_fault=False)
    if workspace.unfinished_rollback():
        yield Notice("A rollback is unfinished.", "Run nextterm rollback again.")
    if erasure.is_unfinished(workspace):
        yield Notice(
            "An erasure is unfinished.", "Mend any destination that is down, and run nextterm forget again."
        )


def _of_tables(workspace: Workspace) -> Iterator[Notice]:
    home = workspace.publisher.home
    run_id = home.current_id()
    damage = home.damage(run_id, thorough=False) if run_id else None
    if damage:
        yield Notice("The current tables are damaged.", f"{damage} Roll back, or start a new run.")
    current = home.current()
    if current is None:
        return
    rollbacks = workspace.journal.entries(RollbackBegun)
    if rollbacks and rollbacks[-1].run_id == current.run_id:
        text = f"The lists of {current.as_of} are being served again. Mend the cause before the next night."
        yield Notice("A later run was rolled back.", text)
    age = datetime.now(UTC) - current.created_at
    if age > timedelta(hours=workspace.settings.monitoring.export_hours):
        text = (
            f"They were written {age / timedelta(days=1):.0f} days ago. Check that the nights are being run."
        )
        yield Notice("The tables are stale.", text)
