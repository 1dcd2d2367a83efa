"""An adviser with the raw tables and the documented rules. It shares no code with the pipeline."""

import sqlite3
from collections import defaultdict
from contextlib import closing
from datetime import date

from tests.nights import AS_OF

LETTERS = {"A+": 98, "A": 95, "A-": 91, "B+": 88, "B": 85, "B-": 81, "C+": 78, "C": 75, "C-": 71}
LETTERS |= {"D+": 68, "D": 65, "D-": 61, "F": 0}
WORDS = {"P": "passed", "S": "passed", "CR": "passed", "NP": "failed", "U": "failed", "NC": "failed"}
WORDS |= {"W": "withdrawn", "I": "pending", "IP": "pending", "AU": None}
CATALOGUES = {"course": "courses", "activity": "activities", "major": "majors"}
INTERACTIONS = {"course": "enrollments", "activity": "participations", "major": "major_preferences"}
SMALLEST_GROUP = 10
READERS = {
    "start_date": date.fromisoformat,
    "enrolled_at": date.fromisoformat,
    "joined_at": date.fromisoformat,
}
READERS |= dict.fromkeys(("active", "opt_out", "repeatable", "concurrent"), bool)


def mark_of(grade):
    return None if grade is None or grade in WORDS else float(LETTERS.get(grade, grade))


