"""Which courses one student may take, rule by rule."""

from collections import defaultdict
from datetime import date
from functools import cached_property

from tests.checker.grades import meets
from tests.checker.record import UNSUCCESSFUL, Attempt

AWAITED = ("pending", "earlier")  # The grade comes before the target term.
UNDER_WAY = (*AWAITED, "alongside", "later")


class CourseRules:
    """The rules, arranged by course."""

    def __init__(self, rows, courses):
        self.courses = courses
        self.counts_as = {course: reachable(course, rows["equivalences"]) for course in courses}
        self.twins = {
            course: {other for other in self.counts_as[course] if course in self.counts_as[other]}
            for course in courses
        }
        self.barred_by = defaultdict(set)
        for row in rows["antirequisites"]:
            self.barred_by[row["course_id"]].add(row["barred_by_course_id"])
        self.restrictions = defaultdict(lambda: defaultdict(list))
        for row in rows["restrictions"]:
            self.restrictions[row["course_id"]][row["attribute"]].append(row)
        self.groups = defaultdict(lambda: defaultdict(list))
        for line, row in enumerate(rows["prerequisites"]):
            self.groups[row["course_id"]][row.get("group") or line].append(row)

    def groups_of(self, course):
        return list(self.groups[course].values())


def reachable(course, equivalences):
    found = {course}
    while True:
        more = {row["same_as_course_id"] for row in equivalences if row["course_id"] in found}
        two_way = [row for row in equivalences if not row.get("one_way")]
        more |= {row["course_id"] for row in two_way if row["same_as_course_id"] in found}
        if more <= found:
            return found
        found |= more


