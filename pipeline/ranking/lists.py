"""Top N over any scorer. Evaluation, publishing, `explain` and the MLflow model all rank here."""

from collections.abc import Iterator
from typing import Protocol

import numpy as np

from pipeline.kernels.neighbours import spans
from pipeline.ranking.rules import Rules
from pipeline.snapshot.catalogue import Catalogue
from pipeline.snapshot.cohort import Cohort
from pipeline.snapshot.dataset import visible_to

BLOCK_CELLS = 2**21


class Scorer(Protocol):
    def top(self, cohort: Cohort, standing: np.ndarray, n: int) -> tuple[np.ndarray, np.ndarray]:
        """Each student's best n items that are not barred, and their scores. -1 pads a short list."""


def blocks(cohort: Cohort, catalogue: Catalogue, rules: Rules) -> Iterator[tuple[slice, Cohort, np.ndarray]]:
    """Blocks of students as the target may see them, each with its standing."""
    for span in spans(len(cohort), len(rules.closed), BLOCK_CELLS):
        block = cohort[span]
        yield span, visible_to(rules.target, block, catalogue), rules.standing(block)


def rank(scorer: Scorer, cohort: Cohort, catalogue: Catalogue, rules: Rules, n: int) -> np.ndarray:
    """Students by places: the items of their lists."""
    lists = np.empty((len(cohort), n), np.int32)
    for span, block, standing in blocks(cohort, catalogue, rules):
        lists[span] = scorer.top(block, standing, n)[0]
    return lists
