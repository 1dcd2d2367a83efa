"""Rearranging candidates: putting some first, sorting, and keeping one of each set of twins."""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from pipeline.kernels.eligibility import EligibilityCode
from pipeline.kernels.products import offsets, rows_of
from pipeline.kernels.twins import twins_of_earlier
from pipeline.ranking.candidates import Candidates, Priority
from pipeline.ranking.student_rows import at_items

SCORE_STEP = 1e-4
"""How far, as a share of it, a raised score stands above the next. It survives rounding to six digits."""


def promoted(
    candidates: Candidates, student: np.ndarray, item: np.ndarray, priority: Priority, codes: np.ndarray
) -> Candidates:
    """The candidates with a priority for each pair of student and item that is eligible. Rows are unsorted.

    An item that the model did not pick is added, with the lowest score of its row and no chance.
    """
    if not len(student):
        return candidates
    wanted = np.zeros(codes.shape, bool)
    wanted[student, item] = codes[student, item] <= 0
    is_wanted = at_items(wanted, candidates.items)
    priorities = np.where(is_wanted, np.minimum(candidates.priority, priority), candidates.priority)

    row, place = np.nonzero(is_wanted)
    wanted[row, candidates.items[row, place]] = False
    missing = padded_items(wanted)
    lowest = candidates.scores.min(axis=1, where=candidates.items >= 0, initial=np.inf, keepdims=True)
    added = replace(
        Candidates.blank(candidates.ids, missing.shape[1]),
        items=missing,
        scores=np.broadcast_to(np.nan_to_num(lowest, posinf=0), missing.shape),
        conditional=at_items(codes, missing) == EligibilityCode.CONDITIONAL,
        priority=np.full(missing.shape, priority, np.int8),
    )
    return replace(candidates, priority=priorities.astype(np.int8)).beside(added)


def padded_items(chosen: np.ndarray) -> np.ndarray:
    """From a mask of students by items, each student's items, padded with -1."""
    # Much faster than `nonzero` on two axes.
    student, item = np.divmod(np.flatnonzero(chosen), chosen.shape[1])
    counts = np.bincount(student, minlength=len(chosen))
    place = np.arange(len(student)) - offsets(counts)[student]
    items = np.full((len(chosen), counts.max(initial=0)), -1, np.int32)
    items[student, place] = item
    return items


def best_first(candidates: Candidates, priority: np.ndarray) -> Candidates:
    """Each row sorted by the given priority, then by score, then by ID."""
    empty = candidates.items < 0
    return candidates.at_places(np.lexsort((candidates.items, -candidates.scores, priority, empty)))


def first_distinct(candidates: Candidates, twins: csr_array | None, n: int) -> Candidates:
    """The first n items of each row that are no twin of an earlier item."""
    dropped = candidates.items < 0
    if twins is not None:
        dropped |= twins_of_earlier(candidates.items, rows_of(twins))
    places = np.argsort(dropped, axis=1, kind="stable")[:, :n]
    return candidates.at_places(np.where(np.take_along_axis(dropped, places, axis=1), -1, places))


def falling_scores(candidates: Candidates) -> np.ndarray:
    """The scores, raised where needed so that sorting a row by score and then ID gives its present order."""
    items = candidates.items
    scores = candidates.scores.copy()
    for place in reversed(range(items.shape[1] - 1)):
        own = scores[:, place]
        following = scores[:, place + 1]
        wins_tie = items[:, place] < items[:, place + 1]
        in_order = (own > following) | ((own == following) & wins_tie) | (items[:, place + 1] < 0)
        raised = following + SCORE_STEP * np.maximum(np.abs(following), SCORE_STEP)
        scores[:, place] = np.where(in_order, own, raised)
    return scores
