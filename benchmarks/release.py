"""Whole commands against release 0.1, on a university that its own generator writes.

NEXTTERM_RELEASE_PYTHON names the Python of a virtualenv in which that release is installed.
"""

import os
import shutil
import subprocess
from dataclasses import dataclass
from datetime import timedelta
from operator import itemgetter
from pathlib import Path

from benchmarks import dag
from benchmarks.bench import TODAY, Bench, log
from benchmarks.campus import SMALLEST, Campus, first_night
from benchmarks.nights import COURSES, STUDENTS, label
from benchmarks.rows import Row, lower, race, require
from pipeline.memory import reuse_freed_memory
from pipeline.runs.events import Registered
from pipeline.runs.run import published_run
from pipeline.runs.workspace import Workspace
from pipeline.settings import load

VARIABLE = "NEXTTERM_RELEASE_PYTHON"
PEER = "release 0.1"
LISTED_STUDENTS = 5000


def release_python() -> Path:
    python = Path(os.environ.get(VARIABLE, ""))
    require(python.is_file(), f"Set {VARIABLE} to the Python that has the earlier release.")
    return python


def run_in_release(script: str, *arguments: object, folder: Path | None = None) -> float:
    """The seconds that a script of isolated/ prints."""
    # With -I, that Python finds its own package `pipeline`, and never this checkout's.
    words = [release_python(), "-I", Path(__file__).parent / "isolated" / script, *arguments]
    done = subprocess.run(list(map(str, words)), capture_output=True, text=True, cwd=folder)
    require(not done.returncode, f"The earlier release failed:\n{done.stderr[-2000:]}")
    return float(done.stdout)


@dataclass(frozen=True)
class Pair:
    """One university, in a work folder of each release."""

    ours: Campus
    theirs: Campus
    data: str

    @classmethod
    def generated(cls, bench: Bench, students: int, courses: int) -> Pair:
        if bench.quick:
            students, courses = SMALLEST
        program = release_python().with_name("nextterm")
        # A tiny night on each side compiles its kernels.
        first_night(bench, *SMALLEST)
        Campus(bench.folder(), program).command("demo", "--students", SMALLEST[0], "--courses", SMALLEST[1])
        theirs = Campus(bench.folder(), program)
        theirs.command(
            "demo", "--generate-only", "--students", students, "--courses", courses, "--as-of", TODAY
        )
        ours = Campus(shutil.copytree(theirs.workdir, bench.folder(), dirs_exist_ok=True))
        return cls(ours, theirs, label(students, courses))

    def row(self, name: str, command: str, day: int = 0) -> Row:
        words = [command, "--as-of", TODAY + timedelta(day), "--workers", 2]
        our_seconds, peak_gb, _ = self.ours.command(*words, weigh=True)
        their_seconds, their_gb, _ = self.theirs.command(*words, weigh=True)
        notes: Row = {
            "peak_gb": peak_gb,
            "peer_peak_gb": their_gb,
            "stages": self.ours.stages() if command == "run" else {},
        }
        row = lower(name, our_seconds, their_seconds, PEER, data=self.data, **notes)
        log.info("%s", row)
        return row


def against_release(bench: Bench) -> list[Row]:
    pair = Pair.generated(bench, STUDENTS, COURSES)
    # It is short, so one run would be mostly noise.
    _, validate, _ = sorted(
        (pair.row("release_validate", "validate") for _ in range(3)), key=itemgetter("ratio")
    )
    first = pair.row("release_first_night", "run")
    lists = _lists(pair)
    pair.ours.change_one_percent()
    pair.theirs.change_one_percent()
    changed = pair.row("release_changed_night", "run", day=1)

    pair.ours.take_seats()
    cost = pair.ours.night(day=1, command="refresh")
    peer = f"15% of the first night of {PEER}"
    refresh = lower("refresh", cost.seconds, 0.15 * first["peer"], peer, data=pair.data, stages=cost.stages)
    return [validate, first, lists, changed, refresh]


def release_courses(bench: Bench) -> list[Row]:
    return [Pair.generated(bench, STUDENTS, 10 * COURSES).row("release_courses", "run")]


def release_dates(bench: Bench) -> list[Row]:
    """A smaller university with dates in place of terms, whose changes include a day's new rows."""
    pair = Pair.generated(bench, students=10_000, courses=1000)
    for campus in (pair.ours, pair.theirs):
        campus.drop_terms()
    first = pair.row("release_dates_first_night", "run")
    for campus in (pair.ours, pair.theirs):
        campus.change_one_percent()
        campus.add_a_day()
    return [first, pair.row("release_dates_changed_night", "run", day=1)]


def release_dag(bench: Bench) -> list[Row]:
    """What Airflow adds to each release's own demo."""
    [ours] = dag.run(bench.data)
    [theirs] = dag.run(bench.data, release_python().with_name("nextterm"))
    notes = {"data": "demo", "dag_seconds": ours["ours"], "peer_dag_seconds": theirs["ours"]}
    return [lower("release_dag", ours["added_seconds"], theirs["added_seconds"], PEER, **notes)]


def _lists(pair: Pair) -> Row:
    """The champion's course lists with their reasons. Ours has the spare candidates that schedules need."""
    run = published_run(Workspace(load(workdir=str(pair.ours.workdir))))
    assert run
    model = run.model(run.need(Registered).champions["course"]).load()
    everyone = run.dataset().data.students
    batch = everyone[0 : min(LISTED_STUDENTS, len(everyone))]
    reuse_freed_memory()
    seconds, _ = race({"ours": lambda: model.recommend(batch)}, 3)
    theirs = run_in_release("release_lists.py", pair.theirs.workdir, len(batch))
    return lower("release_lists", seconds["ours"], theirs, PEER, data=pair.data, students=len(batch))
