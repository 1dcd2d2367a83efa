"""The stages in order. The command line and Airflow both run them through here."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from importlib import import_module
from typing import Any

from pipeline.errors import NexttermError, Transient
from pipeline.stages import locks, retention
from pipeline.stages.failures import record_failure
from pipeline.stages.night import STAGES_OF_A_RUN, Failed, Night, Outdated, Plan, Request, Reviewed
from pipeline.stages.places import check_places

log = logging.getLogger(__name__)

LOCKED = ("extract", "register", "publish")
"""Each has its own module. The others, in `training`, only add to the cache, and may run side by side."""


def run_night(night: Night, request: Request) -> None:
    with night.locked():
        for stage in STAGES_OF_A_RUN:
            run_stage(night, stage, request)


def run_stage(night: Night, stage: str, request: Request, metapath: str | None = None) -> dict[str, Any]:
    """Returns what the scheduler is told, which names no student."""
    if stage == "prune":
        with night.locked():
            return {"run_id": night.run_id, "mlflow_url": None, "removed": retention.prune(night)}
    with (
        night.locked() if stage in LOCKED else nullcontext(),
        locks.handling_students(night.settings.workdir),
    ):
        if stage != "extract":
            request = night.need(Plan).request
        written, outdated = night.publisher.manifest(night.run_id), night.find(Outdated)
        if written and stage != "publish":
            log.info("Run %s has written its tables, so its %s stage stays as it was.", night.run_id, stage)
        elif outdated and stage not in LOCKED:
            log.info(
                "Run %s was overtaken by %s. Its register stage starts it again.", night.run_id, outdated.by
            )
        else:
            again = STAGES_OF_A_RUN[: STAGES_OF_A_RUN.index(stage)] if outdated and not written else ()
            for name in (*again, stage):
                with _recorded(night, name, request, metapath):
                    _work(night, name, request, metapath)
                # The mark outlasts the stages that are done again, any of which may be cut short.
                if outdated and not written and name in ("register", stage):
                    night.store.remove(night.path(Outdated))
        if stage == "publish":
            try:
                retention.prune(night)
            except (NexttermError, OSError) as error:
                log.warning("The tables are written, but pruning must wait for the next run: %s", error)
        return _report(night, stage)


def _work(night: Night, stage: str, request: Request, metapath: str | None) -> None:
    if stage in LOCKED:
        check_places(night.settings, Transient, mlflow=True)
    if stage == "extract" and night.unfinished():
        # Nights that never reach publish must not fill the disk either.
        retention.prune_store(night)
    # Imported late, so that each of Airflow's many short tasks loads only what it runs.
    work = getattr(import_module(f"pipeline.stages.{stage if stage in LOCKED else 'training'}"), stage)
    if stage == "extract":
        work(night, request)
    else:
        work(night, night.need(Plan), *([metapath] if stage in ("walks", "embedding") else []))


@contextmanager
def _recorded(night: Night, stage: str, request: Request, metapath: str | None) -> Iterator[None]:
    started = time.perf_counter()
    try:
        yield
        seconds = time.perf_counter() - started
        if stage == "publish":
            _close(night, night.times() | {stage: seconds})
        if (failed := night.find(Failed)) and stage in (failed.stage, "publish"):
            night.store.remove(night.path(Failed))
        night.note_time(stage, metapath or "all", seconds)
    except Exception as error:
        record_failure(night, stage, request, error)
        raise


def _close(night: Night, times: dict[str, float]) -> None:
    run = str(night.need(Plan).mlflow_run_id)
    with night.tracker.connected() as tracker:
        seconds = {f"seconds/{stage}": spent for stage, spent in times.items()}
        tracker.log(run, seconds, tags={"published": str(night.is_current).lower()})
        tracker.close(run)


def _report(night: Night, stage: str) -> dict[str, Any]:
    plan = night.need(Plan)
    told: dict[str, Any] = {"run_id": night.run_id, "mlflow_url": plan.mlflow_url}
    if stage == "extract":
        told["metapaths"] = plan.metapaths
    if stage == "publish" and (manifest := night.publisher.manifest(night.run_id)):
        alerts = night.need(Reviewed).model_dump()["alerts"]
        told |= {"published": night.is_current, "tables": manifest.rows, "alerts": alerts}
    return told
