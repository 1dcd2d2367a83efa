"""A work folder that the real command runs in, timed and weighed from outside."""

import os
import re
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing, suppress
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

import psutil

from benchmarks.bench import SEED, TODAY, Bench, log
from benchmarks.rows import apart, require
from pipeline.cli.nights import DEMO_SETTINGS
from pipeline.demo import generate, write_sqlite
from pipeline.runs.events import Reviewed
from pipeline.runs.run import published_run
from pipeline.runs.workspace import Workspace
from pipeline.settings import FILE_NAME, load

NEXTTERM = Path(sys.executable).with_name("nextterm")
SMALLEST = 300, 40
CHANGES = """
UPDATE enrollments SET grade = CASE grade WHEN 'B' THEN 'C' ELSE 'B' END
  WHERE rowid IN (SELECT rowid FROM enrollments WHERE status = 'completed' AND rowid % 2 = 0
                  ORDER BY rowid * 2654435761 % 4294967296 LIMIT {half});
DELETE FROM enrollments
  WHERE rowid IN (SELECT rowid FROM enrollments WHERE rowid % 2 = 1
                  ORDER BY rowid * 2654435761 % 4294967296 LIMIT {half});
"""
DROP_TERMS = """
UPDATE enrollments SET term_id = NULL,
  enrolled_at = (SELECT start_date FROM terms WHERE terms.term_id = enrollments.term_id);
UPDATE participations SET term_id = NULL,
  joined_at = (SELECT start_date FROM terms WHERE terms.term_id = participations.term_id);
DELETE FROM enrollments WHERE enrolled_at > '{today}';
DROP TABLE offerings;
DROP TABLE terms;
"""
ADD_A_DAY = """
INSERT INTO enrollments (student_id, course_id, enrolled_at, status)
  SELECT student_id, (SELECT max(course_id) FROM courses),
    (SELECT date(max(enrolled_at), '+1 day') FROM enrollments), 'in_progress'
  FROM students WHERE active LIMIT 100;
"""


@dataclass(frozen=True)
class Cost:
    seconds: float
    peak_gb: float
    """Resident memory, summed over the command and its children."""
    stages: dict[str, float]
    rows: dict[str, int]


@dataclass(frozen=True)
class Campus:
    workdir: Path
    program: Path = NEXTTERM

    @classmethod
    def generated(cls, bench: Bench, students: int, courses: int) -> Campus:
        """A synthetic university in SQLite, with the demo's settings."""
        campus = cls(bench.folder())
        apart(_write, campus.workdir, students, courses)
        return campus

    def command(self, *arguments: object, weigh: bool = False) -> tuple[float, float, str]:
        """Seconds, peak GB if asked, and standard output."""
        # The caller's own source, destinations and MLflow must not receive a benchmark's nights.
        env = {
            name: value for name, value in os.environ.items() if not name.startswith(("NEXTTERM_", "MLFLOW_"))
        }
        words = [str(word) for word in (self.program, *arguments, "--workdir", self.workdir)]
        with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
            start = time.perf_counter()
            with subprocess.Popen(words, stdout=out, stderr=err, env=env) as process:
                peak = _watch(process) if weigh else 0
            seconds = time.perf_counter() - start
            out.seek(0)
            err.seek(0)
            require(not process.returncode, f"nextterm {arguments[0]} failed:\n{err.read()[-2000:]}")
            return seconds, peak / 1e9, out.read()

    def night(self, *options: object, day: int = 0, workers: int = 2, command: str = "run") -> Cost:
        as_of = TODAY + timedelta(day)
        seconds, peak, _ = self.command(command, "--as-of", as_of, "--workers", workers, *options, weigh=True)
        manifest = Workspace(load(workdir=str(self.workdir))).publisher.current()
        require(manifest and manifest.as_of == as_of, "The night published nothing.")
        assert manifest
        cost = Cost(seconds, peak, self.stages(), manifest.rows)
        log.info("%s", cost)
        return cost

    def stages(self) -> dict[str, float]:
        """The published run's seconds. Those of the review are part of the tables stage."""
        run = published_run(Workspace(load(workdir=str(self.workdir))))
        assert run
        return run.seconds() | {"review": run.need(Reviewed).seconds}

    def take_seats(self) -> None:
        """As an hour of registration would."""
        with closing(sqlite3.connect(self.workdir / "sis.db")) as database, database:
            database.execute("UPDATE offerings SET seats_left = max(seats_left - 3, 0)")

    def drop_terms(self) -> None:
        """Each row is dated by its term's first day."""
        self._execute(DROP_TERMS.format(today=TODAY))

    def add_a_day(self) -> None:
        self._execute(ADD_A_DAY)

    def _execute(self, script: str) -> None:
        with closing(sqlite3.connect(self.workdir / "sis.db")) as database:
            database.executescript(script)

    def change_one_percent(self) -> None:
        """Half of the changed enrolments get another grade, and half are removed."""
        with closing(sqlite3.connect(self.workdir / "sis.db")) as database:
            [rows] = database.execute("SELECT count(*) FROM enrollments").fetchone()
            database.executescript(CHANGES.format(half=round(rows / 200)))


def first_night(bench: Bench, students: int, courses: int, workers: int = 2) -> tuple[Campus, Cost]:
    """Run once in an invocation, however many rows ask. A tiny night before it compiles the kernels."""

    def run() -> tuple[Campus, Cost]:
        if (students, courses, workers) != (*SMALLEST, 2):
            tiny = first_night(bench, *SMALLEST)
            if bench.quick:
                return tiny
        campus = Campus.generated(bench, students, courses)
        return campus, campus.night(workers=workers)

    return bench.once(run, "night", students, courses, workers)


def demo_night(bench: Bench) -> tuple[Campus, Cost]:
    def run() -> tuple[Campus, Cost]:
        campus = Campus(bench.folder())
        return campus, campus.night(command="demo")

    compiled = first_night(bench, *SMALLEST)
    return compiled if bench.quick else bench.once(run, "demo")


def _write(workdir: Path, students: int, courses: int) -> None:
    write_sqlite(generate(students, courses, SEED, TODAY), workdir / "sis.db")
    (workdir / FILE_NAME).write_text(DEMO_SETTINGS)


def _watch(process: subprocess.Popen) -> int:
    """Wait for the process, and return the peak bytes of its family, sampled ten times a second."""
    root, peak = psutil.Process(process.pid), 0
    while True:
        with suppress(psutil.Error, OSError):
            family = [root, *root.children(recursive=True)]
            peak = max(peak, sum(member.memory_info().rss for member in family))
            # Linux's high-water mark for the command itself catches a spike between samples.
            if mark := re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{root.pid}/status").read_text()):
                peak = max(peak, int(mark[1]) * 1024)
        with suppress(subprocess.TimeoutExpired):
            process.wait(0.1)
            return peak
