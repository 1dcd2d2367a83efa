"""Folds and cuts in time. A split is a dataset with rows removed; all that is learned is built from it."""

from dataclasses import dataclass, replace

import numpy as np

from pipeline.academics.calendar import in_progress_from
from pipeline.academics.catalogue import CALENDARS
from pipeline.academics.students import UNDATED, History, State
from pipeline.datasets.dataset import Dataset
from pipeline.ids import draw, keys

FOLDS = 5
PERIOD_DAYS = 120
"""With dates but no terms, the length of the latest period."""
FEWEST_HELD_STUDENTS = 20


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
    item_keys = keys(data.catalogue.items[target].ids) * np.uint64(0x9E3779B97F4A7C15)
    hidden = (draw(data.students.key[history.student] ^ item_keys[history.item], salt) * FOLDS).astype(
        np.int8
    ) == number
    train = replace(data, students=data.students.with_history(target, history.where(~hidden)))
    return Split(train, history.where(hidden).choices, "kfold")


def cut(data: Dataset, target: str) -> Split | None:
    """Hide what came last. None where the rows have no order, or too few lie on either side."""
    clock, history = data.catalogue.items[target].clock, data.students.histories[target]
    if clock == "sequence":
        history = history.where(history.state <= State.FAILED)
        train = replace(data, students=data.students.with_history(target, history.where(history.age > 0)))
        split = Split(train, history.where(history.age == 0).choices, "next")
    elif clock in CALENDARS and (period := _latest_period(data, target)):
        start, stop = period
        held = history.where((history.time >= start) & (history.time < stop)).choices
        split = Split(_before(data, start), held, "next", start)
    else:
        return None
    sides = split.held, split.train.students.choices(target)
    return split if all(np.count_nonzero(side.lengths) >= FEWEST_HELD_STUDENTS for side in sides) else None


def _latest_period(data: Dataset, target: str) -> tuple[int, int] | None:
    history = data.students.histories[target]
    dated = (history.state <= State.FAILED) & (history.time != UNDATED)
    time = history.time[dated]
    if not len(time):
        return None
    if data.catalogue.items[target].clock == "dates":
        return int(time.max()) + 1 - PERIOD_DAYS, int(time.max()) + 1
    bounds = np.append(np.unique(data.calendar.starts), np.iinfo(np.int32).max)
    term = np.searchsorted(bounds, time, side="right")
    sizes = np.bincount(term, minlength=len(bounds))[1:]
    pending = np.bincount(term, history.state[dated] == State.PENDING, len(bounds))[1:]
    begun = np.flatnonzero(sizes)
    if not len(begun):
        return None
    # Only the last term can still be running. A term far smaller than most is still filling, or a summer.
    complete = sizes >= max(1, np.median(sizes[begun]) / 4)
    complete[begun[-1]] &= pending[begun[-1]] < sizes[begun[-1]] / 2
    last = np.flatnonzero(complete)[-1:]
    return (int(bounds[last[0]]), int(bounds[last[0] + 1])) if len(last) else None


def _before(data: Dataset, start: int) -> Dataset:
    """What the last night before `start` would have seen."""
    histories = dict(data.students.histories)
    for target, items in data.catalogue.items.items():
        if items.clock in CALENDARS:
            histories[target] = histories[target].where(histories[target].time < start)
    if (
        data.catalogue.items["course"].clock == "terms"
        and (running := data.calendar.running(start - 1)) is not None
    ):
        histories["course"] = in_progress_from(histories["course"], running)
    now = start if data.catalogue.dated else None
    return replace(data, students=replace(data.students, histories=histories, now=now))


def thinned(data: Dataset, target: str, most: int, salt: str) -> Dataset:
    """With the rows of only `most` of the target's students. The others keep their positions."""
    batch, kept = data.students, np.zeros(len(data.students), bool)
    kept[sample(batch.key, batch.histories[target].lengths > 0, most, salt)] = True
    histories = {
        name: history.where(kept.repeat(history.lengths)) for name, history in batch.histories.items()
    }
    return replace(data, students=replace(batch, histories=histories, band=np.where(kept, batch.band, -1)))


def sample(key: np.ndarray, among: np.ndarray, most: int, salt: str) -> np.ndarray:
    """The positions, in order, of at most `most` of the marked students, picked by their hashes."""
    marked = np.flatnonzero(among)
    if len(marked) <= most:
        return marked
    return np.sort(marked[np.argpartition(draw(key[marked], salt), most)[:most]])
