"""The commands and their options. This imports nothing heavy, so `--help` is instant."""

import argparse
from datetime import date
from pathlib import Path

from pipeline import __version__
from pipeline.runs.table import PRUNE, STAGES


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="nextterm", description="Nightly course, activity and major recommendations for every student."
    )
    parser.add_argument("--version", action="version", version=f"nextterm {__version__}")
    parser.set_defaults(source=None, config=None, changes=[], workdir=None, workers=None, later_changes=[])
    _common_options(parser, "changes")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)

    def command(name: str, handler: str, summary: str) -> argparse.ArgumentParser:
        sub = commands.add_parser(name, help=summary, description=summary[0].upper() + summary[1:] + ".")
        sub.set_defaults(handler=handler)
        _common_options(sub, "later_changes")
        return sub

    demo = command("demo", "nights:demo", "write a synthetic university and its settings, and run it")
    _demo_options(demo)
    demo.add_argument("--generate-only", action="store_true", help="write the data and stop")
    _night_options(demo)

    _night_options(command("run", "nights:run", "extract, train, evaluate, register, promote and publish"))

    refresh = command("refresh", "nights:refresh", "read the source and publish with the current champions")
    refresh.add_argument("--run-id", help="a name for the run, by which a retry finds it")
    refresh.add_argument("--json", action="store_true", help="print JSON")
    _extract_options(refresh)

    stage = command("stage", "nights:stage", "run stages of a night, as an Airflow task does")
    stage_names = [*STAGES, PRUNE]
    stage.add_argument("names", nargs="+", choices=stage_names, metavar="NAME", help=", ".join(stage_names))
    stage.add_argument(
        "--run-id", help="the run to work on; by default a new one for extract, else the latest"
    )
    stage.add_argument("--metapath", metavar="A,B", help="for walks and embedding: just these metapaths")
    _night_options(stage)

    command("init", "setup:init", "propose a settings file for a source")
    _extract_options(command("validate", "validate:validate", "extract and check the source; train nothing"))

    evaluate = command("evaluate", "nights:evaluate", "compare models; publish nothing")
    evaluate.add_argument("--models", metavar="A,B", help="default: all")
    evaluate.add_argument("--protocol", choices=("kfold", "next"), help="default: each that the data allows")
    evaluate.add_argument("--json", action="store_true", help="print JSON")
    _extract_options(evaluate)

    experiment = command("experiment", "experiments:experiment", "run a sweep or an ablation, with a plot")
    experiment.add_argument(
        "name",
        choices=("metapaths", "fusion", "dimension", "alpha", "neighbours", "methods"),
        help="what to vary",
    )
    experiment.add_argument(
        "--target", choices=("course", "activity", "major"), help="default: each that the data allows"
    )
    experiment.add_argument("--json", action="store_true", help="print JSON")
    _extract_options(experiment)

    explain = command("explain", "students:explain", "show a student's lists; with an item, why or why not")
    explain.add_argument("student", metavar="STUDENT", help="a student ID")
    explain.add_argument("item", metavar="ITEM", nargs="?", help="a course, activity or major")
    explain.add_argument("--json", action="store_true", help="print JSON")
    records = command("records", "students:records", "print students' records as input for the MLflow model")
    records.add_argument("students", metavar="STUDENT", nargs="+", help="one or more student IDs")

    status = command("status", "operations:status", "show what is published, and where")
    status.add_argument("--json", action="store_true", help="print JSON")
    rollback = command("rollback", "operations:rollback", "go back to an earlier run's tables and champion")
    rollback.add_argument("run", metavar="RUN", nargs="?", help="default: the run before the current one")
    forget = command("forget", "operations:forget", "erase students everywhere, and keep them out")
    forget.add_argument("students", metavar="STUDENT", nargs="+", help="one or more student IDs")
    forget.add_argument("--undo", action="store_true", help="let these students back into later extracts")
    up = command("up", "services:up", "start Airflow and MLflow on this machine, with the demo loaded")
    _demo_options(up)
    up.add_argument("--airflow-port", type=port, default=8080, metavar="PORT", help="default: %(default)s")
    up.add_argument("--mlflow-port", type=port, default=5000, metavar="PORT", help="default: %(default)s")
    airflow = command("install-dags", "services:install_dags", "copy the DAGs and the plugin into an Airflow")
    airflow.add_argument("airflow_home", metavar="AIRFLOW_HOME", type=Path, help="Airflow's home folder")
    return parser


def _common_options(parser: argparse.ArgumentParser, changes: str) -> None:
    """They may stand before or after the command."""
    group = parser.add_argument_group("common options", argument_default=argparse.SUPPRESS)
    group.add_argument("--source", metavar="DIR|ZIP|URL", help="the input tables: files or a SQLAlchemy URL")
    group.add_argument("--config", type=Path, metavar="FILE", help="a YAML settings file")
    group.add_argument("--set", dest=changes, action="append", metavar="A.B=VALUE", help="change one setting")
    group.add_argument("--workdir", metavar="DIR", help="where everything is written (default: ./work)")
    group.add_argument("--workers", type=int, metavar="N", help="jobs at a time (default: one for each core)")


def _demo_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--students", type=int, default=2000, metavar="N", help="default: %(default)s")
    parser.add_argument("--courses", type=int, default=300, metavar="N", help="default: %(default)s")


def _extract_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--as-of", type=day, metavar="DATE", help="YYYY-MM-DD (default: today)")
    parser.add_argument(
        "--accept-shrink", action="store_true", help="accept every break with the last published source"
    )


def _night_options(parser: argparse.ArgumentParser) -> None:
    _extract_options(parser)
    parser.add_argument(
        "--model",
        metavar="NAME",
        help="publish this model for every target, or as in course=ease,major=popular",
    )
    parser.add_argument(
        "--retune", action="store_true", help="tune, train the rerankers and compare all models"
    )


def port(text: str) -> int:
    if not (text.isdecimal() and 0 < int(text) < 2**16):
        raise argparse.ArgumentTypeError(f'"{text}" is not a port from 1 to 65535')
    return int(text)


def day(text: str) -> date:
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f'"{text}" is not a date of the form YYYY-MM-DD') from None
