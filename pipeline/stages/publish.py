"""The last stage: write the tables, switch every destination to them, and move the aliases."""

import logging

from pipeline.publish.manifest import Manifest, Served
from pipeline.snapshot.snapshot import Snapshot
from pipeline.stages.night import Night, Plan, Record, Registered
from pipeline.stages.review import review
from pipeline.stages.tables import build_tables
from pipeline.tracking.alerts import Alert

log = logging.getLogger(__name__)


class Reviewed(Record, frozen=True):
    """Left by publish."""

    alerts: list[Alert]


def publish(night: Night, plan: Plan) -> None:
    if night.publisher.manifest(night.run_id) is None:
        _write(night, plan)
    if _superseded(night, plan):
        log.info("Run %s has its own folder. The current tables are newer, and stay.", night.run_id)
    else:
        make_current(night)


def make_current(night: Night, aliases: bool = True) -> None:
    """Switch the tables, and with them `champion` and, if asked, the other aliases."""
    from pipeline.tracking import registry

    registered = night.need(Registered)
    with night.tracker.connected() as tracker:
        # With MLflow down, the tables wait too, so that they and the alias do not part.
        tracker.experiment  # noqa: B018
        try:
            night.publisher.switch(night.run_id)
        finally:
            if (current := night.publisher.current()) and current.run_id == night.run_id:
                for target, champion in registered.champions.items():
                    others = registered.aliases[target] if aliases else {}
                    for alias, version in {registry.CHAMPION: champion.version, **others}.items():
                        registry.point(tracker, target, alias, version)


def _write(night: Night, plan: Plan) -> None:
    champions, snapshot = night.need(Registered).champions, Snapshot.load(night.store, plan.snapshot).tables
    output = build_tables(night, plan, champions, snapshot)
    manifest = Manifest(
        run_id=night.run_id,
        as_of=plan.request.as_of,
        mlflow_run_id=plan.mlflow_run_id,
        snapshot=plan.snapshot,
        top_n=night.settings.top_n,
        targets={
            target: Served(model=entry.recipe.model, model_version=entry.version)
            for target, entry in champions.items()
        },
        skipped=plan.skipped,
    )
    found = review(night, plan, manifest, snapshot, output)
    for alert in found.alerts:
        log.warning("Alert %s: %s", alert.code, alert.message)
    assert plan.mlflow_run_id
    with night.tracker.connected() as tracker:
        tracker.log(
            plan.mlflow_run_id,
            found.metrics,
            tags={f"alert/{alert.code}": alert.message for alert in found.alerts},
        )
        for name, content in found.files.items():
            tracker.client.log_text(plan.mlflow_run_id, content.decode(), name)
    night.leave(Reviewed(alerts=found.alerts))
    night.publisher.write(manifest, output.tables, found.files, output.students)


def _superseded(night: Night, plan: Plan) -> bool:
    """Whether the current run is for a later day or, of two that overlapped, read the source later."""
    published = night.published
    if published is None or published.run_id == night.run_id:
        return False
    if plan.backfill or night.run_id in night.publisher.history():
        return True
    theirs = published.find(Plan)
    return theirs is not None and (theirs.request.as_of, theirs.started_at) > (
        plan.request.as_of,
        plan.started_at,
    )
