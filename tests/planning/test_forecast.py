"""The forecast on planted patterns."""

import numpy as np
import pytest

from pipeline.planning.demand.estimators import SHARES, estimate_shares
from pipeline.planning.demand.forecast import forecast
from pipeline.planning.demand.intervals import Spread
from pipeline.planning.demand.periods import Periods


def periods_of(rows, courses, offered=None, seasons=1):
    """From rows of student, course and period."""
    student, course, period = np.array(rows).T
    count = period.max() + 1
    offered = np.zeros((count + 1, courses), bool) if offered is None else np.array(offered, bool)
    like = np.maximum(np.arange(count + 1) - seasons, -1)
    return Periods.of(student, course, period, np.full(student.max() + 1, -1), offered, like)


def two_tracks(sizes):
    """Each period's entrants take course 0 or 2, and then its sequel, 1 or 3."""
    rows = []
    for period, by_track in enumerate(sizes):
        for track, size in enumerate(by_track):
            for student in range(len(rows), len(rows) + size):
                rows.append((student, 2 * track, period))
                if period + 1 < len(sizes):
                    rows.append((student, 2 * track + 1, period + 1))
    return rows


def test_a_swollen_course_swells_its_sequel_and_the_total():
    sizes = [(50, 50), (80, 30), (40, 70), (65, 35), (30, 60), (200, 20)]
    periods = periods_of(two_tracks(sizes), 4)
    shares = estimate_shares(periods)[SHARES.index("courses just taken")]
    assert shares[1] / shares[3] == pytest.approx(200 / 20, rel=0.01)
    found = forecast(periods)
    assert found.enrolments[1] == pytest.approx(200, rel=0.2)
    assert found.total_by == "students going on"


def test_a_course_of_one_season_is_judged_by_the_terms_that_offered_it():
    rows = [(student, 0, period) for period in range(6) for student in range(40)]
    rows += [(student, 1 + period % 2, period) for period in range(6) for student in range(20)]
    offered = [[1, 1 - period % 2, period % 2] for period in range(7)]
    found = forecast(periods_of(rows, 3, offered, seasons=2))
    assert found.available.tolist() == [True, True, False]
    assert found.enrolments == pytest.approx([40, 20, 20], rel=0.02)


def test_a_new_course_draws_what_new_courses_have_drawn():
    rows = [(student, 0, period) for period in range(5) for student in range(90)]
    rows += [(student, 1 + period, period) for period in range(5) for student in range(10)]
    offered = np.hstack([np.ones((6, 1)), np.eye(6)])
    found = forecast(periods_of(rows, 7, offered))
    assert found.new.tolist() == [False] * 6 + [True]
    assert found.enrolments[[0, 6]] == pytest.approx([90, 10], rel=0.02)


def test_a_backtest_sees_nothing_of_its_own_period():
    random = np.random.default_rng(0)
    rows = random.integers([200, 12, 7], size=(3000, 3))
    hidden = forecast(periods_of(rows, 12).before(6))
    absent = forecast(periods_of(rows[rows[:, 2] < 6], 12))
    assert hidden.enrolments == pytest.approx(absent.enrolments)
    assert hidden.spread == absent.spread


@pytest.mark.parametrize("count", [1, 2, 3])
def test_a_short_history_is_repeated(count):
    rows = [(student, student % 4 // 3, period) for period in range(count) for student in range(40)]
    assert forecast(periods_of(rows, 2)).enrolments == pytest.approx([30, 10], rel=0.01)


def test_bookings_are_taken_off_what_is_still_to_come():
    found = forecast(periods_of([(student, student % 2, 0) for student in range(100)], 2))
    assert found.further(np.array([0, 0])) == pytest.approx([50, 50])
    early, late = found.further(np.array([40, 0]))
    assert early + late == pytest.approx(60)
    assert 10 <= early < late <= 50
    assert found.further(np.array([70, 50])).tolist() == [0, 0]


@pytest.mark.parametrize("relative_error", [0, 0.15, 0.5])
def test_intervals_cover_four_fifths_of_small_and_of_large_courses(relative_error):
    random = np.random.default_rng(1)
    expected = np.exp(random.uniform(np.log(10), np.log(1000), (2, 3000)))
    past, coming = random.poisson(expected * random.lognormal(0, relative_error, expected.shape))
    agreed = np.zeros(3000)
    low, high = Spread.fit(expected[0], agreed, past, Spread()).interval(expected[1], agreed)
    covered = (low <= coming) & (coming <= high)
    assert covered[expected[1] < 100].mean() == pytest.approx(0.8, abs=0.05)
    assert covered[expected[1] >= 100].mean() == pytest.approx(0.8, abs=0.05)


def test_intervals_cover_four_fifths_whether_or_not_the_estimators_agree():
    random = np.random.default_rng(2)
    expected = np.full(4000, 200.0)
    disagreement = np.tile([0.02, 0.3], 2000)
    past, coming = random.poisson(expected * random.lognormal(0, disagreement, (2, 4000)))
    low, high = Spread.fit(expected, disagreement, past, Spread()).interval(expected, disagreement)
    covered = (low <= coming) & (coming <= high)
    assert covered[::2].mean() == pytest.approx(0.8, abs=0.05)
    assert covered[1::2].mean() == pytest.approx(0.8, abs=0.05)
