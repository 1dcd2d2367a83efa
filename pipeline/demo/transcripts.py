"""Each student's courses and grades, term by term, within the catalogue's rules."""

from typing import NamedTuple

import numpy as np
from numba import njit

from pipeline.demo.catalogue import MIN_GRADE, Catalogue
from pipeline.demo.chance import STUDY_TERMS
from pipeline.demo.people import People

# In rising order of what they allow: P passes, but meets no minimum grade.
GRADES = ("W", "F", "P", "D", "C-", "C", "C+", "B-", "B", "B+", "A-", "A")
POINTS = np.array([np.nan, 0, np.nan, 1, 1.7, 2, 2.3, 2.7, 3, 3.3, 3.7, 4])
WITHDRAWN, FAILED, PASSED, GOOD = (GRADES.index(grade) for grade in ("W", "F", "P", MIN_GRADE))
LETTER_FLOORS = np.array([62.0, 68, 72, 76, 79, 82, 86, 89, 93])
UNTRIED = -1


class Pools(NamedTuple):
    """The items that share each value of an attribute."""

    starts: np.ndarray
    items: np.ndarray


def pools(values: np.ndarray) -> Pools:
    return Pools(np.concatenate([[0], np.cumsum(np.bincount(values))]), np.argsort(values, kind="stable"))


def study(people: People, catalogue: Catalogue, load: int) -> tuple[np.ndarray, np.ndarray]:
    """Courses (-1 for an empty slot) and grades, by student, term of study and slot."""
    shape = (len(people.number), STUDY_TERMS, load + 1)
    taken, grades = np.full(shape, -1, np.int32), np.zeros(shape, np.int8)
    by_subject, by_theme, by_instructor = (
        pools(values[: catalogue.core])
        for values in (catalogue.subject, catalogue.theme, catalogue.instructor)
    )
    topics = np.stack([catalogue.core + np.flatnonzero(row[catalogue.core :]) for row in catalogue.offered])
    _study(people, catalogue, by_subject, by_theme, by_instructor, topics, taken, grades)
    return taken, grades


@njit(cache=True)
def _study(
    people: People,
    catalogue: Catalogue,
    by_subject: Pools,
    by_theme: Pools,
    by_instructor: Pools,
    topics: np.ndarray,
    taken: np.ndarray,
    grades: np.ndarray,
) -> None:
    best = np.full(len(catalogue.number), UNTRIED, np.int8)
    slots = taken.shape[2]
    for student in range(len(taken)):
        np.random.seed(people.luck[student])
        home, minor, theme = people.home[student], people.minor[student], people.theme[student]
        for step in range(min(STUDY_TERMS, len(topics) - people.joined[student])):
            term, chosen, count = people.joined[student] + step, taken[student, step], 0
            wanted = slots - np.random.randint(3)
            for _ in range(12 * slots):
                recent = taken[student, step - 1, np.random.randint(slots)] if step else -1
                motive = np.random.random()
                if motive < 0.25:
                    again = recent < 0 or best[recent] < PASSED or catalogue.repeatable[recent]
                    course = recent if again else catalogue.sequel[recent]
                elif motive < 0.36:
                    course = _pick(by_instructor, catalogue.instructor[recent]) if recent >= 0 else -1
                elif motive < 0.56:
                    course = _pick(by_subject, home)
                elif motive < 0.66:
                    course = _pick(by_subject, minor)
                elif motive < 0.82:
                    course = _pick(by_theme, theme)
                elif motive < 0.90:
                    course = -1
                    for _ in range(4):
                        topic = topics[term, np.random.randint(topics.shape[1])]
                        subject = catalogue.subject[topic]
                        if subject in (home, minor) or catalogue.theme[topic] == theme:
                            course = topic
                elif motive < 0.95:  # Introductions that everyone has heard of.
                    course = int(np.random.random() ** 3 * catalogue.subjects)
                else:  # Noise.
                    course = np.random.randint(catalogue.core + topics.shape[1])
                    course = course if course < catalogue.core else topics[term, course - catalogue.core]
                if course < 0 or not catalogue.offered[term, course]:
                    continue
                ahead = catalogue.level[course] - step // 2
                if np.random.random() < 0.2 ** max(ahead, 0) and _allowed(catalogue, course, best, chosen):
                    chosen[count] = course
                    grades[student, step, count] = _grade(people.ability[student], catalogue.level[course])
                    count += 1
                    if count >= wanted:
                        break
            for slot in range(count):
                best[chosen[slot]] = max(best[chosen[slot]], grades[student, step, slot])
        for course in taken[student].ravel():
            best[course] = UNTRIED


@njit(cache=True)
def _pick(pool: Pools, value: int) -> int:
    if value + 1 >= len(pool.starts) or pool.starts[value] == pool.starts[value + 1]:
        return -1
    return pool.items[np.random.randint(pool.starts[value], pool.starts[value + 1])]


@njit(cache=True)
def _allowed(catalogue: Catalogue, course: int, best: np.ndarray, chosen: np.ndarray) -> bool:
    twin, partner = catalogue.same_as[course], catalogue.corequisite[course]
    if course in chosen or (best[course] >= PASSED and not catalogue.repeatable[course]):
        return False
    if twin >= 0 and (best[twin] != UNTRIED or twin in chosen):
        return False
    if partner >= 0 and best[partner] < PASSED and partner not in chosen:
        return False
    required, alternative = catalogue.required[course], catalogue.alternative[course]
    needed = GOOD if catalogue.needs_grade[course] else PASSED
    return required < 0 or best[required] >= needed or (alternative >= 0 and best[alternative] >= needed)


@njit(cache=True)
def _grade(ability: float, level: int) -> int:
    mark = 82 + 8 * ability - level + 7 * np.random.standard_normal()
    accident = np.random.random()
    if accident < 0.025:
        return WITHDRAWN
    if mark < LETTER_FLOORS[0]:
        return FAILED
    return PASSED if accident < 0.045 else PASSED + int((mark >= LETTER_FLOORS).sum())
