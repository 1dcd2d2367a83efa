"""The tables `degree_rules` and `rule_courses`, read into a tree of rules for each major and year."""

import math
import re
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from pipeline.academics.catalogue import Catalogue
from pipeline.data.schema import Tables, table_of

NO_YEAR = -1
MOST_LEVELS = 50


class RuleFault(NamedTuple):
    """What is wrong with a row of a table, counted from 0."""

    table: str
    row: int
    message: str


@dataclass(eq=False)
class Rule:
    """A row of `degree_rules` with its defaults filled in. Courses are positions in the catalogue."""

    row: int
    id: str
    title: str | None
    unit: str
    need: float
    at_most: float
    min_mark: float
    shares: bool
    parent: Rule | None
    need_is_stated: bool
    children: list[Rule] = field(default_factory=list)
    courses: set[int] = field(default_factory=set)
    excluded: set[int] = field(default_factory=set)


@dataclass(eq=False)
class Curriculum:
    """The rules of a major in one catalogue year, each after its parent."""

    major: str
    year: int
    rules: list[Rule] = field(default_factory=list)
    problem: str | None = None
    """Set where the rules have no clear meaning, so that nobody can be audited against them."""


class CourseFinder:
    """The courses that a row of `rule_courses` names."""

    def __init__(self, catalogue: Catalogue) -> None:
        ids = catalogue.items["course"].ids.to_pylist()
        self._positions = {course: position for position, course in enumerate(ids)}
        self._by_subject: dict[str, dict[int, float]] = defaultdict(dict)
        numbers = catalogue.numbers.to_pylist()
        for position, subject in enumerate(catalogue.subjects.to_pylist()):
            digits = re.search(r"\d+", numbers[position] or ids[position])
            if subject:
                self._by_subject[subject.casefold()][position] = int(digits[0]) if digits else math.nan
        self._by_tag: dict[str, set[int]] = defaultdict(set)
        tags = catalogue.tag_values.to_pylist()
        for position, tag in zip(*catalogue.tags.nonzero(), strict=True):
            self._by_tag[tags[tag].casefold()].add(int(position))

    def find(self, row: dict[str, Any]) -> set[int]:
        """A course ID says it all. A subject with a tag means the courses that have both."""
        if row["course_id"] is not None:
            return {self._positions[row["course_id"]]} if row["course_id"] in self._positions else set()
        tagged = self._by_tag.get((row["tag"] or "").casefold(), set())
        if row["subject"] is None:
            return tagged
        in_range = {
            position
            for position, number in self._by_subject.get(row["subject"].casefold(), {}).items()
            if (row["number_from"] is None or number >= row["number_from"])
            and (row["number_to"] is None or number <= row["number_to"])
        }
        return in_range if row["tag"] is None else in_range & tagged


