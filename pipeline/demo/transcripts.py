"""Each student's courses, sections and grades, simulated term by term up to and including the coming one."""

from dataclasses import fields
from typing import NamedTuple

import numpy as np
from numba import njit

from pipeline.demo.calendar import STUDY_TERMS, Term
from pipeline.demo.curriculum import NONE, Course, Curriculum
from pipeline.demo.degrees import degree_paths
from pipeline.demo.names import GRADUATE
from pipeline.demo.people import People
from pipeline.demo.registration import FAILED, PASSED, TRANSFERRED, WITHDRAWN, Record, may_take, overlap
from pipeline.demo.timetable import LAB, LECTURE, Timetable
from pipeline.demo.wishes import Pools, course_pools, wish

ATTEMPT = np.dtype(
    [
        ("student", np.int32),
        ("course", np.int32),
        ("lecture", np.int32),  # A section.
        ("lab", np.int32),  # A section, or NONE.
        ("term", np.int8),
        ("grade", np.int8),  # A position in GRADES.
        ("priority", np.int8),  # 0 for the term's first choice. Co-requisites share theirs.
        ("last_tried", np.int8),  # The term of the attempt before this one, or NONE.
    ]
)
MOST_A_TERM = 8
MOST_A_STUDENT = MOST_A_TERM * (STUDY_TERMS + STUDY_TERMS // 2)
WISHES_A_TERM = 40
SUMMER_SHARE = 0.15
SUMMER_LOAD = 4
LETTER_FLOORS = np.array([62.0, 68, 72, 76, 79, 82, 86, 89, 93])  # The least marks for D to A.


class Campus(NamedTuple):
    """What every student chooses from."""

    courses: np.ndarray  # Records of `Course`.
    timetable: Timetable
    pools: Pools
    paths: np.ndarray
    term_number: np.ndarray
    is_summer: np.ndarray


def study(people: People, curriculum: Curriculum, timetable: Timetable, terms: list[Term]) -> np.ndarray:
    """Records of ATTEMPT, in order of student and term. They include grades that are not yet given."""
    names = [field.name for field in fields(Course)]
    columns = {name: np.array([getattr(course, name) for course in curriculum.courses]) for name in names}
    courses = _records(columns)
    campus = Campus(
        courses=courses,
        timetable=timetable,
        pools=course_pools(courses, curriculum, timetable),
        paths=degree_paths(curriculum),
        term_number=np.array([term.number for term in terms]),
        is_summer=np.array([term.minor for term in terms]),
    )
    students = _records(people._asdict())
    attempts = np.empty(len(students) * MOST_A_STUDENT, ATTEMPT)
    count = 0
    for position in range(len(students)):
        count += _study(students, position, campus, attempts[count:])
    return attempts[:count]


def _records(columns: dict[str, np.ndarray]) -> np.ndarray:
    layout = [(name, column.dtype) for name, column in columns.items()]
    return np.rec.fromarrays(list(columns.values()), dtype=layout)


@njit(cache=True)
def _study(students: np.ndarray, position: int, campus: Campus, attempts: np.ndarray) -> int:
    """Write one student's attempts, and count them."""
    student = students[position]
    np.random.seed(student.luck)
    best = np.full(len(campus.courses), NONE, np.int8)
    last_tried = np.full(len(campus.courses), NONE, np.int8)
    recent = attempts[:0]
    credits = 0
    count = 0
    for term in range(len(campus.term_number)):
        step = campus.term_number[term] - student.first_term
        is_summer = campus.is_summer[term]
        if not 0 <= step < student.study_terms - is_summer:
            continue
        if is_summer and np.random.random() > SUMMER_SHARE:
            continue
        first = count
        if step == 0 and not is_summer and student.transferred != NONE:
            _write(attempts[count], student.transferred, NONE, NONE)
            attempts[count].grade = TRANSFERRED
            best[student.transferred] = TRANSFERRED
            count += 1

        chosen = _register(student, step, credits, best, recent, term, campus, attempts[count:])
        for attempt in chosen:
            attempt.grade = _grade(student.ability, campus.courses[attempt.course])
        count += len(chosen)

        for attempt in attempts[first:count]:
            course = campus.courses[attempt.course]
            attempt.student = position
            attempt.term = term
            attempt.last_tried = last_tried[attempt.course]
            if best[attempt.course] < PASSED <= attempt.grade:
                credits += course.credits
            for counted in (np.int64(attempt.course), course.counts_as):
                if counted != NONE:
                    best[counted] = max(best[counted], attempt.grade)
                    last_tried[counted] = term
        if not is_summer:
            recent = chosen
    return count


@njit(cache=True)
def _register(
    student: Record,
    step: int,
    credits: int,
    best: np.ndarray,
    recent: np.ndarray,
    term: int,
    campus: Campus,
    attempts: np.ndarray,
) -> np.ndarray:
    """Fill one term's load, and return that part of `attempts`."""
    courses = campus.courses
    offered = campus.timetable.offered[term]
    room = SUMMER_LOAD if campus.is_summer[term] else student.load
    count = 0
    priority = 0
    for course in _wishes(student, step, credits, best, recent, term, campus):
        if not offered[course] or courses[course].credits > room:
            continue
        if not may_take(courses[course], course, student, step, credits, best):
            continue
        if not _book(course, attempts, count, term, campus):
            continue
        booked = 1
        needed = courses[course].credits

        # A lab and its lecture are open to all and run in the same terms, so only room and time can fail.
        partner = courses[course].corequisite
        if partner != NONE and best[partner] < PASSED and not _holds(attempts[:count], partner):
            booked = 2
            needed += courses[partner].credits
            if needed > room or not _book(partner, attempts, count + 1, term, campus):
                continue

        for attempt in attempts[count : count + booked]:
            attempt.priority = priority
        priority += 1
        count += booked
        room -= needed
        if count >= MOST_A_TERM - 2:
            break
    return attempts[:count]


@njit(cache=True)
def _holds(attempts: np.ndarray, course: int) -> bool:
    for attempt in attempts:  # noqa: SIM110 (numba cannot compile `any` of a generator)
        if attempt.course == course:
            return True
    return False


@njit(cache=True)
def _wishes(
    student: Record, step: int, credits: int, best: np.ndarray, recent: np.ndarray, term: int, campus: Campus
) -> list[int]:
    """Courses to try, in order: the next ones on the way to a degree, and then whatever appeals."""
    wishes: list[int] = []
    is_graduate = student.career == GRADUATE
    # Students grow more dutiful as graduation nears.
    for degree, most in ((student.major, 2 + step // 3), (student.second_degree, step // 3)):
        if degree == NONE or is_graduate:
            continue
        enough = len(wishes) + most
        for course in campus.paths[degree]:
            if course == NONE or len(wishes) == enough:
                break
            if best[course] >= PASSED and campus.courses[course].repeatable:
                continue
            is_open = may_take(campus.courses[course], course, student, step, credits, best)
            if (
                is_open
                and np.random.random() < 0.6 + 0.05 * step
                and _feels_ready(campus.courses[course], step)
            ):
                wishes.append(course)

    if student.waived != NONE and np.random.random() < 0.3:
        wishes.append(student.waived)
    for _ in range(WISHES_A_TERM):
        course = wish(student, best, recent, term, campus.courses, campus.pools)
        if course != NONE and (is_graduate or _feels_ready(campus.courses[course], step)):
            wishes.append(course)
    return wishes


@njit(cache=True)
def _feels_ready(course: Record, step: int) -> bool:
    years_early = max(course.level - step // 2, 0)
    return np.random.random() < 0.2**years_early


@njit(cache=True)
def _book(course: int, attempts: np.ndarray, count: int, term: int, campus: Campus) -> bool:
    """Write the course after the term's first `count` attempts, if sections can be found that fit them."""
    for earlier in attempts[:count]:
        if overlap(campus.courses, course, earlier.course):
            return False
    timetable = campus.timetable
    attempt = attempts[count]
    _write(attempt, course, _free_section(course, LECTURE, attempts[:count], term, timetable), NONE)
    if attempt.lecture == NONE:
        return False
    if not campus.courses[course].has_lab_sections:
        return True
    attempt.lab = _free_section(course, LAB, attempts[: count + 1], term, timetable)
    return attempt.lab != NONE


@njit(cache=True)
def _write(attempt: Record, course: int, lecture: int, lab: int) -> None:
    attempt.course = course
    attempt.lecture = lecture
    attempt.lab = lab
    attempt.priority = 0


@njit(cache=True)
def _free_section(course: int, component: int, booked: np.ndarray, term: int, timetable: Timetable) -> int:
    """Any section of the component that clashes with nothing booked, or NONE."""
    meeting = timetable.meeting[term]
    sections = timetable.section_count[course, component]
    favourite = np.random.randint(sections)
    for turn in range(sections):
        section = timetable.first_section[course, component] + (favourite + turn) % sections
        clashes = timetable.clashes[meeting[section]]
        is_free = True
        for attempt in booked:
            if clashes[meeting[attempt.lecture]] or (attempt.lab != NONE and clashes[meeting[attempt.lab]]):
                is_free = False
        if is_free:
            return section
    return NONE


@njit(cache=True)
def _grade(ability: float, course: Record) -> int:
    mark = 82 + 8 * ability - course.level + 7 * np.random.standard_normal()
    accident = np.random.random()
    if accident < 0.025:
        return WITHDRAWN
    if mark < LETTER_FLOORS[0]:
        return FAILED
    # Electives may be taken pass/fail.
    if accident < 0.055 and not course.is_core and course.counts_as == NONE:
        return PASSED
    return PASSED + np.searchsorted(LETTER_FLOORS, mark, side="right")
