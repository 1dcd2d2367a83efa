"""The commands that train: demo, run, stage and evaluate."""

import json
import os
from argparse import Namespace
from pathlib import Path

from pipeline.cli.context import night_of, request_of, settings_of
from pipeline.cli.display import show_comparison, show_night
from pipeline.errors import BadInput
from pipeline.ranking.metrics import RANKING
from pipeline.settings import FILE_NAME, Settings
from pipeline.stages.night import Night, Plan
from pipeline.stages.sequence import run_night, run_stage
from pipeline.stages.training import compare_only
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
    file, database = workdir / FILE_NAME, workdir / "sis.db"
    ours = file.exists() and file.read_bytes().startswith(DEMO_SETTINGS.splitlines()[0].encode())
    if not ours and (file.exists() or database.exists() or (workdir / "tables").exists()):
        raise BadInput(f"{workdir} is in use, and the demo would overwrite it. Give another --workdir.")
    tables = generate(options.students, options.courses, 0, request_of(options).as_of)
    if not ours:
        Store(str(workdir)).write(FILE_NAME, DEMO_SETTINGS.encode())
    write_sqlite(tables, database)
    # A shell that is set up for production must not send it synthetic lists.
    os.environ.pop("NEXTTERM_PUBLISH_SQL", None)
    return settings_of(
        Namespace(
            **vars(options) | {"config": file, "source": f"sqlite:///{database}", "workdir": str(workdir)}
        )
    )


def demo(options: Namespace) -> None:
    settings = write_demo(options)
    database = settings.workdir / "sis.db"
    print(f"Wrote a synthetic university to {database}, and its settings to {FILE_NAME} beside it.")
    if not options.generate_only:
        # The demo may be asked for at a smaller size than last time.
        options.accept_shrink = True
        run(options, settings)


def run(options: Namespace, settings: Settings | None = None) -> None:
    with night_of(options, settings) as night:
        run_night(night, request_of(options))
    show_night(night)


def stage(options: Namespace) -> None:
    settings, run_id = settings_of(options), options.run_id
    if run_id is None and options.name not in ("extract", "prune"):
        plans = {run.run_id: plan for run in Night(settings).runs() if (plan := run.find(Plan))}
        if not plans:
            raise BadInput("No run has begun. Start with `nextterm stage extract`.")
        run_id = max(plans, key=lambda name: plans[name].started_at)
    with night_of(options, settings, run_id) as night:
        told = run_stage(night, options.name, request_of(options), options.metapath)
    print(json.dumps(told))


def evaluate(options: Namespace) -> None:
    models = [name.strip() for name in (options.models or "").split(",") if name.strip()]
    with night_of(options) as night:
        comparisons = compare_only(night, request_of(options), models, options.protocol)
    if options.json:
        print(
            json.dumps(
                {
                    target: comparison.model_dump(mode="json")["results"]
                    for target, comparison in comparisons.items()
                },
                indent=2,
            )
        )
        return
    for target, comparison in comparisons.items():
        show_comparison(target, comparison, (*RANKING, "coverage", "rmse", "mae"))
