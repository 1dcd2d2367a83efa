"""What a night says about itself before its tables go out. A fault here alerts, and holds nothing back."""

import logging
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from pipeline.data.schema import Tables
from pipeline.errors import NexttermError
from pipeline.monitoring import report
from pipeline.monitoring.alerts import Alert, find_alerts
from pipeline.publish.manifest import Manifest
from pipeline.stages.monitoring import Monitor, Monitored, last_summary
from pipeline.stages.night import Evaluated, Night, Plan, Registered
from pipeline.stages.tables import Output

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Review:
    alerts: list[Alert]
    metrics: dict[str, float]
    files: dict[str, bytes]
    """For the run's folder and MLflow, by name."""


def review(night: Night, plan: Plan, manifest: Manifest, snapshot: Tables, output: Output) -> Review:
    started, faults = time.perf_counter(), dict[str, str]()
    alerts, metrics, files, before, course_map = _old_weights(night, plan), {}, {}, None, None
    with _guarded("the earlier nights", faults):
        before = last_summary(night, plan.request.as_of)
    with _guarded("the page", faults):
        monitor = Monitor(night, plan, manifest, snapshot, output, before)
        summary = monitor.summary
        for part, measure in monitor.parts.items():
            with _guarded(part, faults):
                measure()
        with _guarded("the map", faults):
            course_map = monitor.course_map()
        with _guarded("the summary", faults):
            alerts += find_alerts(summary, before, night.settings.monitoring)
            metrics = summary.metrics()
            summary.extend_trend(before.trend if before else [])
            night.leave(record := Monitored(summary=summary))
            files["monitoring.json"] = record.model_dump_json(exclude={"summary": {"trend"}}).encode()
        files["report.html"] = report.render(
            report.Page(
                summary=summary,
                versions={target: served.model_version for target, served in manifest.targets.items()},
                tables={name: len(table) for name, table in output.tables.items()},
                skipped=plan.skipped,
                earlier_rows=before.rows if before else {},
                alerts=alerts + _failure(faults),
                comparisons=night.need(Evaluated).comparisons,
                findings=plan.findings,
                students=len(output.students),
                backfill=plan.backfill,
                seconds=night.times(),
                course_map=course_map,
                mlflow_url=plan.mlflow_url,
            )
        )
    alerts += _failure(faults)
    files.setdefault("report.html", report.bare(night.run_id, alerts))
    night.note_time("review", "all", time.perf_counter() - started)
    return Review(alerts, metrics, files)


def awaited_runs(night: Night) -> list[str]:
    """The runs whose lists and snapshots outcomes have yet to read, and which pruning must keep."""
    summary = last_summary(night)
    return [promise.run_id for promise in summary.promises] if summary else []


def _old_weights(night: Night, plan: Plan) -> list[Alert]:
    messages = [
        f"The {target} lists come from weights that are {(plan.request.as_of - champion.fitted_as_of).days} "
        f"days old: {champion.stale_because}."
        for target, champion in night.need(Registered).champions.items()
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
