"""One source on one day: who is owed a list, and what may be in it."""

from collections import Counter, defaultdict
from datetime import date, timedelta
from functools import cached_property
from typing import NamedTuple

from tests.checker.calendar import YEAR, Calendar
from tests.checker.courses import UNDER_WAY, Applicant, CourseRules
from tests.checker.degrees import Degrees
from tests.checker.record import RecordReader
from tests.checker.schedules import Timetable

CATALOGUES = {"course": "courses", "activity": "activities", "major": "majors"}
INTERACTIONS = {"course": "enrollments", "activity": "participations", "major": "major_preferences"}
FINAL_LEVELS = {"sr", "senior", "final year"}
GRADUATE_LEVELS = {"gr", "graduate", "masters", "phd"}
UNDERGRADUATE_CAREERS = {"ug", "ugrd", "undergraduate"}
LONG_ABSENCE = timedelta(days=730)


class Pass(NamedTuple):
    course: str
    mark: float | None
    credits: float
    counts_as: set


def by_student(rows):
    grouped = defaultdict(list)
    for row in rows:
        grouped[row["student_id"]].append(row)
    return grouped


class Source:
    """For sources that have their catalogue tables and a `students` table."""

    def __init__(self, rows, as_of, term=None, blocked=(), exported_on=None):
        self.students = {row["student_id"]: row for row in rows["students"] if not row.get("opt_out")}
        self.rows = rows = defaultdict(list, rows)
        self.as_of = as_of
        self.calendar = Calendar(rows, as_of)
        self.term = term or self.calendar.target()
        self.term_start = self.calendar.starts.get(self.term, as_of)
        self.timetable = Timetable(rows["offerings"], self.term)
        self.items = {
            target: {row[f"{target}_id"]: row for row in rows[table]} for target, table in CATALOGUES.items()
        }
        self.rules = CourseRules(rows, self.items["course"])
        self.degrees = Degrees(rows)
        self.declarations = by_student(rows["declarations"])
        self.test_scores = by_student(rows["test_scores"])
        self.overrides = by_student(row for row in rows["overrides"] if (row.get("until") or as_of) >= as_of)

        reader = RecordReader(rows, self.calendar, self.term, exported_on or as_of)
        self.attempts = {target: defaultdict(list) for target in INTERACTIONS}
        for target, table in INTERACTIONS.items():
            for row in rows[table]:
                attempt = reader.attempt(row, target)
                if attempt:
                    self.attempts[target][row["student_id"]].append(attempt)

        self.unblocked = {
            target: {item for item, row in items.items() if row.get("active") is not False} - set(blocked)
            for target, items in self.items.items()
        }
        self.open = dict(self.unblocked)
        if rows["offerings"]:
            self.open["course"] = set(filter(self.timetable.has_room, self.unblocked["course"]))
        self.applicants = {}

    @cached_property
    def owed(self):
        """The students who get lists."""
        last_seen = {}
        for row in self.rows["enrollments"] + self.rows["participations"]:
            day = (
                self.calendar.starts.get(row.get("term_id")) or row.get("enrolled_at") or row.get("joined_at")
            )
            if day and row.get("status") != "transferred":
                last_seen[row["student_id"]] = max(day, last_seen.get(row["student_id"], day))
        latest = min(max(last_seen.values(), default=self.as_of), self.term_start)
        owed = set()
        for student, about in self.students.items():
            is_recent = latest - last_seen.get(student, latest) <= LONG_ABSENCE
            is_active = is_recent if about.get("active") is None else about["active"]
            if is_active and (about.get("graduates_on") or date.max) >= self.term_start:
                owed.add(student)
        return owed

    def declared(self, student):
        """Each of the student's majors and minors, with the catalogue year that they follow in it."""
        about = self.students[student]
        rows = [row for row in [about, *self.declarations[student]] if row.get("major_id")]
        return {row["major_id"]: row.get("catalog_year") or about.get("catalog_year") for row in rows}

    def overridden(self, student, action, target):
        return {
            row["item_id"]
            for row in self.overrides[student]
            if row["action"] == action and (row.get("target") or "course") == target
        }

    def applicant(self, student):
        if student not in self.applicants:
            scores = defaultdict(list)
            for row in self.test_scores[student]:
                scores[row["test_id"]].append(row["score"])
            overrides = {
                action: self.overridden(student, action, "course") for action in ("allow", "deny", "pin")
            }
            attempts = self.attempts["course"][student]
            about = self.students[student]
            self.applicants[student] = Applicant(
                self.rules, about, self.declared(student), attempts, scores, overrides
            )
        return self.applicants[student]

    def eligible(self, student, target):
        """Each item that the student may be offered, and whether that is conditional."""
        if target == "course":
            return self.applicant(student).eligible(self.open["course"], self.unblocked["course"])
        barred = {attempt.item for attempt in self.attempts[target][student]}
        barred |= self.overridden(student, "deny", target)
        if target == "major":
            if not self.may_choose_a_major(student):
                return {}
            barred |= self.declared(student).keys() | self.majors_of_other_careers
        return dict.fromkeys(self.open[target] - barred, False)

    def refusals(self, student, courses):
        """Why registration would refuse any of these courses, asked for together."""
        applicant = self.applicant(student)
        reasons = {course: applicant.refusal(course, courses) for course in courses}
        reasons |= dict.fromkeys(courses - self.open["course"], "not open")
        return {course: reason for course, reason in reasons.items() if reason}

    @cached_property
    def careers_with_majors(self):
        sizes = Counter(row["career"].lower() for row in self.students.values() if row.get("career"))
        return UNDERGRADUATE_CAREERS & sizes.keys() or {career for career, _ in sizes.most_common(1)}

    def is_in_other_career(self, student):
        about = self.students[student]
        if about.get("career"):
            return about["career"].lower() not in self.careers_with_majors
        return (about.get("level") or "").lower() in GRADUATE_LEVELS

    def may_choose_a_major(self, student):
        about = self.students[student]
        graduates_soon = (about.get("graduates_on") or date.max) <= self.term_start + YEAR
        is_final_year = (about.get("level") or "").lower() in FINAL_LEVELS
        return not (graduates_soon or is_final_year or self.is_in_other_career(student))

    @cached_property
    def majors_of_other_careers(self):
        majors = {True: set(), False: set()}
        for student in self.students:
            majors[self.is_in_other_career(student)] |= self.declared(student).keys()
        return majors[True] - majors[False]

    def has_completed(self, student, major, catalog_year, hopeful=False):
        """If `hopeful`, courses under way are supposed to be passed well."""
        counted = ("passed", *UNDER_WAY) if hopeful else ("passed",)
        attempts = [attempt for attempt in self.attempts["course"][student] if attempt.outcome in counted]
        passes = {}
        for attempt in sorted(attempts, key=lambda attempt: attempt.mark or float("inf")):
            credits = attempt.credits or self.items["course"][attempt.item].get("hours") or 0
            # Twins are one course, and only a repeatable course counts more than once.
            course = min(self.rules.twins[attempt.item])
            time = attempt.start if self.items["course"][course].get("repeatable") else None
            passes[course, time] = Pass(course, attempt.mark, credits, self.rules.counts_as[attempt.item])
        return self.degrees.is_complete(
            major, catalog_year, passes, self.overridden(student, "allow", "rule")
        )
