"""Forty nights of ordinary change and random faults, judged after every step by the true source.

Set NEXTTERM_SIMULATION_SEED for another run of luck. A failure shows the steps that led to it.
"""

import json
import os
import shutil
from collections import Counter
from datetime import date, timedelta
from random import Random

import pytest

from tests.campus.damages import DAMAGES, damaged
from tests.campus.destinations import current_run_id, files_that_name, read_database, read_run
from tests.campus.kills import killed_command
from tests.campus.registrar import Registrar, export
from tests.checker import Checker
from tests.commands import outcome_of
from tests.tiny import CHEAP

TOP_N = 5
# Spells of nights in a row, around grading and around the close of registration for spring and for fall.
SPELLS = {
    date(2024, 12, 12): 9,
    date(2025, 1, 10): 8,
    date(2025, 3, 3): 3,
    date(2025, 5, 10): 6,
    date(2025, 6, 1): 2,
    date(2025, 8, 5): 3,
    date(2025, 8, 20): 9,
}
DAYS = [first + timedelta(days=night) for first, nights in SPELLS.items() for night in range(nights)]


class Simulation:
    def __init__(self, root, seed):
        self.luck = Random(seed)
        self.registrar = Registrar(seed)
        self.root = root
        self.work = root / "work"
        self.bucket = root / "bucket"
        self.database = root / "warehouse" / "lists.db"
        self.database.parent.mkdir()
        publish = {"object_storage": str(self.bucket), "sql": f"sqlite:///{self.database}", "keep_runs": 3}
        settings = {
            "source": "export",
            "workdir": "work",
            "top_n": TOP_N,
            "models": CHEAP,
            "publish": publish,
        }
        (root / "nextterm.yaml").write_text(json.dumps(settings | {"workers": 1}))

        self.day = None
        self.must_train = True
        self.rows = None
        self.truth = {}  # A checker for each as-of date.
        self.excused = {}  # For each as-of date, the students whose rows may have been erased.
        self.leaving = set()  # They have asked to be left out.
        self.gone = set()  # And the command that sees to it has finished.
        self.forgotten = set()
        self.damaged_files = set()
        self.judged = set()
        self.happened = Counter()

    def arguments(self, name, *more):
        night = ["--as-of", self.day] if name in ("run", "refresh") else []
        model = ["--model", "popular"] if name == "run" else []
        return [name, *more, *night, *model, "--config", self.root / "nextterm.yaml"]

    def command(self, name, *more, allowed=(0,)):
        status, _, log = outcome_of(*self.arguments(name, *more))
        print(f"  {name} {' '.join(more)}: exit {status}", log.splitlines()[-1] if status else "")
        assert status in allowed, log
        self.happened[name, status] += 1
        if status == 0 and name in ("run", "refresh"):
            self.gone |= self.leaving
        self.judge()
        return status

    def kill(self, name, *more):
        """Whether the command was cut short."""
        place = self.luck.choice(["journal", "tables", "bucket"] + ["store"] * (name == "run"))
        step = self.luck.randint(1, 12) if name == "run" else 1
        was_killed = killed_command(self.arguments(name, *more), place, step)
        print(
            f"  {name} {' '.join(more)}: {'killed' if was_killed else 'ended before'} file {step} of {place}"
        )
        self.happened["killed"] += was_killed
        self.judge()
        return was_killed

    def begin(self, day):
        print(day)
        self.day = day
        self.learn(self.registrar.live_through(day))
        self.excused[str(day)] = set(self.leaving)

    def learn(self, rows):
        self.rows = rows
        self.truth[str(self.day)] = Checker(rows, self.day)
        export(rows, self.root / "export", self.day)

    def ordinary_night(self):
        """It is never stopped, and every destination ends up with it."""
        # Most nights only refresh, which takes half the time and makes the same checks.
        self.command("run" if self.must_train or self.luck.random() < 0.2 else "refresh")
        self.must_train = False
        manifest, _ = read_database(self.database)
        assert manifest["as_of"] == str(self.day)
        assert current_run_id(self.work / "tables") == current_run_id(self.bucket) == manifest["run_id"]
        assert "course_recommendations" in manifest["rows"]

    def listed_student(self):
        _, tables = read_database(self.database)
        listed = {row["student_id"] for row in tables["course_recommendations"]}
        return self.luck.choice(sorted(listed & self.truth[str(self.day)].owed - self.leaving))

    def leave(self, student):
        self.leaving.add(student)
        for excused in self.excused.values():
            excused.add(student)

    # The faults.

    def damage_the_export(self, damage=None):
        """The night stops, or the damage does no harm."""
        damage = damage or self.luck.choice(DAMAGES)
        print(" ", damage[0].__name__, *damage[1:])
        export(damaged(self.rows, damage, self.luck), self.root / "export", self.day)
        status = self.command(
            "run" if self.must_train else self.luck.choice(["run", "refresh"]), allowed=(0, 2)
        )
        export(self.rows, self.root / "export", self.day)
        return status

    def damage_stored_files(self):
        files = sorted(file for file in (self.work / "store").rglob("*") if file.is_file())
        for file in self.luck.sample(files, len(files) // 4):
            self.truncate(file)
        self.must_train = True
        print("  a quarter of the store's files are cut short")

    def lose_the_store(self):
        shutil.rmtree(self.work / "store", ignore_errors=True)
        self.must_train = True
        print("  the store is deleted")

    def damage_an_old_run(self):
        """It may stop a rollback, but must not become current."""
        current = current_run_id(self.work / "tables")
        older = sorted(run for run in self.run_folders(self.work / "tables") if run.name != current)
        if older:
            self.truncate(older[-1] / "course_recommendations.parquet")
            print(f"  {older[-1].name} is cut short")
            self.command("rollback", older[-1].name, allowed=(2,))

    def truncate(self, file):
        os.truncate(file, file.stat().st_size // 2)
        self.damaged_files.add(file)

    def kill_a_night(self):
        self.kill("run")

    def roll_back(self):
        # The run before may be damaged, or there may be none.
        self.command("rollback", allowed=(0, 2))

    def kill_a_rollback(self):
        # Two good runs first, so that there is a sound one to go back to.
        self.ordinary_night()
        self.ordinary_night()
        if self.kill("rollback") and self.luck.random() < 0.5:
            self.command("rollback")

    def opt_out_and_roll_back(self):
        student = self.listed_student()
        print(f"  {student} opts out")
        self.registrar.opted_out.add(student)
        self.leave(student)
        self.learn(self.registrar.records(self.day))
        self.ordinary_night()
        self.roll_back()

    def forget(self, student=None):
        student = student or self.listed_student()
        self.leave(student)
        self.command("forget", student)
        self.gone.add(student)
        self.forgotten.add(student)
        self.judge()
        assert files_that_name([student], self.work) == []

    def kill_an_erasure(self):
        student = self.listed_student()
        self.leave(student)
        self.kill("forget", student)
        self.forget(student)

    def undo_an_erasure(self):
        if not self.forgotten:
            self.forget()
        student = self.forgotten.pop()
        self.leaving.remove(student)
        self.gone.remove(student)
        self.command("forget", "--undo", student)

    # The judgement.

    def run_folders(self, root):
        return [manifest.parent for manifest in sorted(root.glob("runs/[!.]*/manifest.json"))]

    def judge(self):
        """Every kept run of every destination, and not the current ones alone."""
        for root in (self.work / "tables", self.bucket):
            current = root / "runs" / current_run_id(root)
            assert not any(file.parent == current for file in self.damaged_files)
            assert current in self.run_folders(root)
            for folder in self.run_folders(root):
                if not any(file.parent == folder for file in self.damaged_files):
                    self.judge_run(*read_run(folder), where=folder)
        self.judge_run(*read_database(self.database), where=self.database)
        if self.gone:
            for root in (self.work / "tables", self.bucket, self.database.parent):
                assert files_that_name(self.gone, root) == []

    def judge_run(self, manifest, tables, where):
        content = hash(repr(tables))
        if content in self.judged:
            return
        self.judged.add(content)
        assert {row["run_id"] for rows in tables.values() for row in rows} == {manifest["run_id"]}, where
        as_of = manifest["as_of"]
        faults = self.truth[as_of].night_faults(tables, TOP_N)
        faults = [fault for fault in faults if fault[0] not in self.excused[as_of]]
        assert not faults, f"{len(faults)} faults in {where}, such as {faults[:5]}"


FAULTS = {
    Simulation.damage_the_export: 10,
    Simulation.damage_stored_files: 3,
    Simulation.lose_the_store: 1,
    Simulation.damage_an_old_run: 2,
    Simulation.kill_a_night: 4,
    Simulation.roll_back: 3,
    Simulation.kill_a_rollback: 1,
    Simulation.opt_out_and_roll_back: 2,
    Simulation.forget: 2,
    Simulation.kill_an_erasure: 2,
    Simulation.undo_an_erasure: 1,
}


@pytest.mark.ops
def test_forty_nights_publish_no_wrong_or_private_row(tmp_path):
    simulation = Simulation(tmp_path, int(os.environ.get("NEXTTERM_SIMULATION_SEED", "0")))
    # Some nights have several faults and some have none. The first two are quiet.
    faults_on = {day: [] for day in DAYS}
    for fault in Counter(FAULTS).elements():
        faults_on[simulation.luck.choice(DAYS[2:])].append(fault)

    for day, faults in faults_on.items():
        simulation.begin(day)
        for fault in simulation.luck.sample(faults, len(faults)):
            fault(simulation)
        simulation.ordinary_night()

    assert len(simulation.truth) == 40
    assert len({checker.term for checker in simulation.truth.values()}) == 3
    assert (
        simulation.happened["killed"] and simulation.happened["rollback", 0] and simulation.happened["run", 2]
    )


@pytest.mark.ops
def test_every_kind_of_damaged_export_is_refused_or_harmless(tmp_path):
    simulation = Simulation(tmp_path, seed=0)
    simulation.begin(date(2025, 3, 3))
    simulation.ordinary_night()
    for damage in DAMAGES:
        if simulation.damage_the_export(damage) == 0:
            simulation.ordinary_night()
