"""How often items are chosen: overall, in a programme, and at a level of it."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from pipeline.kernels.neighbours import from_picks, keep_top, product
from pipeline.kernels.products import Rows, add_sparse_sparse, rows_of, sparse
from pipeline.snapshot.cohort import Cohort
from pipeline.snapshot.dataset import Dataset

SMALLEST_GROUP = 10
"""No reason rests on fewer other students, and no model stores the habits of a smaller group."""
OVERALL_WEIGHT = 0.01


def rates(members: csr_array, choices: csr_array, keep: int) -> tuple[csr_array, np.ndarray]:
    """For groups that are large enough, the share of their members who chose each item; and their sizes.

    `members` is students by groups. Students who chose nothing are not counted.
    """
    groups = members.T.tocsr()
    sizes = groups @ (np.diff(choices.indptr) > 0).astype(np.float32)
    sizes[sizes < SMALLEST_GROUP] = 0
    shares = product(groups, choices, np.divide(1, sizes, out=np.zeros_like(sizes), where=sizes > 0))
    return keep_top(shares, (len(sizes), choices.shape[1]), keep, diagonal=True), sizes


@dataclass(frozen=True)
class Popularity:
    """The `popular` model's scores, and the order of whatever another model has no evidence for."""

    counts: np.ndarray
    overall: np.ndarray
    by_group: csr_array
    """A row for each programme (row 0 for none) and level (0 for the whole programme)."""
    sizes: np.ndarray
    levels: int

    @classmethod
    def fit(cls, data: Dataset, target: str) -> "Popularity":
        cohort, levels = data.cohort, len(data.catalogue.levels)
        choices = cohort.choices(target).rows().matrix(len(data.catalogue.items[target]))
        shape = len(cohort), (len(data.catalogue.programs) + 1) * (levels + 1)
        members = sparse(np.arange(len(cohort)).repeat(2), _groups(cohort, levels).ravel(), shape)
        counts = np.bincount(choices.indices, minlength=choices.shape[1]).astype(np.float32)
        overall = counts / max(1, int(np.count_nonzero(np.diff(choices.indptr))))
        by_group, sizes = rates(members, choices, keep=500)
        return cls(counts, overall, by_group.sorted_indices(), sizes, levels)

    def scores(self, cohort: Cohort, scale: float = 1) -> np.ndarray:
        out = np.empty((len(cohort), len(self.counts)), np.float32)
        out[:] = self.base(scale)
        if self.by_group.nnz:
            add_sparse_sparse(self.members(cohort, scale), rows_of(self.by_group), out)
        return out

    def base(self, scale: float) -> np.ndarray:
        """The part of the scores that is the same for all students."""
        return self.overall * np.float32(scale * OVERALL_WEIGHT)

    def members(self, cohort: Cohort, weight: float = 1) -> Rows:
        """Students by the rows of `by_group`."""
        return from_picks(groups := _groups(cohort, self.levels), np.full(groups.shape, weight, np.float32))

    def count_in_program(self, cohort: Cohort, picks: np.ndarray) -> np.ndarray:
        """How many of each student's programme chose each of their picks."""
        # Row 0 is always empty.
        group = np.maximum(_groups(cohort, self.levels)[:, :1], 0)
        share = self.by_group[np.broadcast_to(group, picks.shape).ravel(), picks.ravel()]
        return np.rint(share.reshape(picks.shape) * self.sizes[group])


def _groups(cohort: Cohort, levels: int) -> np.ndarray:
    first = (cohort.program + 1) * (levels + 1)
    groups = (
        np.where(cohort.program >= 0, first, -1),
        np.where(cohort.level >= 0, first + cohort.level + 1, -1),
    )
    return np.stack(groups, axis=1).astype(np.int32)
