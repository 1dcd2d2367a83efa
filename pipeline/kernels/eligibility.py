"""Whether each student may take each item, and if not, why."""

from enum import IntEnum

import numpy as np
from numba import njit

from pipeline.kernels.products import Rows


class EligibilityCode(IntEnum):
    """Positive values bar the item."""

    CONDITIONAL = -1
    ELIGIBLE = 0
    IN_RECORD = 1
    EQUIVALENT_IN_RECORD = 2
    LACKS_PREREQUISITE = 3
    NOT_OFFERED = 4
    FULL = 5
    INACTIVE = 6
    BLOCKED = 7


# What a student has toward a prerequisite, beside a mark, as bits.
NOTHING, SAME_TERM, GRADE_TO_COME = 0, 1, 2
UNMET, MET_IF_PASSED, MET = 0, 1, 2
HELD, BOOKED = 1, 2


@njit(cache=True, nogil=True)
def bar_own(own: Rows, equivalents: Rows, repeatable: np.ndarray, standing: np.ndarray) -> None:
    """Bar the BOOKED items of `own` and their equivalents; likewise the HELD, unless repeatable."""
    for row in range(len(standing)):
        for entry in range(own.indptr[row], own.indptr[row + 1]):
            item = own.indices[entry]
            if own.data[entry]:
                for cell in range(equivalents.indptr[item], equivalents.indptr[item + 1]):
                    same = equivalents.indices[cell]
                    if (own.data[entry] == BOOKED or not repeatable[same]) and standing[
                        row, same
                    ] != EligibilityCode.IN_RECORD:
                        standing[row, same] = (
                            EligibilityCode.IN_RECORD
                            if same == item
                            else EligibilityCode.EQUIVALENT_IN_RECORD
                        )


@njit(cache=True, nogil=True)
def bar_unprepared(
    marks: Rows,
    promises: np.ndarray,
    equivalents: Rows,
    gated: np.ndarray,
    prerequisites: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    standing: np.ndarray,
) -> None:
    """Check the prerequisites of the gated courses.

    `marks` holds the mark of each passed attempt and -1 for others; `promises` what those may yet give.
    A co-requisite also counts where the student could take it alongside. Such courses start as eligible
    and are struck off until nothing changes, so a lecture and a lab that need each other both stay.
    """
    groups, options, required, min_mark, concurrent = prerequisites
    # The last cell stands for a course that the catalogue lacks.
    best, promise = np.empty(standing.shape[1] + 1, np.float32), np.empty(standing.shape[1] + 1, np.int8)
    partner = np.zeros(standing.shape[1] + 1, np.bool_)
    for option in range(len(required)):
        if concurrent[option] and required[option] >= 0:
            for cell in range(equivalents.indptr[required[option]], equivalents.indptr[required[option] + 1]):
                partner[equivalents.indices[cell]] = True
    for row in range(len(standing)):
        own = standing[row]
        best[:], promise[:] = -1, NOTHING
        for entry in range(marks.indptr[row], marks.indptr[row + 1]):
            item = marks.indices[entry]
            for cell in range(equivalents.indptr[item], equivalents.indptr[item + 1]):
                same = equivalents.indices[cell]
                best[same] = max(best[same], marks.data[entry])
                promise[same] |= promises[entry]
        changed = True
        while changed:
            changed = False
            for course in gated:
                if own[course] > 0:
                    continue
                weakest = MET
                for group in range(groups[course], groups[course + 1]):
                    strongest = UNMET
                    for option in range(options[group], options[group + 1]):
                        need = required[option]
                        if best[need] >= min_mark[option] or (
                            concurrent[option] and promise[need] & SAME_TERM
                        ):
                            strongest = MET
                        elif promise[need] & GRADE_TO_COME:
                            strongest = max(strongest, MET_IF_PASSED)
                        if concurrent[option] and need >= 0:
                            for cell in range(equivalents.indptr[need], equivalents.indptr[need + 1]):
                                alongside = own[equivalents.indices[cell]]
                                if alongside <= 0:
                                    strongest = max(strongest, MET if alongside == 0 else MET_IF_PASSED)
                    weakest = min(weakest, strongest)
                    if weakest == UNMET:
                        break
                if weakest != MET:
                    found = (
                        EligibilityCode.LACKS_PREREQUISITE
                        if weakest == UNMET
                        else EligibilityCode.CONDITIONAL
                    )
                    if partner[course] and own[course] != found:
                        changed = True
                    own[course] = found
