"""Several institutions in one source: large sets of courses that have next to no student in common."""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from pipeline.academics.catalogue import Items
from pipeline.academics.history import History
from pipeline.kernels.products import sparse

FEWEST_COURSES = 50
FEWEST_STUDENTS = 10
"""A smaller set may stand apart by chance."""
STRAY_SHARE = 0.01
"""Up to this share of an institution's enrolments may be in courses whose IDs another uses too."""
VOTING_ROUNDS = 3

# In place of a course's institution.
NOT_YET_TAKEN = -1
DOUBTFUL = -2
"""Its students are of several institutions, or of one that is too small to tell."""


def find_institutions(history: History, courses: Items) -> np.ndarray | None:
    """Each course's institution, numbered from 0. None where there is only one."""
    taken = history.rows().matrix(len(courses))
    circle = _large_circles(history, taken)
    if circle.max(initial=-1) < 1:
        return None

    # The other students join the circle that takes most of their courses.
    for _ in range(VOTING_ROUNDS):
        circle_of_course = _commonest(_counts(taken.T, circle))
        circle = np.where(circle >= 0, circle, _commonest(_counts(taken, circle_of_course)))

    institution_of_student = _merged(circle, taken)
    if institution_of_student.max() < 1:
        return None
    institution = _only(_counts(taken.T, institution_of_student))

    # A course that its students do not place, such as a new one, goes with its department or subject.
    for relation in ("department", "subject"):
        if relation in courses.facts:
            values = courses.facts[relation]
            implied = _only(values @ _counts(values.T, institution))
            institution = np.where(institution >= 0, institution, implied)
    institution[(institution < 0) & (taken.sum(axis=0) > 0)] = DOUBTFUL
    return institution


def at_other_institutions(history: History, institution: np.ndarray) -> np.ndarray:
    """Students by courses. A student who has no course of a known institution is barred from none."""
    institutions = institution.max() + 1
    # The two negative values index the last two columns.
    attends = np.zeros((len(history.lengths), institutions + 2), bool)
    attends[history.student, institution[history.item]] = True
    attends[:, NOT_YET_TAKEN] = True
    attends[:, DOUBTFUL] = False
    attends[~attends[:, :institutions].any(axis=1)] = True
    return ~attends.take(institution, axis=1)


def _large_circles(history: History, taken: csr_array) -> np.ndarray:
    """Each student's circle, or -1 if it is small. A circle holds all who are linked by pairs of courses.

    A single course is no link, since two institutions may use one ID by chance. To keep the pairs few, only
    courses that are neighbours in a student's rows form one.
    """
    students, courses = taken.shape
    is_pair = (history.student[:-1] == history.student[1:]) & (history.item[:-1] != history.item[1:])
    pair = history.item[:-1][is_pair].astype(np.int64) * courses + history.item[1:][is_pair]
    student = history.student[1:][is_pair]

    order = np.argsort(pair)
    student = student[order]
    shares_a_pair = np.diff(pair[order]) == 0
    links = sparse(student[:-1][shares_a_pair], student[1:][shares_a_pair], (students, students))
    circles, circle = connected_components(links, directed=False)

    large = np.bincount(circle, minlength=circles) >= FEWEST_STUDENTS
    if large.sum() > 1:
        courses_of_circle = sparse(circle[history.student], history.item, (circles, courses))
        large &= np.diff(courses_of_circle.indptr) >= FEWEST_COURSES
    return np.where(large, np.cumsum(large) - 1, -1)[circle]


def _merged(circle: np.ndarray, taken: csr_array) -> np.ndarray:
    """Each student's institution: circles that have more than stray courses in common are one."""
    enrolments = _counts(taken.T, circle)
    in_common = enrolments.T @ (enrolments > 0)
    linked = in_common > STRAY_SHARE * enrolments.sum(axis=0)[:, None]
    _, institution = connected_components(linked, directed=False)
    return np.append(institution, -1)[circle]


def _counts(matrix: csr_array, label: np.ndarray) -> np.ndarray:
    """For each row of the matrix, how many of its entries have each label. Its columns are labelled."""
    labelled = sparse(np.arange(len(label)), label, (len(label), max(label.max() + 1, 1)))
    return (matrix @ labelled).toarray()


def _commonest(counts: np.ndarray) -> np.ndarray:
    """Each row's commonest label; -1 where it has none."""
    return np.where(counts.any(axis=1), counts.argmax(axis=1), -1)


def _only(counts: np.ndarray) -> np.ndarray:
    """Each row's label; -1 where it has none or several."""
    return np.where(np.count_nonzero(counts, axis=1) == 1, counts.argmax(axis=1), -1)
