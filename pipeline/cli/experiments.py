"""The command for sweeps and ablations."""

import json
from argparse import Namespace

from pipeline.cli.context import request_of, working
from pipeline.cli.display import show_table
from pipeline.evaluation.experiments import Sweep
from pipeline.operations.experiments import folder_of, run_experiment
from pipeline.tracking.sweeps import HEADLINE


def experiment(options: Namespace) -> None:
    with working(options) as workspace:
        sweeps = run_experiment(workspace, request_of(options), options.name, options.target)
    if options.json:
        print(json.dumps({sweep.target: sweep.model_dump(mode="json") for sweep in sweeps}, indent=2))
        return
    for sweep in sweeps:
        for protocol in sweep.protocols:
            _show_sweep(sweep, protocol)
    print(f"\nTables and plots: {folder_of(workspace)}")


def _show_sweep(sweep: Sweep, protocol: str) -> None:
    names = [f"{protocol}/{metric}_at_{sweep.k}" for metric in HEADLINE]
    errors = [f"{protocol}/rmse", f"{protocol}/mae"]
    names += [name for name in errors if any(name in point.metrics for point in sweep.points)]
    rows = []
    for point in sorted(sweep.points, key=lambda point: point.series):
        figures = [f"{point.metrics[name].mean:.4f}" if name in point.metrics else "" for name in names]
        rows.append([point.series, point.value, *figures])
    header = [name.split("/")[1].replace("_at_", "@") for name in names]
    show_table(f"{sweep.target}, {protocol}", ["series", sweep.axis, *header], rows)
