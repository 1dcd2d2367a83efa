"""Running an experiment. It adds to the cache, and registers and publishes nothing."""

import logging
from datetime import UTC, datetime
from pathlib import Path

from pipeline.errors import BadInput
from pipeline.evaluation.experiments import EXPERIMENTS, Sweep, sweep
from pipeline.evaluation.gate import BASELINE
from pipeline.stages.extract import plan_for, take_in
from pipeline.stages.night import Night, Request
from pipeline.store import Store
from pipeline.tracking import sweeps

log = logging.getLogger(__name__)


def folder_of(night: Night) -> Path:
    return night.settings.workdir / "experiments"


def run_experiment(night: Night, request: Request, name: str, only: str | None) -> list[Sweep]:
    settings, experiment, intake = night.settings, EXPERIMENTS[name], take_in(night, request)
    if only in intake.skipped:
        raise BadInput(f"The {only} target cannot run: {intake.skipped[only]}. Choose another --target.")
    variants = {}
    for target in [only] if only else intake.targets:
        if found := list(experiment.variants(settings.models, intake.encoded.dataset, target)):
            variants[target] = found
        else:
            log.info("Skipping the %s target: %s needs %s.", target, name, experiment.needs)
    if not variants:
        raise BadInput(f"The experiment {name} needs {experiment.needs}. Add those to the source.")
    plan = plan_for(night, request, intake, datetime.now(UTC), [BASELINE])
    results = sweep(name, night.source(plan), variants, settings.evaluation, night.pool)
    # The files come first, so that an MLflow that is down costs no result.
    folder, files = Store(str(folder_of(night))), {result.target: sweeps.files(result) for result in results}
    for theirs in files.values():
        for file, content in theirs.items():
            folder.write(file, content)
    about = {"as_of": request.as_of, "snapshot": plan.snapshot, "seed": settings.seed}
    for result in results:
        paths = [folder.path(file) for file in files[result.target]]
        sweeps.log(night.tracker, night.run_id, result, about, paths)
    return results
