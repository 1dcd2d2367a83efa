"""A student system's requisites, lines joined by and, or and brackets, as rules of the input tables.

What those tables cannot express is never taken as met. An alternative of that kind is left out, and a course
that cannot do without one needs consent, so that it is listed only for a student with an override.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import product
from typing import Literal

from pipeline.sources.findings import Finding, Place
from pipeline.sources.presets.drafting import Row

MOST_GROUPS = 200
"""Multiplying out "(A and B) or (C and D) or ..." doubles the groups with each pair."""
MOST_COURSES_SHOWN = 5


@dataclass(frozen=True)
class Course:
    id: str
    min_grade: str = ""
    concurrent: bool = False


@dataclass(frozen=True)
class Score:
    test: str
    minimum: str


@dataclass(frozen=True)
class Condition:
    attribute: str
    values: frozenset[str]
    exclude: bool = False


@dataclass(frozen=True)
class Unreadable:
    """A requisite that the input tables cannot express."""


Option = Course | Score | Condition | Unreadable
Token = Option | Literal["and", "or", "(", ")"]
Groups = list[frozenset[Option]]
"""Every group must be met, each by any one of its options."""


class _Malformed(Exception):
    pass


def as_groups(tokens: list[Token]) -> Groups:
    """What the tokens ask for, where "and" binds more tightly than "or"."""
    if not tokens:
        return []
    waiting = tokens[::-1]
    try:
        groups = _any_of(waiting)
        if waiting:
            raise _Malformed
    except _Malformed, RecursionError:
        return [frozenset([Unreadable()])]
    return groups


def _any_of(waiting: list[Token]) -> Groups:
    groups = _all_of(waiting)
    while _take(waiting, "or"):
        others = _all_of(waiting)
        if len(groups) * len(others) > MOST_GROUPS:
            raise _Malformed
        merged = list(dict.fromkeys(one | other for one, other in product(groups, others)))
        # A group that contains another is met whenever that one is.
        groups = [group for group in merged if not any(smaller < group for smaller in merged)]
    return groups


def _all_of(waiting: list[Token]) -> Groups:
    groups = _one(waiting)
    while _take(waiting, "and"):
        groups += _one(waiting)
    return groups


def _one(waiting: list[Token]) -> Groups:
    if _take(waiting, "("):
        groups = _any_of(waiting)
        if not _take(waiting, ")"):
            raise _Malformed
        return groups
    option = waiting.pop() if waiting else ")"
    if isinstance(option, str):
        raise _Malformed
    return [frozenset([option])]


def _take(waiting: list[Token], token: str) -> bool:
    is_next = waiting[-1:] == [token]
    if is_next:
        waiting.pop()
    return is_next


@dataclass
class Rules:
    """The rows of `prerequisites` and `restrictions`. The settings can filter by `origin`."""

    prerequisites: list[Row] = field(default_factory=list)
    restrictions: list[Row] = field(default_factory=list)

    def add(self, course: str, groups: Groups) -> None:
        """Add all that one course asks for."""
        allowed: dict[str, list[frozenset[str]]] = defaultdict(list)
        is_unreadable = False
        for number, group in enumerate(groups, start=1):
            options = list(_prerequisite_rows(group))
            condition = _one_condition(group)
            if options:
                self.prerequisites += [{"course_id": course, "group": str(number)} | row for row in options]
            elif condition is None:
                is_unreadable = True
            elif condition.exclude:
                self.restrict(course, condition)
            else:
                allowed[condition.attribute].append(condition.values)
        for attribute, sets in allowed.items():
            values = frozenset.intersection(*sets)
            self.restrict(course, Condition(attribute, values))
            is_unreadable |= not values
        if is_unreadable:
            self.ask_consent(course, "unreadable")

    def restrict(self, course: str, condition: Condition, origin: str = "rule") -> None:
        common = {"course_id": course, "attribute": condition.attribute, "origin": origin}
        exclude = "true" if condition.exclude else "false"
        self.restrictions += [
            common | {"value": value, "exclude": exclude} for value in sorted(condition.values)
        ]

    def ask_consent(self, course: str, origin: str) -> None:
        self.restrictions.append({"course_id": course, "attribute": "consent", "origin": origin})

    def named(self, column: str) -> set[str]:
        """The values in a column of the prerequisites."""
        return {row[column] for row in self.prerequisites if column in row}

    def note_unreadable(self, findings: list[Finding]) -> None:
        courses = sorted({row["course_id"] for row in self.restrictions if row["origin"] == "unreadable"})
        if courses:
            examples = ", ".join(courses[:MOST_COURSES_SHOWN])
            Place("restrictions", "restrictions", findings).say(
                f"courses with a rule that cannot be checked, and so are listed only for students "
                f"with an allow override: {len(courses):,}, such as {examples}. "
                "To list them all the same, set tables.restrictions.where_not to {origin: unreadable}.",
                count=len(courses),
            )


def _prerequisite_rows(group: frozenset[Option]) -> Iterator[Row]:
    for option in sorted(group, key=repr):
        if isinstance(option, Course):
            concurrent = "true" if option.concurrent else "false"
            yield {"required_course_id": option.id, "min_grade": option.min_grade, "concurrent": concurrent}
        elif isinstance(option, Score):
            yield {"test_id": option.test, "min_score": option.minimum}


def _one_condition(group: frozenset[Option]) -> Condition | None:
    """A condition that meets the group. Restrictions have alternatives only within an attribute."""
    conditions = [option for option in group if isinstance(option, Condition)]
    if not conditions:
        return None
    first = min(conditions, key=lambda one: (one.exclude, one.attribute, sorted(one.values)))
    if first.exclude:
        return first
    alike = [one.values for one in conditions if one.attribute == first.attribute and not one.exclude]
    return Condition(first.attribute, frozenset().union(*alike))
