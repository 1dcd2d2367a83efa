"""Terms: which are minor, when each ends, and which one the lists are for."""

from collections import Counter
from datetime import timedelta

from tests.checker.grades import meaning_of

DAY = timedelta(days=1)
YEAR = timedelta(days=365)


class Calendar:
    def __init__(self, rows, as_of):
        self.as_of = as_of
        self.terms = {row["term_id"]: row for row in rows["terms"]}
        self.starts = {term: row["start_date"] for term, row in self.terms.items()}
        offered = {(row["term_id"], row["course_id"]) for row in rows["offerings"]}
        self.offered = Counter(term for term, _ in offered)
        self.enrolled = Counter(row["term_id"] for row in rows["enrollments"] if row.get("term_id"))
        self.main = sorted((term for term in self.terms if not self.is_minor(term)), key=self.order)
        self.ends = {term: self.last_day(term) for term in self.terms}
        self.mostly_graded = mostly_graded_terms(rows["enrollments"])

    def order(self, term):
        return self.starts[term], term

    def share_of_usual(self, term, sizes):
        """None where the table says nothing of the term."""
        covered = [self.starts[other] for other in sizes]
        if not covered or not min(covered) <= self.starts[term] <= max(covered):
            return None
        near = [other for other in sizes if abs(self.starts[other] - self.starts[term]) <= 400 * DAY]
        size_by_row = sorted(sizes[other] for other in near for _ in range(sizes[other]))
        return sizes[term] / size_by_row[(len(size_by_row) - 1) // 2] if size_by_row else None

    def is_minor(self, term):
        if self.terms[term].get("minor") is not None:
            return self.terms[term]["minor"]
        start = self.starts[term]
        offered = self.share_of_usual(term, self.offered)
        enrolled = self.share_of_usual(term, self.enrolled) if start <= self.as_of else None
        if any(share is not None and share < 1 / 3 for share in (offered, enrolled)):
            return True
        if enrolled or (offered or 0) >= 3 / 4:
            return False
        soon_followed = any(start < other <= start + 125 * DAY for other in self.starts.values())
        year_before = [other for other in self.terms if abs(start - YEAR - self.starts[other]) <= 21 * DAY]
        return soon_followed and any(self.is_minor(other) for other in year_before)

    def next_main_start(self, term):
        later = [self.starts[other] for other in self.main if self.starts[other] > self.starts[term]]
        return min([*later, self.starts[term] + YEAR])

    def last_day(self, term):
        return self.terms[term].get("end_date") or self.next_main_start(term) - DAY

    def target(self):
        """None if registration has closed for every main term."""
        for term in self.main:
            if (self.terms[term].get("registration_ends") or self.starts[term]) > self.as_of:
                return term
        return None

    def grades_are_final(self, term):
        if self.ends[term] < self.as_of:
            return True
        return self.terms[term].get("end_date") is None and term in self.mostly_graded


def mostly_graded_terms(enrollments):
    balance = Counter()
    for row in enrollments:
        meaning = meaning_of(row.get("grade"))
        left_out = row.get("status") in ("withdrawn", "dropped", "waitlisted", "transferred")
        if not left_out and meaning not in ("withdrawn", "audit"):
            balance[row.get("term_id")] += 1 if meaning in ("pass", "fail") else -1
    return set(+balance)
