"""Whether what a row says of itself is true."""

from collections import Counter, defaultdict

from tests.checker.record import UNSUCCESSFUL
from tests.checker.source import CATALOGUES

SMALLEST_GROUP = 10
MOST_CITATIONS = 3
SAID_FIRST = ("pinned", "retake", "critical", "counts_toward_major")


class Reasons:
    def __init__(self, source):
        self.source = source
        # For each target and item: who chose it, and when.
        self.choosers = {target: defaultdict(dict) for target in CATALOGUES}
        for target, choosers in self.choosers.items():
            for student in source.students:
                for attempt in source.attempts[target][student]:
                    if attempt.outcome in ("passed", "pending", "failed", "lapsed"):
                        choosers[attempt.item].setdefault(student, []).append(attempt.start)
        self.requirements = defaultdict(set)
        for row in source.rows["requirements"]:
            self.requirements[row["major_id"]].add(row["course_id"])

    def faults(self, published, target):
        faults = []
        citations = Counter()
        for row in published:
            if row["because_of"] and row["reason_code"] not in SAID_FIRST:
                citations[row["student_id"], row["because_of"]] += 1
            if (
                not self.holds(row, target)
                or citations[row["student_id"], row["because_of"]] > MOST_CITATIONS
            ):
                faults.append(row)
        return faults

    def holds(self, row, target):
        student = row["student_id"]
        item = row[f"{target}_id"]
        code = row["reason_code"]
        named = row["because_of"]
        if item in self.source.overridden(student, "pin", target):
            return code == "pinned" and named is None
        if target == "course" and self.is_retake(student, item):
            return code == "retake" and named == item and self.is_cited(row, "course")

        declared = self.source.declared(student) if target == "course" else {}
        required_by = {major for major in declared if item in self.requirements[major]}
        if code == "critical":
            return named is None and any(map(self.has_rules, declared))
        if code == "counts_toward_major":
            is_counted = named in required_by or (named in declared and self.has_rules(named))
            return is_counted and self.is_cited(row, "major")
        if required_by or code in SAID_FIRST:
            return False
        if code in ("available", "popular", "popular_in_program"):
            return named is None and self.is_popular(code, student, target, item)
        return self.link_holds(row, target)

    def has_rules(self, major):
        return any(rule["major_id"] == major for rule in self.source.degrees.children[None])

    def is_retake(self, student, course):
        applicant = self.source.applicant(student)
        outcomes = {attempt.outcome for attempt in applicant.attempts if attempt.item == course}
        if outcomes and outcomes <= set(UNSUCCESSFUL):
            return True
        return course in applicant.retakes(self.source.unblocked["course"])

    def is_cited(self, row, target):
        named = row["because_of"]
        return (self.source.items[target][named].get("title") or named) in row["reason"]

    def is_popular(self, code, student, target, item):
        students = self.source.students
        others = self.choosers[target][item].keys() - {student}
        if code == "popular_in_program":
            program = students[student].get("program")
            others = {other for other in others if program and students[other].get("program") == program}
        return code == "available" or len(others) >= SMALLEST_GROUP

    def link_holds(self, row, target):
        """For a reason that cites one of the student's own choices."""
        student = row["student_id"]
        item = row[f"{target}_id"]
        code = row["reason_code"]
        named = row["because_of"]
        kinds = CATALOGUES.keys() - {target} if code == "related_choice" else [target]
        kind = next((kind for kind in kinds if named in self.source.items[kind]), None)
        if kind is None or (kind, named) == (target, item) or not self.is_cited(row, kind):
            return False
        own = [attempt for attempt in self.source.attempts[kind][student] if attempt.item == named]
        if all(attempt.outcome in UNSUCCESSFUL for attempt in own):
            return False

        chose_item = self.choosers[target][item]
        chose_named = self.choosers[kind][named]
        both = (chose_item.keys() & chose_named.keys()) - {student}
        if code in ("taken_together", "related_choice"):
            return len(both) >= SMALLEST_GROUP
        if code == "taken_after":
            return sum(max(chose_item[other]) > min(chose_named[other]) for other in both) >= SMALLEST_GROUP
        return bool(self.facts(code, target, item) & self.facts(code, target, named))

    def facts(self, code, target, item):
        rows = self.source.rows
        about = self.source.items[target][item]
        if code == "same_instructor":
            return {row["instructor_id"] for row in rows["course_instructors"] if row["course_id"] == item}
        if code == "same_subject":
            return {about.get("subject") or about.get("category")} - {None}
        if code == "same_department":
            return {about.get("department")} - {None}
        assert code == "similar_content"
        words = f"{about.get('title') or ''} {about.get('description') or ''}".lower().split()
        found = {word[:5] for word in words if len(word) > 3}
        if target == "course":
            found |= {
                (row["relation"], row["value"]) for row in rows["course_tags"] if row["course_id"] == item
            }
        return found | (self.requirements[item] if target == "major" else set())
