"""The stages in order. The command line and Airflow both run them through here."""

import time
from collections.abc import Callable
from contextlib import nullcontext, suppress
from functools import partial
from typing import Any

from pipeline.errors import NexttermError
from pipeline.stages import training
from pipeline.stages.extract import extract
from pipeline.stages.night import Night, Plan, Request
from pipeline.stages.publish import Reviewed, publish
from pipeline.stages.register import register

AFTER_EXTRACT: dict[str, Callable[..., None]] = {
    "walks": training.walks,
    "embedding": training.embedding,
    "transe": training.transe,
    "similarity": training.similarity,
    "evaluate": training.evaluate,
    "register": register,
    "publish": publish,
}
LOCKED = ("extract", "register", "publish")
"""The others only add to the cache, and may run side by side."""


def run_night(night: Night, request: Request) -> None:
    with night.locked():
        for stage in ("extract", *AFTER_EXTRACT):
            run_stage(night, stage, request)


def run_stage(night: Night, stage: str, request: Request, metapath: str | None = None) -> dict[str, Any]:
    """Returns what the scheduler is told, which names no student."""
    started = time.perf_counter()
    with night.locked() if stage in LOCKED else nullcontext():
        if stage == "extract":
            plan = extract(night, request)
        else:
            plan = night.need(Plan)
            work = partial(AFTER_EXTRACT[stage], night, plan)
            try:
                work(metapath) if stage in ("walks", "embedding") else work()
            except Exception as error:
                _record_failure(night, plan, stage, error)
                raise
    night.note_time(stage, metapath or "all", time.perf_counter() - started)
    told: dict[str, Any] = {"run_id": night.run_id, "mlflow_url": plan.mlflow_url}
    if stage == "extract":
        told["metapaths"] = training.metapaths(plan)
    if stage == "publish":
        told |= _finish(night, plan)
    return told


def _finish(night: Night, plan: Plan) -> dict[str, Any]:
    manifest = night.publisher.manifest(night.run_id)
    assert manifest
    assert plan.mlflow_run_id
    published = manifest.same_run(night.publisher.current())
    with night.tracker.connected() as tracker:
        seconds = {f"seconds/{stage}": spent for stage, spent in night.times().items()}
        tracker.log(plan.mlflow_run_id, seconds, tags={"published": str(published).lower()})
        tracker.close(plan.mlflow_run_id)
    return {
        "published": published,
        "tables": manifest.rows,
        "alerts": night.need(Reviewed).model_dump()["alerts"],
    }


def _record_failure(night: Night, plan: Plan, stage: str, error: Exception) -> None:
    # Only our own messages are known to hold no student ID. And MLflow may be what failed.
    cause = str(error) if isinstance(error, NexttermError) else type(error).__name__
    with suppress(Exception):
        night.tracker.close(str(plan.mlflow_run_id), f"{stage}: {cause}")