class Applicant:
    """One student before the course rules. `overrides` gives the courses for each action."""

    def __init__(self, rules, about, majors, attempts, scores, overrides):
        self.rules = rules
        self.about = about
        self.majors = majors
        self.attempts = attempts
        self.scores = scores
        self.overrides = overrides
        self.counting_as = defaultdict(list)
        for attempt in attempts:
            for course in rules.counts_as[attempt.item]:
                self.counting_as[course].append(attempt)

    def having_passed(self, courses):
        """The same student a term later, having passed these courses and all that were under way."""
        passed = {attempt.item for attempt in self.attempts if attempt.outcome in UNDER_WAY} | courses
        attempts = [attempt for attempt in self.attempts if attempt.outcome not in UNDER_WAY]
        attempts += [Attempt(course, "passed", None, None, date.max) for course in passed]
        return Applicant(self.rules, self.about, self.majors, attempts, self.scores, self.overrides)

    def has(self, course, *outcomes):
        """Whether the course, or one that counts as it, stands so in the record."""
        return any(attempt.outcome in outcomes for attempt in self.counting_as[course])

    @cached_property
    def credits(self):
        earned = defaultdict(dict)
        for attempt in self.attempts:
            if attempt.has_credits:
                hours = self.rules.courses[attempt.item].get("hours") or 0
                own = hours if attempt.credits is None else attempt.credits
                earned[attempt.item][attempt.start] = max(own, earned[attempt.item].get(attempt.start, 0))
        return sum(
            sum(each.values()) if self.rules.courses[course].get("repeatable") else max(each.values())
            for course, each in earned.items()
        )

    def matches(self, restriction):
        attribute = restriction["attribute"]
        if attribute == "consent":
            return False
        if attribute == "min_credits":
            return self.credits >= float(restriction["value"])
        if attribute == "major":
            return restriction["value"] in self.majors
        own = self.about.get(attribute)
        return own is not None and own.lower() == restriction["value"].lower()

    def is_restricted(self, course):
        for rows in self.rules.restrictions[course].values():
            wanted = [row for row in rows if not row.get("exclude")]
            if wanted and not any(self.matches(row) for row in wanted):
                return True
            if any(self.matches(row) for row in rows if row.get("exclude")):
                return True
        return False

    def standing_bar(self, course):
        """The rule that bars the course, leaving aside prerequisites and attempts at it; or None."""
        if course in self.overrides["deny"]:
            return "dismissed"
        rivals = [attempt for other in self.rules.barred_by[course] for attempt in self.counting_as[other]]
        # A course that counts as its own antirequisite does not bar its own retake.
        if any(attempt.item != course and attempt.outcome not in UNSUCCESSFUL for attempt in rivals):
            return "antirequisite"
        if course not in self.overrides["allow"] and self.is_restricted(course):
            return "restricted"
        return None

    def is_in_record(self, course):
        if self.rules.courses[course].get("repeatable"):
            return self.has(course, "waitlisted", "alongside")
        return self.has(course, "passed", "waitlisted", *UNDER_WAY)

    def is_met(self, option):
        """Whether one prerequisite row is met for certain, by the record alone."""
        if option.get("test_id"):
            return any(score >= option["min_score"] for score in self.scores[option["test_id"]])
        required = option["required_course_id"]
        passes = [attempt for attempt in self.counting_as[required] if attempt.outcome == "passed"]
        if any(meets(attempt.mark, option.get("min_grade")) for attempt in passes):
            return True
        return bool(option.get("concurrent")) and self.has(required, "alongside")

    def is_prepared(self, course, alongside, hopeful):
        """If `hopeful`, pending grades are supposed good. The student could take the courses `alongside`."""

        def will_do(option):
            required = option.get("required_course_id")
            if self.is_met(option) or (hopeful and self.has(required, *AWAITED)):
                return True
            return option.get("concurrent") and any(required in self.rules.counts_as[c] for c in alongside)

        if course in self.overrides["allow"]:
            return True
        return all(any(map(will_do, group)) for group in self.rules.groups_of(course))

    def prepared_among(self, courses, hopeful):
        while True:
            kept = {course for course in courses if self.is_prepared(course, courses, hopeful)}
            if kept == courses:
                return kept
            courses = kept

    def retakes(self, unblocked):
        """Passed courses whose mark is too low for one of the `unblocked` courses that follow."""
        found = set()
        for follower in unblocked - self.overrides["allow"] - self.steps_back():
            if self.has(follower, "passed", "waitlisted", *UNDER_WAY) or self.standing_bar(follower):
                continue
            for group in self.rules.groups_of(follower):
                options = [option.get("required_course_id") for option in group]
                if any(map(self.is_met, group)) or any(self.has(course, *UNDER_WAY) for course in options):
                    continue
                attempts = [attempt for course in options for attempt in self.counting_as[course]]
                found |= {attempt.item for attempt in attempts if attempt.outcome == "passed"}
        return {
            course for course in found if not self.has(course, "waitlisted") and not self.has_moved_on(course)
        }

    def has_moved_on(self, course):
        return any(
            option.get("required_course_id") in self.rules.twins[course] and not option.get("concurrent")
            for passed in self.with_twins("passed")
            for group in self.rules.groups_of(passed)
            for option in group
        )

    def skipped_before(self, courses):
        """The prerequisites that were skipped on the way to these courses."""
        skipped = set()
        waiting = list(courses)
        while waiting:
            for group in self.rules.groups_of(waiting.pop()):
                options = {option.get("required_course_id") for option in group} - {None}
                if any(option.get("concurrent") for option in group):
                    continue
                if any(self.has(course, "passed", "waitlisted", *UNDER_WAY) for course in options):
                    continue
                twins = {twin for course in options for twin in self.rules.twins.get(course, ())}
                waiting += twins - skipped
                skipped |= twins
        return skipped

    def with_twins(self, *outcomes):
        """The courses that stand so in the record, under each of their cross-listings."""
        courses = [attempt.item for attempt in self.attempts if attempt.outcome in outcomes]
        return {twin for course in courses for twin in self.rules.twins[course]}

    def steps_back(self):
        pending = self.with_twins(*AWAITED)
        barred = self.skipped_before(self.with_twins("passed"))
        barred |= {course for course in self.skipped_before(pending) if not self.has(course, *UNSUCCESSFUL)}
        return barred - self.overrides["allow"] - self.overrides["pin"]

    def eligible(self, open_courses, unblocked):
        """Each course that may be listed, and whether that is conditional."""
        retakes = self.retakes(unblocked)
        free = {
            course
            for course in open_courses - self.steps_back()
            if not self.standing_bar(course) and (course in retakes or not self.is_in_record(course))
        }
        certain = self.prepared_among(free, hopeful=False)
        return {course: course not in certain for course in self.prepared_among(free, hopeful=True)}

    def unmet_groups(self, course):
        if course in self.overrides["allow"]:
            return []
        return [group for group in self.rules.groups_of(course) if not any(map(self.is_met, group))]

    def taken_alongside(self, group, eligible):
        """The eligible courses that would meet the group as co-requisites."""
        wanted = {option.get("required_course_id") for option in group if option.get("concurrent")}
        return {course for course in eligible if wanted & self.rules.counts_as[course]}

    def companions(self, course, eligible):
        """The co-requisites that could go with the course, and whether it cannot do without one."""
        found = set()
        is_needed = False
        for group in self.unmet_groups(course):
            found |= self.taken_alongside(group, eligible)
            is_needed |= not any(self.has(option.get("required_course_id"), *AWAITED) for option in group)
        return found, is_needed

    def awaited(self, course, eligible):
        """The pending courses on which the course depends, itself or through its co-requisites."""
        found = set()
        seen = {course}
        waiting = [course]
        while waiting:
            for group in self.unmet_groups(waiting.pop()):
                for option in group:
                    attempts = self.counting_as[option.get("required_course_id")]
                    found |= {attempt.item for attempt in attempts if attempt.outcome in AWAITED}
                companions = self.taken_alongside(group, eligible) - seen
                seen |= companions
                waiting += companions
        return found

    def refusal(self, course, together):
        """Why registration would refuse the course beside the others, or None. A low pass may be retaken."""
        passes = [attempt for attempt in self.counting_as[course] if attempt.outcome == "passed"]
        is_low = all(not meets(attempt.mark, "C") for attempt in passes) and not self.has(course, *UNDER_WAY)
        others = {counted for other in together - {course} for counted in self.rules.counts_as[other]}
        if self.is_in_record(course) and not is_low:
            return "in the record"
        if others & (self.rules.barred_by[course] | {course}):
            return "overlaps another"
        if not self.is_prepared(course, together, hopeful=True):
            return "unprepared"
        return self.standing_bar(course)
