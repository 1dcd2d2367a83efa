"""Results as people read them."""

import shlex
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from pipeline.evaluation.results import ComparisonResult, Estimate
from pipeline.monitoring.words import hits_in_words, why_it_won
from pipeline.outputs.manifest import Manifest
from pipeline.redaction import printable, redact
from pipeline.runs.events import Evaluated, Reviewed
from pipeline.runs.present import PAGE
from pipeline.runs.run import Run
from pipeline.runs.stages.publish import why_not_published

HEADLINE = ("ndcg", "f1", "rmse")


def show(*lines: str) -> None:
    """Print lines that may hold the source's own text, with nothing in them that a terminal would act on."""
    for line in lines:
        print(printable(line))


def show_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Cells are shown as text, whatever markup or control characters they hold."""
    table = Table(*header, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for row in rows:
        cells = ("" if cell is None else str(cell) for cell in row)
        table.add_row(*(Text(printable(cell).replace("\n", " ")) for cell in cells))
    console = Console(width=None if sys.stdout.isatty() else 200)
    console.print(Text(printable(f"\n{title}"), "bold"), soft_wrap=True)
    console.print(table)


def show_row_counts(title: str, rows: Mapping[str, int]) -> None:
    show_table(title, ["table", "rows"], ((name, f"{count:,}") for name, count in rows.items()))


def show_comparison(target: str, comparison: ComparisonResult, kinds: tuple[str, ...] = HEADLINE) -> None:
    """`kinds` are the metrics to show. More than the headline ones get a table for each protocol."""
    names = {name: None for result in comparison.results.values() for name in result.metrics}
    overall = [name for name in names if name.count("/") == 1 and name.split("/")[1].startswith(kinds)]
    winner = comparison.verdict.winner if comparison.verdict else None
    for protocols in [("kfold", "next")] if kinds == HEADLINE else ["kfold", "next"]:
        columns = [name for name in overall if name.startswith(protocols)]
        header = [name.replace("/", "\n").replace("_at_", "@") for name in columns]
        rows = []
        for label, result in comparison.results.items():
            figures = [_figure(result.metrics.get(name)) for name in columns]
            rows.append([f"{label} *" if label == winner else label, *figures])
        if columns:
            show_table(target, ["model", *header], rows)
    if comparison.verdict:
        show(f"* {comparison.verdict.reason}")


def show_run(run: Run) -> None:
    """The figures, and last of all what they come to, since that is where the eye falls on a terminal."""
    manifest = run.manifest
    assert manifest
    results = run.need(Evaluated).results
    if not run.request.refresh:
        show("", "Each model guessed choices that were hidden from it. Higher is better, but for rmse.")
        show("kfold hides a random fifth of them, and next the latest. A star marks the model in use.")
        for target, comparison in results.items():
            show_comparison(target, comparison)
    show_row_counts("Tables", manifest.rows)
    show("", "Seconds: " + ", ".join(f"{stage} {seconds:.1f}" for stage, seconds in run.seconds().items()))

    folder = run.workspace.folder / "tables" / "current" if run.is_current else Path(manifest.folder)
    page = run.workspace.folder / PAGE if run.is_current else folder / PAGE
    tracker = run.workspace.tracker
    show(f"Run:     {run.run_id}, as of {manifest.as_of}", f"Tables:  {folder}", f"Page:    {page}")
    show(f"MLflow:  {run.mlflow_url if tracker.served else _opener(tracker.uri)}", "")
    _show_verdict(run, manifest, results)


def _show_verdict(run: Run, manifest: Manifest, results: dict[str, ComparisonResult]) -> None:
    term = f" for term {manifest.term_id}" if manifest.term_id else ""
    show(
        f"The lists{term} are published."
        if run.is_current
        else f"Nothing was published: {why_not_published(run)}."
    )
    for target, comparison in results.items():
        show(f"{target.capitalize()}: {why_it_won(comparison)} {hits_in_words(comparison)}")
    show(*(f"Skipped {target}: {why}." for target, why in manifest.skipped.items()))
    alerts = run.need(Reviewed).alerts
    show(*(f"Alert {alert.code}: {alert.message}" for alert in alerts))
    if not alerts:
        show("No alerts.")


def _opener(uri: str) -> str:
    """The command that opens MLflow, whether or not the virtualenv is active."""
    words = [sys.executable, "-m", "mlflow", "ui", "--host", "127.0.0.1", "--backend-store-uri", redact(uri)]
    return f"MLFLOW_DISABLE_TELEMETRY=true {shlex.join(words)}"


def _figure(estimate: Estimate | None) -> str:
    if estimate is None:
        return ""
    spread = f" ±{estimate.spread:.3f}" if estimate.folds else ""
    return f"{estimate.mean:.4f}{spread}"
