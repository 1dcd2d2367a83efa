"""What a night says about itself before its tables go out. A fault here alerts, and holds nothing back."""

import json
import logging
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager

from pipeline.errors import NexttermError
from pipeline.monitoring import report
from pipeline.monitoring.alerts import Alert, find_alerts
from pipeline.outputs.results import Results
from pipeline.runs.events import Evaluated, Extracted, Prepared, Registered, Reviewed
from pipeline.runs.monitor import Monitor, last_summary
from pipeline.runs.run import Run
from pipeline.runs.workspace import Workspace

log = logging.getLogger(__name__)


def review(run: Run, results: Results) -> dict[str, bytes]:
    """Records its findings in the journal and in MLflow. Returns the files for the run's folder, by name."""
    began = time.perf_counter()
    extracted = run.need(Extracted)
    prepared = run.need(Prepared)
    faults: dict[str, str] = {}
    alerts = _old_weights(run)
    metrics: dict[str, float] = {}
    files: dict[str, bytes] = {}
    before = None
    course_map = None
    recorded = None
    with _guarded("the earlier nights", faults):
        before = last_summary(run.workspace, results.as_of)
    with _guarded("the page", faults):
        monitor = Monitor(run, results, before)
        summary = monitor.summary
        for part, measure in monitor.parts.items():
            with _guarded(part, faults):
                measure()
        with _guarded("the map", faults):
            course_map = monitor.course_map()
        with _guarded("the summary", faults):
            alerts += find_alerts(summary, before, run.settings.monitoring)
            metrics = summary.metrics()
            summary.extend_trend(before.trend if before else [])
            figures = summary.model_dump(mode="json", exclude={"trend"})
            files["monitoring.json"] = json.dumps(
                {"format": results.manifest.format, "summary": figures}
            ).encode()
            recorded = summary
        files["report.html"] = report.render(
            report.Page(
                summary=summary,
                versions={
                    target: served.model_version for target, served in results.manifest.targets.items()
                },
                tables={name: len(table) for name, table in results.tables.items()},
                skipped=prepared.skipped,
                earlier_rows=before.rows if before else {},
                alerts=alerts + _failure(faults),
                comparisons=run.need(Evaluated).results,
                findings=extracted.findings,
                students=len(results.students),
                backfill=prepared.backfill,
                seconds=run.seconds(),
                course_map=course_map,
                mlflow_url=extracted.mlflow_url,
            )
        )
    alerts += _failure(faults)
    files.setdefault("report.html", report.bare(run.run_id, alerts))
    run.record(Reviewed(alerts=alerts, summary=recorded, seconds=time.perf_counter() - began))
    _tell(run, alerts, metrics, files)
    return files


def _tell(run: Run, alerts: list[Alert], metrics: dict[str, float], files: dict[str, bytes]) -> None:
    for alert in alerts:
        log.warning("Alert %s: %s", alert.code, alert.message)
    mlflow_run_id = run.need(Extracted).mlflow_run_id
    with run.workspace.tracker.connected() as tracker:
        tracker.log(mlflow_run_id, metrics, tags={f"alert/{alert.code}": alert.message for alert in alerts})
        for name, content in files.items():
            tracker.client.log_text(mlflow_run_id, content.decode(), name)


def awaited_runs(workspace: Workspace) -> list[str]:
    """The runs whose lists and snapshots outcomes have yet to read, and which pruning must keep."""
    summary = last_summary(workspace)
    return [promise.run_id for promise in summary.promises] if summary else []


def _old_weights(run: Run) -> list[Alert]:
    messages = [
        f"The {target} lists come from weights that are {(run.request.as_of - champion.fitted_as_of).days} "
        f"days old: {champion.stale_because}."
        for target, champion in run.need(Registered).champions.items()
        if champion.stale_because
    ]
    return [Alert(code="old_weights", message=" ".join(messages))] if messages else []


@contextmanager
def _guarded(part: str, faults: dict[str, str]) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        # Only our own messages are known to hold no student ID.
        faults[part] = str(error).rstrip(".") if isinstance(error, NexttermError) else type(error).__name__
        place = traceback.extract_tb(error.__traceback__)[-1]
        log.error("The review of %s failed at %s:%s: %s", part, place.filename, place.lineno, faults[part])


def _failure(faults: dict[str, str]) -> list[Alert]:
    lost = "; ".join(f"{part} ({cause})" for part, cause in faults.items())
    message = f"Tonight's review lacks {lost}. The tables are not affected."
    return [Alert(code="review_failed", message=message)] if faults else []
