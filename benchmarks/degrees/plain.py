"""The plain way to audit and plan: one integer program for each student, given to HiGHS.

It reads the input tables' rows and shares no code with the product, so it is also the reference.
"""

import math
import string
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.optimize import Bounds, LinearConstraint, milp
from scipy.sparse import csr_array

Row = dict[str, Any]
Sum = list[tuple[int, float]]
"""Variables, each with its weight."""
Key = tuple[str, int | None]
"""A major and a catalogue year."""
GRADES = ("D", "C", "B", "A")
"""The passing grades that these students get, worst first."""


class Model:
    def __init__(self) -> None:
        self.costs: list[float] = []
        self._uppers: list[float] = []
        self._whole: list[bool] = []
        self._rows: list[Sum] = []
        self._limits: list[float] = []

    def variable(self, cost: float = 0, upper: float = 1, whole: bool = True) -> int:
        self.costs.append(cost)
        self._uppers.append(upper)
        self._whole.append(whole)
        return len(self.costs) - 1

    def at_most(self, terms: Sum, limit: float) -> None:
        self._rows.append(terms)
        self._limits.append(limit)

    def minimum(self) -> float | None:
        """None where there is no solution."""
        cells = [
            (row, variable, weight) for row, terms in enumerate(self._rows) for variable, weight in terms
        ]
        rows, variables, weights = zip(*cells, strict=True)
        matrix = csr_array((weights, (rows, variables)), shape=(len(self._rows), len(self.costs)))
        result = milp(
            self.costs,
            integrality=self._whole,
            bounds=Bounds(0, np.array(self._uppers)),
            constraints=LinearConstraint(matrix, ub=self._limits),
            options={"mip_rel_gap": 0},
        )
        return round(result.fun, 2) if result.success else None


def negated(terms: Sum) -> Sum:
    return [(variable, -weight) for variable, weight in terms]


def is_enough(grade: str | None, min_grade: str | None) -> bool:
    return grade is not None and GRADES.index(grade) >= GRADES.index(min_grade or GRADES[0])


@dataclass
class PlainRule:
    id: str
    unit: str
    need: float
    at_most: float
    min_grade: str | None
    shares: bool
    courses: list[str]
    children: list[PlainRule] = field(default_factory=list)

    def all_courses(self) -> set[str]:
        return set(self.courses).union(*(child.all_courses() for child in self.children))


def read_rules(tables: dict[str, list[Row]]) -> dict[Key, list[PlainRule]]:
    """The top rules of each major and catalogue year."""
    known = {course["course_id"] for course in tables["courses"]}
    by_subject = _grouped(tables["courses"], "subject")
    listings = _grouped(tables["rule_courses"], "rule_id")
    children = _grouped(tables["degree_rules"], "parent_rule_id")

    def matching(listing: Row) -> set[str]:
        if listing.get("course_id"):
            return {listing["course_id"]} & known
        lowest = listing.get("number_from") or 0
        highest = listing.get("number_to") or math.inf
        numbers = {
            course["course_id"]: int(course["number"].strip(string.ascii_letters))
            for course in by_subject[listing["subject"]]
        }
        return {course for course, number in numbers.items() if lowest <= number <= highest}

    def read(row: Row, min_grade: str | None, shares: bool) -> PlainRule:
        if row.get("min_grade") and is_enough(row["min_grade"], min_grade):
            min_grade = row["min_grade"]
        shares = shares or bool(row.get("shares"))
        below = [read(child, min_grade, shares) for child in children[row["rule_id"]]]
        own = listings[row["rule_id"]]
        included = set().union(*(matching(listing) for listing in own if not listing.get("exclude")))
        excluded = set().union(*(matching(listing) for listing in own if listing.get("exclude")))
        courses = sorted(included - excluded)
        unit = row.get("unit") or ("rules" if below else "courses")
        need = len(below or courses) if row.get("need") is None else row["need"]
        at_most = math.inf if row.get("at_most") is None else row["at_most"]
        return PlainRule(row["rule_id"], unit, need, at_most, min_grade, shares, courses, below)

    tops = defaultdict(list)
    for row in children[None]:
        tops[row["major_id"], row.get("catalog_year")].append(read(row, None, False))
    return dict(tops)


def _grouped(rows: list[Row], column: str) -> dict[Any, list[Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[row.get(column)].append(row)
    return groups


def require_rules(
    model: Model,
    tops: list[PlainRule],
    credits: dict[str, float],
    grades: dict[str, str],
    taken: dict[str, Sum],
) -> None:
    """Make the model meet the rules. `grades` are the student's passes; `taken` is what is new."""
    pools: dict[tuple[str, str | None], Sum] = defaultdict(list)

    def add(rule: PlainRule, pool: str | None, summed: bool) -> tuple[int, Sum]:
        """The variable for whether the rule is met, and the credits that it passes up."""
        if rule.shares and (pool is None or not summed):
            pool = rule.id
        met = model.variable()
        counted = {course: model.variable() for course in rule.courses}
        for course, variable in counted.items():
            pools[course, pool].append((variable, 1))
            if not is_enough(grades.get(course), rule.min_grade):
                model.at_most([(variable, 1), *negated(taken.get(course, []))], 0)
        below = [add(child, pool, summed or rule.unit == "credits") for child in rule.children]
        held: Sum = [(variable, credits[course]) for course, variable in counted.items()]
        held += [term for _, passed_up in below for term in passed_up]
        by_unit: dict[str, Sum] = {
            "courses": [(variable, 1) for variable in counted.values()],
            "rules": [(child_met, 1) for child_met, _ in below],
            "credits": held,
        }
        model.at_most([(met, rule.need), *negated(by_unit[rule.unit])], 0)
        if not summed:
            return met, []
        most = min(rule.at_most, sum(credits[course] for course in rule.all_courses()) * 10)
        passed = model.variable(upper=most, whole=False)
        model.at_most([(passed, 1), *negated(held)], 0)
        model.at_most([(passed, 1), (met, -most)], 0)
        return met, [(passed, 1)]

    for top in tops:
        met, _ = add(top, None, False)
        model.at_most([(met, -1)], -1)
    for uses in pools.values():
        model.at_most(uses, 1)


def credits_to_go(tops: list[PlainRule], credits: dict[str, float], grades: dict[str, str]) -> float | None:
    """None where no courses would complete the rules."""
    model = Model()
    accepted = sorted(set().union(*(top.all_courses() for top in tops)))
    taken: dict[str, Sum] = {course: [(model.variable(credits[course]), 1)] for course in accepted}
    require_rules(model, tops, credits, grades, taken)
    return model.minimum()
