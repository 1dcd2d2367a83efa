"""An experiment's table, plot and MLflow run."""

import csv
import io
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from pipeline.evaluation.experiments import Point, Sweep

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from pipeline.tracking.runs import Tracker

HEADLINE = {"precision": "Precision", "recall": "Recall", "f1": "F1", "ndcg": "NDCG"}
PROTOCOLS = {"kfold": "five folds", "next": "what came next"}
UNORDERED = ("fusion", "methods")


def files(sweep: Sweep) -> dict[str, bytes]:
    stem = f"{sweep.name}-{sweep.target}"
    return {f"{stem}.csv": _table(sweep), f"{stem}.png": _plot(sweep)}


def log(nights: "Tracker", run_id: str, sweep: Sweep, about: Mapping[str, Any], paths: list[str]) -> None:
    """To an MLflow experiment beside that of the nights, whose charts stay clean. A step is a swept value."""
    config = nights.config.model_copy(update={"experiment": f"{nights.config.experiment}-experiments"})
    metrics: dict[str, Any] = {}
    for point in sweep.points:
        for name in _metric_names(sweep):
            value = point.metrics[name].mean if name in point.metrics else float("nan")
            metrics.setdefault(f"{point.series}/{name}", []).append(value)
    with type(nights)(config, nights.workdir).connected() as tracker:
        tags = {"experiment": sweep.name, "target": sweep.target, "run_id": run_id}
        run = tracker.open(f"{sweep.name}-{sweep.target}", tags)
        tracker.log(run, metrics, {**about, "steps": ", ".join(_values(sweep))})
        for path in paths:
            tracker.client.log_artifact(run, path)
        tracker.close(run)


def _values(sweep: Sweep) -> list[str]:
    return list(dict.fromkeys(point.value for point in sweep.points))


def _metric_names(sweep: Sweep) -> list[str]:
    """Those over all students, without the slices."""
    return list({name: None for point in sweep.points for name in point.metrics if name.count("/") == 1})


def _table(sweep: Sweep) -> bytes:
    writer = csv.writer(text := io.StringIO())
    writer.writerow(["series", "value", "metric", "mean", "spread", "low", "high"])
    writer.writerows(
        [point.series, point.value, name, found.mean, found.spread, found.low, found.high]
        for name in _metric_names(sweep)
        for point in sweep.points
        if (found := point.metrics.get(name))
    )
    return text.getvalue().encode()


def _plot(sweep: Sweep) -> bytes:
    from matplotlib.figure import Figure

    figure = Figure((14, 0.7 + 3.3 * len(sweep.protocols)), layout="constrained")
    figure.suptitle(f"{sweep.name} on the {sweep.target} target, with 95% intervals over students")
    figure.supxlabel(sweep.axis)
    grid = figure.subplots(len(sweep.protocols), len(HEADLINE), squeeze=False)
    series: dict[str, list[Point]] = {}
    for point in sweep.points:
        series.setdefault(point.series, []).append(point)
    for row, protocol in zip(grid, sweep.protocols, strict=True):
        for axes, (metric, title) in zip(row, HEADLINE.items(), strict=True):
            axes.set_title(f"{title}@{sweep.k}, {PROTOCOLS[protocol]}", fontsize="medium")
            _panel(axes, sweep, series, f"{protocol}/{metric}_at_{sweep.k}")
    if len(series) > 1:
        figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside right center", frameon=False)
    figure.savefig(image := io.BytesIO(), format="png", dpi=110)
    return image.getvalue()


def _panel(axes: "Axes", sweep: Sweep, series: dict[str, list[Point]], metric: str) -> None:
    values = _values(sweep)
    for label, points in series.items():
        places, found = range(len(points)), [point.metrics[metric] for point in points]
        style = "o" if sweep.name in UNORDERED else "o-"
        [line] = axes.plot(places, [each.mean for each in found], style, markersize=4, label=label)
        lows, highs = [each.low or 0 for each in found], [each.high or 0 for each in found]
        axes.vlines(places, lows, highs, color=line.get_color(), alpha=0.4)
    axes.set_xticks(range(len(values)), values, rotation=45, ha="right", rotation_mode="anchor")
    axes.set_xlim(-0.5, len(values) - 0.5)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="y", alpha=0.25)
