"""When shortlisted courses can be taken: their windows, and a schedule within them."""

import numpy as np
from numba import njit
from numba.extending import register_jitable

from pipeline.kernels.degrees.programs import TOLERANCE
from pipeline.kernels.degrees.shortlist import Shortlist

NEVER = 62
TRIES_TO_SLIP = 8
REFILLS = 6


@register_jitable
def _first(steps: int) -> int:
    step = 1
    while step < NEVER and not steps >> step & 1:
        step += 1
    return step if steps else NEVER


@register_jitable
def _last(steps: int) -> int:
    step = 0
    while steps >> (step + 1):
        step += 1
    return step


@register_jitable
def _up_to(step: int) -> int:
    return (2 << step) - 2


@njit(cache=True, nogil=True)
def reachable_steps(courses: Shortlist, steps: np.ndarray, terms: int) -> np.ndarray:
    """Each course's steps up to `terms`, less those that come too soon for its prerequisites."""
    steps = steps & _up_to(terms)
    first = np.array([_first(own) if own else NEVER for own in steps])
    changed = True
    while changed:
        changed = False
        for course in range(len(steps) - 1, -1, -1):
            if not steps[course]:
                continue
            for group in range(courses.groups[course], courses.groups[course + 1]):
                ready = NEVER
                for cell in range(courses.options[group], courses.options[group + 1]):
                    ready = min(ready, first[courses.option[cell]] + courses.gap[cell])
                if ready > first[course]:
                    steps[course] &= -1 << ready
                    first[course] = _first(steps[course]) if steps[course] else NEVER
                    changed = True
    return steps


@njit(cache=True, nogil=True)
def steps_in_time(courses: Shortlist, steps: np.ndarray, needed: np.ndarray, guess: bool) -> np.ndarray:
    """The steps, less those that come too late for a needed course that waits on them.

    Where several options could meet a group in time, none is bound, unless `guess` takes the soonest.
    """
    steps = steps.copy()
    changed = True
    while changed:
        changed = False
        for course in np.flatnonzero(needed):
            last = _last(steps[course])
            for group in range(courses.groups[course], courses.groups[course + 1]):
                soonest = -1
                soonest_ready = NEVER
                in_time = 0
                for cell in range(courses.options[group], courses.options[group + 1]):
                    own = steps[courses.option[cell]]
                    ready = _first(own) + courses.gap[cell] if own else NEVER
                    in_time += ready <= last
                    if ready < soonest_ready:
                        soonest = cell
                        soonest_ready = ready
                if in_time == 1 or (guess and in_time):
                    option = courses.option[soonest]
                    narrowed = steps[option] & _up_to(last - courses.gap[soonest])
                    changed |= narrowed != steps[option]
                    steps[option] = narrowed
    return steps


@njit(cache=True, nogil=True)
def schedule(courses: Shortlist, steps: np.ndarray, chosen: np.ndarray, terms: int, tries: int) -> np.ndarray:
    """The step of each chosen course, and 0 for others. It is empty if no try fits them into `terms`.

    Each try fills the terms in turn, most urgent course first. Later tries shake that order more and more.
    """
    own_steps = reachable_steps(courses, steps * chosen, terms)
    wanted = np.flatnonzero(chosen)
    if not own_steps[wanted].all():
        return np.empty(0, np.int64)
    urgent_steps = steps_in_time(courses, own_steps, chosen, np.bool_(True))  # type: ignore[arg-type]
    deadlines = np.array([_last(own) for own in urgent_steps])
    random = np.ones(1, np.int64)
    for attempt in range(tries):
        order = _by_urgency(wanted, deadlines, 0.0 if attempt == 0 else 1.0 + attempt % 4, random)
        step_of = _fill_terms(courses, steps, chosen, order, deadlines, terms, random)
        if len(step_of):
            _drop_spare_fillers(courses, chosen, step_of)
            return step_of
    return np.empty(0, np.int64)


@register_jitable
def _draw(random: np.ndarray) -> float:
    """A number between 0 and 1, by Park and Miller's generator, whose state is `random[0]`."""
    random[0] = random[0] * 48271 % 2147483647
    return random[0] / 2147483647


@register_jitable
def _by_urgency(wanted: np.ndarray, deadlines: np.ndarray, shake: float, random: np.ndarray) -> np.ndarray:
    """Sorted by insertion, since numba takes seconds to compile NumPy's sort."""
    urgency = np.empty(len(wanted))
    order = np.empty_like(wanted)
    for position, course in enumerate(wanted):
        own_urgency = deadlines[course] + shake * _draw(random)
        place = position
        while place and urgency[place - 1] > own_urgency:
            urgency[place] = urgency[place - 1]
            order[place] = order[place - 1]
            place -= 1
        urgency[place] = own_urgency
        order[place] = course
    return order


