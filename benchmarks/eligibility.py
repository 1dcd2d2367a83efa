"""What eligibility costs for 60,000 students, against an earlier release that applied fewer rules.

NEXTTERM_RELEASE_PYTHON names the Python of a virtualenv in which release 0.1 is installed.
"""

from datetime import datetime, time
from pathlib import Path

import pyarrow.parquet as pq

from benchmarks.bench import COURSES, DEFAULTS, QUICK_COURSES, QUICK_STUDENTS, SEED, TODAY, Bench
from benchmarks.release import run_in_release
from benchmarks.rows import Row, lower, race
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
    release_seconds = _time_release(tables, str(encoded.term), repeats, bench.folder())
    return [lower("eligibility", seconds["ours"], release_seconds, "the earlier release")]


def _time_release(tables: Tables, term: str, repeats: int, folder: Path) -> float:
    for name, table in tables.items():
        pq.write_table(table, folder / f"{name}.parquet")
    return run_in_release("release_eligibility.py", TODAY, term, repeats, folder=folder)
