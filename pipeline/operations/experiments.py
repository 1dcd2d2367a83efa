"""Running an experiment. It adds to the cache, and registers and publishes nothing."""

import logging
from pathlib import Path

from pipeline.errors import BadInput
from pipeline.evaluation.experiments import EXPERIMENTS, Sweep, Variant, sweep
from pipeline.operations.evaluation import CheckedSource, read_source, stored_dataset
from pipeline.runs.request import Request
from pipeline.runs.run import Run
from pipeline.runs.workspace import Workspace
from pipeline.store import Store
from pipeline.tracking import sweeps

log = logging.getLogger(__name__)


def folder_of(workspace: Workspace) -> Path:
    return workspace.folder / "experiments"


def run_experiment(workspace: Workspace, request: Request, name: str, only: str | None) -> list[Sweep]:
    """`only` limits it to one target."""
    settings = workspace.settings
    source = read_source(workspace, request)
    variants = _variants(workspace, source, name, only)
    dataset = stored_dataset(workspace, request, source)
    results = sweep(name, dataset, variants, settings.evaluation, workspace.pool)

    # The files come first, so that an MLflow that is down costs no result.
    folder = Store(str(folder_of(workspace)))
    paths: dict[str, list[str]] = {result.target: [] for result in results}
    for result in results:
        for file, content in sweeps.files(result).items():
            folder.write(file, content)
            paths[result.target].append(folder.path(file))
    run_id = Run(workspace).run_id
    about = {"as_of": request.as_of, "snapshot": source.snapshot.digest, "seed": settings.seed}
    for result in results:
        sweeps.log(workspace.tracker, run_id, result, about, paths[result.target])
    return results


def _variants(
    workspace: Workspace, source: CheckedSource, name: str, only: str | None
) -> dict[str, list[Variant]]:
    if only in source.skipped:
        raise BadInput(f"The {only} target cannot run: {source.skipped[only]}. Choose another --target.")
    experiment = EXPERIMENTS[name]
    variants = {}
    for target in [only] if only else source.targets:
        found = list(experiment.variants(workspace.settings.models, source.encoded.dataset, target))
        if found:
            variants[target] = found
        else:
            log.info("Skipping the %s target: %s needs %s.", target, name, experiment.needs)
    if not variants:
        raise BadInput(f"The experiment {name} needs {experiment.needs}. Add those to the source.")
    return variants
