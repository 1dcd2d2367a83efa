"""The command for sweeps and ablations."""

import json
from argparse import Namespace

from pipeline.cli.context import night_of, request_of
from pipeline.cli.display import show_table
from pipeline.stages.experiments import folder_of, run_experiment
from pipeline.tracking.sweeps import HEADLINE


def experiment(options: Namespace) -> None:
    with night_of(options) as night:
        sweeps = run_experiment(night, request_of(options), options.name, options.target)
    if options.json:
        print(json.dumps({sweep.target: sweep.model_dump(mode="json") for sweep in sweeps}, indent=2))
        return
    for sweep in sweeps:
        for protocol in sweep.protocols:
            names = [f"{protocol}/{metric}_at_{sweep.k}" for metric in HEADLINE] + [
                f"{protocol}/{error}"
                for error in ("rmse", "mae")
                if any(f"{protocol}/{error}" in point.metrics for point in sweep.points)
            ]
            rows = [
                [point.series, point.value]
                + [f"{point.metrics[name].mean:.4f}" if name in point.metrics else "" for name in names]
                for point in sorted(sweep.points, key=lambda point: point.series)
            ]
            header = ["series", sweep.axis, *(name.split("/")[1].replace("_at_", "@") for name in names)]
            show_table(f"{sweep.target}, {protocol}", header, rows)
    print(f"\nTables and plots: {folder_of(night)}")
