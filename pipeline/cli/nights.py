"""The commands that train or publish: demo, run, refresh, stage and evaluate."""

import json
import os
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

from pipeline.cli.context import request_of, settings_of, working
from pipeline.cli.display import show_comparison, show_run
from pipeline.errors import BadInput, Transient
from pipeline.operations.evaluation import compare_models
from pipeline.ranking.metrics import RANKING
from pipeline.runs import runner
from pipeline.runs.events import Extracted
from pipeline.runs.failures import cause_of
from pipeline.runs.places import check_places
from pipeline.runs.run import Run, all_runs
from pipeline.runs.stages.prune import prune
from pipeline.runs.table import PRUNE
from pipeline.runs.workspace import Workspace
from pipeline.settings import FILE_NAME, Settings
from pipeline.store import Store

DEMO_SETTINGS = """\
# Settings for the synthetic university in sis.db, written by `nextterm demo`.
source: sqlite:///sis.db
workdir: .
economic_bands: true
audit_columns: [gender]
"""


def write_demo(options: Namespace) -> Settings:
    """Write the synthetic university and its settings into the work folder, and return those."""
    from pipeline.demo import generate, write_sqlite

    if options.source or options.config:
        raise BadInput("The demo writes its own source and settings. For yours, use `nextterm run`.")
    workdir = Path(options.workdir or "work").absolute()
    file = workdir / FILE_NAME
    database = workdir / "sis.db"
    ours = file.exists() and file.read_bytes().startswith(DEMO_SETTINGS.splitlines()[0].encode())
    if not ours and (file.exists() or database.exists() or (workdir / "tables").exists()):
        raise BadInput(f"{workdir} is in use, and the demo would overwrite it. Give another --workdir.")
    tables = generate(options.students, options.courses, 0, request_of(options).as_of)
    if not ours:
        Store(str(workdir)).write(FILE_NAME, DEMO_SETTINGS.encode())
    write_sqlite(tables, database)
    # A shell that is set up for production must not send it synthetic lists.
    os.environ.pop("NEXTTERM_PUBLISH_SQL", None)
    own = {"config": file, "source": f"sqlite:///{database}", "workdir": str(workdir)}
    return settings_of(Namespace(**vars(options) | own))


def demo(options: Namespace) -> None:
    settings = write_demo(options)
    database = settings.workdir / "sis.db"
    print(f"Wrote a synthetic university to {database}, and its settings to {FILE_NAME} beside it.")
    if not options.generate_only:
        # The demo may be asked for at a smaller size than last time.
        options.accept_shrink = True
        run(options, settings)


def run(options: Namespace, settings: Settings | None = None) -> None:
    with working(options, settings) as workspace:
        night = Run(workspace)
        runner.run_all(night, request_of(options))
    show_run(night)


def refresh(options: Namespace) -> None:
    with working(options) as workspace:
        refreshing = Run(workspace, options.run_id) if options.run_id else Run(workspace)
        with _reporting(refreshing, "publish") if options.json else nullcontext():
            runner.run_all(refreshing, request_of(options).model_copy(update={"refresh": True}))
    if not options.json:
        show_run(refreshing)


def stage(options: Namespace) -> None:
    with working(options) as workspace:
        if PRUNE in options.names:
            if len(options.names) > 1:
                raise BadInput(f"{PRUNE} belongs to no run, and follows every publish. Name it alone.")
            _prune(workspace, options)
            return
        night = _run_to_work_on(workspace, options)
        with _reporting(night, options.names[-1]):
            for name in options.names:
                runner.run_stage(night, name, request_of(options), options.metapath)


def evaluate(options: Namespace) -> None:
    models = [name.strip() for name in (options.models or "").split(",") if name.strip()]
    with working(options) as workspace:
        comparisons = compare_models(workspace, request_of(options), models, options.protocol)
    if options.json:
        results = {target: each.model_dump(mode="json")["results"] for target, each in comparisons.items()}
        print(json.dumps(results, indent=2))
        return
    for target, comparison in comparisons.items():
        show_comparison(target, comparison, (*RANKING, "coverage", "rmse", "mae"))


def _run_to_work_on(workspace: Workspace, options: Namespace) -> Run:
    if options.run_id is not None:
        return Run(workspace, options.run_id)
    if options.names[0] == "extract":
        return Run(workspace)
    extracted = [run for run in all_runs(workspace) if run.find(Extracted)]
    if not extracted:
        raise BadInput("No run has begun. Start with `nextterm stage extract`.")
    return extracted[-1]


def _prune(workspace: Workspace, options: Namespace) -> None:
    check_places(workspace.settings, Transient, mlflow=True)
    with workspace.locked():
        removed = prune(workspace)
    print(json.dumps({"run_id": options.run_id, "mlflow_url": None, "removed": removed}))


@contextmanager
def _reporting(run: Run, stage: str) -> Iterator[None]:
    """Print the line of JSON that a scheduler reads, however the work ends."""
    try:
        yield
    except Exception as error:
        print(json.dumps({"run_id": run.run_id, "mlflow_url": run.mlflow_url, "failure": cause_of(error)}))
        raise
    print(json.dumps(runner.report(run, stage)))
