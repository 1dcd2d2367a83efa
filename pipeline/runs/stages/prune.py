"""What no kept run needs leaves the destinations, the store, the journal and the model registry.

The caller holds the run lock.
"""

import logging
import shutil
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from typing import Any

from pipeline.runs.erasure import BASELINES, finish_erasing
from pipeline.runs.events import Extracted, Fitted, Prepared, Registered, RunStarted, Switched
from pipeline.runs.journal import Journal
from pipeline.runs.places import our_files
from pipeline.runs.run import Run, all_runs, published_run
from pipeline.runs.workspace import Workspace
from pipeline.store import Store

log = logging.getLogger(__name__)

BY_CONTENT = ("snapshots", "datasets", "term-rules", "models", "lessons", "cache")
"""The store's folders whose files are named by a digest."""


def prune(workspace: Workspace) -> dict[str, int]:
    """Returns how much went."""
    from pipeline.runs.review.review import awaited_runs

    finish_erasing(workspace)
    needed = [*awaited_runs(workspace), *(run.run_id for run in _resumable(workspace))]
    needed += filter(None, [workspace.rollback_target(), workspace.unfinished_rollback()])
    try:
        runs = len(workspace.publisher.prune(needed))
    finally:
        # A destination that stays down must not fill this disk.
        files = prune_files(workspace)
    removed = {"runs": runs, "files": files, "model_versions": _prune_registry(workspace)}
    if any(removed.values()):
        log.info("Pruned %d runs, %d files and %d model versions.", *removed.values())
    return removed


def prune_files(workspace: Workspace) -> int:
    """A file in the store goes when no kept run refers to it, and it is older than the newest few runs."""
    resumable = _resumable(workspace)
    runs = all_runs(workspace)
    always = [*resumable, *runs[-1:], published_run(workspace)]
    kept = [run for run in runs if run in always or run.manifest]
    _forget_other_runs(workspace, kept)

    needed = {name for run in kept for name in _used_by(run)}
    starts = [started.at for started in (run.find(RunStarted) for run in kept) if started]
    cutoff = min(
        starts[-workspace.settings.retention.cached_runs :], default=datetime.min.replace(tzinfo=UTC)
    )
    # A run between two stages counts on cached steps of any age, and nothing records which.
    is_busy = any(not run.failure and not run.manifest and run.find(Extracted) for run in resumable)
    folders = [folder for folder in BY_CONTENT if not (is_busy and folder == "cache")]
    removed = sum(_remove_old(workspace.store, folder, needed, cutoff) for folder in folders)

    for scratch in workspace.folder.glob(".model-*"):
        shutil.rmtree(scratch)
    for partial in workspace.folder.glob("mlflow/.*.db*"):
        partial.unlink()
    return removed


def _resumable(workspace: Workspace) -> list[Run]:
    """The unfinished runs that are young enough for a retry."""
    since = datetime.now(UTC) - timedelta(days=workspace.settings.retention.unfinished_days)
    starts = ((run, run.find(RunStarted)) for run in all_runs(workspace))
    return [run for run, started in starts if started and started.at > since and not run.is_finished]


def _forget_other_runs(workspace: Workspace, kept: list[Run]) -> None:
    kept_ids = {run.run_id for run in kept}
    for file in workspace.folder.glob(f"{BASELINES}/*"):
        run_id = (
            file.name.removesuffix(".json")
            .removesuffix(".students.parquet")
            .removesuffix(".enrollments.parquet")
        )
        if run_id not in kept_ids:
            file.unlink()
    for run_id in set(workspace.store.names("runs")) - kept_ids:
        if "mix.safetensors" in workspace.store.names(f"runs/{run_id}"):
            workspace.store.remove(f"runs/{run_id}")
    if kept:
        _prune_journal(workspace.journal, kept)


def _prune_journal(journal: Journal, kept: list[Run]) -> None:
    """The newest event of each kind stays, since it may be a state that is in force."""
    kept_ids = {run.run_id for run in kept}
    oldest_start = min(run.start_number for run in kept)
    entries = journal.entries()
    newest = {entry.kind: entry for entry in entries if entry.kind != RunStarted.__name__}
    old = []
    for entry in entries:
        if entry.run_id in kept_ids or entry == newest.get(entry.kind):
            continue
        # What happened to the work folder since a kept run began decides where a rollback goes.
        is_history = not entry.run_id or entry.kind.startswith((Switched.__name__, "Rollback", "Erasure"))
        if not is_history or entry.number < oldest_start:
            old.append(entry)
    journal.remove(old)


def _used_by(run: Run) -> set[str]:
    names = set()
    extracted = run.find(Extracted)
    if extracted:
        names.add(f"snapshots/{extracted.snapshot}")
    prepared = run.find(Prepared)
    if prepared:
        names |= {f"lessons/{prepared.tuning_key.name}", prepared.dataset, prepared.students}
        names.update(prepared.term_rules.values())
    fitted = run.find(Registered) or run.find(Fitted)
    fits = list(fitted.champions.values()) if fitted else []
    if isinstance(fitted, Fitted):
        fits += [fit for aliased in fitted.aliased.values() for fit in aliased.values()]
    for fit in fits:
        names |= {fit.fitted_model, fit.dataset, fit.term_rules}
    return names


def _remove_old(store: Store, folder: str, needed: set[str], cutoff: datetime) -> int:
    """A snapshot, or all that one tuning learned, stays or goes as a whole."""
    written: dict[str, list[datetime]] = defaultdict(list)
    for name, details in our_files(store, folder).items():
        stands_alone = folder == "cache" or "/." in name
        whole = name if stands_alone else "/".join(name.split("/")[:2])
        written[whole].append(_written_at(store, name, details))
    old = [whole for whole, times in written.items() if whole not in needed and max(times) < cutoff]
    if folder == "snapshots":
        # Its manifest is what says that a snapshot is whole.
        store.remove(*(f"{whole}/manifest.json" for whole in old))
    store.remove(*old)
    return sum(len(written[whole]) for whole in old)


def _written_at(store: Store, name: str, details: dict[str, Any]) -> datetime:
    if store.local:
        return datetime.fromtimestamp(details["mtime"], UTC)
    return store.fs.modified(store.path(name))


def _prune_registry(workspace: Workspace) -> int:
    from pipeline.tracking import registry

    runs = all_runs(workspace)
    needed: dict[str, set[str]] = defaultdict(set)
    for manifest in workspace.publisher.runs():
        for target, served in manifest.targets.items():
            needed[target].add(served.model_version)
    for registered in filter(None, (run.find(Registered) for run in runs)):
        for target, champion in registered.champions.items():
            needed[target] |= {champion.version, *registered.aliases[target].values()}
    with workspace.tracker.connected() as tracker:
        removed = registry.prune(tracker, needed)
        tracker.abandon_all_but({run.run_id for run in runs})
    return removed
