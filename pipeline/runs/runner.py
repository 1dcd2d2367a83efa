"""Running stages: taking their locks, catching up on what they need, and recording how they end."""

import logging
import time
from contextlib import nullcontext
from pkgutil import resolve_name
from typing import Any

from pipeline.academics.calendar import check_as_of
from pipeline.errors import BadInput, NexttermError, Transient
from pipeline.runs import locks, mlflow_run
from pipeline.runs.events import (
    ErasureBegun,
    Prepared,
    Reviewed,
    RollbackBegun,
    RunStarted,
    StageEnded,
)
from pipeline.runs.failures import cause_of
from pipeline.runs.places import check_places
from pipeline.runs.present import update_page
from pipeline.runs.request import Request
from pipeline.runs.run import Run
from pipeline.runs.stages.prune import prune
from pipeline.runs.table import STAGES, Stage, stages_before
from pipeline.store import code_version

log = logging.getLogger(__name__)


def run_all(run: Run, request: Request) -> None:
    """A whole night, or a whole refresh."""
    with run.workspace.locked():
        for name in STAGES:
            run_stage(run, name, request)


def run_stage(run: Run, name: str, request: Request, metapath: str | None = None) -> None:
    """`request` counts only for extract, which starts the run."""
    stage = STAGES[name]
    if metapath and not stage.by_metapath:
        able = " and ".join(each.name for each in STAGES.values() if each.by_metapath)
        raise BadInput(f"--metapath is for the stages {able}, and not for {name}.")
    with (
        run.workspace.locked() if stage.locks else nullcontext(),
        locks.handling_students(run.workspace.folder),
    ):
        if run.manifest and name != "publish":
            log.info("Run %s has written its tables, so its %s stage stays as it was.", run.run_id, name)
            return
        if name == "extract":
            _start(run, request)
        elif not _catch_up(run, stage):
            return
        _perform(run, stage, metapath)
        if name == "publish":
            _tidy(run)
            update_page(run.workspace)


def report(run: Run, name: str) -> dict[str, Any]:
    """What the scheduler is told after a stage. It names no student."""
    told: dict[str, Any] = {"run_id": run.run_id, "mlflow_url": run.mlflow_url}
    if name == "prepare":
        prepared = run.find(Prepared)
        told["metapaths"] = sorted({step.part for step in prepared.steps if step.part}) if prepared else []
    if name == "publish" and run.manifest:
        reviewed = run.find(Reviewed)
        told["published"] = run.is_current
        told["tables"] = run.manifest.rows
        told["alerts"] = [alert.model_dump() for alert in reviewed.alerts] if reviewed else []
    return told


def _start(run: Run, request: Request) -> None:
    check_as_of(request.as_of)
    run.record(
        RunStarted(request=request, code_version=code_version(), settings=run.workspace.settings.frozen())
    )
    update_page(run.workspace)


def _catch_up(run: Run, stage: Stage) -> bool:
    """Do the earlier stages that this one cannot do without. False if it has nothing to do itself."""
    if run.manifest:
        return True
    request = run.request
    overtaker = _overtaken_by(run)
    if overtaker and not stage.locks:
        log.info("%s has overtaken run %s. Its register stage starts it again.", overtaker, run.run_id)
        return False
    if overtaker:
        log.info("%s has overtaken run %s, so it starts again.", overtaker, run.run_id)
        _start(run, request)
    finished = run.finished_stages()
    for earlier in stages_before(stage.name):
        if earlier.name not in finished and not earlier.optional:
            with run.workspace.locked() if earlier.locks else nullcontext():
                _perform(run, earlier)
    return True


def _overtaken_by(run: Run) -> str | None:
    """What has made the run's work so far unusable, if anything."""
    if run.overtaken_by(RollbackBegun):
        return "A rollback"
    if run.overtaken_by(ErasureBegun):
        return "An erasure"
    if run.need(RunStarted).code_version != code_version():
        return "An upgrade"
    return None


def _perform(run: Run, stage: Stage, metapath: str | None = None) -> None:
    if stage.trains and run.request.refresh:
        return
    began = time.perf_counter()

    def ended(failure: str | None = None) -> StageEnded:
        seconds = time.perf_counter() - began
        return StageEnded(stage=stage.name, metapath=metapath, seconds=seconds, failure=failure)

    try:
        if stage.locks:
            check_places(run.workspace.settings, Transient, mlflow=True)
        # Imported only now, so that each of Airflow's many short tasks loads only what it runs.
        function = resolve_name(f"pipeline.runs.stages.{stage.function}")
        if stage.by_metapath:
            function(run, metapath)
        else:
            function(run)
        if stage.name == "publish":
            mlflow_run.close(run, run.seconds() | {stage.name: ended().seconds})
        run.record(ended())
    except Exception as error:
        _record_failure(run, ended(cause_of(error)))
        raise


def _record_failure(run: Run, end: StageEnded) -> None:
    """Recording must never hide the failure itself, which may well be a full disk."""
    try:
        run.record(end)
    except OSError as error:
        log.warning("The failure could not be written to the journal: %s.", error.strerror)
    mlflow_run.mark_failed(run, f"{end.stage}: {end.failure}")
    update_page(run.workspace)


def _tidy(run: Run) -> None:
    try:
        prune(run.workspace)
    except (NexttermError, OSError) as error:
        log.warning("The tables are written, but pruning must wait for the next run: %s", error)
