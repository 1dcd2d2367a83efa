"""The night's own run in MLflow: opened by extract, and closed by publish or by a failure."""

import logging
from threading import Thread

from pipeline import __version__
from pipeline.runs.events import Extracted, FailureLogged, Reviewed
from pipeline.runs.failures import cause_of
from pipeline.runs.run import Run

log = logging.getLogger(__name__)

SERVER_SECONDS = 10


def open_run(run: Run, snapshot: str, inputs: str) -> str:
    """Returns its ID in MLflow. `inputs` is a digest of all that the run starts from."""
    earlier = run.workspace.journal.latest(Extracted, run.run_id)
    with run.workspace.tracker.connected() as tracker:
        if earlier and earlier.inputs != inputs:
            # MLflow's params cannot change, so an earlier try on other data makes way.
            tracker.discard(earlier.mlflow_run_id)
        mlflow_run_id = tracker.open_night(run.run_id, run.request.as_of)
        tags = {"as_of": run.request.as_of, "snapshot": snapshot, "nextterm": __version__}
        if run.request.refresh:
            tags["refresh"] = "true"
        tracker.log(mlflow_run_id, params=run.settings.loggable(), tags=tags)
        tracker.log_snapshot(mlflow_run_id, snapshot)
    return mlflow_run_id


def close(run: Run, seconds: dict[str, float]) -> None:
    mlflow_run_id = run.need(Extracted).mlflow_run_id
    reviewed = run.find(Reviewed)
    if reviewed:
        seconds = seconds | {"review": reviewed.seconds}
    metrics = {f"seconds/{stage}": spent for stage, spent in seconds.items()}
    with run.workspace.tracker.connected() as tracker:
        tracker.log(mlflow_run_id, metrics, tags={"published": str(run.is_current).lower()})
        tracker.close(mlflow_run_id)


def mark_failed(run: Run, failure: str) -> None:
    """Never raises, and does not wait long for a server."""
    own_store = run.workspace.settings.mlflow.own_store(run.workspace.folder)
    if own_store and not own_store.exists():
        # Nobody watches a store that is yet to be made, and making it would delay a first try's message.
        return
    tracker = run.workspace.tracker

    def tell() -> None:
        try:
            with tracker.connected():
                mlflow_run_id = tracker.open_night(run.run_id, run.request.as_of)
                tracker.close(mlflow_run_id, failure)
                run.record(FailureLogged(mlflow_url=tracker.url(mlflow_run_id)))
        except Exception as error:
            log.info("MLflow was not told of the failure: %s", cause_of(error).partition("\n")[0])

    # A daemon, since a server that does not answer cannot be interrupted.
    telling = Thread(target=tell, daemon=True)
    telling.start()
    telling.join(None if own_store else SERVER_SECONDS)
