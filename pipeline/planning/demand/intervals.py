"""80% intervals for counts, as wide as the misses of past forecasts say that they must be."""

from dataclasses import dataclass, replace

import numpy as np

COVERAGE = 0.8
SIZEABLE = 10
"""Intervals are calibrated, and scored, on the courses that expect at least this many."""
FEWEST_MISSES = 30
"""To calibrate on."""
RELATIVE_ERRORS = np.linspace(0, 1, 51).tolist()
CAUTIONS = np.linspace(0, 3, 13).tolist()


@dataclass(frozen=True)
class Spread:
    """A count's square root has the same chance error at any size. An error in the rate adds to it, and is
    larger for a course on which the estimators disagree."""

    relative_error: float = 0.3
    caution: float = 0
    """The further relative error for each unit of `disagreement`."""
    reach: float = 1.28
    """In standard deviations, to either side. By default the normal distribution's."""

    @classmethod
    def fit(
        cls, expected: np.ndarray, disagreement: np.ndarray, actual: np.ndarray, otherwise: Spread
    ) -> Spread:
        """From past forecasts and what came of them, by conformal calibration."""
        for least in (SIZEABLE, 1):
            used = expected >= least
            if used.sum() >= FEWEST_MISSES:
                break
        else:
            return otherwise
        expected = expected[used]
        disagreement = disagreement[used]
        misses = np.abs(np.sqrt(actual[used]) - np.sqrt(expected))

        def badness(spread: Spread) -> float:
            """By the likelihood of Laplace errors, which a few wild courses sway less than normal ones."""
            deviations = spread.deviation(expected, disagreement)
            return np.log(deviations).mean() + np.log((misses / deviations).mean() + 1e-9)

        best = min((cls(error, caution) for caution in CAUTIONS for error in RELATIVE_ERRORS), key=badness)
        level = COVERAGE * (1 + 1 / len(misses))
        reach = np.quantile(misses / best.deviation(expected, disagreement), level, method="higher")
        return replace(best, reach=float(reach))

    def deviation(self, expected: np.ndarray, disagreement: np.ndarray) -> np.ndarray:
        """Of the square root of each count."""
        rate_variance = self.relative_error**2 + (self.caution * disagreement) ** 2
        return np.sqrt(1 + rate_variance * expected) / 2

    def interval(self, expected: np.ndarray, disagreement: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Whole numbers, which lie on either side of what is expected."""
        margin = self.reach * self.deviation(expected, disagreement)
        low = np.ceil(np.maximum(np.sqrt(expected) - margin, 0) ** 2)
        high = np.floor((np.sqrt(expected) + margin) ** 2)
        high[expected == 0] = 0
        return np.minimum(low, np.floor(expected)), np.maximum(high, np.ceil(expected))


def disagreement_of(estimates: np.ndarray) -> np.ndarray:
    """For each column, about the standard deviation of its estimates, as a share of their mean."""
    roots = np.sqrt(estimates)
    return 2 * roots.std(axis=0) / np.maximum(roots.mean(axis=0), 1e-9)
