"""Models learn nothing from an item that only a few students chose.

Whatever a model stored about such an item, be it weights, a vector or its takers' mean mark, would be those
students' records, for anyone who knows that they chose it. Only its number of takers and its content remain.
"""

from dataclasses import replace

import numpy as np

from pipeline.academics.history import History
from pipeline.academics.students import StudentBatch


def without_rare_items(students: StudentBatch, fewest: int) -> StudentBatch:
    """The records, less every row of an item that fewer than `fewest` students chose. Marks and ratings
    are blanked likewise where fewer have one."""
    histories = {target: _without_rare(history, fewest) for target, history in students.histories.items()}
    return replace(students, histories=histories)


def is_common(history: History, counted: np.ndarray, fewest: int) -> np.ndarray:
    """For each row, whether its item is at least `fewest` times among the items `counted`."""
    counts = np.bincount(counted, minlength=history.item.max(initial=0) + 1)
    return (counts >= fewest).take(history.item)


def _without_rare(history: History, fewest: int) -> History:
    # A student has one choice of an item, however many attempts they made.
    choices = history.choices
    history = history.where(is_common(history, choices.item, fewest))
    mark = _where_common(history, history.mark, choices.item[~np.isnan(choices.mark)], fewest)
    rating = _where_common(history, history.rating, choices.item[~np.isnan(choices.rating)], fewest)
    if mark is history.mark and rating is history.rating:
        return history
    return replace(history, mark=mark, rating=rating)


def _where_common(history: History, values: np.ndarray, counted: np.ndarray, fewest: int) -> np.ndarray:
    """The values, blanked in the rows that `is_common` denies. The same array if that changes nothing."""
    kept = np.isnan(values) | is_common(history, counted, fewest)
    return values if kept.all() else np.where(kept, values, np.float32(np.nan))
