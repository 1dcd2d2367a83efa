"""From the tables of degree rules to their arrays."""

from collections import Counter, defaultdict
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from pipeline.academics.catalogue import Catalogue
from pipeline.academics.course_rules import CourseRules
from pipeline.academics.degrees.reading import Curriculum, Rule, RuleReader
from pipeline.academics.degrees.rules import DegreeRules
from pipeline.data.schema import Tables
from pipeline.ids import positions
from pipeline.kernels.degrees.formulation import FIRST_ATTEMPT, REPEAT_TAKEN, REPEAT_TO_TAKE, UNIT_CODES

USUAL_CREDITS = 3.0
"""Of a course, where the source gives the hours of none."""
MAIN_POOL = 0


class Entry(NamedTuple):
    """A course that a rule accepts."""

    course: int
    pool: int
    rule: int
    slot: int


def build_degree_rules(tables: Tables, catalogue: Catalogue, course_rules: CourseRules) -> DegreeRules | None:
    """None for a source without degree rules."""
    if not len(tables.get("degree_rules", ())):
        return None
    compiler = RuleCompiler(tables, catalogue, course_rules)
    return compiler.degree_rules()


def course_credits(catalogue: Catalogue) -> np.ndarray:
    """Each course's credits. One without hours is given the catalogue's median."""
    known = ~np.isnan(catalogue.credits)
    usual = np.median(catalogue.credits[known]) if known.any() else USUAL_CREDITS
    return np.where(known, catalogue.credits, usual).astype(np.float64).round(2)


