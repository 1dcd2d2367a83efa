"""One student's best schedule when seats have prices, and the rounds in which prices are negotiated."""

from typing import NamedTuple

import numpy as np
from numba import njit

MOST_WISHES = 63
"""A set of one student's wishes is the bits of an integer."""
MOST_SECTIONS = 24
"""In one student's schedule."""
MOST_STEPS = 3000
"""A search that takes longer returns the best schedule that it has seen."""
CREDIT_CELLS = 32
TOLERANCE = 1e-9


class Timetable(NamedTuple):
    """A term's sections, in order of course and component."""

    components: np.ndarray
    """Course c has the components from `components[c]` to `components[c + 1]`."""
    sections: np.ndarray
    """Likewise from components to sections."""
    times: np.ndarray
    """Sections by words of bits. Two sections clash if they share a bit."""
    seats: np.ndarray
    credits: np.ndarray
    """Of each course."""


class Wishes(NamedTuple):
    """The courses that each student could take. The first four arrays are students by places."""

    courses: np.ndarray
    """-1 for an empty place."""
    values: np.ndarray
    needs: np.ndarray
    """As bits, the places that must be taken with this one."""
    bars: np.ndarray
    """As bits, the places that must not be. Two places bar each other, or neither does."""
    room: np.ndarray
    """The credits that each student has left to fill."""
    busy: np.ndarray
    """The times that each student has booked, as in `Timetable.times`."""
    floor: np.ndarray
    """What it is worth to each student not to be left with nothing."""


# The columns of a student's options: one row for each section that they could attend.
SECTION, RANK, COMPONENT_END, COURSE_END = range(4)


@njit(cache=True, nogil=True)
def _net_values(timetable: Timetable, wishes: Wishes, student: int, prices: np.ndarray) -> np.ndarray:
    """Each wish's value less the price of its cheapest sections; minus infinity if it cannot be had."""
    net = np.full(wishes.courses.shape[1], -np.inf)
    for place in range(len(net)):
        course = wishes.courses[student, place]
        if course < 0 or timetable.credits[course] > wishes.room[student] + TOLERANCE:
            continue
        for component in range(timetable.components[course], timetable.components[course + 1]):
            if component == timetable.components[course]:
                net[place] = wishes.values[student, place]
            cheapest = np.inf
            for section in range(timetable.sections[component], timetable.sections[component + 1]):
                if prices[section] < cheapest and not _clash(timetable.times, section, wishes.busy, student):
                    cheapest = prices[section]
            net[place] -= cheapest
    return net


@njit(cache=True, nogil=True, inline="always")
def _clash(times: np.ndarray, section: int, busy: np.ndarray, row: int) -> bool:
    shared = 0
    for word in range(times.shape[1]):
        shared |= times[section, word] & busy[row, word]
    return shared != 0


@njit(cache=True, nogil=True)
def _ranked(wishes: Wishes, student: int, net: np.ndarray) -> np.ndarray:
    """The places that could be in a best schedule, by falling net value.

    A co-requisite ranks with the course that needs it, so that the search learns at once whether both fit.
    """
    impossible = 0
    for place in range(len(net)):
        if net[place] == -np.inf:
            impossible |= 1 << place
    order = net.copy()
    for place in range(len(net)):
        needs = wishes.needs[student, place]
        if needs & impossible:
            order[place] = -np.inf
        elif needs:
            for partner in range(len(net)):
                if needs >> partner & 1:
                    order[partner] = max(order[partner], net[place])
    ranked = np.empty(len(net), np.int64)
    count = 0
    for place in range(len(net)):
        if order[place] > -wishes.floor[student] and net[place] > -np.inf:
            rank = count
            while rank and order[ranked[rank - 1]] < order[place]:
                ranked[rank] = ranked[rank - 1]
                rank -= 1
            ranked[rank] = place
            count += 1
    return ranked[:count]


