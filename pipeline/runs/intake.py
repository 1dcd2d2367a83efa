"""Reading the source, and holding it to the last one that was published."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import date
from functools import partial

import pyarrow as pa

from pipeline import sources
from pipeline.continuity import breaks
from pipeline.continuity.baseline import Baseline, Overview, filled_columns, load_overview
from pipeline.errors import BadInput, Damaged
from pipeline.ids import positions
from pipeline.runs.erasure import BASELINES, SET_ASIDE
from pipeline.runs.events import Extracted, RunStarted
from pipeline.runs.forgotten import Forgotten
from pipeline.runs.request import Request
from pipeline.runs.run import Run, published_run
from pipeline.runs.workspace import Workspace

log = logging.getLogger(__name__)

REMEDY = "Check the export or, if this is intended, give --accept-shrink."


@dataclass(frozen=True)
class Intake:
    """A source that has passed every check."""

    extract: sources.Extract
    baseline: Callable[[], Baseline]
    """What the next source will be held to, if this one is published. A first `validate` never asks."""
    new_opt_outs: pa.Array


def baseline_name(run_id: str) -> str:
    return f"{BASELINES}/{run_id}"


def take_in(workspace: Workspace, request: Request) -> Intake:
    settings = workspace.settings
    if not (settings.source or settings.tables):
        raise BadInput("No source is set. Give --source or --config, or try `nextterm demo`.")
    forgotten = Forgotten(workspace)
    before = _last_baseline(workspace, request)
    latest = _latest_overview(workspace)
    extract = _read(workspace, request, forgotten, before, latest)
    # A backfill reads the same export as any night, so its facts are judged as of the later day.
    as_of = max(request.as_of, min(before.overview.as_of, date.today())) if before else request.as_of
    baseline = partial(
        Baseline.of, extract.snapshot.tables, settings.grades, as_of, extract.given, extract.opted_out
    )
    if not (before or latest):
        return Intake(extract, baseline, extract.opted_out)
    now = baseline()
    # After a rollback, the published run knows nothing of those who opted out after it.
    found = list(breaks.opt_out_breaks(latest, now)) if latest else []
    if before:
        left_out = (positions(before.ids, extract.opted_out) >= 0) | forgotten.among(before.ids)
        continuity = breaks.compare(before, now, extract.opted_out, left_out, settings.checks.max_shrink)
        found += continuity.breaks
        if continuity.losses.enrollments and not found:
            log.warning(
                "%d finished enrolments have gone, few enough to be corrections.",
                continuity.losses.enrollments,
            )
        if not request.accept_shrink:
            losses = [*breaks.recent_losses(before.overview, as_of), continuity.losses]
            now = replace(now, overview=now.overview.model_copy(update={"losses": losses}))
    _refuse_or_accept(list(dict.fromkeys(found)), request)
    known = latest.has_opted_out(extract.opted_out) if latest else [False] * len(extract.opted_out)
    new_opt_outs = extract.opted_out.filter(pa.array([not each for each in known], pa.bool_()))
    return Intake(extract, lambda: now, new_opt_outs)


def _read(
    workspace: Workspace,
    request: Request,
    forgotten: Forgotten,
    before: Baseline | None,
    latest: Overview | None,
) -> sources.Extract:
    try:
        extract = sources.extract(
            workspace.settings,
            as_of=request.as_of,
            previous=breaks.largest_sizes(before.overview, request.as_of) if before else None,
            accept_shrink=request.accept_shrink,
            forgotten=forgotten.among,
            had_opted_out=latest.has_opted_out if latest else None,
            spending=workspace.settings.economic_bands,
        )
    except sources.Refused as refusal:
        _set_aside(workspace, refusal.set_aside)
        raise
    for finding in extract.findings:
        log.warning("%s", finding)
    _set_aside(workspace, extract.set_aside)
    return extract


def _refuse_or_accept(found: list[str], request: Request) -> None:
    if found and not request.accept_shrink:
        raise BadInput("\n".join([*found, REMEDY]))
    for message in found:
        log.warning("%s Accepted.", message)


def _last_baseline(workspace: Workspace, request: Request) -> Baseline | None:
    """That of the published run. None if there is no such run, or its loss is accepted."""
    published = published_run(workspace)
    if published is None:
        return None
    try:
        return Baseline.load(workspace.files, baseline_name(published.run_id))
    except Damaged as damage:
        rebuilt = _from_snapshot(published)
        if rebuilt:
            log.info("The last published source is read from its snapshot, since %s", damage)
        elif request.accept_shrink:
            log.warning("%s The source is accepted without a comparison.", damage)
        else:
            raise BadInput(
                f"The source cannot be compared with the last that was published: {damage} "
                "Restore it, or check the export yourself and give --accept-shrink."
            ) from None
        return rebuilt


def _from_snapshot(run: Run) -> Baseline | None:
    extracted = run.find(Extracted)
    if extracted is None or run.find(RunStarted) is None:
        return None
    try:
        tables = run.snapshot().tables
    except Damaged, BadInput:
        return None
    given = filled_columns(tables)
    if any(finding.column == "opt_out" for finding in extracted.findings):
        # Those who opted out are not in the snapshot, and they may have been the only ones with a value.
        given["students"] = [*given.get("students", []), "opt_out"]
    return Baseline.of(tables, run.settings.grades, run.request.as_of, given, pa.array([], pa.string()))


def _latest_overview(workspace: Workspace) -> Overview | None:
    """That of the last source to be extracted, whether or not it is published."""
    for entry in reversed(workspace.journal.entries(Extracted)):
        try:
            return load_overview(workspace.files, baseline_name(entry.run_id))
        except Damaged:
            continue
    return None


def _set_aside(workspace: Workspace, tables: dict[str, pa.Table]) -> None:
    """Only the latest extract's rows are kept."""
    workspace.files.remove(SET_ASIDE)
    for name, table in tables.items():
        workspace.files.write_table(f"{SET_ASIDE}/{name}.parquet", table)
    if tables:
        log.warning("The rows that were set aside are in %s.", workspace.files.path(SET_ASIDE))
