"""What students' degrees ask of their lists."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from pipeline.ranking.student_rows import StudentRows


@dataclass(frozen=True)
class RuleNames:
    """One entry for each degree rule."""

    ids: pa.Array
    titles: pa.Array
    """Null where the source gives none."""
    majors: np.ndarray
    """Positions in the catalogue."""
    compulsory: np.ndarray
    """Whether the rule needs every course that it lists, and offers no choice among them."""


@dataclass(frozen=True)
class DegreeNeeds(StudentRows):
    """The matrices need hold only each student's candidates and critical courses."""

    rules: RuleNames
    critical: csr_array
    """Students by courses: those that must be taken in the target term, or the finish slips."""
    counts_toward: csr_array
    """Students by courses: 1 + the position of the unmet rule that the course would serve."""
    credits_to_go: csr_array
    """Students by majors: 1 + the credits that the student would still need for the major."""
