"""The review itself. A fault in any part of it alerts, and holds nothing back."""

import json
import logging
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager

from pipeline.monitoring import report
from pipeline.monitoring.alerts import Alert, departures, find_alerts
from pipeline.monitoring.summary import Offline, Summary
from pipeline.outputs.results import Results
from pipeline.runs.events import Evaluated, Extracted, Registered, Reviewed
from pipeline.runs.failures import cause_of
from pipeline.runs.review import afterwards, tonight, trials
from pipeline.runs.review.evidence import Evidence, last_summary
from pipeline.runs.run import Run
from pipeline.runs.workspace import Workspace

log = logging.getLogger(__name__)

PARTS = {
    "freshness": tonight.freshness,
    "the change of model": tonight.downgrades,
    "the lists' health": tonight.health,
    "churn": tonight.changes,
    "drift": tonight.drifts,
    "seats and degrees": tonight.seats_and_degrees,
    "the group audit": tonight.audits,
    "the map": tonight.map_of_courses,
    "the coming term": afterwards.await_term,
    "outcomes": afterwards.score_lists,
    "the forecast's score": afterwards.score_forecasts,
    "the trial's arms": trials.enrol,
    "the trial's result": trials.compare,
}


def review(run: Run, results: Results) -> dict[str, bytes]:
    """Records its findings in the journal and in MLflow. Returns the files for the run's folder, by name."""
    began = time.perf_counter()
    evidence = Evidence(run, results)
    limits = run.settings.monitoring
    summary = _opening_summary(evidence)
    faults: dict[str, str] = {}
    for part, fill_in in PARTS.items():
        with _guarded(part, faults):
            fill_in(evidence, summary)
    reference = evidence.reference
    alerts = [*find_alerts(summary, reference, limits), *_old_weights(run)]
    summary.reference_run = (
        reference.run_id if reference and departures(summary, reference, limits) else run.run_id
    )
    summary.extend_trend(evidence.before.trend if evidence.before else [])

    figures = summary.model_dump(mode="json", exclude={"trend", "course_map"})
    files = {"monitoring.json": json.dumps({"format": results.manifest.format, "summary": figures}).encode()}
    with _guarded("the page", faults):
        files["report.html"] = report.render(_page(evidence, summary, alerts + _failure(faults)))
    alerts += _failure(faults)
    if "report.html" not in files:
        files["report.html"] = report.bare(alerts)
    run.record(Reviewed(alerts=alerts, summary=summary, seconds=time.perf_counter() - began))
    _tell(run, alerts, summary.metrics(), files)
    return files


def awaited_runs(workspace: Workspace) -> list[str]:
    """The runs that later reviews have yet to read, and which pruning must keep."""
    summary = last_summary(workspace)
    if summary is None:
        return []
    return [summary.reference_run or summary.run_id, *(awaited.run_id for awaited in summary.awaited)]


def _opening_summary(evidence: Evidence) -> Summary:
    """What is known without measuring anything, and what the last night hands on."""
    run = evidence.run
    manifest = evidence.results.manifest
    offline = {}
    for target, comparison in run.need(Evaluated).results.items():
        assert comparison.verdict
        winner = comparison.results[comparison.verdict.winner]
        metric = comparison.verdict.metric
        offline[target] = Offline(model=winner.model, metric=metric, estimate=winner.metrics[metric])
    before = evidence.before
    return Summary(
        run_id=run.run_id,
        as_of=manifest.as_of,
        term=manifest.term_id,
        snapshot=manifest.snapshot,
        top_n=manifest.top_n,
        tuning_key=evidence.prepared.tuning_key.name,
        models={target: served.model for target, served in manifest.targets.items()},
        rows=run.need(Extracted).rows,
        offline=offline,
        awaited=before.awaited if before else [],
        outcomes=before.outcomes if before else [],
        forecasts=before.forecasts if before else [],
    )


def _page(evidence: Evidence, summary: Summary, alerts: list[Alert]) -> report.Page:
    run = evidence.run
    results = evidence.results
    extracted = run.need(Extracted)
    return report.Page(
        summary=summary,
        versions={target: served.model_version for target, served in results.manifest.targets.items()},
        tables={name: len(table) for name, table in results.tables.items()},
        skipped=evidence.prepared.skipped,
        earlier_rows=evidence.before.rows if evidence.before else {},
        alerts=alerts,
        comparisons=run.need(Evaluated).results,
        notes=[*(finding.message for finding in extracted.findings), *evidence.prepared.notes],
        limits=run.settings.monitoring,
        students=int(results.shown(results.students).sum()),
        backfill=evidence.prepared.backfill,
        refresh=run.request.refresh,
        seconds=run.seconds(),
        courses=evidence.courses,
        mlflow_url=extracted.mlflow_url,
    )


def _tell(run: Run, alerts: list[Alert], metrics: dict[str, float], files: dict[str, bytes]) -> None:
    for alert in alerts:
        log.warning("Alert %s: %s", alert.code, alert.message)
    mlflow_run_id = run.need(Extracted).mlflow_run_id
    with run.workspace.tracker.connected() as tracker:
        tracker.log(mlflow_run_id, metrics, tags={f"alert/{alert.code}": alert.message for alert in alerts})
        for name, content in files.items():
            tracker.client.log_text(mlflow_run_id, content.decode(), name)


def _old_weights(run: Run) -> list[Alert]:
    sentences = []
    for target, champion in run.need(Registered).champions.items():
        if champion.stale_because:
            days = (run.request.as_of - champion.fitted_as_of).days
            sentences.append(
                f"The {target} lists come from weights that are {days} days old: {champion.stale_because}."
            )
    return [Alert.of("old_weights", *sentences)] if sentences else []


@contextmanager
def _guarded(part: str, faults: dict[str, str]) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        faults[part] = cause_of(error).rstrip(".")
        place = traceback.extract_tb(error.__traceback__)[-1]
        log.error("The review of %s failed at %s:%s: %s", part, place.filename, place.lineno, faults[part])


def _failure(faults: dict[str, str]) -> list[Alert]:
    lost = "; ".join(f"{part} ({cause})" for part, cause in faults.items())
    return [Alert.of("review_failed", f"Tonight's review lacks {lost}.")] if faults else []
