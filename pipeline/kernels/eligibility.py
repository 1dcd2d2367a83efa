"""Whether each student may take each item, and if not, why. `codes` is always students by items."""

from enum import IntEnum

import numpy as np
from numba import njit

from pipeline.kernels.products import Rows


class EligibilityCode(IntEnum):
    """Positive values bar the item. Those from INACTIVE up would bar it even if it had seats to offer."""

    CONDITIONAL = -1
    ELIGIBLE = 0
    IN_RECORD = 1
    EQUIVALENT_IN_RECORD = 2
    LACKS_PREREQUISITE = 3
    NOT_OFFERED = 4
    FULL = 5
    INACTIVE = 6
    BLOCKED = 7
    DENIED = 8
    RESTRICTED = 9
    TOO_FEW_CREDITS = 10
    NEEDS_CONSENT = 11
    ANTIREQUISITE = 12
    STEP_BACK = 13
    NOT_APPLICABLE = 14
    OTHER_CAREER = 15
    OTHER_INSTITUTION = 16
    TIED_TO_NEWER_COURSE = 17
    RETIRED = 18


# How an attempt holds its item.
FREE = 0
HELD = 1
"""It may be taken again only if it is repeatable."""
BOOKED = 2
"""The student has, or waits for, a seat in the target term."""


@njit(cache=True, nogil=True)
def bar_own(holds: Rows, counts_as: Rows, repeatable: np.ndarray, codes: np.ndarray) -> None:
    """Bar the items that each student holds, and all that those count as."""
    for student in range(len(codes)):
        for attempt in range(holds.indptr[student], holds.indptr[student + 1]):
            item = holds.indices[attempt]
            hold = holds.data[attempt]
            if hold == FREE:
                continue
            for link in range(counts_as.indptr[item], counts_as.indptr[item + 1]):
                same = counts_as.indices[link]
                if hold == HELD and repeatable[same]:
                    continue
                if same == item:
                    codes[student, same] = EligibilityCode.IN_RECORD
                elif codes[student, same] != EligibilityCode.IN_RECORD:
                    codes[student, same] = EligibilityCode.EQUIVALENT_IN_RECORD


@njit(cache=True, nogil=True)
def bar_antirequisites(holds: Rows, bars: Rows, codes: np.ndarray) -> None:
    """Bar the courses that `bars` lists for those that each student holds."""
    for student in range(len(codes)):
        for attempt in range(holds.indptr[student], holds.indptr[student + 1]):
            if holds.data[attempt] == FREE:
                continue
            item = holds.indices[attempt]
            for link in range(bars.indptr[item], bars.indptr[item + 1]):
                barred = bars.indices[link]
                if codes[student, barred] < EligibilityCode.INACTIVE:
                    codes[student, barred] = EligibilityCode.ANTIREQUISITE


@njit(cache=True, nogil=True)
def bar_unmet(
    unmet: np.ndarray, courses: np.ndarray, waived: np.ndarray, code: int, codes: np.ndarray
) -> None:
    """Give `code` wherever `unmet`, which is students by `courses`, is true and the student has no waiver."""
    for student in range(len(codes)):
        for column, course in enumerate(courses):
            before = codes[student, course]
            # No branch here: which way it would go cannot be foreseen, and that costs more than the work.
            barred = unmet[student, column] & (before < EligibilityCode.INACTIVE) & ~waived[student, course]
            codes[student, course] = before + barred * (code - before)
