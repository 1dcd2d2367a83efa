"""A degree audit by trying every way to share the courses out. Only for small degrees."""

from collections import defaultdict
from itertools import combinations

from tests.checker.grades import meets


def subsets(items):
    items = sorted(items)
    for size in range(len(items) + 1):
        yield from map(frozenset, combinations(items, size))


class Degrees:
    """The tables `degree_rules` and `rule_courses`."""

    def __init__(self, rows):
        self.rules = {row["rule_id"]: row for row in rows["degree_rules"]}
        self.courses = {row["course_id"]: row for row in rows["courses"]}
        self.children = defaultdict(list)
        for row in rows["degree_rules"]:
            self.children[row.get("parent_rule_id")].append(row)
        self.tags = {(row["course_id"], row["value"]) for row in rows["course_tags"]}
        self.lines = defaultdict(list)
        for row in rows["rule_courses"]:
            self.lines[row["rule_id"]].append(row)

    def top_rules(self, major, catalog_year):
        """Those of the latest catalogue that is not after the student's."""
        rules = [rule for rule in self.children[None] if rule["major_id"] == major]
        years = {rule.get("catalog_year") for rule in rules} - {None}
        year = max((year for year in years if catalog_year is None or year <= catalog_year), default=None)
        return [rule for rule in rules if rule.get("catalog_year") in (None, year)]

    def names(self, line, course):
        """Whether a row of `rule_courses` speaks of the course."""
        if line.get("course_id"):
            return line["course_id"] == course
        if line.get("tag"):
            return (course, line["tag"]) in self.tags
        about = self.courses[course]
        if about.get("subject") != line["subject"]:
            return False
        return (line.get("number_from") or 0) <= int(about["number"]) <= (line.get("number_to") or 10**9)

    def accepts(self, rule_id, counts_as):
        """Whether the rule takes a course that counts as each of these."""
        lines = [line for line in self.lines[rule_id] if any(self.names(line, c) for c in counts_as)]
        return bool(lines) and not any(line.get("exclude") for line in lines)

    def is_complete(self, major, catalog_year, passes, waived):
        """`passes` has a `Pass` under any key for each course, and `waived` holds the IDs of rules."""
        audit = Audit(self, passes, waived)
        rules = self.top_rules(major, catalog_year)
        # A quick refusal spares the search.
        if not all(audit.can_meet([rule]) for rule in rules):
            return False
        return audit.can_meet(rules)


class Audit:
    """One student's passes. Each `ways` method yields the courses used up, and those counted."""

    def __init__(self, degrees, passes, waived):
        self.degrees = degrees
        self.passes = passes
        self.waived = waived

    def can_meet(self, rules):
        ways = self.ways_to_meet_all(rules, frozenset(self.passes), minimums=(), shares=False)
        return next(ways, None) is not None

    def ways_to_meet_all(self, rules, free, minimums, shares):
        """Yields the courses used up, and for each rule those that it counted."""
        if not rules:
            yield frozenset(), []
            return
        for used, counted in self.ways_to_meet(rules[0], free, minimums, shares):
            for more_used, more_counted in self.ways_to_meet_all(rules[1:], free - used, minimums, shares):
                yield used | more_used, [counted, *more_counted]

    def ways_to_meet(self, rule, free, minimums, shares):
        if rule["rule_id"] in self.waived:
            yield frozenset(), frozenset()
            return
        minimums = (*minimums, rule.get("min_grade"))
        shares = shares or bool(rule.get("shares"))
        children = self.degrees.children[rule["rule_id"]]
        unit = rule.get("unit") or ("rules" if children else "courses")
        if unit == "courses":
            yield from self.ways_by_courses(rule, free, minimums, shares)
        elif unit == "credits":
            yield from self.ways_by_credits(rule, free, minimums, shares)
        elif unit == "rules":
            for chosen in combinations(children, int(rule.get("need") or len(children))):
                for used, counted in self.ways_to_meet_all(chosen, free, minimums, shares):
                    yield used, frozenset().union(*counted)

    def own_courses(self, rule, free, minimums, shares):
        return [
            course
            for course in (self.passes if shares else free)
            if self.degrees.accepts(rule["rule_id"], self.passes[course].counts_as)
            and all(meets(self.passes[course].mark, minimum) for minimum in minimums)
        ]

    def ways_by_courses(self, rule, free, minimums, shares):
        lines = self.degrees.lines[rule["rule_id"]]
        listed = {line["course_id"] for line in lines if line.get("course_id") and not line.get("exclude")}
        for chosen in subsets(self.own_courses(rule, free, minimums, shares)):
            # Two courses that stand for the same listed one count once.
            passes = [self.passes[course] for course in chosen]
            distinct = {min(each.counts_as & listed, default=each.course) for each in passes}
            if len(distinct) >= (rule.get("need") or len(listed)):
                yield frozenset() if shares else chosen, chosen

    def ways_by_credits(self, rule, free, minimums, shares):
        children = self.degrees.children[rule["rule_id"]]
        for positions in subsets(range(len(children))):
            met = [children[position] for position in positions]
            for used, counted in self.ways_to_meet_all(met, free, minimums, shares):
                passed_up = sum(
                    min(self.credits(courses), child.get("at_most") or float("inf"))
                    for child, courses in zip(met, counted, strict=True)
                )
                below = frozenset().union(*counted)
                for own in subsets(set(self.own_courses(rule, free - used, minimums, shares)) - below):
                    if passed_up + self.credits(own) >= rule["need"]:
                        yield used if shares else used | own, below | own

    def credits(self, courses):
        return sum(self.passes[course].credits for course in courses)
