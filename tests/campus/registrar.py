"""The true records of a tiny university as its days go by."""

import os
import shutil
from datetime import date, datetime, time
from random import Random

from pipeline.demo import generate
from tests.checker import Checker, rows_of
from tests.worlds import write_csv

# Each further target would repeat the same work.
LEFT_OUT = ("participations", "activities", "major_preferences")
GRADING_DAYS = 4
# On these days, those who have left go from every table, and then from `students` alone.
PURGED_ON = date(2025, 1, 16)
STRUCK_OFF_ON = date(2025, 8, 26)


def key_of(enrollment):
    return enrollment["student_id"], enrollment["course_id"], enrollment["term_id"]


class Registrar:
    """The demo university, with the small changes of every day laid over it."""

    def __init__(self, seed):
        self.seed = seed
        self.luck = Random(seed)
        self.added = {}
        self.dropped = set()
        self.corrected = {}
        self.opted_out = set()
        self.purged = set()
        self.struck_off = set()

    def live_through(self, day):
        """The records at the end of the day."""
        checker = Checker(self.records(day), day)
        rows = checker.rows
        for student in self.luck.sample(sorted(checker.owed), 4):
            for course in sorted(checker.eligible(student, "course"))[:1]:
                row = {"student_id": student, "course_id": course, "term_id": checker.term}
                self.added[key_of(row)] = row
        unfinished = [row for row in rows["enrollments"] if row["status"] in ("registered", "in_progress")]
        self.dropped |= set(map(key_of, self.luck.sample(unfinished, 2)))
        graded = [row for row in rows["enrollments"] if row["status"] == "completed"]
        for row in self.luck.sample(graded, self.luck.randint(0, 3)):
            self.corrected[key_of(row)] = self.luck.choice("ABCDF")

        left = {row["student_id"] for row in rows["students"] if not row["active"]}
        if day == PURGED_ON:
            self.purged |= left
        if day == STRUCK_OFF_ON:
            self.struck_off |= left
        return self.records(day)

    def records(self, day):
        rows = {
            name: part
            for name, part in rows_of(generate(240, 40, self.seed, day)).items()
            if name not in LEFT_OUT
        }
        rows["overrides"] = [row for row in rows["overrides"] if row["target"] != "activity"]
        rows["students"] = [row for row in rows["students"] if row["student_id"] not in self.struck_off]
        for row in rows["students"]:
            row["opt_out"] |= row["student_id"] in self.opted_out
        self.change_enrollments(rows, day)
        return {
            name: [row for row in part if row.get("student_id") not in self.purged]
            for name, part in rows.items()
        }

    def change_enrollments(self, rows, day):
        terms = {row["term_id"]: row for row in rows["terms"]}
        for row in rows["enrollments"]:
            days_since_end = (day - terms[row["term_id"]]["end_date"]).days
            # Each instructor takes their own time over the grades.
            is_late = days_since_end <= sum(row["course_id"].encode()) % GRADING_DAYS
            if key_of(row) in self.dropped:
                row.update(status="dropped", grade=None)
            elif row["status"] == "completed" and is_late:
                row.update(status="in_progress", grade=None)
            elif row["status"] == "completed":
                row["grade"] = self.corrected.get(key_of(row), row["grade"])

        # An added course that the student does not go on to take is dropped when registration closes.
        known = set(map(key_of, rows["enrollments"]))
        for key, row in self.added.items():
            if key not in known:
                is_kept = day < terms[row["term_id"]]["registration_ends"] and key not in self.dropped
                rows["enrollments"].append(row | {"status": "registered" if is_kept else "dropped"})


def export(rows, folder, day):
    """CSV files, dated as on that day, so that a night does not look back."""
    shutil.rmtree(folder, ignore_errors=True)
    write_csv(rows, folder)
    written = datetime.combine(day, time(1)).timestamp()
    for file in folder.iterdir():
        os.utime(file, (written, written))
