"""A stage that fails is recorded for `status` and for MLflow. The recording never hides the failure."""

from contextlib import suppress
from datetime import UTC, datetime
from threading import Thread

from pipeline.errors import NexttermError
from pipeline.redaction import redact
from pipeline.stages.night import Failed, Night, Plan, Request

SERVER_SECONDS = 10


def record_failure(night: Night, stage: str, request: Request, error: Exception) -> None:
    # Only our own messages, and the system's, are known to hold no student ID.
    cause = (
        redact(str(error))
        if isinstance(error, NexttermError)
        else (isinstance(error, OSError) and error.strerror) or type(error).__name__
    )
    with suppress(Exception):
        night.leave(Failed(stage=stage, cause=cause, at=datetime.now(UTC)))
    mlflow, workdir = night.settings.mlflow, night.settings.workdir
    own = mlflow.own_store(workdir)
    if own and not own.exists():
        # Nobody watches a store that is yet to be made, and making it would delay a first try's message.
        return
    with suppress(Exception):
        tracker = night.tracker

        def tell() -> None:
            with suppress(Exception):
                plan = night.find(Plan)
                run = plan.mlflow_run_id if plan else None
                tracker.close(run or tracker.open_night(night.run_id, request.as_of), f"{stage}: {cause}")

        # A daemon, since a server that does not answer cannot be interrupted.
        telling = Thread(target=tell, daemon=True)
        telling.start()
        telling.join(None if own else SERVER_SECONDS)
