"""An experiment's table, plot and MLflow run."""

import csv
import io
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from pipeline.evaluation.experiments import Point, Sweep
from pipeline.tracking.comparisons import is_overall

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from pipeline.tracking.runs import Tracker

HEADLINE = {"precision": "Precision", "recall": "Recall", "f1": "F1", "ndcg": "NDCG"}
PROTOCOLS = {"kfold": "five folds", "next": "what came next"}
UNORDERED = ("fusion", "methods")
"""Experiments whose values have no order, so that no line joins their points."""


def files(sweep: Sweep) -> dict[str, bytes]:
    """The table and the plot, by file name."""
    stem = f"{sweep.name}-{sweep.target}"
    return {f"{stem}.csv": _table(sweep), f"{stem}.png": _plot(sweep)}


def log(nights: Tracker, run_id: str, sweep: Sweep, about: Mapping[str, Any], paths: list[str]) -> None:
    """Log to an MLflow experiment beside that of the nights, whose charts stay clean."""
    from pipeline.tracking.runs import Tracker

    # Each swept value is one step of a metric.
    metrics: dict[str, Any] = {}
    for point in sweep.points:
        for name in _metric_names(sweep):
            value = point.metrics[name].mean if name in point.metrics else float("nan")
            metrics.setdefault(f"{point.series}/{name}", []).append(value)
    config = nights.config.model_copy(update={"experiment": f"{nights.config.experiment}-experiments"})
    with Tracker(config, nights.workdir).connected() as tracker:
        tags = {"experiment": sweep.name, "target": sweep.target, "run_id": run_id}
        run = tracker.open(f"{sweep.name}-{sweep.target}", tags)
        tracker.log(run, metrics, {**about, "steps": ", ".join(_swept_values(sweep))})
        for path in paths:
            tracker.client.log_artifact(run, path)
        tracker.close(run)


def _swept_values(sweep: Sweep) -> list[str]:
    return list(dict.fromkeys(point.value for point in sweep.points))


def _metric_names(sweep: Sweep) -> list[str]:
    names = (name for point in sweep.points for name in point.metrics if is_overall(name))
    return list(dict.fromkeys(names))


def _table(sweep: Sweep) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(["series", "value", "metric", "mean", "spread", "low", "high"])
    for name in _metric_names(sweep):
        for point in sweep.points:
            if name in point.metrics:
                estimate = point.metrics[name]
                figures = [estimate.mean, estimate.spread, estimate.low, estimate.high]
                writer.writerow([point.series, point.value, name, *figures])
    return text.getvalue().encode()


def _plot(sweep: Sweep) -> bytes:
    """A row of panels for each protocol, and a column for each headline metric."""
    from matplotlib.figure import Figure

    series: dict[str, list[Point]] = {}
    for point in sweep.points:
        series.setdefault(point.series, []).append(point)
    figure = Figure((14, 0.7 + 3.3 * len(sweep.protocols)), layout="constrained")
    figure.suptitle(f"{sweep.name} on the {sweep.target} target, with 95% intervals over students")
    figure.supxlabel(sweep.axis)
    grid = figure.subplots(len(sweep.protocols), len(HEADLINE), squeeze=False)
    for row, protocol in zip(grid, sweep.protocols, strict=True):
        for axes, (metric, title) in zip(row, HEADLINE.items(), strict=True):
            axes.set_title(f"{title}@{sweep.k}, {PROTOCOLS[protocol]}", fontsize="medium")
            _panel(axes, sweep, series, f"{protocol}/{metric}_at_{sweep.k}")
    if len(series) > 1:
        figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside right center", frameon=False)
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=110)
    return image.getvalue()


def _panel(axes: Axes, sweep: Sweep, series: dict[str, list[Point]], metric: str) -> None:
    style = "o" if sweep.name in UNORDERED else "o-"
    for label, points in series.items():
        positions = range(len(points))
        estimates = [point.metrics[metric] for point in points]
        means = [estimate.mean for estimate in estimates]
        lows = [estimate.low or 0 for estimate in estimates]
        highs = [estimate.high or 0 for estimate in estimates]
        [line] = axes.plot(positions, means, style, markersize=4, label=label)
        axes.vlines(positions, lows, highs, color=line.get_color(), alpha=0.4)
    values = _swept_values(sweep)
    axes.set_xticks(range(len(values)), values, rotation=45, ha="right", rotation_mode="anchor")
    axes.set_xlim(-0.5, len(values) - 0.5)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="y", alpha=0.25)
