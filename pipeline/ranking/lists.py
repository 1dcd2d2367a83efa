"""Top N over any scorer. Evaluation, publishing, `explain` and the MLflow model all rank in these blocks."""

from collections.abc import Iterator
from typing import Protocol

import numpy as np

from pipeline.academics.catalogue import Catalogue
from pipeline.academics.eligibility import Eligibility
from pipeline.academics.students import StudentBatch
from pipeline.datasets.dataset import visible_to
from pipeline.kernels.neighbours import spans

BLOCK_CELLS = 2**21
"""Students times items, in one block."""
FEWEST_COLUMNS = 2**11
"""A small catalogue counts as this many items, since the blend holds over a hundred features of each."""
MOST_COLUMNS = 2**14
"""A large one counts as this many, or its blocks would be too small to repay the calls that each takes."""


class Scorer(Protocol):
    def top(self, batch: StudentBatch, codes: np.ndarray, n: int, /) -> tuple[np.ndarray, np.ndarray]:
        """Each student's best n items that the codes do not bar, and their scores. -1 pads a short list."""


def student_spans(batch: StudentBatch, rules: Eligibility) -> list[slice]:
    """Runs of students, each small enough for a matrix of them by all items."""
    columns = min(max(len(rules.closed), FEWEST_COLUMNS), MOST_COLUMNS)
    return list(spans(len(batch), columns, BLOCK_CELLS))


def blocks(
    batch: StudentBatch, catalogue: Catalogue, rules: Eligibility
) -> Iterator[tuple[slice, StudentBatch, np.ndarray]]:
    """Blocks of students as a model of the target may see them, each with its eligibility codes."""
    for span in student_spans(batch, rules):
        block = batch[span]
        yield span, visible_to(rules.target, block, catalogue), rules.codes(block)


def rank(scorer: Scorer, batch: StudentBatch, catalogue: Catalogue, rules: Eligibility, n: int) -> np.ndarray:
    """Students by places: the items of their lists."""
    lists = np.empty((len(batch), n), np.int32)
    for span, block, codes in blocks(batch, catalogue, rules):
        items, _ = scorer.top(block, codes, n)
        lists[span] = items
    return lists
