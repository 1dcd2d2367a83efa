"""Whether choices have moved since the reference night, beyond chance and a new term's due."""

from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array, diags_array

from pipeline.academics.calendar import UNDATED
from pipeline.academics.catalogue import Items
from pipeline.academics.history import State
from pipeline.academics.term_sizes import usable
from pipeline.datasets.dataset import Dataset
from pipeline.datasets.splits import PERIOD_DAYS
from pipeline.errors import check_format
from pipeline.ids import positions
from pipeline.monitoring.lists import label
from pipeline.monitoring.summary import Drift

FORMAT = 1
KEPT_PERIODS = 8
JUDGED_PERIODS = 3
FEWEST_ROWS = 200


@dataclass(frozen=True)
class Mix:
    """How often each item was chosen in the latest terms. Rows with no calendar make one period."""

    format: int
    ids: pa.Array
    starts: np.ndarray
    counts: np.ndarray
    """Periods by items."""

    def __post_init__(self) -> None:
        check_format("The record of last night's choices", self.format, FORMAT)

    @classmethod
    def of(cls, data: Dataset, target: str) -> Mix:
        history = data.students.histories[target]
        items = data.catalogue.items[target]
        starts = np.array([UNDATED])
        if items.clock == "terms":
            starts = np.unique(data.calendar.starts)
        elif items.clock == "dates":
            starts = PERIOD_DAYS * np.arange(history.time.max(initial=0) // PERIOD_DAYS + 1)
        period = np.searchsorted(starts, history.time, side="right") - 1
        counted = (period >= 0) & (history.state != State.UPCOMING)
        cell = period * len(items) + history.item
        counts = np.bincount(cell[counted], minlength=len(starts) * len(items)).reshape(
            len(starts), len(items)
        )
        sizes = counts.sum(axis=1)
        kept = np.flatnonzero(usable(sizes) & (sizes >= FEWEST_ROWS))[-KEPT_PERIODS:]
        return cls(FORMAT, items.ids, starts[kept], counts[kept])


def distance(first: np.ndarray, second: np.ndarray) -> float:
    """The share of one set of counts that must move to match the other (total variation), less what two
    samples of these sizes from one population would differ by on average."""
    m = first.sum()
    n = second.sum()
    if not (m and n):
        return 0.0
    pooled = (first + second) / (m + n)
    chance = np.sqrt(2 / np.pi * pooled * (1 - pooled) * (1 / m + 1 / n)).sum()
    return max(0.0, float(np.abs(first / m - second / n).sum() - chance) / 2)


def drift(now: Mix, before: Mix, data: Dataset, target: str) -> Drift | None:
    """A term that `before` knew is compared with itself, item by item. A new term has other offerings, so
    it is compared by subject, and with whichever earlier term is most like it."""
    if not (len(now.starts) and len(before.starts)):
        return None
    items = data.catalogue.items[target]
    # The last column gathers the items that have left the catalogue.
    old = np.zeros((len(before.starts), len(items) + 1))
    np.add.at(old.T, positions(before.ids, now.ids), before.counts.T)
    found = []
    for start, counts in zip(now.starts[-JUDGED_PERIODS:], now.counts[-JUDGED_PERIODS:], strict=True):
        same = old[before.starts == start]
        earlier = old[before.starts < start, :-1]
        arrived = same.sum() < counts.sum() / 2 and len(earlier) > 0
        if arrived:
            groups = _groups(items, earlier.sum(axis=0) > 0)
            gaps = [distance(counts @ groups, term @ groups) for term in earlier]
            gap = min(gaps)
            reference = earlier[np.argmin(gaps)]
        elif len(same):
            gap = distance(np.append(counts, 0), same[0])
            reference = same[0, :-1]
        else:
            continue
        growth = counts / counts.sum() - reference / max(reference.sum(), 1)
        gainer = label(items, int(np.argmax(growth)))
        found.append(Drift(distance=gap, period=_name(data, items, start), gainer=gainer, arrived=arrived))
    worst = max(found, key=lambda each: each.distance, default=None)
    return worst and worst.model_copy(update={"arrived": any(each.arrived for each in found)})


def _groups(items: Items, taken_before: np.ndarray) -> csr_array:
    """Items by subjects. Without any, each item stands alone, and new ones do not count."""
    for relation in ("subject", "department", "category"):
        if relation in items.facts:
            return items.facts[relation]
    return diags_array(taken_before.astype(float), format="csr")


def _name(data: Dataset, items: Items, start: int) -> str:
    if items.clock == "terms":
        return f"term {data.calendar.terms[np.searchsorted(data.calendar.starts, start)]}"
    if items.clock == "dates":
        return f"the period from {date(1970, 1, 1) + timedelta(int(start))}"
    return "the source"
