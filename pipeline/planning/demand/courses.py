"""The demand for each course in the target term, beside its seats."""

import logging
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from pipeline.academics.catalogue import column_for
from pipeline.academics.seats import seats_left
from pipeline.data.schema import table_of
from pipeline.ids import positions
from pipeline.planning.demand.forecast import Forecast, forecast
from pipeline.planning.demand.history import past_periods
from pipeline.planning.enrolments import Enrolments

log = logging.getLogger(__name__)

LEAST_CHANCE = 0.01


@dataclass(frozen=True)
class Demand:
    """Each array has a value for each course. It holds no student."""

    ids: pa.Array
    expected: np.ndarray
    """The further students who would take the course if it ran with no limit on seats."""
    low: np.ndarray
    high: np.ndarray
    booked: np.ndarray
    offered: np.ndarray
    seats_left: np.ndarray
    """Infinite where there is no known limit."""
    method: str
    """How the forecast was made, in words."""

    def seat_chances(self, ids: pa.Array) -> np.ndarray:
        """For each of these courses, the chance that a further student who chooses it gets a seat."""
        short = self.offered & (self.seats_left < self.expected)
        chances = np.divide(self.seats_left, self.expected, out=np.ones(len(short)), where=short)
        chances = np.append(chances.round(2).clip(LEAST_CHANCE, 1), 1)
        return chances[positions(ids, self.ids)].astype(np.float32)


def estimate_demand(enrolments: Enrolments) -> Demand | None:
    """None where the source has no past enrolments to go by."""
    tables = enrolments.tables
    ids = enrolments.course_ids
    seats = seats_left(table_of(tables, "offerings"), enrolments.term, ids)
    active = np.asarray(column_for(table_of(tables, "courses"), "course_id", ids, "active").fill_null(True))
    offered = active & ~np.isnan(seats)
    periods = past_periods(enrolments, offered)
    if periods is None:
        log.info("Skipping the demand forecast: no earlier term like the target term has enrolments.")
        return None

    found = forecast(periods)
    booked = enrolments.students_by_course(enrolments.booked)
    waitlisted = enrolments.students_by_course(enrolments.waitlisted)
    if offered.any():
        seats = np.where(offered, seats, 0)
    else:
        offered = active
        seats = np.full(len(ids), np.inf)
    # Nobody can book a full or unoffered course, so its demand does not run down as registration goes on.
    shut_out = np.where(seats == 0, found.enrolments - booked, 0)
    further = np.max([found.further(booked), shut_out, waitlisted], axis=0)
    expected = np.where(active, further, 0).round(1)
    low, high = found.interval(expected)
    return Demand(
        ids=ids,
        expected=expected,
        low=low,
        high=high,
        booked=booked,
        offered=offered,
        seats_left=seats,
        method=_in_words(found),
    )


def _in_words(found: Forecast) -> str:
    shares = "; ".join(f"{name} {weight:.0%}" for name, weight in found.weights.items() if weight >= 0.005)
    basis = f"Chosen on {found.backtests} past periods" if found.backtests else "Too few periods to choose on"
    return f"{basis}. Shares by {shares}. Total by {found.total_by}."
