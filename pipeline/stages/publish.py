"""The last stage: write the tables, switch every destination to them, and move the aliases."""

import logging

from pipeline.data.snapshot import Snapshot
from pipeline.errors import BadInput
from pipeline.publish.manifest import Manifest, Served
from pipeline.stages.night import Night, Outdated, Plan, Registered, Reviewed, Rollback
from pipeline.stages.places import remember_places
from pipeline.stages.review import review
from pipeline.stages.tables import build_tables

log = logging.getLogger(__name__)


def publish(night: Night, plan: Plan) -> None:
    if night.publisher.manifest(night.run_id) is None:
        _write(night, plan)
    if _superseded(night, plan):
        log.info("Run %s has its own folder. The current tables are newer, and stay.", night.run_id)
        return
    # What passed the gate, or was named with --model, is barred no longer.
    if (vetoes := night.vetoes.lifting(night.need(Registered).champions)) != night.vetoes:
        vetoes.write(night.store, vetoes.NAME)
    night.store.remove(Rollback.NAME)
    remember_places(night.settings)
    make_current(night)


def check_versions(night: Night) -> None:
    """That `champion` can follow the run's tables. A version's number means nothing in another registry."""
    from pipeline.tracking import registry

    with night.tracker.connected() as tracker:
        for target, champion in night.need(Registered).champions.items():
            found = registry.find(tracker, target, champion.content)
            if found is None or str(found.version) != champion.version:
                raise BadInput(
                    f"MLflow no longer has version {champion.version} of the {target} model, which run "
                    f"{night.run_id} used. Check which MLflow is set, or choose another run."
                )


def make_current(night: Night, aliases: bool = True) -> None:
    """Switch the tables, and with them `champion` and, if asked, the other aliases."""
    from pipeline.tracking import registry

    registered = night.need(Registered)
    # With MLflow down, the tables wait too, so that they and the alias do not part.
    check_versions(night)
    with night.tracker.connected() as tracker:
        try:
            night.publisher.switch(night.run_id)
        finally:
            if night.is_current:
                for target, champion in registered.champions.items():
                    registry.claim(tracker, target)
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
    """Whether a rollback came between, or the current run is for a later day or read the source later."""
    published = night.published
    if night.find(Outdated):
        return True
    if published is None or published.run_id == night.run_id:
        return False
    if plan.backfill or night.run_id in night.publisher.history():
        return True
    theirs = published.find(Plan)
    return theirs is not None and (theirs.request.as_of, theirs.started_at) > (
        plan.request.as_of,
        plan.started_at,
    )
