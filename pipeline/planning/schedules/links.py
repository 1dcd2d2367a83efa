"""Which of a student's courses must be taken together, and which must not, as bits over their places."""

import numpy as np
from scipy.sparse import csr_array


def needed_places(courses: np.ndarray, corequisites: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each student and place: the places that it needs, also through others, and whether all are there.

    `courses` is students by places, and `corequisites` students by places by partners. -1 pads both.
    """
    student, place, partner = np.nonzero((corequisites >= 0) & (courses >= 0)[:, :, None])
    matches = courses[student] == corequisites[student, place, partner][:, None]
    found = matches.any(axis=1)
    needs = np.zeros(courses.shape, np.int64)
    np.bitwise_or.at(needs, (student[found], place[found]), 1 << matches[found].argmax(axis=1))
    missing = np.zeros(len(courses), np.int64)
    np.bitwise_or.at(missing, student[~found], 1 << place[~found])

    # Warshall's closure.
    for middle in range(courses.shape[1]):
        needs |= np.where(needs >> middle & 1, needs[:, [middle]], 0)
    with_itself = needs | 1 << np.arange(courses.shape[1])
    return needs, with_itself & missing[:, None] == 0


def barred_places(courses: np.ndarray, exclusive: csr_array) -> np.ndarray:
    """For each student and place, the other places whose courses `exclusive` pairs with it."""
    bars = np.zeros(courses.shape, np.int64)
    student, place = np.nonzero(courses >= 0)
    rivals = exclusive[courses[student, place]].tocoo()
    student = student[rivals.row]
    place = place[rivals.row]
    pair, other = np.nonzero(courses[student] == rivals.col[:, None])
    np.bitwise_or.at(bars, (student[pair], place[pair]), 1 << other)
    return bars & ~(1 << np.arange(courses.shape[1]))
