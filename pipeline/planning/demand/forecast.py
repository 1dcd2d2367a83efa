"""The next period's enrolments, by the mixture of estimators that did best in the last few."""

from dataclasses import dataclass

import numpy as np

from pipeline.planning.demand.estimators import SHARES, TOTALS, estimate_shares, estimate_totals
from pipeline.planning.demand.intervals import Spread, disagreement_of
from pipeline.planning.demand.periods import Periods

BACKTESTS = 4
BACKTEST_FADE = 0.2
"""How much a backtest counts beside the next, in mixing the shares. Each has a count for every course."""
TOTAL_FADE = 0.7
"""Likewise in choosing the total, of which each has only one."""
FEWEST_KNOWN = 2
"""A backtest needs a period, and one before it to show what students take next."""
SPREAD_OF_NEW = Spread(relative_error=0.6)


@dataclass(frozen=True)
class Forecast:
    enrolments: np.ndarray
    """For each course, bookings included. For one that is not offered, what it would draw if it were."""
    available: np.ndarray
    new: np.ndarray
    """The courses that have not been open before, which are harder to foresee."""
    disagreement: np.ndarray
    """For each course, how far apart the estimators are."""
    spread: Spread
    spread_of_new: Spread
    weights: dict[str, float]
    """Of each estimator of the courses' shares."""
    total_by: str
    """The estimator of all enrolments together."""
    backtests: int
    """How many past periods these were chosen on."""

    def further(self, booked: np.ndarray) -> np.ndarray:
        """The students yet to come to each course, given those who have booked."""
        total = self.enrolments[self.available].sum()
        to_come = total - booked[self.available].sum()
        if to_come <= 0:
            return np.zeros(len(booked))
        # The first holds if students book in no particular order, the second if some courses fill first.
        in_proportion = self.enrolments * to_come / total
        shortfall = np.maximum(self.enrolments - booked, 0)
        both = in_proportion + shortfall
        return both * to_come / both[self.available].sum()

    def interval(self, expected: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        of_new = self.spread_of_new.interval(expected, self.disagreement)
        of_known = self.spread.interval(expected, self.disagreement)
        low, high = np.where(self.new, of_new, of_known)
        return low, high


@dataclass(frozen=True)
class Backtest:
    """What the estimators would have said of a past period's available courses, and what happened."""

    shares: np.ndarray
    totals: np.ndarray
    new: np.ndarray
    actual: np.ndarray
    age: int
    """1 for the last period."""

    @classmethod
    def of(cls, periods: Periods, period: int) -> Backtest:
        known = periods.before(period)
        available = known.available
        actual = periods.counts[period, available]
        return cls(
            shares=estimate_shares(known)[:, available],
            totals=estimate_totals(known) if periods.dated else np.full(len(TOTALS), actual.sum()),
            new=known.new[available],
            actual=actual,
            age=len(periods) - period,
        )


def forecast(periods: Periods) -> Forecast:
    """There must be at least one period, and enrolments in each."""
    first = max(len(periods) - BACKTESTS, FEWEST_KNOWN)
    backtests = [Backtest.of(periods, period) for period in range(first, len(periods))]
    backtests = [backtest for backtest in backtests if backtest.actual.any()]
    weights = _weights(backtests)
    total = _best_total(backtests) if periods.dated else TOTALS.index("last period")

    nothing = [np.empty(0)]
    # Each by the weights that the backtests before it gave, so that the misses are those of real forecasts.
    past_forecasts = [
        _weights(backtests[:number] or backtests) @ each.shares * each.totals[total]
        for number, each in enumerate(backtests)
    ]
    expected = np.concatenate(past_forecasts or nothing)
    actual = np.concatenate([each.actual for each in backtests] or nothing)
    new = np.concatenate([each.new for each in backtests] or nothing).astype(bool)
    disagreement = np.concatenate([disagreement_of(each.shares) for each in backtests] or nothing)
    shares = estimate_shares(periods)
    return Forecast(
        enrolments=weights @ shares * estimate_totals(periods)[total],
        available=periods.available,
        new=periods.new,
        disagreement=disagreement_of(shares),
        spread=Spread.fit(expected[~new], disagreement[~new], actual[~new], Spread()),
        spread_of_new=Spread.fit(expected[new], disagreement[new], actual[new], SPREAD_OF_NEW),
        weights=dict(zip(SHARES, weights.tolist(), strict=True)),
        total_by=TOTALS[total],
        backtests=len(backtests),
    )


def _weights(backtests: list[Backtest]) -> np.ndarray:
    """By non-negative least squares, with each miss measured against the chance error of its count."""
    from scipy.optimize import nnls

    if backtests:
        estimates = np.hstack([each.shares * each.actual.sum() for each in backtests])
        actual = np.concatenate([each.actual for each in backtests])
        recency = np.concatenate([np.full(len(each.actual), BACKTEST_FADE**each.age) for each in backtests])
        scale = np.sqrt(recency / (estimates.mean(axis=0) + 1))
        weights, _ = nnls((estimates * scale).T, actual * scale)
        if weights.any():
            return weights / weights.sum()
    return np.eye(len(SHARES))[0]


def _best_total(backtests: list[Backtest]) -> int:
    misses = np.zeros(len(TOTALS))
    for each in backtests:
        misses += TOTAL_FADE**each.age * np.abs(each.totals / each.actual.sum() - 1)
    return int(misses.argmin())
