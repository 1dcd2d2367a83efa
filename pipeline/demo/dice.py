"""Luck that is tied to what is being decided, so that a later day continues the same history."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pipeline.ids import draw

# An odd constant that spreads consecutive numbers over all 64 bits.
GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class Dice:
    """One throw for each numbered thing, fixed by the seed, the number and what is being decided."""

    seed: int
    numbers: np.ndarray

    def uniform(self, what: str) -> np.ndarray:
        """Numbers from 0 up to 1."""
        keys = self.numbers.astype(np.uint64) * GOLDEN_RATIO
        return draw(keys, f"{self.seed} {what}")

    def chance(self, what: str, probability: float | np.ndarray) -> np.ndarray:
        """True with the given probability."""
        return self.uniform(what) < probability

    def below(self, what: str, limit: int | np.ndarray) -> np.ndarray:
        """Whole numbers from 0 up to the limit."""
        return (self.uniform(what) * limit).astype(np.int64)

    def weighted(self, what: str, shares: Sequence[float]) -> np.ndarray:
        """Positions in `shares`, each as often as its share."""
        bounds = np.cumsum(shares)[:-1]
        return np.digitize(self.uniform(what), bounds)