@njit(cache=True, nogil=True)
def _options(
    timetable: Timetable, wishes: Wishes, student: int, prices: np.ndarray, ranked: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The ranked wishes' sections, cheapest first within a component, and what each costs above that."""
    most = 0
    for place in ranked:
        course = wishes.courses[student, place]
        most += timetable.sections[timetable.components[course + 1]]
        most -= timetable.sections[timetable.components[course]]
    options = np.empty((most, 4), np.int64)
    surcharges = np.empty(most)
    count = 0
    for rank in range(len(ranked)):
        course = wishes.courses[student, ranked[rank]]
        course_start = count
        for component in range(timetable.components[course], timetable.components[course + 1]):
            start = count
            for section in range(timetable.sections[component], timetable.sections[component + 1]):
                if prices[section] == np.inf or _clash(timetable.times, section, wishes.busy, student):
                    continue
                row = count
                while row > start and prices[options[row - 1, SECTION]] > prices[section]:
                    options[row, SECTION] = options[row - 1, SECTION]
                    row -= 1
                options[row, SECTION] = section
                count += 1
            for row in range(start, count):
                options[row, RANK] = rank
                options[row, COMPONENT_END] = count
                surcharges[row] = prices[options[row, SECTION]] - prices[options[start, SECTION]]
        for row in range(course_start, count):
            options[row, COURSE_END] = count
    return options[:count], surcharges[:count]


@njit(cache=True, nogil=True)
def _ceilings(gains: np.ndarray, sizes: np.ndarray, cells: int) -> np.ndarray:
    """By first rank and room left: the most that the remaining wishes could add if nothing clashed."""
    ceilings = np.zeros((len(gains) + 1, cells + 1))
    for rank in range(len(gains) - 1, -1, -1):
        for room in range(cells + 1):
            ceilings[rank, room] = ceilings[rank + 1, room]
        for room in range(sizes[rank], cells + 1):
            taking = gains[rank] + ceilings[rank + 1, room - sizes[rank]]
            ceilings[rank, room] = max(ceilings[rank, room], taking)
    return ceilings


@njit(cache=True, nogil=True)
def best_schedule(
    timetable: Timetable, wishes: Wishes, student: int, prices: np.ndarray, to_beat: float, out: np.ndarray
) -> tuple[float, float]:
    """Search by branch and bound for the sections with the most value net of their prices.

    They are written to `out`, padded with -1, only if they are worth more than `to_beat`. An infinite price
    closes a section. Returns the best net value, and one that no schedule exceeds.
    """
    net = _net_values(timetable, wishes, student, prices)
    ranked = _ranked(wishes, student, net)
    options, surcharges = _options(timetable, wishes, student, prices, ranked)
    # Rounding credits down to whole cells can only raise a ceiling, so it stays a ceiling.
    scale = min(1.0, CREDIT_CELLS / max(wishes.room[student], 1))
    gains = np.empty(len(ranked))
    sizes = np.empty(len(ranked), np.int64)
    earlier = np.zeros(len(ranked) + 1, np.int64)
    for rank in range(len(ranked)):
        gains[rank] = net[ranked[rank]]
        sizes[rank] = int(timetable.credits[wishes.courses[student, ranked[rank]]] * scale)
        earlier[rank + 1] = earlier[rank] | 1 << ranked[rank]
    whole_room = max(wishes.room[student], 0) + TOLERANCE
    ceilings = _ceilings(gains, sizes, int(whole_room * scale))

    # The search's state after each section that it has picked.
    cursor = np.zeros(MOST_SECTIONS + 1, np.int64)
    stop = np.full(MOST_SECTIONS + 1, len(options))
    picked = np.zeros(MOST_SECTIONS + 1, np.int64)
    taken = np.zeros(MOST_SECTIONS + 1, np.int64)
    owed = np.zeros(MOST_SECTIONS + 1, np.int64)
    worth = np.zeros(MOST_SECTIONS + 1)
    room = np.full(MOST_SECTIONS + 1, whole_room)
    busy = np.zeros((MOST_SECTIONS + 1, timetable.times.shape[1]), np.int64)
    best = to_beat
    depth = 0
    for _ in range(MOST_STEPS):
        while depth >= 0 and (cursor[depth] >= stop[depth] or depth == MOST_SECTIONS):
            depth -= 1
        if depth < 0:
            return best, best
        option = cursor[depth]
        section = options[option, SECTION]
        rank = options[option, RANK]
        place = ranked[rank]
        value = worth[depth] - surcharges[option]
        left = room[depth]
        owing = owed[depth] | wishes.needs[student, place]
        begins_course = not taken[depth] >> place & 1
        # Once a course's first component has been tried in every section, the next course is due.
        after = options[option, COURSE_END if begins_course else COMPONENT_END]
        cursor[depth] = option + 1 if option + 1 < options[option, COMPONENT_END] else after
        if begins_course:
            passed_over = earlier[rank] & ~taken[depth]
            hopeless = worth[depth] + ceilings[rank, int(left * scale)] <= best + TOLERANCE
            if hopeless or owed[depth] & passed_over:
                cursor[depth] = stop[depth]
                continue
            value += gains[rank]
            left -= timetable.credits[wishes.courses[student, place]]
            if left < 0 or wishes.bars[student, place] & taken[depth] or owing & passed_over:
                cursor[depth] = after
                continue
        if value + ceilings[rank + 1, int(left * scale)] <= best + TOLERANCE:
            cursor[depth] = after
            continue
        if _clash(timetable.times, section, busy, depth):
            continue

        picked[depth] = section
        depth += 1
        taken[depth] = taken[depth - 1] | 1 << place
        owed[depth] = owing
        worth[depth] = value
        room[depth] = left
        for word in range(busy.shape[1]):
            busy[depth, word] = busy[depth - 1, word] | timetable.times[section, word]
        cursor[depth] = options[option, COMPONENT_END]
        if cursor[depth] < options[option, COURSE_END]:
            stop[depth] = options[cursor[depth], COMPONENT_END]
            continue
        stop[depth] = len(options)
        if value > best + TOLERANCE and not owing & ~taken[depth]:
            best = value
            for slot in range(len(out)):
                out[slot] = picked[slot] if slot < depth else -1
    return best, max(best, ceilings[0, -1])


@njit(cache=True, nogil=True)
def negotiate(
    timetable: Timetable,
    wishes: Wishes,
    base_prices: np.ndarray,
    slopes: np.ndarray,
    held: np.ndarray,
    worth: np.ndarray,
    filled: np.ndarray,
) -> None:
    """One round, in which each student in turn gives up their sections and chooses again.

    A section's price rises from its base by its slope for each student too many, and falls likewise.
    `held` (students by sections), `worth` (each schedule's value) and `filled` are updated in place.
    """
    prices = np.empty(len(filled))
    for section in range(len(filled)):
        prices[section] = _price(base_prices, slopes, filled, timetable.seats, section)
    for student in range(len(held)):
        own = held[student]
        net = worth[student] if own[0] >= 0 else -wishes.floor[student]
        for section in own:
            if section >= 0:
                filled[section] -= 1
                prices[section] = _price(base_prices, slopes, filled, timetable.seats, section)
                net -= prices[section]
        if net < -wishes.floor[student]:
            own.fill(-1)
            net = -wishes.floor[student]
        net, _ = best_schedule(timetable, wishes, student, prices, net, own)
        worth[student] = net if own[0] >= 0 else 0
        for section in own:
            if section >= 0:
                worth[student] += prices[section]
                filled[section] += 1
                prices[section] = _price(base_prices, slopes, filled, timetable.seats, section)


@njit(cache=True, nogil=True, inline="always")
def _price(
    base: np.ndarray, slopes: np.ndarray, filled: np.ndarray, seats: np.ndarray, section: int
) -> float:
    """Of the next seat in a section."""
    if seats[section] <= 0:
        return np.inf
    return max(0.0, base[section] + slopes[section] * (filled[section] + 0.5 - seats[section]))
