"""Going back to an earlier run, in a way that the next night respects."""

from pipeline.errors import BadInput
from pipeline.outputs.manifest import Manifest
from pipeline.runs.erasure import finish_erasing
from pipeline.runs.events import Registered, RollbackBegun, RollbackEnded
from pipeline.runs.places import check_places
from pipeline.runs.present import update_page
from pipeline.runs.run import Run
from pipeline.runs.switching import check_can_switch, switch
from pipeline.runs.workspace import Workspace


def roll_back(workspace: Workspace, run_id: str | None) -> Manifest:
    """By default, to the run before the current one."""
    if not workspace.history():
        raise BadInput(f"Nothing is published in {workspace.folder}, so there is nothing to roll back.")
    check_places(workspace.settings, mlflow=True)
    with workspace.locked():
        finish_erasing(workspace)
        restored = _run_to_restore(workspace, run_id)
        manifest = check_can_switch(restored)
        # By this event, a second try after a kill does not go back one run further.
        restored.record(RollbackBegun())
        undone = _published_since(restored)
        _veto(undone, restored)
        try:
            switch(restored, manifest, other_aliases=False)
            with workspace.tracker.connected() as tracker:
                tracker.mark_rollback(restored.run_id, [run.run_id for run in undone])
            workspace.journal.record(RollbackEnded())
        finally:
            update_page(workspace)
    return manifest


def _run_to_restore(workspace: Workspace, named: str | None) -> Run:
    home = workspace.publisher.home
    if named is not None and named not in home.store.names("runs"):
        raise BadInput(f"That run is not kept. Choose from: {', '.join(run.run_id for run in home.runs())}.")
    run_id = named or workspace.unfinished_rollback() or workspace.rollback_target()
    if run_id is None:
        raise BadInput("No earlier run is kept, so there is nothing to go back to.")
    return Run(workspace, run_id)


def _published_since(restored: Run) -> list[Run]:
    runs = [Run(restored.workspace, run_id) for run_id in dict.fromkeys(restored.workspace.history())]
    return [run for run in runs if run.start_number > restored.start_number]


def _veto(undone: list[Run], restored: Run) -> None:
    """All that was published since, and that the restored run does not share, is taken to be bad."""
    vetoes = restored.workspace.vetoes
    for run in undone:
        registered = run.find(Registered)
        if registered:
            vetoes = vetoes.adding(registered.champions)
    restored.workspace.journal.record(vetoes.lifting(restored.need(Registered).champions))
