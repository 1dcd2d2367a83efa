"""Quality and exposure by group of students."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.academics.catalogue import Items, column_for
from pipeline.academics.history import History
from pipeline.data.schema import Tables, table_of
from pipeline.ids import distinct, positions
from pipeline.monitoring.drift import distance
from pipeline.monitoring.lists import Lists, label
from pipeline.monitoring.summary import Audit, Group
from pipeline.ranking.popularity import SMALLEST_GROUP

MOST_GROUPS = 24
HEAD = 0.1
"""The share of the items that count as popular."""
FIRST_CHOICE = 3
"""The rating of a major that was ranked first."""
NOTABLE = 0.05
"""With less steering, the most favoured item would be a matter of chance."""
POOLED = "(other groups together)"
UNSTATED = "(not stated)"


@dataclass(frozen=True)
class Grouping:
    attribute: str
    named: bool
    names: list[str]
    group: np.ndarray
    """For each student who is owed a list, a place in `names`."""


def suppressed(sizes: np.ndarray) -> np.ndarray:
    """The groups under ten, and as many of the next smallest as it takes for them to be ten together.
    Otherwise the total, less the groups that are shown, would give them away."""
    hidden = sizes < SMALLEST_GROUP
    if 0 < sizes[hidden].sum() < SMALLEST_GROUP and not hidden.all():
        hidden[np.argmin(np.where(hidden, np.inf, sizes))] = True
    return hidden


def groupings(tables: Tables, students: pa.Array) -> Iterator[Grouping]:
    """The operator's columns, programme and level, wherever two groups or more can be shown."""
    audit = table_of(tables, "audit")
    about = table_of(tables, "students")
    columns = {
        name: column_for(audit.filter(pc.equal(audit["attribute"], name)), "student_id", students, "value")
        for name in distinct([audit["attribute"]]).to_pylist()
    }
    for name in ("program", "level"):
        columns.setdefault(name, column_for(about, "student_id", students, name))
    for attribute, column in columns.items():
        grouping = _grouping(attribute, column)
        if len(grouping.names) > 1:
            yield grouping


def _grouping(attribute: str, column: pa.Array) -> Grouping:
    """The largest groups that may be shown, and one pool of all the others."""
    values = distinct([column])
    labels = [*values.to_pylist(), UNSTATED]
    code = positions(column, values) % len(labels)
    sizes = np.bincount(code, minlength=len(labels))
    largest = np.argsort(-sizes, kind="stable")[:MOST_GROUPS]
    beyond_those = sizes.sum() - sizes[largest].sum()
    hidden = suppressed(np.append(sizes[largest], beyond_those))
    shown = np.sort(largest[~hidden[:-1]])
    names = [labels[each] for each in shown]
    if sizes[shown].sum() < len(code):
        names.append(POOLED)
    group_of_code = np.full(len(sizes), len(shown))
    group_of_code[shown] = np.arange(len(shown))
    return Grouping(attribute, attribute not in ("program", "level"), names, group_of_code[code])


@dataclass(frozen=True)
class Exposure:
    """One target's figures for each student who is owed a list. NaN where a student has none."""

    target: str
    items: Items
    first: np.ndarray
    own: History
    quality: np.ndarray
    fallback: np.ndarray
    head: np.ndarray
    """The share of the list that is among the most chosen tenth of the items."""

    @classmethod
    def of(cls, target: str, items: Items, lists: Lists, own: History, quality: np.ndarray) -> Exposure:
        popular = np.argsort(-np.bincount(own.item, minlength=len(items)), kind="stable")
        in_head = np.zeros(len(items) + 1, bool)
        in_head[popular[: max(1, round(HEAD * len(items)))]] = True
        lengths = np.where(lists.listed, (lists.items >= 0).sum(axis=1), np.nan)
        fallback = np.where(lists.listed, lists.fallback, np.nan)
        head = in_head[lists.items].sum(axis=1) / lengths
        if target == "major":
            # First suggestions are set against first choices, which have the top rating.
            own = own.where(~(own.rating < FIRST_CHOICE))
        return cls(target, items, lists.items[:, 0], own, quality, fallback, head)

    def by(self, grouping: Grouping) -> Audit:
        group = grouping.group
        count = len(grouping.names)
        listed = self.first >= 0
        firsts = self._counts(group[listed], self.first[listed], count)
        chosen = self._counts(group[self.own.student], self.own.item, count)
        too_few_choosers = suppressed(np.bincount(group[self.own.lengths > 0], minlength=count))
        sizes = np.bincount(group, minlength=count)
        quality = _means(group, self.quality, count)
        fallback = _means(group, self.fallback, count)
        head = _means(group, self.head, count)
        groups = []
        for place, name in enumerate(grouping.names):
            ours = firsts[place]
            others = firsts.sum(axis=0) - ours
            steering = distance(ours, others) if min(ours.sum(), others.sum()) >= SMALLEST_GROUP else 0
            lead = _leads(ours, others)
            favoured = int(np.argmax(lead)) if steering >= NOTABLE and lead.max() > 0 else None
            own_gap = distance(chosen[place], chosen.sum(axis=0) - chosen[place])
            groups.append(
                Group(
                    name=name,
                    students=sizes[place],
                    quality=quality[place],
                    fallback=fallback[place],
                    head=head[place],
                    steering=round(steering, 3),
                    own_gap=None if too_few_choosers[place] else round(own_gap, 3),
                    favoured=None if favoured is None else label(self.items, favoured),
                    favoured_by=None if favoured is None else round(lead[favoured], 2),
                )
            )
        return Audit(target=self.target, attribute=grouping.attribute, named=grouping.named, groups=groups)

    def _counts(self, group: np.ndarray, item: np.ndarray, groups: int) -> np.ndarray:
        items = len(self.items)
        return np.bincount(group * items + item, minlength=groups * items).reshape(groups, items)


def _leads(ours: np.ndarray, others: np.ndarray) -> np.ndarray:
    """How far each item's share in a group exceeds the others'; 0 where that would tell of a few students."""
    lead = ours / max(ours.sum(), 1) - others / max(others.sum(), 1)
    without_it = ours.sum() - ours
    tells_of_few = (ours < SMALLEST_GROUP) | ((without_it > 0) & (without_it < SMALLEST_GROUP))
    return np.where(tells_of_few, 0, lead)


def _means(group: np.ndarray, values: np.ndarray, groups: int) -> list[float | None]:
    known = ~np.isnan(values)
    sizes = np.bincount(group[known], minlength=groups)
    sums = np.bincount(group[known], values[known], groups)
    hidden = suppressed(sizes)
    return [None if hidden[each] else round(sums[each] / sizes[each], 3) for each in range(groups)]
