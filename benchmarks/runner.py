"""Choosing rows, running them in turn, and reporting."""

import argparse
import gc
import json
import logging
import os
import platform
import sys
import tempfile
import time
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

from benchmarks.rows import Row, Unmeasurable
from pipeline.errors import NexttermError, suggest

log = logging.getLogger("benchmarks")

GROUPS = {
    "speed": {
        "walks": "speed.walks",
        "embedding": "speed.embedding",
        "transe": "speed.transe",
        "similarity": "speed.neighbours",
        "scoring": "speed.neighbours",
        "metrics": "speed.metrics",
        "papers_end_to_end": "speed.end_to_end",
    },
    "two_stage": {"two_stage": "speed.two_stage"},
    "quality": {
        "next_xuetangx": "quality.blend",
        "next_sasrec": "quality.blend",
        "next_canvas": "quality.blend",
        "next_coco": "quality.blend",
        "kfold_blend": "quality.blend",
        "new_courses": "quality.cold_start",
        "new_courses_coco": "quality.cold_start",
        "new_courses_text": "quality.cold_start",
        "mixed_courses": "quality.cold_start",
        "small_colleges": "quality.small",
        "new_students": "quality.cold_start",
        "kfold_fkgcf": "quality.methods",
        "kfold_when": "quality.methods",
        "ratings_when": "quality.methods",
        "blend_parts": "quality.blend",
    },
    "papers": dict.fromkeys(
        ("papers_electives", "papers_xuetangx", "papers_yelp", "papers_activities"), "papers.contest"
    )
    | {"papers_vectors": "papers.vectors"},
    "nights": dict.fromkeys(
        (
            "night_first",
            "night_degrees",
            "night_later",
            "night_workers",
            "night_students",
            "night_courses",
            "night_xuetangx",
            "night_review",
        ),
        "nights",
    ),
    "eligibility": {"eligibility": "eligibility"},
    "degrees": {
        "degree_audit": "degrees.audits",
        "degree_plans": "degrees.plans",
        "degree_scale": "degrees.scale",
    },
    "seats": {
        "seats_umass": "seats.umass",
        "seats_large": "seats.large",
        "seats_night": "seats.night",
        "demand_forecast": "seats.demand",
    },
    "release": dict.fromkeys(
        ("against_release", "release_courses", "release_dates", "release_dag"), "release"
    ),
    "interfaces": {"interfaces": "interfaces"},
    "extract": {"extract": "extract", "readers": "readers", "history_check": "history"},
    "dag": {"dag": "dag"},
}
"""By group and name, the module whose function of that name takes a `Bench` and returns rows."""
MODULES = {name: module for group in GROUPS.values() for name, module in group.items()}
STANDALONE = ("extract", "dag")
"""Their modules have `run(data)` instead."""


def main(arguments: Sequence[str] | None = None) -> int:
    parser = _parser()
    options = parser.parse_args(arguments)
    known = [*GROUPS, *MODULES]
    for name in set(options.only) - set(known):
        parser.error(f'There is no benchmark "{name}". {suggest(name, known)}')
    if not options.data.is_dir():
        parser.error(f"--data {options.data} is not a folder.")
    if not options.json.absolute().parent.is_dir() or options.json.is_dir():
        parser.error(f"--json {options.json} must name a file in a folder that exists.")
    progress = logging.StreamHandler()
    progress.addFilter(logging.Filter(log.name))
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%X", handlers=[progress])
    log.setLevel(logging.INFO)
    rows, failed = _run(chosen(options.only), options.data.absolute(), options.json, options.quick)
    print(table(rows))
    for name, cause in failed.items():
        print(f"FAILED {name}: {cause}", file=sys.stderr)
    return 1 if failed else 0


def chosen(only: Sequence[str]) -> list[str]:
    """In the order of `GROUPS`, which puts a row after those whose figures it reuses."""
    wanted = {name for given in only or ["speed"] for name in GROUPS.get(given, [given])}
    return [name for name in MODULES if name in wanted]


def table(rows: list[Row]) -> str:
    lines = [["name", "data", "ours", "peer", "unit", "ratio", "target", "", "against"]]
    for row in rows:
        for data, part in row.get("sets", {row.get("data", ""): row}).items():
            target = part.get("target")
            figures = [f"{part['ours']:.4g}", f"{part['peer']:.4g}", part.get("unit", "")]
            verdict = [f"{target:g}", "met" if part["ratio"] >= target else "SHORT"] if target else ["", ""]
            lines.append([row["name"], data, *figures, f"{part['ratio']:.3f}", *verdict, part["peer_name"]])
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths, strict=True)).rstrip() for line in lines)


def _parser() -> argparse.ArgumentParser:
    names = "\n".join(f"  {group}: {', '.join(rows)}" for group, rows in GROUPS.items())
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks",
        description="Measure nextterm against its peers. A ratio above 1 means that nextterm is ahead.",
        epilog=f"groups and their rows:\n{names}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("--data", type=Path, required=True, metavar="DIR", help="the folder of the data sets")
    add("--only", action="append", default=[], metavar="NAME", help="a group or a row (default: speed)")
    add("--json", type=Path, required=True, metavar="FILE", help="written after each row")
    add("--quick", action="store_true", help="tiny inputs: shows that rows run, and measures nothing")
    return parser


def _run(names: list[str], data: Path, file: Path, quick: bool) -> tuple[list[Row], dict[str, str]]:
    """A row that fails is left out of the file, and the others still run."""
    from benchmarks.bench import Bench
    from pipeline.parallel import limit_blas

    rows: list[Row] = []
    failed = {}
    gc.set_threshold(200_000, 50, 100)  # As the command does, and here for the peers too.
    with tempfile.TemporaryDirectory(prefix="nextterm-benchmarks-") as scratch:
        os.environ.setdefault("PYSTOW_HOME", scratch)
        bench = Bench(data, Path(scratch), quick)
        for name in names:
            log.info("Running %s.", name)
            started = time.perf_counter()
            try:
                module = import_module(f"benchmarks.{MODULES[name]}")
                limit_blas()
                found = module.run(data) if name in STANDALONE else getattr(module, name)(bench)
                found = [_unrecorded(row) if quick and name not in STANDALONE else row for row in found]
                rows += [row | {"hardware": _hardware()} for row in found]
                log.info("%s took %.0f s.\n%s", name, time.perf_counter() - started, table(found))
            except ModuleNotFoundError as error:
                pins = Path(__file__).with_name("requirements.txt")
                failed[name] = f"{error}. Install the peers: {sys.executable} -m pip install -r {pins}"
            except (Unmeasurable, NexttermError) as error:
                failed[name] = str(error)
            except Exception as error:
                log.exception("%s broke.", name)
                failed[name] = repr(error)
            if name in failed:
                log.error("%s failed: %s", name, failed[name])
            file.write_text(json.dumps(rows, indent=2) + "\n")
    return rows, failed


def _unrecorded(row: Row) -> Row:
    """A quick row must not pass for a measurement."""
    return {key: value for key, value in row.items() if key not in ("target", "sets")} | {
        "data": "tiny input"
    }


def _hardware() -> str:
    about = Path("/proc/cpuinfo")
    lines = about.read_text().splitlines() if about.exists() else []
    models = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 1e9
    return f"{next(models, platform.machine())}, {os.cpu_count()} cores, {memory:.0f} GB"
