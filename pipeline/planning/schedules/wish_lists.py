"""The courses that each student's schedule is chosen from, and what each is worth."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from pipeline.academics.eligibility import Eligibility
from pipeline.academics.students import StudentBatch
from pipeline.kernels.neighbours import spans
from pipeline.kernels.products import sparse
from pipeline.kernels.schedules import MOST_WISHES
from pipeline.kernels.topk import top_k
from pipeline.planning.degree_plans import needs
from pipeline.planning.schedules.links import barred_places, needed_places
from pipeline.ranking.candidates import Candidates, Priority
from pipeline.ranking.lists import BLOCK_CELLS
from pipeline.ranking.student_rows import StudentRows, at_items

# What is added to a course's chance of being chosen, which is at most 1.
PLANNED = 1.0
REQUIRED = 4.0
FIRST_COURSE = 20.0
CRITICAL = 100.0

LEAST_VALUE = 0.001
PLACES_FOR_PARTNERS = 15
LONGEST_CHAIN = 4
"""Of co-requisites that are not candidates themselves."""


@dataclass(frozen=True)
class WishLists(StudentRows):
    """Students by places, as in `Wishes`."""

    courses: np.ndarray
    values: np.ndarray
    needs: np.ndarray
    bars: np.ndarray


def plan_bonuses(seat_needs: csr_array) -> csr_array:
    """Students by courses: what each is worth for its part in the first step of the student's plan."""
    by_need = {needs.PLANNED: PLANNED, needs.REQUIRED: REQUIRED, needs.CRITICAL: CRITICAL}
    bonuses = np.select([seat_needs.data == need for need in by_need], list(by_need.values()))
    return csr_array((bonuses, seat_needs.indices, seat_needs.indptr), shape=seat_needs.shape)


def requirement_bonuses(counted: csr_array, candidates: Candidates) -> csr_array:
    """Without degree rules: a bonus for the candidates that count toward a declared major."""
    student, place = np.nonzero(at_items(counted, candidates.items))
    return PLANNED * sparse(student, candidates.items[student, place], counted.shape)


def wish_lists(
    batch: StudentBatch, candidates: Candidates, eligibility: Eligibility, bonuses: csr_array
) -> WishLists:
    """Each student's candidates, the eligible courses that have a bonus, and the co-requisites of both."""
    candidates.check_students(batch.ids)
    blocks = spans(len(batch), len(eligibility.closed), BLOCK_CELLS)
    return WishLists.join(
        [_block(batch[span], candidates[span], eligibility, bonuses[span]) for span in blocks]
    )


def _block(
    batch: StudentBatch, candidates: Candidates, eligibility: Eligibility, bonuses: csr_array
) -> WishLists:
    assert eligibility.course_rules
    codes = eligibility.codes(batch)
    values = _values(candidates, bonuses)
    unwanted = (codes > 0) | (values == 0)
    courses = np.full((len(batch), MOST_WISHES), -1, np.int32)
    best = top_k(values, MOST_WISHES - PLACES_FOR_PARTNERS, unwanted.view(np.int8))[0]
    courses[:, : best.shape[1]] = best

    corequisites = eligibility.conditions(batch, codes, courses).corequisites
    for _ in range(LONGEST_CHAIN):
        if not _add_partners(courses, corequisites):
            break
        corequisites = eligibility.conditions(batch, codes, courses).corequisites
    needed, possible = needed_places(courses, corequisites)
    return WishLists(
        ids=batch.ids,
        courses=np.where(possible, courses, np.int32(-1)),
        values=np.take_along_axis(values, courses, axis=1).clip(min=LEAST_VALUE),
        needs=needed,
        bars=barred_places(courses, eligibility.course_rules.exclusive),
    )


def _values(candidates: Candidates, bonuses: csr_array) -> np.ndarray:
    """Students by courses; 0 for a course that is neither a candidate nor has a bonus."""
    values = bonuses.astype(np.float32).toarray()
    student, place = np.nonzero(candidates.items >= 0)
    cells = (student, candidates.items[student, place])
    # An adviser's pin, and a retake that opens the next course, count as required.
    urged = candidates.priority[student, place] != Priority.ORDINARY
    values[cells] = np.maximum(values[cells], REQUIRED * urged)
    chances = candidates.chances[student, place]
    values[cells] += np.where(np.isnan(chances), 1 / (place + 2), chances).clip(min=LEAST_VALUE)
    return values


def _add_partners(courses: np.ndarray, corequisites: np.ndarray) -> bool:
    """Put co-requisites that are missing in each student's empty places. Returns whether there were any."""
    student, place, number = np.nonzero(corequisites >= 0)
    partner = corequisites[student, place, number]
    missing = ~(courses[student] == partner[:, None]).any(axis=1)
    student, partner = np.unique([student[missing], partner[missing]], axis=1)
    free_place = (
        (courses >= 0).sum(axis=1)[student] + np.arange(len(student)) - np.searchsorted(student, student)
    )
    fits = free_place < courses.shape[1]
    courses[student[fits], free_place[fits]] = partner[fits]
    return bool(fits.any())
