"""The courses that one student's plan could draw on, and what each still waits for.

A step is a main term, and step 1 is the target term. A set of steps is an integer with those bits set.
"""

from typing import NamedTuple

import numpy as np
from numba import njit
from numba.extending import register_jitable

from pipeline.kernels.degrees.formulation import COURSES, FIRST_ATTEMPT, REPEAT_TO_TAKE, RuleTree
from pipeline.kernels.degrees.lots import MOST_REPEATS, Choices
from pipeline.kernels.products import Rows

MOST_STEPS = 40
BROAD = 150
"""A rule that chooses among more courses than this is planned from a sample of them."""


class CourseGraph(NamedTuple):
    """The catalogue's courses. `groups` to `concurrent` are their prerequisites."""

    credits: np.ndarray
    runs: np.ndarray
    """The steps in which the course runs."""
    min_credits: np.ndarray
    credit_limit: np.ndarray
    """The credits from which a student is kept out of the course."""
    family: np.ndarray
    repeatable: np.ndarray
    groups: np.ndarray
    options: np.ndarray
    required: np.ndarray
    min_mark: np.ndarray
    concurrent: np.ndarray
    counted_by: Rows
    """Each course with those that count as it."""
    barred_by: Rows
    """Each course with the others after or beside which it may not be taken."""
    entangled: np.ndarray
    """Whether the course bars another, is barred by one, or has a credit limit."""


class Situation(NamedTuple):
    """Where one student stands."""

    mark: np.ndarray
    """For each course, the best mark that counts as it before step 1, or -1."""
    booked: np.ndarray
    """For each course that a booking counts as: twice its step, plus 1 for a minor term after it."""
    barred: np.ndarray
    exempt: np.ndarray
    """For each course, whether an override waives what it requires."""
    met_by_test: np.ndarray
    """For each group of prerequisites."""
    ranked: np.ndarray
    """The recommender's courses, best first."""
    room: np.ndarray
    """For each step, the credits of the student's load that are not booked."""
    credits_before: np.ndarray
    """For each step, the credits that the student will have by then without any plan."""


class Shortlist(NamedTuple):
    """Courses are known by their place here. Only the prerequisites that are still unmet are kept."""

    course: np.ndarray
    credits: np.ndarray
    earns: np.ndarray
    """What it adds to the student's credits: nothing, for a retake."""
    steps: np.ndarray
    min_credits: np.ndarray
    is_free: np.ndarray
    """It waits for nothing and bars nothing, so it can fill a gap."""
    groups: np.ndarray
    options: np.ndarray
    option: np.ndarray
    gap: np.ndarray
    """How many steps earlier the option must be taken: 0 for a co-requisite, else 1."""
    bars: np.ndarray
    """Rows of two courses. If both are taken, the first must come before the second."""
    room: np.ndarray
    credits_before: np.ndarray


@njit(cache=True, nogil=True)
def candidates(
    graph: CourseGraph, tree: RuleTree, choices: Choices, curricula: np.ndarray, student: Situation
) -> tuple[np.ndarray, np.ndarray]:
    """The courses worth planning for the rules that are not broad, and which of them are repeats.

    A course is left out where enough others count alike, wait for nothing, run whenever it does, and are
    ranked no lower. That keeps the list short, and costs no plan a term.
    """
    kind, alike, wanted, repeats = _uses(graph, tree, choices, curricula, student)
    found = [0 for _ in range(0)]
    attempts = [0 for _ in range(0)]
    latest_of_kind = np.full(len(choices.course), -1)
    previous_of_kind = np.empty(len(kind), np.int64)
    for course in _by_rank(student, len(kind)):
        if repeats[course]:
            for _ in range(repeats[course]):
                found.append(course)
                attempts.append(REPEAT_TO_TAKE)
        if kind[course] < 0:
            continue
        better = 0
        other = latest_of_kind[kind[course]]
        while other >= 0 and better <= wanted[course]:
            same = alike[other] == alike[course] and graph.credits[other] == graph.credits[course]
            better += same and graph.runs[course] & ~graph.runs[other] == 0
            other = previous_of_kind[other]
        # One to spare, or the last one kept would look as if no other could replace it.
        if better > wanted[course]:
            continue
        if _is_free(graph, student, course):
            previous_of_kind[course] = latest_of_kind[kind[course]]
            latest_of_kind[kind[course]] = course
        # A first attempt goes ahead of its repeats.
        found.insert(len(found) - repeats[course], course)
        attempts.insert(len(attempts) - repeats[course], FIRST_ATTEMPT)
    return np.array(found), np.array(attempts)