@register_jitable
def _fill_terms(
    courses: Shortlist,
    steps: np.ndarray,
    chosen: np.ndarray,
    order: np.ndarray,
    deadlines: np.ndarray,
    terms: int,
    random: np.ndarray,
) -> np.ndarray:
    """A term that leaves more room than the plan can spare is filled again, with some courses passed over."""
    step_of = np.zeros(len(steps), np.int64)
    together = np.empty(len(steps), np.int64)
    spare = courses.room[: terms + 1].sum() + 2 * terms * TOLERANCE
    for course in order:
        spare -= courses.credits[course]
    for step in range(1, terms + 1):
        credits_now = _credits_before(courses, step_of, step)
        room = 0.0
        for refill in range(REFILLS):
            room = courses.room[step] + TOLERANCE
            for course in order:
                step_of[course] *= step_of[course] != step
            for passes_over in (refill > 0, False):
                for course in order:
                    if step_of[course] or courses.credits[course] > room or not steps[course] >> step & 1:
                        continue
                    if not (passes_over and deadlines[course] > step and _draw(random) < 0.3):
                        together[0] = course
                        room -= _place(courses, steps, chosen, step_of, together, step, room, credits_now)
            if room <= spare:
                break
        spare -= room
        if spare < 0:
            return step_of[:0]
        _add_fillers(courses, steps, chosen, step_of, step, room, credits_now)
    return step_of if step_of[order].all() else step_of[:0]


@register_jitable
def _add_fillers(
    courses: Shortlist,
    steps: np.ndarray,
    chosen: np.ndarray,
    step_of: np.ndarray,
    step: int,
    room: float,
    credits_now: float,
) -> None:
    """Use up the step's room while any chosen course waits for a minimum of credits."""
    is_awaited = False
    for course, min_credits in enumerate(courses.min_credits):
        is_awaited |= chosen[course] and not step_of[course] and min_credits > credits_now
    for filler in range(len(steps) if is_awaited else 0):
        is_spare = courses.is_free[filler] and not chosen[filler] and not step_of[filler]
        if is_spare and 0 < courses.credits[filler] <= room and steps[filler] >> step & 1:
            step_of[filler] = step
            room -= courses.credits[filler]


@register_jitable
def _place(
    courses: Shortlist,
    steps: np.ndarray,
    chosen: np.ndarray,
    step_of: np.ndarray,
    together: np.ndarray,
    step: int,
    room: float,
    credits_now: float,
) -> float:
    """Put `together[0]` in the step with the co-requisites that it lacks, or none of them.

    Returns the credits that were placed.
    """
    count = 1
    checked = 0
    credits = 0.0
    possible = True
    step_of[together[0]] = step
    while possible and checked < count:
        course = together[checked]
        checked += 1
        credits += courses.credits[course]
        possible = credits <= room and courses.min_credits[course] <= credits_now
        for bar in range(len(courses.bars)):
            earlier = courses.bars[bar, 0]
            if courses.bars[bar, 1] == course and chosen[earlier] and not 0 < step_of[earlier] < step:
                possible = False
        for group in range(courses.groups[course], courses.groups[course + 1]):
            met = False
            partner = -1
            for cell in range(courses.options[group], courses.options[group + 1]):
                option = courses.option[cell]
                # A filler must not count, since it may be dropped again.
                met |= chosen[option] and 0 < step_of[option] <= step - courses.gap[cell]
                if courses.gap[cell] == 0 and chosen[option] and steps[option] >> step & 1:
                    partner = option
            if not met and partner >= 0:
                step_of[partner] = step
                together[count] = partner
                count += 1
            elif not met:
                possible = False
    if possible:
        return credits
    for position in range(count):
        step_of[together[position]] = 0
    return 0.0


@register_jitable
def _drop_spare_fillers(courses: Shortlist, chosen: np.ndarray, step_of: np.ndarray) -> None:
    """Take out each filler without which every minimum of credits is still reached, worst ranked first."""
    for filler in np.flatnonzero((step_of > 0) & ~chosen)[::-1]:
        step = step_of[filler]
        step_of[filler] = 0
        for course, needed in enumerate(courses.min_credits):
            if step_of[course] > step and needed > _credits_before(courses, step_of, step_of[course]):
                step_of[filler] = step
                break


@register_jitable
def _credits_before(courses: Shortlist, step_of: np.ndarray, step: int) -> float:
    credits = courses.credits_before[step] + TOLERANCE
    for course, own_step in enumerate(step_of):
        if 0 < own_step < step:
            credits += courses.earns[course]
    return credits


@njit(cache=True, nogil=True)
def slack_of(
    courses: Shortlist, step_of: np.ndarray, chosen: np.ndarray, needed: np.ndarray, terms: int
) -> tuple[np.ndarray, np.ndarray]:
    """Of the planned courses: those that certainly cannot slip, and those for which that is still open.

    The first would push a needed course past the end. For the second, no other order of the same
    courses was found in which they come later.
    """
    critical = np.zeros(len(step_of), np.bool_)
    unsettled = chosen.copy()
    for course in np.flatnonzero(chosen):
        if not unsettled[course]:
            continue
        steps = courses.steps.copy()
        steps[course] &= ~_up_to(step_of[course])
        later = schedule(courses, steps, chosen, terms, np.int64(TRIES_TO_SLIP))  # type: ignore[arg-type]
        if len(later):
            unsettled &= later <= step_of
        elif not reachable_steps(courses, steps, terms)[needed].all():
            critical[course] = True
            unsettled[course] = False
    return critical, unsettled
