"""Build the output tables, check and review them, and write the run's folder."""

import logging
from functools import partial

import numpy as np
import pyarrow as pa

from pipeline.errors import Damaged
from pipeline.outputs.building import build_tables
from pipeline.outputs.manifest import Manifest, Served
from pipeline.outputs.results import Results
from pipeline.runs.events import Extracted, Prepared, Registered
from pipeline.runs.review.review import review
from pipeline.runs.run import Run
from pipeline.runs.workspace import Workspace

log = logging.getLogger(__name__)


def write_tables(run: Run) -> None:
    results = results_of(run)
    tables = build_tables(results)
    files = review(run, results)
    run.workspace.publisher.write(results.manifest, tables, files)


def results_of(run: Run) -> Results:
    extracted = run.need(Extracted)
    prepared = run.need(Prepared)
    champions = run.need(Registered).champions
    settings = run.settings
    manifest = Manifest(
        run_id=run.run_id,
        as_of=run.request.as_of,
        mlflow_run_id=extracted.mlflow_run_id,
        snapshot=extracted.snapshot,
        top_n=settings.top_n,
        term_id=prepared.term,
        targets={
            target: Served(model=champion.recipe.model, model_version=champion.version)
            for target, champion in champions.items()
        },
        skipped=prepared.skipped,
    )
    dataset = run.dataset()
    owed = run.workspace.store.load(prepared.students, np.ndarray)
    return Results(
        manifest=manifest,
        term=prepared.term,
        snapshot=run.snapshot().tables,
        dataset=dataset,
        students=dataset.data.students.ids.take(owed),
        blocks={target: run.blocks(champion) for target, champion in champions.items()},
        comparisons=prepared.comparisons,
        pool=run.workspace.pool,
        planning=settings.planning,
        trial=settings.trial,
        previous=partial(_published_table, run.workspace),
    )


def _published_table(workspace: Workspace, name: str) -> pa.Table | None:
    current = workspace.publisher.current()
    if current is None or name not in current.rows:
        return None
    try:
        return workspace.publisher.read(current.run_id, name)
    except Damaged as damage:
        log.warning("%s Nothing is carried over from it.", damage)
        return None