@register_jitable
def _uses(
    graph: CourseGraph, tree: RuleTree, choices: Choices, curricula: np.ndarray, student: Situation
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """What the rules make of each course.

    Returns one set of choices that it is in, or -1; a hash of all such sets; how many courses like it
    the rules could use; and how many repeats of it.
    """
    kind = np.full(len(graph.credits), -1)
    alike = np.zeros(len(kind), np.int64)
    wanted = np.zeros(len(kind))
    repeats = np.zeros(len(kind), np.int64)
    for curriculum in curricula:
        for entry in range(tree.first_entry[curriculum], tree.first_entry[curriculum + 1]):
            rule = tree.entry_rule[entry]
            if tree.breadth[rule] > BROAD:
                continue
            family = tree.entry_course[entry]
            for cell in range(graph.counted_by.indptr[family], graph.counted_by.indptr[family + 1]):
                course = graph.counted_by.indices[cell]
                if graph.family[course] != family:
                    continue
                credits = max(graph.credits[course], 0.5)
                own_need = tree.need[rule] if tree.unit[rule] == COURSES else tree.need[rule] / credits
                usable = np.ceil(max(own_need, tree.passes_up[rule] / credits))
                alike[course] = alike[course] * 1_000_003 + choices.entry_choice[entry] + 1
                wanted[course] += usable
                if student.mark[course] < tree.min_mark[rule] and not student.booked[course]:
                    kind[course] = choices.entry_choice[entry]
                if graph.repeatable[course] and tree.repeats[rule] == REPEAT_TO_TAKE:
                    repeats[course] = min(repeats[course] + int(usable), MOST_REPEATS)
    return kind, alike, wanted, repeats


@register_jitable
def _by_rank(student: Situation, courses: int) -> np.ndarray:
    unranked = np.ones(courses, np.bool_)
    for course in student.ranked:
        unranked[course] = False
    return np.concatenate((student.ranked, np.flatnonzero(unranked)))


@register_jitable
def _is_open(graph: CourseGraph, student: Situation, course: int) -> bool:
    return graph.runs[course] != 0 and not student.barred[course]


@njit(cache=True, nogil=True)
def free_courses(graph: CourseGraph, student: Situation) -> np.ndarray:
    free = np.empty(len(graph.credits), np.bool_)
    for course in range(len(free)):
        free[course] = _is_free(graph, student, course)
    return free


@register_jitable
def _is_free(graph: CourseGraph, student: Situation, course: int) -> bool:
    """Whether the course is new to the student, waits for nothing and bars nothing."""
    is_new = student.mark[course] < 0 and not student.booked[course]
    if not is_new or graph.entangled[course] or not _is_open(graph, student, course):
        return False
    if student.exempt[course]:
        return True
    for group in range(graph.groups[course], graph.groups[course + 1]):
        if _met_from(graph, student, group) != 1:
            return False
    return graph.min_credits[course] <= student.credits_before[1]


@register_jitable
def _met_from(graph: CourseGraph, student: Situation, group: int) -> int:
    """The first step at which the student's record meets the group, or 0 if it never does."""
    if student.met_by_test[group]:
        return 1
    first = 0
    for option in range(graph.options[group], graph.options[group + 1]):
        required = graph.required[option]
        if required >= 0 and student.mark[required] >= graph.min_mark[option]:
            return 1
        if required >= 0 and student.booked[required]:
            step = (student.booked[required] + (1 if graph.concurrent[option] else 2)) // 2
            first = min(first, step) if first else step
    return first


@njit(cache=True, nogil=True)
def shortlist(graph: CourseGraph, student: Situation, wanted: np.ndarray) -> Shortlist:
    """The wanted courses, then all that they may need first, then fillers to reach a minimum of credits."""
    courses = [course for course in wanted]  # noqa: C416  numba's list() takes no array.
    place_of = np.full(len(graph.credits), -1)
    for place in range(len(courses) - 1, -1, -1):
        place_of[courses[place]] = place
    steps = [0 for _ in range(0)]
    groups = [0]
    options = [0]
    option_places = [0 for _ in range(0)]
    gaps = [0 for _ in range(0)]
    most_min_credits = 0.0
    while len(steps) < len(courses):
        place = len(steps)
        course = courses[place]
        steps.append(_open_steps(graph, student, course))
        if place_of[course] != place:
            # Each repeat follows the attempt before it.
            option_places.append(place - 1)
            gaps.append(1)
            options.append(len(gaps))
        elif steps[place] and not student.exempt[course]:
            most_min_credits = max(most_min_credits, graph.min_credits[course])
            for group in range(graph.groups[course], graph.groups[course + 1]):
                first = _met_from(graph, student, group)
                if first:
                    steps[place] &= -1 << first
                    continue
                for option in range(graph.options[group], graph.options[group + 1]):
                    for other in _counted_by(graph, graph.required[option]):
                        if place_of[other] < 0:
                            place_of[other] = len(courses)
                            courses.append(np.int64(other))
                        option_places.append(place_of[other])
                        gaps.append(0 if graph.concurrent[option] else 1)
                options.append(len(gaps))
        groups.append(len(options) - 1)
    for course in _fillers(graph, student, place_of, most_min_credits - student.credits_before[1]):
        courses.append(course)
        steps.append(_open_steps(graph, student, course))
        groups.append(len(options) - 1)
    credits = np.empty(len(courses))
    earns = np.empty(len(courses))
    min_credits = np.empty(len(courses))
    is_free = np.empty(len(courses), np.bool_)
    for place, course in enumerate(courses):
        credits[place] = graph.credits[course]
        earns[place] = credits[place] if student.mark[course] < 0 or graph.repeatable[course] else 0.0
        min_credits[place] = 0.0 if student.exempt[course] else graph.min_credits[course]
        is_repeat = 0 <= place_of[course] < place
        is_free[place] = not is_repeat and _is_free(graph, student, course)
    return Shortlist(
        np.array(courses),
        credits,
        earns,
        np.array(steps),
        min_credits,
        is_free,
        np.array(groups),
        np.array(options),
        np.array(option_places),
        np.array(gaps),
        _bars(graph, courses, place_of),
        student.room,
        student.credits_before,
    )


@register_jitable
def _counted_by(graph: CourseGraph, course: int) -> np.ndarray:
    rows = graph.counted_by
    return rows.indices[rows.indptr[course] : rows.indptr[course + 1]] if course >= 0 else rows.indices[:0]


@register_jitable
def _open_steps(graph: CourseGraph, student: Situation, course: int) -> int:
    """The steps in which the course runs and fits, and by which full terms give the right credits."""
    if student.barred[course]:
        return 0
    min_credits = 0.0 if student.exempt[course] else graph.min_credits[course]
    credit_limit = np.inf if student.exempt[course] else graph.credit_limit[course]
    steps = 0
    planned = 0.0
    for step in range(1, MOST_STEPS + 1):
        fits = graph.credits[course] <= student.room[step] and 2 * step > student.booked[course]
        if fits and min_credits <= student.credits_before[step] + planned < credit_limit:
            steps |= 1 << step
        planned += student.room[step]
    return steps & graph.runs[course]


@register_jitable
def _fillers(graph: CourseGraph, student: Situation, place_of: np.ndarray, short: float) -> list[int]:
    """Free courses, best ranked first, with half as many credits again as the student is short of."""
    found = [0 for _ in range(0)]
    if short <= 0:
        return found
    wanted = 1.5 * short
    for course in _by_rank(student, len(place_of)):
        if wanted > 0 and place_of[course] < 0 and graph.credits[course] and _is_free(graph, student, course):
            found.append(course)
            wanted -= graph.credits[course]
    return found


@register_jitable
def _bars(graph: CourseGraph, courses: list[int], place_of: np.ndarray) -> np.ndarray:
    pairs = [0 for _ in range(0)]
    for place, course in enumerate(courses):
        for cell in range(graph.barred_by.indptr[course], graph.barred_by.indptr[course + 1]):
            if place_of[graph.barred_by.indices[cell]] >= 0:
                pairs.append(place)
                pairs.append(place_of[graph.barred_by.indices[cell]])
    return np.array(pairs).reshape(-1, 2)
