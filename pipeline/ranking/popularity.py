"""How often items are chosen: overall, in a programme, and at a level of it."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from pipeline.academics.students import StudentBatch
from pipeline.datasets.dataset import Dataset
from pipeline.kernels.neighbours import from_picks, keep_top, product
from pipeline.kernels.products import Rows, add_sparse_sparse, rows_of, sparse

SMALLEST_GROUP = 10
"""No reason rests on fewer other students, and no model stores the habits of a smaller group: neither of a
programme, nor of the takers of one item."""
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
    def fit(cls, data: Dataset, target: str, fewest_takers: int = SMALLEST_GROUP) -> Popularity:
        batch = data.students
        levels = len(data.catalogue.levels)
        choices = batch.choices(target).rows().matrix(len(data.catalogue.items[target]))
        shape = len(batch), (len(data.catalogue.programs) + 1) * (levels + 1)
        members = sparse(np.arange(len(batch)).repeat(2), _groups(batch, levels).ravel(), shape)
        counts = np.bincount(choices.indices, minlength=choices.shape[1]).astype(np.float32)
        overall = counts / max(1, int(np.count_nonzero(np.diff(choices.indptr))))
        # Its share in each group would give away the programme and level of a rare item's takers.
        of_common_items = choices.copy()
        of_common_items.data[counts[choices.indices] < fewest_takers] = 0
        by_group, sizes = rates(members, of_common_items, keep=500)
        return cls(counts, overall, by_group.sorted_indices(), sizes, levels)

    def scores(self, batch: StudentBatch, scale: float = 1) -> np.ndarray:
        out = np.empty((len(batch), len(self.counts)), np.float32)
        out[:] = self.base(scale)
        if self.by_group.nnz:
            add_sparse_sparse(self.members(batch, scale), rows_of(self.by_group), out)
        return out

    def base(self, scale: float) -> np.ndarray:
        """The part of the scores that is the same for all students."""
        return self.overall * np.float32(scale * OVERALL_WEIGHT)

    def members(self, batch: StudentBatch, weight: float = 1) -> Rows:
        """Students by the rows of `by_group`."""
        groups = _groups(batch, self.levels)
        return from_picks(groups, np.full(groups.shape, weight, np.float32))

    def count_in_program(self, batch: StudentBatch, picks: np.ndarray) -> np.ndarray:
        """How many of each student's programme chose each of their picks."""
        # Row 0 is always empty.
        group = np.maximum(_groups(batch, self.levels)[:, :1], 0)
        share = self.by_group[np.broadcast_to(group, picks.shape).ravel(), picks.ravel()]
        return np.rint(share.reshape(picks.shape) * self.sizes[group])


def _groups(batch: StudentBatch, levels: int) -> np.ndarray:
    """For each student, the row of their programme and that of their level in it, or -1."""
    first = (batch.program + 1) * (levels + 1)
    programme = np.where(batch.program >= 0, first, -1)
    level = np.where(batch.level >= 0, first + batch.level + 1, -1)
    return np.stack([programme, level], axis=1).astype(np.int32)
