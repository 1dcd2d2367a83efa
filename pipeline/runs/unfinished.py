"""The runs that have failed, were killed or are still under way."""

from dataclasses import dataclass

from pipeline.runs.events import RollbackBegun, RunStarted
from pipeline.runs.run import Run, all_runs, published_run
from pipeline.runs.table import STAGES
from pipeline.runs.workspace import Workspace


@dataclass(frozen=True)
class Unfinished:
    run_id: str
    began: str
    stage: str
    """The one that failed, or else the next."""
    failure: str | None


def unfinished_runs(workspace: Workspace) -> list[Unfinished]:
    """Oldest first, from the published run on."""
    published = published_run(workspace)
    since = published.start_number if published else 0
    found = []
    for run in all_runs(workspace):
        started = run.find(RunStarted)
        if started is None or run.start_number < since or run.is_finished:
            continue
        if run.manifest and run.overtaken_by(RollbackBegun):
            continue  # Its tables will never become current, so it has nothing left to do.
        failure = run.failure
        stage = failure.stage if failure else _next_stage(run)
        began = started.at.isoformat(timespec="seconds")
        found.append(Unfinished(run.run_id, began, stage, failure.failure if failure else None))
    return found


def _next_stage(run: Run) -> str:
    names = [name for name, stage in STAGES.items() if not (stage.trains and run.request.refresh)]
    finished = run.finished_stages()
    reached = max((place + 1 for place, name in enumerate(names) if name in finished), default=0)
    return names[reached]
