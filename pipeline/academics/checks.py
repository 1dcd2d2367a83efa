"""Faults that no single row shows: rules that nobody could meet, and grades on another scale."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from pipeline.academics.course_rules import counts_as
from pipeline.academics.grades import Grades
from pipeline.data.coded import Coded
from pipeline.data.schema import LAYOUTS
from pipeline.ids import distinct
from pipeline.kernels.products import sparse

FEWEST_TO_JUDGE = 20
"""With fewer grades, most may be fails by chance."""


class Prerequisite(NamedTuple):
    course: str
    required: str | None
    """None for a test."""
    group: str | None
    concurrent: bool | None


class Option(NamedTuple):
    """One way to meet a group: the required course, or one that counts as it."""

    course: int
    concurrent: bool
    rule: int
    """The position of the rule that gives it."""


@dataclass(frozen=True)
class Group:
    course: int
    options: list[Option]


def impossible_cycles(rules: list[Prerequisite], equivalences: Iterable[tuple] = ()) -> list[int]:
    """The positions of the rules that lie on a cycle which no order of study gets through.

    Each equivalence is a row of its table. A cycle is harmless where an alternative, a test or an equivalent
    course leads into it, or where its courses may be taken together.
    """
    groups = _on_cycles(_groups(rules, equivalences))
    while groups:
        startable = _startable(groups)
        if not startable:
            break
        groups = _on_cycles(_still_unmet(groups, startable))
    return sorted({option.rule for group in groups for option in group.options})


def _groups(rules: list[Prerequisite], equivalences: Iterable[tuple]) -> list[Group]:
    """The groups that no test meets, with courses as numbers."""
    schema = LAYOUTS["equivalences"].schema
    same = pa.Table.from_pylist([dict(zip(schema.names, row, strict=False)) for row in equivalences], schema)
    named = pa.array([course for rule in rules for course in (rule.course, rule.required)], pa.string())
    ids = distinct([named, same["course_id"], same["same_as_course_id"]])
    number = {course: position for position, course in enumerate(ids.to_pylist())}
    substitutes = counts_as(same, ids).T.tolil().rows

    options: dict[tuple, list[Option]] = defaultdict(list)
    met_by_a_test = set()
    for position, rule in enumerate(rules):
        key = (number[rule.course], position if rule.group is None else rule.group)
        if rule.required is None:
            met_by_a_test.add(key)
            continue
        for course in substitutes[number[rule.required]]:
            options[key].append(Option(course, bool(rule.concurrent), position))
    return [Group(key[0], listed) for key, listed in options.items() if key not in met_by_a_test]


def _on_cycles(groups: list[Group]) -> list[Group]:
    """The groups all of whose options lead back to their own course.

    Any other group can be met, or waits on a cycle that is found for itself.
    """
    from scipy.sparse.csgraph import connected_components

    if not groups:
        return []
    links = np.array([(group.course, option.course) for group in groups for option in group.options])
    courses = links.max() + 1
    _, cycle = connected_components(sparse(links[:, 0], links[:, 1], (courses, courses)), connection="strong")
    return [
        group
        for group in groups
        if all(cycle[option.course] == cycle[group.course] for option in group.options)
    ]


def _startable(groups: list[Group]) -> set[int]:
    """The largest set of courses that can be taken in one term by a student who has none of them yet."""
    startable = {option.course for group in groups for option in group.options}
    partners_left = [sum(option.concurrent for option in group.options) for group in groups]
    relied_on_by = defaultdict(list)
    for position, group in enumerate(groups):
        for option in group.options:
            if option.concurrent:
                relied_on_by[option.course].append(position)

    unmet = [position for position, partners in enumerate(partners_left) if partners == 0]
    while unmet:
        course = groups[unmet.pop()].course
        if course not in startable:
            continue
        startable.remove(course)
        for position in relied_on_by[course]:
            partners_left[position] -= 1
            if partners_left[position] == 0:
                unmet.append(position)
    return startable


def _still_unmet(groups: list[Group], taken: set[int]) -> list[Group]:
    return [group for group in groups if not any(option.course in taken for option in group.options)]


def scale_problem(column: Coded, grades: Grades) -> str | None:
    """Why the grades seem to be on another scale than the settings say, and what to set. None if they fit.

    The worst grade is left out, since it is a fail on any scale, and so are grades that have no mark.
    """
    counts = np.bincount(column.codes[column.codes >= 0], minlength=len(column.values))
    marked = 0
    failing = 0
    near_the_worst = 0
    for grade, count in zip(column.values.to_pylist(), counts.tolist(), strict=True):
        meaning = grades.read(grade)
        if meaning is None or not meaning.mark > 0:
            continue
        marked += count
        if meaning.outcome == "fail":
            failing += count
            near_the_worst += count if meaning.mark <= 100 / 3 else 0

    most_fail = marked >= FEWEST_TO_JUDGE and 2 * failing > marked
    # A few numbers among many passes and fails say nothing of the scale.
    smaller_scale = near_the_worst >= 0.95 * marked and marked >= max(1, 0.2 * counts.sum())
    if grades.most_fail or not (most_fail or smaller_scale):
        return None
    return (
        f"{failing / marked:.0%} of the grades are fails on {grades.description}. Set grades.best and "
        "grades.worst (or grades.maximum) to the ends of your scale, and grades.pass_mark to the worst grade "
        "that passes. If most really are fails, set grades.most_fail to true."
    )
