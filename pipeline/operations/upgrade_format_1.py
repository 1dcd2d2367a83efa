"""Converting a work folder of format 1, which had no journal."""

import logging
import shutil
from datetime import datetime
from typing import Any

from pipeline.errors import Damaged
from pipeline.migrations.serving import unpack_format_1
from pipeline.outputs.manifest import Manifest
from pipeline.packing import digest, pack
from pipeline.runs import events
from pipeline.runs.journal import FOLDER, Event, Journal
from pipeline.runs.places import our_files
from pipeline.runs.vetoes import BarredFit, Vetoes
from pipeline.runs.workspace import Workspace
from pipeline.serving.parts import FittedModel, TermRules
from pipeline.store import Store

log = logging.getLogger(__name__)

RECORDS = ("plan", "evaluated", "registered", "reviewed", "monitored", "failed", "outdated")
"""The files that format 1 kept for each run, in the store."""


def convert(workspace: Workspace) -> None:
    """The journal appears whole or not at all, and the old records go only after it has."""
    log.info(
        "Upgrading %s to format 2. Runs that had not written their tables must start again.", workspace.folder
    )
    store = workspace.store
    draft = workspace.folder / f".{FOLDER}"
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir()
    journal = Journal(draft)
    fits: dict[str, BarredFit] = {}
    for manifest in sorted(workspace.publisher.runs(), key=lambda run: _began(store, run)):
        _upgrade_run(store, journal, manifest, fits)
    _upgrade_history(workspace, journal)
    _upgrade_erasure(workspace, journal)
    vetoes = store.read_json("state/vetoes.json")
    if vetoes:
        barred = [fits[name] for name in vetoes["trained"] if name in fits]
        journal.record(Vetoes(recipes=vetoes["recipes"], fits=barred))
    draft.rename(workspace.folder / FOLDER)

    workspace.files.remove("tables/history.json", "tables/.lock")
    for run_id in store.names("runs"):
        store.remove(f"runs/{run_id}/times", *(f"runs/{run_id}/{record}.json" for record in RECORDS))
    store.remove("state/vetoes.json", "state/rollback.json", *our_files(store, "editions"))


def _record(store: Store, run_id: str, name: str) -> dict[str, Any] | None:
    try:
        return store.read_json(f"runs/{run_id}/{name}.json")
    except Damaged as damage:
        log.warning("%s It is passed over.", damage)
        return None


def _began(store: Store, manifest: Manifest) -> datetime:
    plan = _record(store, manifest.run_id, "plan")
    return datetime.fromisoformat(plan["started_at"]) if plan else manifest.created_at


def _upgrade_run(store: Store, journal: Journal, manifest: Manifest, fits: dict[str, BarredFit]) -> None:
    """`fits` gathers what each of the champions was fitted on, by its old name."""
    run_id = manifest.run_id
    plan = _record(store, run_id, "plan")
    request = plan["request"] if plan else {"as_of": manifest.as_of}
    found: list[Event] = [events.RunStarted(at=_began(store, manifest), request=request, settings={})]
    if plan:
        found += _from_plan(plan)
    evaluated = _record(store, run_id, "evaluated")
    if evaluated:
        found.append(events.Evaluated(results=evaluated["comparisons"], mlflow_runs=evaluated["mlflow_runs"]))
    registered = _record(store, run_id, "registered")
    if registered:
        champions = {
            target: _champion(store, manifest, old) for target, old in registered["champions"].items()
        }
        found.append(events.Registered(champions=champions, aliases=registered["aliases"]))
        for target, champion in champions.items():
            barred = BarredFit(target=target, recipe=champion.recipe, fitted_on=champion.fitted_on)
            fits.setdefault(registered["champions"][target]["trained"], barred)
    reviewed = _record(store, run_id, "reviewed")
    if reviewed:
        monitored = _record(store, run_id, "monitored")
        summary = _summary(monitored["summary"]) if monitored else None
        found.append(events.Reviewed(alerts=reviewed["alerts"], summary=summary, seconds=0))
    if store.exists(f"runs/{run_id}/times/publish.all") or not plan:
        found.append(events.StageEnded(stage="publish", seconds=0))
    for event in found:
        journal.record(event, run_id)


def _from_plan(plan: dict[str, Any]) -> list[Event]:
    kept = ("snapshot", "rows", "findings", "exported_at", "mlflow_run_id", "mlflow_url")
    extracted = events.Extracted(**{name: plan[name] for name in kept}, inputs="")
    # Its dataset and tuning are of the old code, and only a run that is still to be trained would read them.
    prepared = events.Prepared(
        backfill=plan["backfill"],
        term=plan["term"],
        dataset="",
        students="",
        term_rules={},
        skipped=plan["skipped"],
        comparisons={},
        incumbents={},
        tuning_key=plan["basis"],
        steps=[],
    )
    return [extracted, prepared]


def _champion(store: Store, manifest: Manifest, old: dict[str, Any]) -> events.Champion:
    return events.Champion(
        fitted_model=_upgraded(store, "models", old["trained"], FittedModel),
        term_rules=_upgraded(store, "term-rules", old["edition"], TermRules),
        dataset="",
        recipe=old["recipe"],
        fitted_as_of=old["fitted_as_of"],
        fitted_on=[manifest.snapshot, old["dataset"]],
        mlflow_run_id=manifest.mlflow_run_id or "",
        stale_because=old["stale_because"],
        version=old["version"],
        content=old["content"],
    )


def _upgraded(store: Store, folder: str, old_name: str, kind: type) -> str:
    """The name of the value in today's format. One that is lost stays so, and is named when it is wanted."""
    name = f"{folder}/{digest(old_name, 'upgraded')}"
    if not store.exists(name):
        try:
            store.write(name, pack(unpack_format_1(kind, store.read(old_name))))
        except Damaged, FileNotFoundError:
            log.warning("%s is missing or damaged. It is passed over.", store.path(old_name))
    return name


def _summary(old: dict[str, Any]) -> Any:
    """Its demand was no forecast, and is not to be compared with one."""
    return old | {"tuning_key": old["lessons"], "awaited": old["promises"], "demand": None}


def _upgrade_history(workspace: Workspace, journal: Journal) -> None:
    try:
        history = workspace.files.read_json("tables/history.json", {"ids": []})["ids"]
    except Damaged as damage:
        log.warning("%s Until the next night, a rollback must name its run.", damage)
        history = []
    current = workspace.publisher.home.current_id()
    if current and history[-1:] != [current]:
        history.append(current)
    for run_id in history:
        journal.record(events.Switched(), run_id)
    rollback = workspace.store.read_json("state/rollback.json")
    if rollback:
        journal.record(events.RollbackBegun(), rollback["to"])


def _upgrade_erasure(workspace: Workspace, journal: Journal) -> None:
    hashes = workspace.files.read_json("forgotten/hashes.json")
    if hashes is None:
        return
    if not hashes.get("erased", True):
        journal.record(events.ErasureBegun())
    revision = hashes.get("revision", 1)
    workspace.files.write_json("forgotten/hashes.json", hashes | {"revision": revision})
    journal.record(events.ForgottenChanged(revision=revision))
