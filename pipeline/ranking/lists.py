"""Top N over any scorer. Evaluation, publishing, `explain` and the MLflow model all rank here."""

from collections.abc import Iterator
from typing import Protocol

import numpy as np

from pipeline.academics.catalogue import Catalogue
from pipeline.academics.eligibility import Eligibility
from pipeline.academics.students import StudentBatch
from pipeline.datasets.dataset import visible_to
from pipeline.kernels.neighbours import spans

BLOCK_CELLS = 2**21


class Scorer(Protocol):
    def top(self, batch: StudentBatch, standing: np.ndarray, n: int) -> tuple[np.ndarray, np.ndarray]:
        """Each student's best n items that are not barred, and their scores. -1 pads a short list."""


def blocks(
    batch: StudentBatch, catalogue: Catalogue, rules: Eligibility
) -> Iterator[tuple[slice, StudentBatch, np.ndarray]]:
    """Blocks of students as the target may see them, each with its standing."""
    for span in spans(len(batch), len(rules.closed), BLOCK_CELLS):
        block = batch[span]
        yield span, visible_to(rules.target, block, catalogue), rules.standing(block)


def rank(scorer: Scorer, batch: StudentBatch, catalogue: Catalogue, rules: Eligibility, n: int) -> np.ndarray:
    """Students by places: the items of their lists."""
    lists = np.empty((len(batch), n), np.int32)
    for span, block, standing in blocks(batch, catalogue, rules):
        lists[span] = scorer.top(block, standing, n)[0]
    return lists
