"""Ways to estimate a period's enrolments from those before it. None needs training, so each can be tried on
past periods every night."""

import numpy as np
from scipy.sparse import csr_array, diags_array

from pipeline.kernels.products import sparse
from pipeline.planning.demand.periods import Periods

FADE = 0.8
"""How much a period counts beside the next."""
QUICK_FADE = 0.3
"""Likewise, for a course's recent share, whose ratio to its usual one is its trend."""
UNLIKE = 0.01
"""How much other periods count beside the like ones: they speak for courses that those did not offer."""
SHRINK = 0.2
"""Added to the past students with a trait, so that one of them never stands for a crowd."""
STEADY_COUNT = 30
"""A trend in a course with this many takers is half believed."""
MOST_SATURATION = 1.25
"""A limit, since those who have had a repeatable course may well take it again."""
SHARES = (
    "like periods",
    "courses just taken",
    "courses just taken, with trend",
    "courses of two periods, with trend",
    "programme and stage",
)
TOTALS = ("last like period", "last period", "last like period, with growth", "students going on")


def estimate_shares(periods: Periods) -> np.ndarray:
    """`SHARES` by courses: each course's share of the enrolments. Those of the available courses sum to 1."""
    counts = periods.counts
    average = _share(periods, counts, _fading(periods))
    fallback = np.where(np.isnan(average), _debut_share(periods), average)

    in_like_periods = _share(periods, counts, _fading(periods, UNLIKE, fade=0.5))
    just_taken = _per_course(periods.loads)
    by_courses = _flow_shares(periods, just_taken) * _still_to_take(periods, just_taken)
    taken_before = diags_array((periods.previous >= 0).astype(np.float64)) @ periods.loads[periods.previous]
    in_two_periods = _per_course(periods.loads + taken_before)
    by_two_periods = _flow_shares(periods, in_two_periods) * _still_to_take(periods, in_two_periods)
    usual = fallback * counts[-1].sum()
    lately = _share(periods, counts, _fading(periods, fade=QUICK_FADE)) * counts[-1].sum()
    trend = np.nan_to_num((lately + STEADY_COUNT) / (usual + STEADY_COUNT), nan=1)
    groups = (periods.program + 1) * len(periods) + periods.stage
    by_group = _flow_shares(periods, _one_each(groups))

    shares = np.array([in_like_periods, by_courses, by_courses * trend, by_two_periods * trend, by_group])
    shares = np.where(np.isnan(shares), fallback, shares)
    return _ratio(shares, shares[:, periods.available].sum(axis=1, keepdims=True), otherwise=0)


def estimate_totals(periods: Periods) -> np.ndarray:
    """For each of `TOTALS`, the enrolments in all courses together."""
    sizes = periods.counts.sum(axis=1)
    like = _last_like(periods)
    like_of_last = periods.like[-2]
    growth = sizes[-1] - sizes[like_of_last] if like_of_last >= 0 else 0
    going_on = _returning(periods, _one_each(periods.stage)).sum() + _entering(periods)[like].sum()
    return np.array([sizes[like], sizes[-1], max(sizes[like] + growth, 0), going_on])


def _flow_shares(periods: Periods, traits: csr_array) -> np.ndarray:
    """The shares if students choose as past ones with their traits did, and entrants as entrants did."""
    returning = _returning(periods, traits)
    entering = _entering(periods)
    returning_shares = _share(periods, returning, np.ones(len(periods)))
    entering_shares = np.nan_to_num(_share(periods, entering, _fading(periods, UNLIKE)))
    entrants = entering[_last_like(periods)].sum()
    expected = returning_shares * returning.sum() + entering_shares * entrants
    return _ratio(expected, returning.sum() + entrants)


def _stand_ins(periods: Periods, traits: csr_array) -> np.ndarray:
    """A weight for each earlier load, such that they have each trait as often as the last period's loads do.

    `traits` is loads by traits, with rows that sum to 1.
    """
    latest = periods.period == len(periods) - 1
    past = np.where(latest, 0, _fading(periods)[periods.period])
    stands_for = (latest @ traits) / (past @ traits + SHRINK)
    return past * (traits @ stands_for)


def _returning(periods: Periods, traits: csr_array) -> np.ndarray:
    """Periods by courses: what the stand-ins for today's students took next."""
    weights = _stand_ins(periods, traits)
    return periods.sums(np.where(periods.previous >= 0, weights[periods.previous], 0))


def _still_to_take(periods: Periods, traits: csr_array) -> np.ndarray:
    """For each course, the share of today's students who have not had it, over that of their stand-ins."""
    stand_ins = _stand_ins(periods, traits)
    if not stand_ins.any():
        return np.ones(periods.loads.shape[1])
    today = (periods.period == len(periods) - 1).astype(np.float64)
    ratio = _ratio(_share_without(periods, today), _share_without(periods, stand_ins), otherwise=1)
    return ratio.clip(1 / MOST_SATURATION, MOST_SATURATION)


def _share_without(periods: Periods, weights: np.ndarray) -> np.ndarray:
    """For each course, the weighted share of loads whose student had not had it, then or in the run-up."""
    carried = weights.copy()
    for period in range(len(periods) - 1, 0, -1):
        going_on = np.flatnonzero((periods.period == period) & (periods.previous >= 0))
        carried[periods.previous[going_on]] += carried[going_on]
    return np.maximum(1 - carried @ periods.loads / weights.sum(), 0)


def _entering(periods: Periods) -> np.ndarray:
    """Periods by courses: what was taken by those who were absent the period before."""
    # In the first period, entrants cannot be told from the rest.
    entered = (periods.previous < 0) & (periods.period > 0)
    return periods.sums(entered.astype(np.float64))


def _share(periods: Periods, counts: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each course's share of the counts, over the weighted periods in which it was open; NaN for none."""
    return _ratio(weights @ counts, (weights * counts.sum(axis=1)) @ periods.open)


def _debut_share(periods: Periods) -> float:
    """The usual share of a course that has not been open before."""
    known = np.logical_or.accumulate(periods.open)[:-1]
    # Without offerings, nobody knows which of the untaken courses will start, so all of them count.
    debuts = ~known & periods.open[1:] if periods.offered[-1].any() else ~known
    shares = _ratio(periods.counts[1:], periods.counts[1:].sum(axis=1, keepdims=True), otherwise=0)
    weights = _fading(periods)[1:]
    if not debuts.any():
        return float(np.median(periods.counts[-1][periods.open[-1]]) / periods.counts[-1].sum())
    return float(weights @ (shares * debuts).sum(axis=1) / (weights @ debuts.sum(axis=1)))


def _fading(periods: Periods, unlike: float = 1, fade: float = FADE) -> np.ndarray:
    """A weight for each period, which falls with age. Those unlike the one to forecast count by `unlike`."""
    weights = np.full(len(periods), unlike, np.float64)
    like = periods.like[-1]
    while like >= 0:
        weights[like] = 1
        like = periods.like[like]
    return weights * fade ** np.arange(len(periods))[::-1]


def _last_like(periods: Periods) -> int:
    return int(periods.like[-1]) if periods.like[-1] >= 0 else len(periods) - 1


def _per_course(loads: csr_array) -> csr_array:
    return diags_array(1 / loads.sum(axis=1)) @ loads


def _one_each(codes: np.ndarray) -> csr_array:
    return sparse(np.arange(len(codes)), codes, (len(codes), codes.max() + 1))


def _ratio(above: np.ndarray, below: np.ndarray, otherwise: float = np.nan) -> np.ndarray:
    return np.divide(above, below, out=np.full(above.shape, otherwise, np.float64), where=below > 0)
