"""From the snapshot to a dataset, the term's rules, and the plan of what to train."""

import logging
from datetime import date, timedelta
from functools import partial

from pipeline.datasets.dataset import Encoded
from pipeline.datasets.notes import record_notes
from pipeline.errors import BadInput
from pipeline.evaluation.measuring import StoredDataset
from pipeline.evaluation.preparation import pending_steps
from pipeline.models.training_set import FitContext
from pipeline.runs import comparisons
from pipeline.runs.champions import carried_over, encoder_of, published_champions
from pipeline.runs.encoding import served_targets
from pipeline.runs.events import Evaluated, Extracted, Fitted, Prepared, RunStarted, TuningKey
from pipeline.runs.run import Run, published_run
from pipeline.store import Store, code_version

log = logging.getLogger(__name__)


def prepare(run: Run) -> None:
    backfill = is_backfill(run)
    if backfill:
        log.warning("This is a backfill, and publishes nothing: the current run is as of a later day.")
    if run.request.refresh:
        prepared = _prepare_refresh(run, backfill)
    else:
        # In two steps, so that the snapshot's gigabytes are freed before the splits are built.
        prepared = _with_steps(run, _prepare_night(run, backfill))
    _finish(run, prepared)


def is_backfill(run: Run) -> bool:
    """Whether it is for a day that is past, and before that of the published run."""
    published = published_run(run.workspace)
    started = published.find(RunStarted) if published else None
    if started is None:
        return False
    today = date.today()
    # A run from further ahead than tomorrow was made under a wrong clock, and holds nothing back.
    is_believable = started.request.as_of <= today + timedelta(days=1)
    return is_believable and run.request.as_of < min(started.request.as_of, today)


def _prepare_night(run: Run, backfill: bool) -> Prepared:
    """All but the steps."""
    encoder = encoder_of(run)
    workspace = run.workspace
    store = workspace.store
    settings = run.settings
    encoded = encoder.encode()
    students = encoder.students_owed(encoded)
    skipped = encoder.skipped_targets(encoded)
    targets = served_targets(skipped)
    term_rules = {target: encoder.term_rules(encoded, target) for target in targets}

    dataset_name = store.add("datasets", encoded.dataset)
    _check_workers(run, dataset_name)
    new_key = comparisons.new_tuning_key(settings, run.request, encoded.dataset, dataset_name, targets)
    # A backfill tunes afresh, since the published run's tuning has seen its future.
    kept_key = None if backfill or run.request.retune else _published_tuning(run, new_key, encoded)
    tuning_key = kept_key or new_key
    dataset = StoredDataset(FitContext(store, settings.seed, tuning_key.name), dataset_name)
    models = comparisons.models_of_a_night(run.request, targets, tunes_afresh=not kept_key)
    champions = published_champions(workspace)
    chosen = comparisons.choose_comparisons(settings, dataset, models, champions, tunes_afresh=not kept_key)
    comparisons.check_named_models_run(run.request, chosen.by_target)
    return Prepared(
        backfill=backfill,
        term=encoded.term,
        dataset=dataset_name,
        students=store.add("datasets", students),
        term_rules={target: store.add("term-rules", rules) for target, rules in term_rules.items()},
        skipped=skipped,
        notes=record_notes(encoder.tables, encoded),
        comparisons=chosen.by_target,
        incumbents=chosen.incumbents,
        tuning_key=tuning_key,
        steps=[],
    )


def _with_steps(run: Run, prepared: Prepared) -> Prepared:
    workspace = run.workspace
    context = FitContext(workspace.store, run.settings.seed, prepared.tuning_key.name)
    dataset = StoredDataset(context, prepared.dataset)
    steps = pending_steps(dataset, prepared.comparisons, run.settings.evaluation, workspace.pool)
    return prepared.model_copy(update={"steps": steps})


def _prepare_refresh(run: Run, backfill: bool) -> Prepared:
    """All that the training stages would leave is carried over from the published run."""
    published = published_run(run.workspace)
    champions = published_champions(run.workspace)
    if not published or not champions:
        raise BadInput("There are no champions to refresh with. Run `nextterm run` first.")
    encoder = encoder_of(run)
    encoded = encoder.encode()
    dataset_name = run.workspace.store.add("datasets", encoded.dataset)
    _check_workers(run, dataset_name)
    fits = carried_over(run, encoder, champions, encoded)
    earlier = published.need(Prepared)
    prepared = Prepared(
        backfill=backfill,
        term=encoded.term,
        dataset=dataset_name,
        students=run.workspace.store.add("datasets", encoder.students_owed(encoded)),
        term_rules={target: fit.term_rules for target, fit in fits.items()},
        skipped=earlier.skipped,
        notes=record_notes(encoder.tables, encoded),
        comparisons={},
        incumbents={},
        tuning_key=earlier.tuning_key,
        steps=[],
    )
    run.record(published.need(Evaluated))
    run.record(Fitted(champions=fits))
    return prepared


def _published_tuning(run: Run, tonight: TuningKey, encoded: Encoded) -> TuningKey | None:
    published = published_run(run.workspace)
    prepared = published.find(Prepared) if published else None
    if prepared and comparisons.still_holds(prepared.tuning_key, tonight, encoded.dataset):
        return prepared.tuning_key
    return None


def _finish(run: Run, prepared: Prepared) -> None:
    for note in prepared.notes:
        log.info("%s", note)
    tags = {"term": prepared.term} | {f"{target}/skipped": why for target, why in prepared.skipped.items()}
    with run.workspace.tracker.connected() as tracker:
        tracker.log(run.need(Extracted).mlflow_run_id, tags=tags)
    run.record(prepared)


def _check_workers(run: Run, dataset: str) -> None:
    facts = partial(_worker_facts, run.workspace.store, dataset)
    for version, sees_store in run.workspace.pool.everywhere(facts):
        if version != code_version():
            raise BadInput(
                "A Dask worker has another release of nextterm or of its libraries. Install the same on all."
            )
        if not sees_store:
            raise BadInput(
                "A Dask worker cannot see the store. Set store to a shared folder or object storage."
            )


def _worker_facts(store: Store, name: str) -> tuple[str, bool]:
    return code_version(), store.exists(name)
