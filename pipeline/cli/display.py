"""Results as people read them."""

import shlex
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from pipeline.cli.parser import STAGES
from pipeline.evaluation.results import ComparisonResult, Estimate
from pipeline.redaction import redact
from pipeline.stages.night import Evaluated, Night, Plan, Reviewed


def show_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Cells are shown as text, whatever markup or control characters they hold."""

    def plain(cell: object) -> Text:
        return Text(
            "".join(letter if letter.isprintable() else " " for letter in ("" if cell is None else str(cell)))
        )

    table = Table(*header, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for row in rows:
        table.add_row(*map(plain, row))
    console = Console(width=None if sys.stdout.isatty() else 200)
    console.print(Text(f"\n{title}", "bold"), soft_wrap=True)
    console.print(table)


def show_comparison(
    target: str, comparison: ComparisonResult, kinds: Sequence[str] = ("ndcg", "f1", "rmse")
) -> None:
    names = {name: None for result in comparison.results.values() for name in result.metrics}
    shown = [name for name in names if name.count("/") == 1 and name.split("/")[1].startswith(tuple(kinds))]
    winner = comparison.verdict.winner if comparison.verdict else None
    for protocols in (["kfold", "next"],) if len(kinds) < 4 else (["kfold"], ["next"]):
        if columns := [name for name in shown if name.split("/")[0] in protocols]:
            rows = [
                [label + " *" * (label == winner), *(_figure(result.metrics.get(name)) for name in columns)]
                for label, result in comparison.results.items()
            ]
            show_table(
                target, ["model", *(name.replace("/", "\n").replace("_at_", "@") for name in columns)], rows
            )
    if comparison.verdict:
        print(f"* {comparison.verdict.reason}")


def show_night(night: Night) -> None:
    plan, manifest = night.need(Plan), night.publisher.manifest(night.run_id)
    assert manifest
    for target, comparison in night.need(Evaluated).comparisons.items():
        show_comparison(target, comparison)
    show_table("Tables", ["table", "rows"], ((name, f"{rows:,}") for name, rows in manifest.rows.items()))
    print()
    for target, why in plan.skipped.items():
        print(f"Skipped {target}: {why}.")
    for alert in night.need(Reviewed).alerts:
        print(f"Alert {alert.code}: {alert.message}")
    times = night.times()
    print("Seconds: " + ", ".join(f"{stage} {times[stage]:.1f}" for stage in STAGES if stage in times))
    current = manifest.same_run(night.publisher.current())
    folder = night.settings.workdir / "tables" / "current" if current else Path(manifest.folder)
    print(
        f"Run:     {night.run_id}, as of {manifest.as_of}"
        + ("" if current else " (a backfill, so not current)")
    )
    print(f"Tables:  {folder}\nPage:    {folder / 'report.html'}")
    print(f"MLflow:  {plan.mlflow_url if night.tracker.served else _opener(night.tracker.uri)}")


def _opener(uri: str) -> str:
    """The command that opens MLflow, whether or not the virtualenv is active."""
    words = [sys.executable, "-m", "mlflow", "ui", "--host", "127.0.0.1", "--backend-store-uri", redact(uri)]
    return f"MLFLOW_DISABLE_TELEMETRY=true {shlex.join(words)}"


def _figure(estimate: Estimate | None) -> str:
    return (
        ""
        if estimate is None
        else f"{estimate.mean:.4f}" + (f" ±{estimate.spread:.3f}" if estimate.folds else "")
    )
