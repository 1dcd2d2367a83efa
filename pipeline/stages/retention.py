"""The prune stage: what no kept run needs leaves the destinations, the store and the model registry."""

import logging
import shutil
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from typing import Any

from pipeline.stages.erasure import finish_erasing
from pipeline.stages.night import Failed, Night, Plan, Registered, Rollback
from pipeline.stages.places import our_files
from pipeline.store import Store

log = logging.getLogger(__name__)

BY_CONTENT = ("snapshots", "datasets", "editions", "models", "lessons", "cache")


def prune(night: Night) -> dict[str, int]:
    """Returns how much went. The caller holds the run lock."""
    from pipeline.stages.review import awaited_runs
    from pipeline.tracking import registry

    finish_erasing(night)
    begun = Rollback.read(night.store, Rollback.NAME)
    needed = [
        *awaited_runs(night),
        *(run.run_id for run in _resumable(night)),
        *([begun.to] if begun else []),
    ]
    try:
        removed = {"runs": len(night.publisher.prune(needed))}
    finally:
        # A destination that stays down must not fill this disk.
        files = prune_store(night)
    versions: dict[str, set[str]] = defaultdict(set)
    for run in night.runs():
        if registered := run.find(Registered):
            for target, champion in registered.champions.items():
                versions[target] |= {champion.version, *registered.aliases[target].values()}
    with night.tracker.connected() as tracker:
        removed |= {"files": files, "model_versions": registry.prune(tracker, versions)}
        tracker.abandon_all_but({run.run_id for run in night.runs()})
    if any(removed.values()):
        log.info("Pruned %d runs, %d files and %d model versions.", *removed.values())
    return removed


def prune_store(night: Night) -> int:
    """A file goes when no kept run refers to it, and it is older than the newest few runs."""
    store, resumable = night.store, _resumable(night)
    kept = {run.run_id for run in (night, *resumable)} | {run.run_id for run in night.publisher.runs()}
    for run_id in set(store.names("runs")) - kept:
        if {"plan.json", "failed.json", "times"}.intersection(store.names(f"runs/{run_id}")):
            store.remove(f"runs/{run_id}")
    plans = {run.run_id: plan for run in night.runs() if (plan := run.find(Plan))}
    needed = {
        name for run_id, plan in plans.items() for name in _used_by(Night(night.settings, run_id), plan)
    }
    starts = sorted(plan.started_at for plan in plans.values())[-night.settings.retention.cached_runs :]
    cutoff = starts[0].timestamp() if starts else 0
    # A run between two stages counts on cached steps of any age, and nothing records which.
    busy = any(run.run_id != night.run_id and not run.find(Failed) for run in resumable)
    removed = sum(
        _remove_old(store, folder, needed, cutoff)
        for folder in BY_CONTENT
        if not (busy and folder == "cache")
    )
    workdir = night.settings.workdir
    for scratch in workdir.glob(".model-*"):
        shutil.rmtree(scratch)
    for partial in workdir.glob("mlflow/.*.db*"):
        partial.unlink()
    return removed


def _resumable(night: Night) -> list[Night]:
    since = datetime.now(UTC) - timedelta(days=night.settings.retention.unfinished_days)
    return [run for run in night.unfinished() if (began := run.began) and began > since]


def _used_by(run: Night, plan: Plan) -> set[str]:
    names = {
        f"snapshots/{plan.snapshot}",
        f"lessons/{plan.basis.name}",
        plan.dataset,
        *plan.editions.values(),
    }
    for champion in registered.champions.values() if (registered := run.find(Registered)) else ():
        names |= {champion.fitted_model, champion.dataset, champion.term_rules}
    return names


def _remove_old(store: Store, folder: str, needed: set[str], cutoff: float) -> int:
    """A snapshot, or a set of lessons, stays or goes as a whole."""
    units: dict[str, dict[str, float]] = defaultdict(dict)
    for name, details in our_files(store, folder).items():
        alone = folder == "cache" or "/." in name
        units[name if alone else "/".join(name.split("/")[:2])][name] = _written(store, name, details)
    old = [unit for unit, files in units.items() if unit not in needed and max(files.values()) < cutoff]
    for unit in old:
        if folder == "snapshots":
            # Its manifest is what says that a snapshot is whole.
            store.remove(f"{unit}/manifest.json")
        store.remove(unit)
    return sum(len(units[unit]) for unit in old)


def _written(store: Store, name: str, details: dict[str, Any]) -> float:
    return details["mtime"] if store.local else store.fs.modified(store.path(name)).timestamp()