class RuleCompiler:
    """Lays the curricula end to end. `curricula` and `rules` are in the order of the arrays."""

    def __init__(self, tables: Tables, catalogue: Catalogue, course_rules: CourseRules) -> None:
        self._family = course_rules.twins.astype(np.int64)
        self._credits = course_credits(catalogue)
        self._cheapest = self._credits.copy()
        np.minimum.at(self._cheapest, self._family, self._credits)
        self._repeatable = np.zeros(len(self._family), bool)
        self._repeatable[self._family[course_rules.repeatable]] = True
        self._stand_ins: dict[int, set[int]] = defaultdict(set)
        for course, counted_as in self._family[np.array(course_rules.equivalents.nonzero())].T.tolist():
            if course != counted_as:
                self._stand_ins[counted_as].add(course)

        reader = RuleReader(tables, catalogue, self._family.tolist())
        self.faults = reader.faults
        majors = positions(pa.array([each.major for each in reader.curricula]), catalogue.items["major"].ids)
        # Nobody can declare a major that the catalogue lacks.
        self.curricula = [each for each, major in zip(reader.curricula, majors, strict=True) if major >= 0]
        self._majors = majors[majors >= 0]
        self.rules = [rule for curriculum in self.curricula for rule in curriculum.rules]
        self._positions = {rule: position for position, rule in enumerate(self.rules)}
        self._pools: dict[Rule, int] = {}
        self._passes_up: dict[Rule, float] = {}
        for rule in self.rules:
            self._passes_up[rule] = self._most_passed_up(rule)
            self._pools[rule] = self._pool(rule)
        self._breadths = [self._breadth(rule) for rule in self.rules]

    def degree_rules(self) -> DegreeRules:
        entries = [self._entries(curriculum) for curriculum in self.curricula]
        return DegreeRules(
            ids=pa.array([rule.id for rule in self.rules], pa.string()),
            titles=pa.array([rule.title for rule in self.rules], pa.string()),
            majors=self._majors,
            years=_integers([curriculum.year for curriculum in self.curricula]),
            problems=pa.array([curriculum.problem for curriculum in self.curricula], pa.string()),
            family=self._family,
            credits=self._credits,
            repeatable=self._repeatable[self._family],
            tree_arrays=self._tree(entries),
            choice_arrays=self._choices(entries),
        )

    def most_available(self, rule: Rule) -> float:
        """What the rule would have, in its unit, with every course that it lists taken once."""
        if rule.unit == "rules":
            return len(rule.children)
        if rule.unit == "courses":
            return len(rule.courses)
        return self._most_credits(rule) if rule.unit == "credits" else 1

    def _most_credits(self, rule: Rule) -> float:
        own = self._cheapest[list(rule.courses)].sum() if rule.unit != "rules" else 0
        return own + sum(min(self._most_credits(child), self._passes_up[child]) for child in rule.children)

    def _most_passed_up(self, rule: Rule) -> float:
        """The rule's cap, or as many credits as the rules above it could use."""
        parent = rule.parent
        if parent is None or parent.unit not in ("rules", "credits"):
            return 0
        wanted = max(self._passes_up[parent], parent.need if parent.unit == "credits" else 0)
        return min(rule.at_most, wanted)

    def _pool(self, rule: Rule) -> int:
        """A rule that shares has a pool of its own, unless that would add a course's credits up twice."""
        if not rule.shares:
            return MAIN_POOL
        if rule.parent and rule.parent.shares and self._passes_up[rule]:
            return self._pools[rule.parent]
        return 1 + self._positions[rule]

    def _repeats(self, rule: Rule) -> int:
        if self.most_available(rule) < rule.need and rule.need_is_stated:
            return REPEAT_TO_TAKE
        return REPEAT_TAKEN if rule.unit == "credits" or rule.need <= 1 else FIRST_ATTEMPT

    def _entries(self, curriculum: Curriculum) -> list[Entry]:
        entries: list[Entry] = []
        for rule in curriculum.rules:
            if rule.unit not in ("courses", "credits"):
                continue
            for listed in sorted(rule.courses):
                stand_ins = self._stand_ins.get(listed, set()) - rule.excluded
                slot = len(entries) if stand_ins else -1
                for course in (listed, *stand_ins):
                    entries.append(Entry(course, self._pools[rule], self._positions[rule], slot))
        return sorted(entries)

    def _tree(self, entries: list[list[Entry]]) -> dict[str, np.ndarray]:
        rules = self.rules
        flat = [entry for own in entries for entry in own]
        return {
            "first_rule": _starts([curriculum.rules for curriculum in self.curricula]),
            "parent": _integers([self._positions[rule.parent] if rule.parent else -1 for rule in rules]),
            "unit": _integers([UNIT_CODES[rule.unit] for rule in rules]),
            "need": np.array([rule.need for rule in rules], np.float64),
            "needs_all_children": np.array(
                [rule.unit == "rules" and rule.need == len(rule.children) for rule in rules], bool
            ),
            "passes_up": np.array([self._passes_up[rule] for rule in rules], np.float64),
            # Students' marks have 32 bits, and a mark must meet a minimum that is the same grade.
            "min_mark": np.array([rule.min_mark for rule in rules], np.float32),
            "pool": _integers([self._pools[rule] for rule in rules]),
            "repeats": _integers([self._repeats(rule) for rule in rules]),
            "breadth": _integers(self._breadths),
            "first_entry": _starts(entries),
            "entry_course": _integers([entry.course for entry in flat]),
            "entry_rule": _integers([entry.rule for entry in flat]),
            "entry_slot": _integers([entry.slot for entry in flat]),
        }

    def _breadth(self, rule: Rule) -> int:
        """0 for a rule whose every course is compulsory."""
        ancestor = rule
        while ancestor.need >= self.most_available(ancestor):
            if ancestor.parent is None:
                return 0
            ancestor = ancestor.parent
        return max(len(rule.courses), 1)

    def _choices(self, entries: list[list[Entry]]) -> dict[str, np.ndarray]:
        courses: list[list[int]] = []
        sizes: list[int] = []
        highest_min_marks = []
        least_breadths = []
        entry_choices = []
        for own in entries:
            accepting: dict[int, list[tuple[int, int]]] = defaultdict(list)
            for entry in own:
                accepting[entry.course].append((entry.rule, entry.slot))
            traits = {
                course: (self._cheapest[course], self._repeatable[course], tuple(places))
                for course, places in accepting.items()
            }
            examples = {trait: course for course, trait in traits.items()}
            numbers = {trait: len(sizes) + number for number, trait in enumerate(examples)}
            counts = Counter(traits.values())
            courses.append(list(examples.values()))
            for trait, course in examples.items():
                sizes.append(counts[trait])
                highest_min_marks.append(max(self.rules[rule].min_mark for rule, _ in accepting[course]))
                least_breadths.append(min(self._breadths[rule] for rule, _ in accepting[course]))
            entry_choices += [numbers[traits[entry.course]] for entry in own]
        flat = _integers([course for own_courses in courses for course in own_courses])
        return {
            "first_choice": _starts(courses),
            "course": flat,
            "size": _integers(sizes),
            "credits": self._cheapest[flat],
            "repeatable": self._repeatable[flat],
            "highest_min_mark": np.array(highest_min_marks, np.float32),
            "least_breadth": _integers(least_breadths),
            "entry_choice": _integers(entry_choices),
        }


def _integers(values: list[int]) -> np.ndarray:
    return np.array(values, np.int64)


def _starts(groups: list[list[Any]]) -> np.ndarray:
    return np.cumsum([0, *map(len, groups)], dtype=np.int64)