class RuleReader:
    """Reads the tables into `curricula`, and notes in `faults` what is wrong with them.

    `family` gives each course the first of its two-way equivalents, and rules hold only those.
    """

    def __init__(self, tables: Tables, catalogue: Catalogue, family: list[int]) -> None:
        self.faults: list[RuleFault] = []
        self._finder = CourseFinder(catalogue)
        self._family = family
        self._grades = catalogue.grades
        self._rows = table_of(tables, "degree_rules").to_pylist()
        self._row_of = {row["rule_id"]: number for number, row in enumerate(self._rows)}
        self._listings: dict[str, list[tuple[int, dict[str, Any]]]] = defaultdict(list)
        for number, listing in enumerate(table_of(tables, "rule_courses").to_pylist()):
            self._listings[listing["rule_id"]].append((number, listing))
        # In order of ID, so that the order of an export's rows changes nothing.
        self._children: dict[str | None, list[int]] = defaultdict(list)
        for _, number in sorted(self._row_of.items()):
            self._children[self._rows[number]["parent_rule_id"]].append(number)
        self._curricula: dict[tuple[str, int], Curriculum] = {}
        for number in self._children[None]:
            self._read_rule(number, None, self._curriculum_of(number))
        self._refuse_unreached()
        self.curricula = [self._curricula[key] for key in sorted(self._curricula)]

    def _curriculum_of(self, number: int) -> Curriculum:
        row = self._rows[number]
        key = row["major_id"], NO_YEAR if row["catalog_year"] is None else row["catalog_year"]
        return self._curricula.setdefault(key, Curriculum(*key))

    def _refuse(self, curriculum: Curriculum, number: int, fault: str) -> None:
        message = f'The rule "{self._rows[number]["rule_id"]}" {fault}.'
        curriculum.problem = curriculum.problem or message
        consequence = f' Nobody is audited against these rules of "{curriculum.major}".'
        self.faults.append(RuleFault("degree_rules", number, message + consequence))

    def _read_rule(self, number: int, parent: Rule | None, curriculum: Curriculum, level: int = 1) -> None:
        row = self._rows[number]
        children = self._children.get(row["rule_id"], [])
        rule = Rule(
            row=number,
            id=row["rule_id"],
            title=row["title"],
            unit=row["unit"] or ("rules" if children else "courses"),
            need=1,
            at_most=math.inf if row["at_most"] is None else row["at_most"],
            min_mark=max(self._grades.minimum(row["min_grade"]), parent.min_mark if parent else 0),
            shares=bool(row["shares"]) or (parent is not None and parent.shares),
            parent=parent,
            need_is_stated=row["need"] is not None,
        )
        curriculum.rules.append(rule)
        if parent:
            parent.children.append(rule)
        if row["major_id"] != curriculum.major or row["catalog_year"] not in (None, curriculum.year):
            fault = "has another major or catalog_year than its parent"
            self._refuse(curriculum, number, fault)
            self._refuse(self._curriculum_of(number), number, fault)
        if children and level == MOST_LEVELS:
            self._refuse(curriculum, number, f"has rules below it, past the limit of {MOST_LEVELS} levels")
            return
        for child in children:
            self._read_rule(child, rule, curriculum, level + 1)
        listed_by_id = self._read_courses(rule)
        self._read_need(rule, listed_by_id, curriculum)

    def _read_courses(self, rule: Rule) -> set[int | str]:
        """Returns what the rule lists by ID. A course that the catalogue lacks stands there as its ID."""
        listed_by_id: set[int | str] = set()
        excluded_ids = set()
        for number, listing in self._listings.get(rule.id, []):
            found = {self._family[course] for course in self._finder.find(listing)}
            if listing["exclude"]:
                rule.excluded |= found
                excluded_ids.add(listing["course_id"])
                continue
            rule.courses |= found
            if listing["course_id"] is not None:
                listed_by_id |= found or {listing["course_id"]}
            if not found:
                message = f'No course of the catalogue fits this row of the rule "{rule.id}".'
                self.faults.append(RuleFault("rule_courses", number, message))
        rule.courses -= rule.excluded
        return listed_by_id - rule.excluded - excluded_ids

    def _read_need(self, rule: Rule, listed_by_id: set[int | str], curriculum: Curriculum) -> None:
        need = self._rows[rule.row]["need"]
        if rule.at_most < 0 or (need is not None and need < 0):
            self._refuse(curriculum, rule.row, "has a negative need or at_most")
        elif rule.unit == "manual":
            rule.need = 1
        elif need is not None:
            rule.need = need if rule.unit == "credits" else math.ceil(need)
        elif rule.unit == "rules" and rule.children:
            rule.need = len(rule.children)
        elif rule.unit == "courses" and listed_by_id:
            rule.need = len(listed_by_id)
            rule.courses &= listed_by_id
        else:
            self._refuse(curriculum, rule.row, f"does not say how many {rule.unit} it needs")

    def _refuse_unreached(self) -> None:
        """Refuse the rules that have an unknown parent, or lie on a cycle."""
        on_cycles = self._on_cycles()
        for rule_id, number in sorted(self._row_of.items()):
            row = self._rows[number]
            if rule_id in on_cycles:
                fault = "is in a cycle: it lies below itself"
            elif row["parent_rule_id"] is not None and row["parent_rule_id"] not in self._row_of:
                fault = f'has the parent "{row["parent_rule_id"]}", which is not in degree_rules'
            else:
                continue
            # A child need not state its year, so it may belong to any.
            any_year = [each for each in self._curricula.values() if each.major == row["major_id"]]
            affected = any_year if row["catalog_year"] is None and any_year else [self._curriculum_of(number)]
            self._refuse(affected[0], number, fault)
            for curriculum in affected:
                curriculum.problem = curriculum.problem or affected[0].problem

    def _on_cycles(self) -> set[str]:
        on_cycles: set[str] = set()
        seen = set()
        for rule_id in self._row_of:
            line = []
            while rule_id in self._row_of and rule_id not in seen:
                seen.add(rule_id)
                line.append(rule_id)
                rule_id = self._rows[self._row_of[rule_id]]["parent_rule_id"]
            if rule_id in line:
                on_cycles.update(line[line.index(rule_id) :])
        return on_cycles
