"""Whole commands against release 0.1, on a university that its own generator writes.

NEXTTERM_RELEASE_PYTHON names the Python of a virtualenv in which that release is installed.
"""

import os
import shutil
from datetime import timedelta
from pathlib import Path

from benchmarks.bench import TODAY, Bench
from benchmarks.campus import SMALLEST, Campus, first_night
from benchmarks.nights import COURSES, STUDENTS, label
from benchmarks.rows import Row, lower, require

VARIABLE = "NEXTTERM_RELEASE_PYTHON"
PEER = "release 0.1"


def release_python() -> Path:
    python = Path(os.environ.get(VARIABLE, ""))
    require(python.is_file(), f"Set {VARIABLE} to the Python that has the earlier release.")
    return python


def against_release(bench: Bench) -> list[Row]:
    students, courses = SMALLEST if bench.quick else (STUDENTS, COURSES)
    program = release_python().with_name("nextterm")
    # A tiny night on each side compiles its kernels.
    first_night(bench, *SMALLEST)
    Campus(bench.folder(), program).command("demo", "--students", SMALLEST[0], "--courses", SMALLEST[1])
    theirs = Campus(bench.folder(), program)
    theirs.command("demo", "--generate-only", "--students", students, "--courses", courses, "--as-of", TODAY)
    ours = Campus(shutil.copytree(theirs.workdir, bench.folder(), dirs_exist_ok=True))

    def both(name: str, command: str, day: int = 0) -> Row:
        words = [command, "--as-of", TODAY + timedelta(day), "--workers", 2]
        our_seconds, peak_gb, _ = ours.command(*words, weigh=True)
        their_seconds, their_gb, _ = theirs.command(*words, weigh=True)
        notes: Row = {
            "peak_gb": peak_gb,
            "peer_peak_gb": their_gb,
            "stages": ours.stages() if command == "run" else {},
        }
        return lower(name, our_seconds, their_seconds, PEER, data=label(students, courses), **notes)

    rows = [both("release_validate", "validate"), both("release_first_night", "run")]
    ours.change_one_percent()
    theirs.change_one_percent()
    rows.append(both("release_changed_night", "run", day=1))
    ours.take_seats()
    refresh = ours.night(day=1, command="refresh")
    limit = 0.15 * rows[1]["peer"]
    peer = f"15% of the first night of {PEER}"
    return [
        *rows,
        lower("refresh", refresh.seconds, limit, peer, data=rows[1]["data"], stages=refresh.stages),
    ]
