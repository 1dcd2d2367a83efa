"""Sharing out the seats so that the schedules are together worth as much as possible.

Seats get prices, which rise where a section is overfilled, until the students' own best schedules about fit
(the method of multipliers). `Seating` then makes them fit exactly.
"""

from dataclasses import dataclass

import numpy as np

from pipeline.kernels.schedules import MOST_SECTIONS, Timetable, Wishes, best_schedule, negotiate
from pipeline.planning.schedules.seating import Seating

SEARCHES = 200_000
"""Rounds times students. A large university needs fewer rounds, as one student moves its prices less."""
FEWEST_ROUNDS, MOST_ROUNDS = 20, 60
FIRST_STIFFNESS, LAST_STIFFNESS = 0.3, 2.0
"""The share by which a price rises when a section has twice the students that it seats. It grows from round
to round, so that students first find what they want and then settle."""


@dataclass(frozen=True)
class Allocation:
    sections: np.ndarray
    """Students by slots: their sections, padded with -1."""
    prices: np.ndarray
    """About what one more seat in each section would be worth."""


def share_seats(timetable: Timetable, wishes: Wishes) -> Allocation:
    """Ties go to the earlier student, so the caller puts them in an order drawn by lot."""
    held, prices = _negotiate(timetable, wishes)
    seating = Seating(timetable, wishes)
    seating.admit(held, prices)
    seating.improve()
    seating.seat_the_empty()
    return Allocation(seating.held, prices)


def upper_bound(timetable: Timetable, wishes: Wishes, prices: np.ndarray) -> float:
    """A total value that no allocation exceeds, whatever the prices (the Lagrangian bound).

    It is the price of all seats, plus what each student would gain by buying their best schedule.
    """
    unused = np.empty(MOST_SECTIONS, np.int32)
    asked = np.where(timetable.seats > 0, prices, np.inf)
    students = range(len(wishes.courses))
    gains = sum(best_schedule(timetable, wishes, student, asked, 0.0, unused)[1] for student in students)
    return float(gains + prices @ timetable.seats)


def _negotiate(timetable: Timetable, wishes: Wishes) -> tuple[np.ndarray, np.ndarray]:
    """Schedules that nearly fit the seats, and the prices at which students chose them."""
    students = len(wishes.courses)
    held = np.full((students, MOST_SECTIONS), -1, np.int32)
    worth = np.zeros(students)
    filled = np.zeros(len(timetable.seats), np.int64)
    prices = np.zeros(len(timetable.seats))
    values = wishes.values[wishes.courses >= 0]
    if not len(values):
        return held, prices
    typical_value = np.median(values)
    rounds = np.clip(SEARCHES // students, FEWEST_ROUNDS, MOST_ROUNDS)
    for stiffness in np.geomspace(FIRST_STIFFNESS, LAST_STIFFNESS, rounds):
        # In proportion to the price, so that it can climb from an elective's value to a critical course's.
        slopes = stiffness * (prices + typical_value) / np.maximum(timetable.seats, 1)
        negotiate(timetable, wishes, prices, slopes, held, worth, filled)
        prices = np.maximum(prices + slopes * (filled - timetable.seats), 0)
    return held, prices
