"""80% intervals for counts, as wide as the misses of past forecasts say that they must be."""

from dataclasses import dataclass

import numpy as np

COVERAGE = 0.8
SIZEABLE = 10
"""Intervals are calibrated, and scored, on the courses that expect at least this many."""
FEWEST_MISSES = 30
"""To calibrate on."""
RELATIVE_ERRORS = np.linspace(0, 1, 51)


@dataclass(frozen=True)
class Spread:
    """A count's square root has the same chance error at any size. An error in the rate adds to it."""

    relative_error: float = 0.3
    reach: float = 1.28
    """In standard deviations, to either side. By default the normal distribution's."""

    @classmethod
    def fit(cls, expected: np.ndarray, actual: np.ndarray, otherwise: "Spread") -> "Spread":
        """From past forecasts and what came of them, by conformal calibration."""
        for least in (SIZEABLE, 1):
            used = expected >= least
            if used.sum() >= FEWEST_MISSES:
                break
        else:
            return otherwise
        misses = np.abs(np.sqrt(actual[used]) - np.sqrt(expected[used]))
        deviations = _deviation(expected[used], RELATIVE_ERRORS[:, None])
        scaled = misses / deviations
        # The likelihood of Laplace errors, which a few wild courses sway less than that of normal ones.
        badness = np.log(deviations).mean(axis=1) + np.log(scaled.mean(axis=1) + 1e-9)
        best = badness.argmin()
        level = COVERAGE * (1 + 1 / len(misses))
        return cls(float(RELATIVE_ERRORS[best]), float(np.quantile(scaled[best], level, method="higher")))

    def interval(self, expected: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Whole numbers, which lie on either side of what is expected."""
        margin = self.reach * _deviation(expected, self.relative_error)
        low = np.ceil(np.maximum(np.sqrt(expected) - margin, 0) ** 2)
        high = np.floor((np.sqrt(expected) + margin) ** 2)
        high[expected == 0] = 0
        return np.minimum(low, np.floor(expected)), np.maximum(high, np.ceil(expected))


def _deviation(expected: np.ndarray, relative_error: float | np.ndarray) -> np.ndarray:
    """Of the square root of a count."""
    return np.sqrt(1 + relative_error**2 * expected) / 2
