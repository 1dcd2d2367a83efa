"""Folds and cuts in time. A split is a dataset with rows removed; all that is learned is built from it."""

from dataclasses import dataclass, replace

import numpy as np

from pipeline.academics.calendar import NEVER, UNDATED
from pipeline.academics.catalogue import CALENDARS
from pipeline.academics.history import History, State
from pipeline.academics.term_sizes import usable
from pipeline.datasets.dataset import Dataset
from pipeline.ids import draw, keys

FOLDS = 5
PERIOD_DAYS = 120
"""With dates but no terms, the length of the latest period."""
FEWEST_HELD_STUDENTS = 20
ITEM_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
"""Sets an item's hash apart from that of a student with the same ID."""


@dataclass(frozen=True)
class Split:
    train: Dataset
    held: History
    """The hidden choices, over the same students."""
    protocol: str
    start: int | None = None
    """The first day of the hidden term or period."""


def fold(data: Dataset, target: str, number: int, salt: str) -> Split:
    """Hide a fifth of the student-item pairs, each with its retakes, grades and ratings.

    A hash of the two IDs decides, so a pair keeps its fold from night to night.
    """
    history = data.students.histories[target]
    item_keys = keys(data.catalogue.items[target].ids) * ITEM_MULTIPLIER
    pair_keys = data.students.key[history.student] ^ item_keys[history.item]
    hidden = (draw(pair_keys, salt) * FOLDS).astype(np.int8) == number
    train = _with_only(data, {target: history.where(~hidden)})
    return Split(train, history.where(hidden).choices, "kfold")


def cut(data: Dataset, target: str) -> Split | None:
    """Hide what came last. None where the rows have no order, or too few lie on either side."""
    clock = data.catalogue.items[target].clock
    split = None
    if clock == "sequence":
        split = _cut_last_step(data, target)
    elif clock in CALENDARS:
        split = _cut_last_period(data, target)
    if split is None:
        return None
    hidden_students = np.count_nonzero(split.held.lengths)
    shown_students = np.count_nonzero(split.train.students.choices(target).lengths)
    return split if min(hidden_students, shown_students) >= FEWEST_HELD_STUDENTS else None


def thinned(data: Dataset, target: str, most: int, salt: str, last: bool = False) -> Dataset:
    """With the rows of only `most` of the target's students. The others keep their positions."""
    batch = data.students
    kept = np.zeros(len(batch), bool)
    kept[sample(batch.key, batch.histories[target].lengths > 0, most, salt, last)] = True
    histories = {name: history.only_of(kept) for name, history in batch.histories.items()}
    return replace(data, students=replace(batch, histories=histories, band=np.where(kept, batch.band, -1)))


def sample(key: np.ndarray, among: np.ndarray, most: int, salt: str, last: bool = False) -> np.ndarray:
    """The positions, in order, of at most `most` of the marked students: the first, or last, by hash."""
    marked = np.flatnonzero(among)
    if len(marked) <= most:
        return marked
    lots = draw(key[marked], salt)
    picked = np.argpartition(1 - lots if last else lots, most)[:most]
    return np.sort(marked[picked])


def _cut_last_step(data: Dataset, target: str) -> Split:
    history = data.students.histories[target]
    history = history.where(history.state <= State.FAILED)
    train = _with_only(data, {target: history.where(history.age > 0)})
    return Split(train, history.where(history.age == 0).choices, "next")


def _cut_last_period(data: Dataset, target: str) -> Split | None:
    history = data.students.histories[target]
    chosen = history.where((history.state <= State.FAILED) & (history.time != UNDATED))
    if not len(chosen.time):
        return None
    if data.catalogue.items[target].clock == "dates":
        stop = int(chosen.time.max()) + 1
        period = range(stop - PERIOD_DAYS, stop)
    else:
        period = _last_complete_term(data, chosen)
    if not period:
        return None
    held = history.where((history.time >= period.start) & (history.time < period.stop))
    return Split(_before(data, period.start), held.choices, "next", period.start)


def _last_complete_term(data: Dataset, chosen: History) -> range:
    """The days from the start of the last main term that is full and graded, up to the next term's start."""
    calendar = data.calendar
    starts = np.unique(calendar.starts)
    term = np.searchsorted(starts, chosen.time, side="right") - 1
    in_a_term = term >= 0
    sizes = np.bincount(term[in_a_term], minlength=len(starts))
    pending = np.bincount(term[in_a_term & (chosen.state == State.PENDING)], minlength=len(starts))

    complete = usable(sizes) & np.isin(starts, calendar.starts[~calendar.minor])
    if not complete.any():
        return range(0)
    # Only the last of them can still be running.
    last = np.flatnonzero(complete)[-1]
    complete[last] = 2 * pending[last] < sizes[last]
    if not complete.any():
        return range(0)
    last = np.flatnonzero(complete)[-1]
    return range(int(starts[last]), int(np.append(starts, NEVER)[last + 1]))


def _before(data: Dataset, start: int) -> Dataset:
    """What a night would have seen while students were registering for the term that begins on `start`."""
    histories = {
        target: history.where(history.time < start)
        for target, history in data.students.histories.items()
        if data.catalogue.items[target].clock in CALENDARS
    }
    running_since = data.calendar.main_start_before(start)
    if data.catalogue.items["course"].clock == "terms" and running_since is not None:
        histories["course"] = histories["course"].ungraded_from(running_since)
    data = _with_only(data, histories)
    return replace(data, students=replace(data.students, now=start if data.catalogue.dated else None))


def _with_only(data: Dataset, histories: dict[str, History]) -> Dataset:
    """The dataset with these histories in place of its own, and nothing else that tells of the hidden rows.

    A stated GPA or level is kept only for a student who has no rows to derive it from, so having one would
    show that none is hidden. An override names a course that the student went on to.
    """
    students = data.students
    students = replace(students, histories=students.histories | histories, overrides={})
    if data.catalogue.graded:
        students = replace(students, gpa=np.full_like(students.gpa, np.nan))
    if data.catalogue.dated:
        students = replace(students, stated_level=np.zeros_like(students.stated_level))
    return replace(data, students=students)
