"""Several institutions in one source: large sets of courses that have no student in common."""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from pipeline.academics.catalogue import Items
from pipeline.academics.history import History
from pipeline.kernels.products import sparse

FEWEST_COURSES = 50
FEWEST_STUDENTS = 10
"""A smaller set may stand apart by chance."""


def find_institutions(history: History, courses: Items) -> np.ndarray | None:
    """Each course's institution, numbered from 0, or -1 if that is unknown. None where there is only one."""
    same_student = history.student[:-1] == history.student[1:]
    links = sparse(
        history.item[:-1][same_student], history.item[1:][same_student], (len(courses), len(courses))
    )
    sets, set_of_course = connected_components(links, directed=False)

    first_courses = history.item[history.indptr[:-1][history.lengths > 0]]
    students = np.bincount(set_of_course[first_courses], minlength=sets)
    large = (np.bincount(set_of_course, minlength=sets) >= FEWEST_COURSES) & (students >= FEWEST_STUDENTS)
    if large.sum() < 2:
        return None
    institution = np.where(large, np.cumsum(large) - 1, -1)[set_of_course]
    if "department" in courses.facts:
        institution = _by_department(institution, courses.facts["department"])
    return institution


def at_other_institutions(history: History, institution: np.ndarray) -> np.ndarray:
    """Students by courses. A student who has no course of a known institution is barred from none."""
    attends = np.zeros((len(history.lengths), institution.max() + 2), bool)
    # The last column stands for the unknown institution, -1.
    attends[history.student, institution[history.item]] = True
    attends[~attends[:, :-1].any(axis=1)] = True
    attends[:, -1] = True
    return ~attends.take(institution, axis=1)


def _by_department(institution: np.ndarray, departments: csr_array) -> np.ndarray:
    """A course that its students do not place, such as a new one, goes with the rest of its department."""
    members = sparse(np.arange(len(institution)), institution, (len(institution), institution.max() + 1))
    of_department = (departments.T @ members).toarray() > 0
    candidates = departments @ of_department > 0
    placed = (institution < 0) & (candidates.sum(axis=1) == 1)
    return np.where(placed, candidates.argmax(axis=1), institution)
