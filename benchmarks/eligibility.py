"""What eligibility costs for 60,000 students, against an earlier release that applied fewer rules.

NEXTTERM_RELEASE_PYTHON names the Python of a virtualenv in which release 0.1 is installed.
"""

import subprocess
from datetime import datetime, time
from pathlib import Path

import pyarrow.parquet as pq

from benchmarks.bench import COURSES, DEFAULTS, QUICK_COURSES, QUICK_STUDENTS, SEED, TODAY, Bench
from benchmarks.release import release_python
from benchmarks.rows import Row, lower, race, require
from pipeline.academics.catalogue import build_catalogue
from pipeline.data.schema import Tables
from pipeline.data.snapshot import Snapshot
from pipeline.datasets.dataset import build_dataset
from pipeline.datasets.eligibility import term_eligibility
from pipeline.demo import generate
from pipeline.ranking.lists import blocks

STUDENTS = 60_000
REPEATS = 5


def eligibility(bench: Bench) -> list[Row]:
    python = str(release_python())
    size = (QUICK_STUDENTS, QUICK_COURSES) if bench.quick else (STUDENTS, COURSES)
    tables = Snapshot.of(generate(*size, SEED, TODAY)).tables
    catalogue = build_catalogue(tables, DEFAULTS.grades, economic_bands=False)
    encoded = build_dataset(tables, catalogue, TODAY, exported_at=datetime.combine(TODAY, time(12)))
    rules = term_eligibility(tables, encoded.dataset, "course", encoded.term, [])

    def judge_everyone() -> None:
        for _ in blocks(encoded.dataset.students, catalogue, rules):
            pass

    repeats = bench.repeats(REPEATS)
    seconds, _ = race({"ours": judge_everyone}, repeats)
    release_seconds = _time_release(python, tables, str(encoded.term), repeats, bench.folder())
    return [lower("eligibility", seconds["ours"], release_seconds, "the earlier release")]


def _time_release(python: str, tables: Tables, term: str, repeats: int, folder: Path) -> float:
    for name, table in tables.items():
        pq.write_table(table, folder / f"{name}.parquet")
    script = Path(__file__).parent / "isolated" / "release_eligibility.py"
    # With -I, that Python finds its own package `pipeline`, and never this checkout's.
    command = [python, "-I", str(script), str(TODAY), term, str(repeats)]
    done = subprocess.run(command, capture_output=True, text=True, cwd=folder)
    require(not done.returncode, f"The earlier release failed:\n{done.stderr[-2000:]}")
    return float(done.stdout)
