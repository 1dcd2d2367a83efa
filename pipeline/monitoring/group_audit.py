"""Quality and exposure by group of students."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.academics.catalogue import Items, column_for
from pipeline.academics.students import History
from pipeline.data.schema import Tables, table_of
from pipeline.ids import distinct, positions
from pipeline.monitoring.drift import distance
from pipeline.monitoring.lists import Lists, label
from pipeline.monitoring.summary import FEWEST, Audit, Group

MOST_GROUPS, HEAD, FIRST_CHOICE = 24, 0.1, 3
NOTABLE = 0.05
"""With less steering, the most favoured item would be a matter of chance."""
POOLED, UNSTATED = "(other groups together)", "(not stated)"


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
    hidden = sizes < FEWEST
    if 0 < sizes[hidden].sum() < FEWEST and not hidden.all():
        hidden[np.argmin(np.where(hidden, np.inf, sizes))] = True
    return hidden


def groupings(tables: Tables, students: pa.Array) -> Iterator[Grouping]:
    """The operator's columns, programme and level, wherever two groups or more can be shown."""
    audit, about = table_of(tables, "audit"), table_of(tables, "students")
    columns = {
        name: column_for(audit.filter(pc.equal(audit["attribute"], name)), "student_id", students, "value")
        for name in distinct([audit["attribute"]]).to_pylist()
    }
    for name in ("program", "level"):
        columns.setdefault(name, column_for(about, "student_id", students, name))
    for attribute, column in columns.items():
        values = distinct([column])
        code = positions(column, values) % (len(values) + 1)
        sizes = np.bincount(code, minlength=len(values) + 1)
        largest = np.argsort(-sizes, kind="stable")[:MOST_GROUPS]
        rest = sizes.sum() - sizes[largest].sum()
        hidden = suppressed(np.append(sizes[largest], rest))
        shown = np.sort(largest[~hidden[:-1]])
        names = [values[at].as_py() if at < len(values) else UNSTATED for at in shown]
        names += [POOLED] * bool(sizes[shown].sum() < len(code))
        place = np.full(len(sizes), len(shown))
        place[shown] = np.arange(len(shown))
        if len(names) > 1:
            yield Grouping(attribute, attribute not in ("program", "level"), names, place[code])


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
    def of(cls, target: str, items: Items, lists: Lists, own: History, quality: np.ndarray) -> "Exposure":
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
        group, size, listed = grouping.group, len(grouping.names), self.first >= 0
        firsts = self._counts(group[listed], self.first[listed], size)
        chosen = self._counts(group[self.own.student], self.own.item, size)
        too_few_choosers = suppressed(np.bincount(group[self.own.lengths > 0], minlength=size))
        quality, fallback, head = (
            _means(group, each, size) for each in (self.quality, self.fallback, self.head)
        )
        groups = []
        for at, (name, students) in enumerate(zip(grouping.names, np.bincount(group), strict=True)):
            ours, others = firsts[at], firsts.sum(axis=0) - firsts[at]
            steering = distance(ours, others) if min(ours.sum(), others.sum()) >= FEWEST else 0
            lead = ours / max(ours.sum(), 1) - others / max(others.sum(), 1)
            lead[(ours < FEWEST) | (ours.sum() - ours < FEWEST) & (ours < ours.sum())] = 0
            favoured = int(np.argmax(lead)) if steering >= NOTABLE and lead.max() > 0 else None
            own_gap = None if too_few_choosers[at] else distance(chosen[at], chosen.sum(axis=0) - chosen[at])
            groups.append(
                Group(
                    name=name,
                    students=students,
                    quality=quality[at],
                    fallback=fallback[at],
                    head=head[at],
                    steering=round(steering, 3),
                    own_gap=own_gap and round(own_gap, 3),
                    favoured=None if favoured is None else label(self.items, favoured),
                    favoured_by=None if favoured is None else round(lead[favoured], 2),
                )
            )
        return Audit(target=self.target, attribute=grouping.attribute, named=grouping.named, groups=groups)

    def _counts(self, group: np.ndarray, item: np.ndarray, groups: int) -> np.ndarray:
        items = len(self.items)
        return np.bincount(group * items + item, minlength=groups * items).reshape(groups, items)


def _means(group: np.ndarray, values: np.ndarray, groups: int) -> list[float | None]:
    known = ~np.isnan(values)
    sizes, sums = (
        np.bincount(group[known], minlength=groups),
        np.bincount(group[known], values[known], groups),
    )
    return [None if hidden else round(sums[at] / sizes[at], 3) for at, hidden in enumerate(suppressed(sizes))]
