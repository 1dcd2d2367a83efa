"""Going back to an earlier run, in a way that the next night respects."""

from pipeline.errors import BadInput
from pipeline.publish.manifest import Manifest
from pipeline.stages.erasure import finish_erasing
from pipeline.stages.night import Night, Outdated, Plan, Registered, Rollback
from pipeline.stages.places import check_places
from pipeline.stages.publish import check_versions, make_current


def rollback(night: Night, run_id: str | None) -> Manifest:
    if night.publisher.current() is None:
        raise BadInput(f"Nothing is published in {night.settings.workdir}, so there is nothing to roll back.")
    check_places(night.settings, mlflow=True)
    with night.locked():
        finish_erasing(night)
        manifest = _destination(night, run_id)
        restored = Night(night.settings, manifest.run_id)
        check_versions(restored)
        # Without this note, a second try after a kill would go back one run further.
        Rollback(to=manifest.run_id).write(night.store, Rollback.NAME)
        _veto_later_runs(restored)
        for run in night.unfinished():
            if run.run_id != restored.run_id:
                run.leave(Outdated(by="a rollback"))
        make_current(restored, aliases=False)
        night.store.remove(restored.path(Outdated))
        night.store.remove(Rollback.NAME)
    return manifest


def _destination(night: Night, run_id: str | None) -> Manifest:
    publisher = night.publisher
    if run_id is None and (begun := Rollback.read(night.store, Rollback.NAME)):
        run_id = begun.to
    if found := publisher.manifest(run_id) if run_id is not None else publisher.rollback_target():
        return found
    if run_id is None:
        raise BadInput("No earlier run is kept, so there is nothing to go back to.")
    raise BadInput(f"That run is not kept. Choose from: {', '.join(run.run_id for run in publisher.runs())}.")


def _veto_later_runs(restored: Night) -> None:
    """All that was published since, and that the restored run does not share, is taken to be bad."""
    since, vetoes = restored.need(Plan).started_at, restored.vetoes
    for run_id in dict.fromkeys(restored.publisher.history()):
        run = Night(restored.settings, run_id)
        if (plan := run.find(Plan)) and plan.started_at > since and (registered := run.find(Registered)):
            vetoes = vetoes.adding(registered.champions)
    vetoes.lifting(restored.need(Registered).champions).write(restored.store, vetoes.NAME)
