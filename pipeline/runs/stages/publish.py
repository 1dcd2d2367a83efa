"""Switch every destination to the run's tables, and move the aliases with them."""

import logging

from pipeline.runs.events import Prepared, Registered, RollbackBegun, RollbackEnded, RunStarted
from pipeline.runs.places import remember_places
from pipeline.runs.run import Run, published_run
from pipeline.runs.stages.prepare import is_backfill
from pipeline.runs.switching import check_can_switch, switch

log = logging.getLogger(__name__)


def publish(run: Run) -> None:
    workspace = run.workspace
    obstacle = why_not_published(run)
    if obstacle:
        log.warning("Run %s has its own folder, and publishes nothing: %s.", run.run_id, obstacle)
        return
    manifest = check_can_switch(run)
    # What passed the gate, or was named with --model, is barred no longer.
    vetoes = workspace.vetoes.lifting(run.need(Registered).champions)
    if vetoes.differs_from(workspace.vetoes):
        workspace.journal.record(vetoes)
    if workspace.unfinished_rollback():
        workspace.journal.record(RollbackEnded())
    remember_places(workspace.settings)
    switch(run, manifest, other_aliases=True)


def why_not_published(run: Run) -> str | None:
    """Why the run, whose tables are written, must not become current."""
    if run.overtaken_by(RollbackBegun):
        return "a rollback came after it"
    published = published_run(run.workspace)
    if published is None or published == run:
        return None
    if run.need(Prepared).backfill or is_backfill(run):
        return "it is a backfill, for a day before that of the current run"
    if run.run_id in run.workspace.history():
        return "a later run has replaced it"
    theirs = published.find(RunStarted)
    if theirs and published.start_number > run.start_number and theirs.request.as_of >= run.request.as_of:
        return "the current run read the source later"
    return None