class Checker:
    """For sources that have their catalogue tables and a `students` table."""

    def __init__(self, rows, as_of, term, blocked=()):
        self.rows = rows = defaultdict(list, rows)
        self.as_of, self.term, self.blocked = as_of, term, set(blocked)
        self.starts = {row["term_id"]: row["start_date"] for row in rows["terms"]}
        self.students = {row["student_id"]: row for row in rows["students"] if not row.get("opt_out")}
        self.items = {
            target: {row[f"{target}_id"]: row for row in rows[table]} for target, table in CATALOGUES.items()
        }
        self.attempts = {target: defaultdict(list) for target in INTERACTIONS}
        self.choosers = {target: defaultdict(dict) for target in INTERACTIONS}
        for target, table in INTERACTIONS.items():
            for row in rows[table]:
                student, item, outcome = row["student_id"], row[f"{target}_id"], self.outcome(row)
                if outcome and student in self.students:
                    self.attempts[target][student].append((item, outcome, mark_of(row.get("grade"))))
                    if outcome in ("passed", "pending", "failed"):
                        start = self.starts.get(row.get("term_id"), date.min)
                        self.choosers[target][item].setdefault(student, []).append(start)
        self.same = {course: {course} for course in self.items["course"]}
        for row in rows["equivalences"]:
            family = self.same[row["course_id"]] | self.same[row["same_as_course_id"]]
            self.same |= dict.fromkeys(family, family)
        self.groups = defaultdict(lambda: defaultdict(list))
        for line, row in enumerate(rows["prerequisites"]):
            self.groups[row["course_id"]][row.get("group") or line].append(row)
        self.open = {target: self.open_items(target) for target in CATALOGUES}

    def outcome(self, row):
        status, grade, start = row.get("status"), row.get("grade"), self.starts.get(row.get("term_id"))
        if status == "dropped" or (row.get("enrolled_at") or row.get("joined_at") or date.min) > self.as_of:
            return None
        if start and start > self.as_of:
            if status in ("withdrawn", "waitlisted"):
                return "waitlisted" if status == "waitlisted" else None
            target = self.starts[self.term]
            return "pending" if start < target else "alongside" if start == target else "booked"
        if status in ("waitlisted", "withdrawn"):
            return "withdrawn" if status == "withdrawn" else None
        over = start and any(start < later <= self.as_of for later in self.starts.values())
        if status in ("in_progress", "registered") and not (over and grade):
            return "alongside" if status == "registered" and not start else "pending"
        if grade in WORDS:
            return WORDS[grade]
        return "passed" if grade is None or mark_of(grade) >= 60 else "failed"

    def open_items(self, target):
        items = {item for item, row in self.items[target].items() if row.get("active") is not False}
        if target == "course" and self.rows["offerings"]:
            items &= {
                row["course_id"]
                for row in self.rows["offerings"]
                if row["term_id"] == self.term and (row.get("seats_left") is None or row["seats_left"] > 0)
            }
        return items - self.blocked

    def eligible(self, student, target):
        """Each item that the student may be offered, and whether that is conditional."""
        attempts = self.attempts[target][student]
        held = {item for item, outcome, _ in attempts if outcome not in ("failed", "withdrawn")}
        if target != "course":
            declared = {self.students[student].get("major_id")} if target == "major" else set()
            return dict.fromkeys(self.open[target] - held - declared, False)
        held = {same for course in held for same in self.same[course]}
        free = {c for c in self.open[target] if c not in held or self.items[target][c].get("repeatable")}
        free -= {
            same
            for course, outcome, _ in attempts
            if outcome in ("alongside", "waitlisted")
            for same in self.same[course]
        }
        certain = self.prepared(attempts, free, hopeful=False)
        return {course: course not in certain for course in self.prepared(attempts, free, hopeful=True)}

    def prepared(self, attempts, courses, hopeful):
        """The courses whose prerequisites are met; if `hopeful`, supposing that pending grades are good."""

        def met(rule):
            accepted = self.same[rule["required_course_id"]]
            for course, outcome, mark in attempts:
                if course not in accepted:
                    continue
                if outcome == "passed" and (mark is None or mark >= (mark_of(rule.get("min_grade")) or 0)):
                    return True
                if (outcome == "pending" and hopeful) or (outcome == "alongside" and rule.get("concurrent")):
                    return True
            return bool(rule.get("concurrent") and accepted & courses)

        while True:
            kept = {c for c in courses if all(any(map(met, group)) for group in self.groups[c].values())}
            if kept == courses:
                return kept
            courses = kept

    def list_faults(self, published, target, top_n):
        lists, faults = defaultdict(list), []
        for row in published:
            lists[row["student_id"]].append(row)
        owed = {student for student, row in self.students.items() if row.get("active") is not False}
        faults += [(student, "is owed no list") for student in lists.keys() - owed]
        for student in sorted(owed):
            rows, eligible = lists[student], self.eligible(student, target)
            items = [row[f"{target}_id"] for row in rows]
            if not len(rows) == len(set(items)) == min(top_n, len(eligible)):
                faults.append((student, f"has {items} of {sorted(eligible)}"))
            if [row["rank"] for row in rows] != list(range(1, len(rows) + 1)):
                faults.append((student, "has gaps in its ranks"))
            order = [(-row["score"], item) for row, item in zip(rows, items, strict=True)]
            if order != sorted(order):
                faults.append((student, "is not in order of score and ID"))
            for row, item in zip(rows, items, strict=True):
                if item not in eligible:
                    faults.append((student, f"may not take {item}"))
                elif row["conditional"] != eligible[item]:
                    faults.append((student, f"{item}: conditional should be {eligible[item]}"))
        return faults

    def reason_faults(self, published, target):
        return [row for row in published if not self.reason_holds(row, target)]

    def reason_holds(self, row, target):
        student, item, named = row["student_id"], row[f"{target}_id"], row["because_of"]
        code, about = row["reason_code"], self.students[student]
        others = {who: when for who, when in self.choosers[target][item].items() if who != student}
        if code in ("available", "popular", "popular_in_program"):
            if code == "popular_in_program":
                program = about.get("program")
                others = [who for who in others if program and self.students[who].get("program") == program]
            return named is None and (code == "available" or len(others) >= SMALLEST_GROUP)
        sources = {"counts_toward_major": ["major"], "related_choice": CATALOGUES.keys() - {target}}
        source = next((name for name in sources.get(code, [target]) if named in self.items[name]), None)
        if source is None or (self.items[source][named].get("title") or named) not in row["reason"]:
            return False
        if code == "counts_toward_major":
            return named == about.get("major_id") and item in self.values("requirements", "major", named)
        if code == "retake":
            outcomes = {outcome for course, outcome, _ in self.attempts[target][student] if course == item}
            return named == item and bool(outcomes) and outcomes <= {"failed", "withdrawn"}
        theirs = self.choosers[source][named]
        if student not in theirs or (source, named) == (target, item):
            return False
        if code in ("taken_together", "related_choice"):
            return len(others.keys() & theirs.keys()) >= SMALLEST_GROUP
        if code == "taken_after":
            after = [who for who in others if who in theirs and max(others[who]) > min(theirs[who])]
            return len(after) >= SMALLEST_GROUP
        return bool(self.facts(code, target, item) & self.facts(code, target, named))

    def values(self, table, target, item, column="course_id"):
        return {row[column] for row in self.rows[table] if row[f"{target}_id"] == item}

    def facts(self, code, target, item):
        row = self.items[target][item]
        if code == "same_instructor":
            return self.values("course_instructors", "course", item, "instructor_id")
        if code == "same_subject":
            return {row.get("subject") or row.get("category")} - {None}
        if code == "same_department":
            return {row.get("department")} - {None}
        assert code == "similar_content"
        words = f"{row.get('title') or ''} {row.get('description') or ''}".lower().split()
        tags = [tag for tag in self.rows["course_tags"] if target == "course" and tag["course_id"] == item]
        required = self.values("requirements", "major", item) if target == "major" else set()
        return (
            {word[:5] for word in words if len(word) > 3}
            | {(t["relation"], t["value"]) for t in tags}
            | required
        )


def coming_term(rows, as_of):
    return min((row["start_date"], row["term_id"]) for row in rows["terms"] if row["start_date"] > as_of)[1]


def demo_checker(demo_night):
    def typed(row):
        return {
            name: READERS.get(name, lambda cell: cell)(cell)
            for name, cell in dict(row).items()
            if cell is not None
        }

    with closing(sqlite3.connect(f"{(demo_night / 'sis.db').as_uri()}?mode=ro", uri=True)) as database:
        database.row_factory = sqlite3.Row
        names = [
            row["name"] for row in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")
        ]
        rows = {name: [typed(row) for row in database.execute(f'SELECT * FROM "{name}"')] for name in names}
    as_of = date.fromisoformat(AS_OF)
    return Checker(rows, as_of, coming_term(rows, as_of))
