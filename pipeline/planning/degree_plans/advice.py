"""The audits and plans of some students, as arrays over the planner's catalogue and rules."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

COMPLETE, COMPLETE_IF_PASSED, INCOMPLETE = 0, 1, 2
UNKNOWN_TERMS = -1


@dataclass(frozen=True)
class StatusRows:
    """A row for each student and declared major that has rules."""

    student: np.ndarray
    major: np.ndarray
    status: np.ndarray
    credits_to_go: np.ndarray
    """NaN where no courses would complete the major."""
    terms_to_go: np.ndarray
    """UNKNOWN_TERMS where there is no plan."""
    fewest_proved: np.ndarray
    problem: pa.Array


@dataclass(frozen=True)
class ProgressRows:
    """A row for each student and rule."""

    student: np.ndarray
    rule: np.ndarray
    status: np.ndarray
    have: np.ndarray
    first_course: np.ndarray
    """Row r counts the `courses` from `first_course[r]` up to `first_course[r + 1]`."""
    courses: np.ndarray


@dataclass(frozen=True)
class PlanRows:
    """A row for each student and planned course."""

    student: np.ndarray
    step: np.ndarray
    course: np.ndarray
    rule: np.ndarray
    """-1 for a course that only leads to another."""
    required: np.ndarray
    """No other course would do in a plan as quick."""
    critical: np.ndarray


@dataclass(frozen=True)
class DegreeAdvice:
    """In its rows, a student is a position in `ids`."""

    ids: pa.Array
    statuses: StatusRows
    progress: ProgressRows
    plans: PlanRows
    counts_toward: csr_array
    """Students by courses, for the ranked and planned ones: 1 + the unmet rule that each would serve."""
