"""What each row of a student's record amounts to."""

from datetime import date, timedelta
from typing import NamedTuple

from tests.checker.calendar import YEAR
from tests.checker.grades import mark_of, meaning_of

LAPSE = timedelta(days=240)
ENROLLED = ("in_progress", "registered")
UNSUCCESSFUL = ("failed", "withdrawn", "lapsed")


class Attempt(NamedTuple):
    """The outcome is passed, pending, waitlisted, one of UNSUCCESSFUL, or a booking.

    A booking is earlier than the target term, alongside it, or later.
    """

    item: str
    outcome: str
    mark: float | None
    credits: float | None
    start: date
    has_credits: bool = True  # Whether they are earned or in progress.


class RecordReader:
    def __init__(self, rows, calendar, term, exported_on):
        self.calendar = calendar
        self.as_of = calendar.as_of
        self.term = term
        self.exported_on = exported_on
        enrollments = rows["enrollments"]
        self.has_grades = any(row.get("grade") for row in enrollments)
        enrolled = sum(row.get("status") in ENROLLED for row in enrollments)
        self.never_finishes = not self.has_grades and enrolled > len(enrollments) / 2

    def attempt(self, row, target):
        """None for a row that is ignored."""
        outcome = self.outcome(row, graded=self.has_grades and target == "course")
        if outcome is None:
            return None
        has_credits = outcome in ("passed", "pending")
        if outcome == "pending" and row.get("term_id") and self.booked(row["term_id"]) != "earlier":
            # Work in the target term itself comes no earlier than what is listed for that term.
            outcome = self.booked(row["term_id"])
        day = row.get("enrolled_at") or row.get("joined_at")
        start = self.calendar.starts.get(row.get("term_id")) or day or date.min
        mark = mark_of(row.get("grade")) if outcome == "passed" else None
        return Attempt(row[f"{target}_id"], outcome, mark, row.get("credits"), start, has_credits)

    def outcome(self, row, graded):
        status = row.get("status")
        grade = meaning_of(row.get("grade"))
        term = row.get("term_id")
        day = row.get("enrolled_at") or row.get("joined_at")
        start = self.calendar.starts.get(term)
        end = self.calendar.ends[term] if term else day and day + YEAR
        not_begun = bool(term) and start > self.as_of
        running = bool(term) and start <= self.as_of <= end
        hindsight = bool(term) and self.as_of <= end < self.exported_on
        long_over = bool(end) and end + LAPSE < self.as_of

        if day and day > self.as_of and not (status == "registered" and (not term or day == start)):
            return None
        if status == "dropped":
            return None
        if status == "waitlisted":
            return "waitlisted" if not_begun else None
        if grade == "audit":
            return None
        if status == "transferred" and not_begun and hindsight:
            return None
        if status == "transferred" and grade in ("pass", None):
            return "passed"
        if not_begun:
            if status == "withdrawn" or grade in ("fail", "withdrawn"):
                return None
            return None if hindsight and (status == "completed" or grade == "pass") else self.booked(term)
        if status is None and not graded:
            return "passed"
        if running and hindsight:
            return "pending"
        if status == "withdrawn" or grade == "withdrawn":
            return "withdrawn"
        if status == "registered" and not term:
            return "alongside"
        if status in ENROLLED and not (term and self.calendar.grades_are_final(term)):
            return self.lapsed() if long_over else "pending"
        if grade in ("pass", "fail"):
            return "passed" if grade == "pass" else "failed"
        if grade == "pending" or status in ENROLLED:
            return self.lapsed() if long_over else "pending"
        if status is None and term and (running or self.calendar.next_main_start(term) > self.as_of):
            return "pending"
        return "passed"

    def booked(self, term):
        start = self.calendar.starts[term]
        target_start = self.calendar.starts.get(self.term, date.max)
        if start == target_start:
            return "alongside"
        return "earlier" if start < target_start else "later"

    def lapsed(self):
        return "passed" if self.never_finishes else "lapsed"
