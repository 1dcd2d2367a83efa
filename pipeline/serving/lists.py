"""From candidates to the final lists. No model runs here."""

from dataclasses import dataclass

import numpy as np

from pipeline.ranking.candidates import Candidates


@dataclass(frozen=True)
class Lists(Candidates):
    """The candidates that are published, in their final order. Scores never rise along a row."""

    applicable: np.ndarray
    """For each student, whether a list of this target makes sense at all."""

    @property
    def lengths(self) -> np.ndarray:
        return (self.items >= 0).sum(axis=1, dtype=np.int32)

    @property
    def short_codes(self) -> np.ndarray:
        """For each student, the code in `SHORT_REASONS` that applies if their list is short."""
        return np.where(self.applicable, "nothing_eligible", "not_applicable")


def final_lists(candidates: Candidates, top_n: int) -> Lists:
    first = {name: rows[:, :top_n] for name, rows in candidates._arrays().items()}
    return Lists(candidates.ids, **first, applicable=np.ones(len(candidates), bool))
