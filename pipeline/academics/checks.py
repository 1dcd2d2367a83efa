"""Faults that no single row shows: rules that nobody could meet, and grades on another scale."""

import math
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from pipeline.academics.grades import Grades
from pipeline.data.coded import Coded


class Prerequisite(NamedTuple):
    course: str
    required: str
    group: str | None
    concurrent: bool | None


def impossible_cycles(rules: list[Prerequisite], equivalences: Iterable[tuple[str, str]] = ()) -> list[int]:
    """The positions of the rules that lie on a cycle which no order of study gets through.

    A cycle is harmless where an alternative or an equivalent course leads into it, or where its courses
    may be taken together.
    """
    same = _classes(equivalences)
    groups: dict[str, dict[object, list[tuple[str, bool]]]] = defaultdict(lambda: defaultdict(list))
    for position, rule in enumerate(rules):
        options = same.get(rule.required, {rule.required})
        group = position if rule.group is None else rule.group
        groups[rule.course][group] += [(option, bool(rule.concurrent)) for option in options]

    stuck = set(groups)

    def unmet(course: str, together: set[str]) -> list[object]:
        return [
            group
            for group, options in groups[course].items()
            if not any(
                other not in stuck or (concurrent and other in together) for other, concurrent in options
            )
        ]

    while True:
        # The largest set of courses that can be taken in one term, after those already freed.
        together = set(stuck)
        while barred := {course for course in together if unmet(course, together)}:
            together -= barred
        if not together:
            break
        stuck -= together

    blocking = [
        position
        for position, rule in enumerate(rules)
        if rule.course in stuck
        and (position if rule.group is None else rule.group) in unmet(rule.course, set())
    ]
    if not blocking:
        return []
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    # Courses that only wait on a cycle are not its cause.
    node = {course: min(same.get(course, {course}) & stuck) for course in stuck}
    number = {course: position for position, course in enumerate(sorted(stuck))}
    ends = np.array([[number[node[rules[at].course]], number[node[rules[at].required]]] for at in blocking]).T
    graph = coo_array((np.ones(len(blocking)), tuple(ends)), shape=(len(stuck), len(stuck)))
    _, part = connected_components(graph, connection="strong")
    return [at for at, inside in zip(blocking, part[ends[0]] == part[ends[1]], strict=True) if inside]


def _classes(pairs: Iterable[tuple[str, str]]) -> dict[str, set[str]]:
    same: dict[str, set[str]] = {}
    for one, other in pairs:
        merged = same.get(one, {one}) | same.get(other, {other})
        same |= dict.fromkeys(merged, merged)
    return same


def misfit_scale(column: Coded, grades: Grades) -> float | None:
    """Where numeric grades evidently belong to a smaller scale, the grade that 95% of them do not exceed.

    Zeros are left out, since they are a fail on any scale, and so are a few numbers among many letters.
    """
    own = {name.strip().upper() for name in grades.scale}
    texts = column.values.to_pylist()
    counts = np.bincount(column.codes[column.codes >= 0], minlength=len(texts))
    numbers = np.array([float(text) if text[0].isdigit() and text not in own else math.nan for text in texts])
    numeric = np.flatnonzero((numbers > 0) & (counts > 0))
    if not len(numeric) or counts[numeric].sum() < 0.2 * counts.sum():
        return None
    highest = float(np.quantile(numbers[numeric], 0.95, weights=counts[numeric], method="inverted_cdf"))
    reading = grades.read(repr(highest))
    return highest if reading and reading[1] == "fail" and highest <= grades.maximum / 3 else None
