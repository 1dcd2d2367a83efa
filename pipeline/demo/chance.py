"""Time and luck. Both are absolute, so a later day continues the same history."""

from dataclasses import dataclass
from datetime import date

import numpy as np
import pyarrow as pa

from pipeline.ids import draw

STUDY_TERMS = 8
COHORTS = 14  # One joins each term: five have graduated, eight are studying and one is about to start.


def start_of(term: int) -> date:
    """Terms are numbered two a year from the year 0."""
    return date(term // 2, 8, 25) if term % 2 else date(term // 2, 1, 15)


def terms_around(today: date) -> np.ndarray:
    """The terms on record. The last but one is running."""
    following = next(term for term in range(2 * today.year, 2 * today.year + 3) if start_of(term) > today)
    return np.arange(following + 1 - COHORTS, following + 1)


def term_ids(terms: np.ndarray) -> pa.Array:
    return pa.array([f"{term // 2}-{'fall' if term % 2 else 'spring'}" for term in terms])


@dataclass(frozen=True)
class Dice:
    """One throw for each numbered thing, fixed by the seed, the number and what is being decided."""

    seed: int
    numbers: np.ndarray

    def uniform(self, what: str) -> np.ndarray:
        return draw(self.numbers.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15), f"{self.seed} {what}")

    def chance(self, what: str, probability: float | np.ndarray) -> np.ndarray:
        return self.uniform(what) < probability

    def below(self, what: str, limit: int | np.ndarray) -> np.ndarray:
        return (self.uniform(what) * limit).astype(np.int64)
