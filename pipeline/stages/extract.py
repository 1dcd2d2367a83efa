"""The first stage: a checked snapshot, its integer form, and the plan for the rest of the night."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial

import pyarrow as pa

from pipeline import __version__, sources
from pipeline.academics.catalogue import build_catalogue
from pipeline.academics.record import owed_a_list, student_ids
from pipeline.data.schema import TARGETS, Tables
from pipeline.datasets.dataset import Encoded, build_dataset
from pipeline.datasets.eligibility import term_eligibility
from pipeline.errors import BadInput
from pipeline.evaluation.comparison import too_small
from pipeline.evaluation.measuring import StoredDataset
from pipeline.evaluation.preparation import missing_embeddings, unmeasured
from pipeline.models.training_set import FitContext
from pipeline.packing import digest, pack
from pipeline.serving.model import TermRules
from pipeline.settings import Settings
from pipeline.stages.erasure import finish_erasing
from pipeline.stages.forgotten import Forgotten
from pipeline.stages.night import Evaluated, Night, Plan, Registered, Request
from pipeline.stages.planning import basis_for, check_model, contests_for, note_gaps
from pipeline.store import Store, code_version

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Intake:
    extract: "sources.Extract"
    encoded: Encoded
    targets: list[str]
    skipped: dict[str, str]


def take_in(night: Night, request: Request) -> Intake:
    """Read and check the source, and find the targets that it can serve."""
    settings, published = night.settings, night.published
    if not (settings.source or settings.tables):
        raise BadInput("No source is set. Give --source or --config, or try `nextterm demo`.")
    last = published.find(Plan) if published else None
    try:
        extract = sources.extract(
            settings,
            previous=last.rows if last else None,
            accept_shrink=request.accept_shrink,
            forgotten=Forgotten(settings.workdir).among,
            spending=settings.economic_bands,
        )
    except sources.Refused as refusal:
        _set_aside(night, refusal.set_aside)
        raise
    for finding in extract.findings:
        log.warning("%s", finding)
    _set_aside(night, extract.set_aside)
    tables = extract.snapshot.tables
    if len(ids := student_ids(tables)) and not len(owed_a_list(tables, ids)):
        raise BadInput("No student is active, so nobody is owed a list. Check students.active.")
    catalogue = build_catalogue(tables, settings.grades, settings.economic_bands)
    encoded = build_dataset(tables, catalogue, request.as_of, settings.term)
    skipped = {target: why for target in TARGETS if (why := _unservable(tables, encoded, target))}
    if len(skipped) == len(TARGETS):
        reasons = "".join(f"\n  {target}: {why}" for target, why in skipped.items())
        raise BadInput(f"No target can run as of {request.as_of}. Export more history.{reasons}")
    for target, why in skipped.items():
        log.info("Skipping the %s target: %s.", target, why)
    return Intake(extract, encoded, [target for target in TARGETS if target not in skipped], skipped)


def validate(night: Night, request: Request) -> Intake:
    intake = take_in(night, request)
    for target in intake.targets:
        term_rules_of(night.settings, intake.extract.snapshot.tables, intake.encoded, target)
    return intake


def extract(night: Night, request: Request) -> Plan:
    check_model(night.settings, request.model)
    finish_erasing(night)
    started, intake = datetime.now(UTC), take_in(night, request)
    settings, snapshot = night.settings, intake.extract.snapshot
    editions = {
        target: term_rules_of(settings, snapshot.tables, intake.encoded, target) for target in intake.targets
    }
    snapshot.save(night.store)
    plan = plan_for(night, request, intake, started)
    with night.tracker.connected() as tracker:
        # MLflow's params cannot change, so an earlier try on other data makes way for a new run.
        if (earlier := night.find(Plan)) and (earlier.snapshot, earlier.request, earlier.contests) != (
            plan.snapshot,
            plan.request,
            plan.contests,
        ):
            tracker.discard(str(earlier.mlflow_run_id))
        run = tracker.open_night(night.run_id, request.as_of)
        tags = {
            "as_of": request.as_of,
            "snapshot": snapshot.digest,
            "term": plan.term,
            "nextterm": __version__,
        }
        tracker.log(
            run,
            params=settings.loggable(),
            tags=tags | {f"{target}/skipped": why for target, why in plan.skipped.items()},
        )
        tracker.log_snapshot(run, snapshot.digest)
        stored = {
            target: keep(night.store, "editions", term_rules) for target, term_rules in editions.items()
        }
        plan = plan.model_copy(
            update={"editions": stored, "mlflow_run_id": run, "mlflow_url": tracker.url(run)}
        )
    for later in (Registered, Evaluated):
        night.store.remove(night.path(later))
    night.store.remove(f"runs/{night.run_id}/times")
    night.leave(plan)
    return plan


def plan_for(
    night: Night, request: Request, intake: Intake, started: datetime, models: Sequence[str] = ()
) -> Plan:
    """With `models`, a plan that compares just those."""
    data, current = intake.encoded.dataset, night.publisher.current()
    backfill = current is not None and request.as_of < current.as_of
    if backfill:
        log.info("This is a backfill: the published run is as of a later day, and stays current.")
    dataset = keep(night.store, "datasets", data)
    if night.pool.scheduler:
        _check_workers(night, dataset)
    basis, fresh = basis_for(night, request, data, dataset, intake.targets, backfill)
    contests, incumbents = contests_for(night, request, data, intake.targets, fresh, models)
    source = StoredDataset(FitContext(night.store, night.settings.seed, basis.name), dataset)
    left = unmeasured(source, contests, night.settings.evaluation)
    note_gaps(data, left)
    return Plan(
        request=request,
        started_at=started,
        backfill=backfill,
        snapshot=intake.extract.snapshot.digest,
        rows=intake.extract.rows,
        findings=intake.extract.findings,
        exported_at=intake.extract.exported_at,
        dataset=dataset,
        term=intake.encoded.term,
        editions={},
        contests=contests,
        incumbents=incumbents,
        skipped=intake.skipped,
        basis=basis,
        embeddings=missing_embeddings(source, left, fresh, night.pool),
    )


def term_rules_of(settings: Settings, tables: Tables, encoded: Encoded, target: str) -> TermRules:
    blocked = {str(name): ids for name, ids in settings.blocked.items()}.get(target, [])
    rules = term_eligibility(tables, encoded.dataset, target, encoded.term, blocked)
    return TermRules(rules, encoded.point_in_time, encoded.term, settings.top_n)


def keep(store: Store, folder: str, value: object) -> str:
    """Store a value under a name made from its content."""
    name = f"{folder}/{digest(value)}"
    if not store.exists(name):
        store.write(name, pack(value))
    return name


def _check_workers(night: Night, dataset: str) -> None:
    for version, reached in night.pool.everywhere(partial(_worker_facts, night.store, dataset)):
        if version != code_version():
            raise BadInput("A Dask worker has another release of nextterm. Install the same one on all.")
        if not reached:
            raise BadInput(
                "A Dask worker cannot see the store. Set store to a shared folder or object storage."
            )


def _worker_facts(store: Store, name: str) -> tuple[str, bool]:
    return code_version(), store.exists(name)


def _unservable(tables: Tables, encoded: Encoded, target: str) -> str | None:
    interactions = TARGETS[target].interactions
    if interactions not in tables and not (target == "major" and (encoded.dataset.students.major >= 0).any()):
        return f"the source has no {interactions}"
    return too_small(encoded.dataset, target)


def _set_aside(night: Night, tables: dict[str, pa.Table]) -> None:
    """Only the latest extract's rows are kept."""
    folder = Store(str(night.settings.workdir))
    folder.remove("set-aside")
    for name, table in tables.items():
        folder.write_table(f"set-aside/{name}.parquet", table)
    if tables:
        log.warning("The rows that were set aside are in %s.", folder.path("set-aside"))
