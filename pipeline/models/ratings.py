"""How much a choice weighs. Graded ratings are course ratings, and major ranks as 3, 2 and 1."""

from dataclasses import dataclass

import numpy as np

from pipeline.academics.history import History
from pipeline.kernels.products import Rows


@dataclass(frozen=True)
class Scale:
    low: float
    high: float
    mean: float

    @classmethod
    def of(cls, choices: History) -> Scale | None:
        """None where ratings are absent or all alike, so that an error in predicting them means nothing."""
        given = choices.rating[~np.isnan(choices.rating)]
        if not len(given) or given.min() == given.max():
            return None
        return cls(float(given.min()), float(given.max()), float(given.mean()))

    def strength(self, ratings: np.ndarray) -> np.ndarray:
        """Ratings as positive weights. An unrated choice counts as an average one."""
        shift = 0 if self.low > 0 else 1 - self.low
        return np.maximum(np.nan_to_num(ratings, nan=self.mean), self.low) + np.float32(shift)


def unit_length(choices: History) -> Rows:
    """Each student's choices as a vector of length 1, so that a long record weighs no more than a short."""
    return choices.rows(choices.lengths[choices.student] ** -0.5)
