"""Matrix factorisation extended by fused vectors g:

    r(u, i) = biases + (1 - α) (xᵤ·yᵢ + β γᵤ·gᵢ) + α gᵤ·γᵢ

Each of the two terms is fitted to the data by least squares, and α mixes them. Fitted together, xᵤ would
explain the student's own choices away and leave gᵤ nothing to learn.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import lapack
from scipy.sparse import csr_array

from pipeline.kernels.least_squares import solve_rows
from pipeline.kernels.products import Rows, add_dense_dense, entry_dots, rows_of

MOMENTUM = 0.5
"""Each round overshoots by this share of its move, which gets as far in half the rounds."""


@dataclass(frozen=True)
class Loss:
    """Squared error, in which a cell that is not observed counts as a zero of weight `unobserved`.

    That weight is 1 for implicit feedback (Hu, Koren and Volinsky, 2008) and 0 for graded ratings.
    """

    unobserved: float
    observed: float
    regularisation: float
    steps: int
    student_taper: float = 0
    item_taper: float = 0
    """An observed cell's extra weight falls by these powers of its student's and its item's number of cells,
    so that long records and popular items do not take all the factors."""

    def item_weights(self, targets: csr_array) -> np.ndarray:
        """Scaled so that the mean observed cell weighs `observed`."""
        tapered = (np.bincount(targets.indices, minlength=targets.shape[1]) + 10.0) ** -self.item_taper
        scale = targets.nnz / max(self.extra(rows_of(targets), tapered).sum(dtype=np.float64), 1e-30)
        return (tapered * scale * (self.observed - self.unobserved)).astype(np.float32)

    def extra(self, record: Rows, item_weights: np.ndarray) -> np.ndarray:
        """What each entry weighs beyond an unobserved cell."""
        lengths = np.diff(record.indptr)
        tapered = np.maximum(lengths, 1.0) ** -self.student_taper
        return (item_weights[record.indices] * tapered.repeat(lengths)).astype(np.float32)

    def weighted(self, targets: Rows, extra: np.ndarray) -> Rows:
        return targets._replace(data=targets.data * (extra + np.float32(self.unobserved)))

    def whitening(self, gram: np.ndarray) -> np.ndarray:
        """The W that turns the part of the normal equations common to all rows into the identity."""
        common = self.unobserved * gram + self.regularisation * np.eye(len(gram))
        # The factor's diagonal is positive, or Cholesky would have raised, so its inverse exists.
        inverse, _ = lapack.dtrtri(np.linalg.cholesky(common), lower=True)
        return inverse.T.astype(np.float32)

    def solve(
        self, rows: Rows, extra: np.ndarray, whitened: np.ndarray, start: np.ndarray | None = None
    ) -> np.ndarray:
        """Each row's weights on the whitened vectors. `rows.data` holds targets already weighted."""
        out = np.zeros((len(rows.indptr) - 1, whitened.shape[1]), np.float32) if start is None else start
        solve_rows(rows, whitened, extra, self.steps, out)
        return out


@dataclass(frozen=True)
class Factors:
    """The items' [y, β g], whitened. A student's [x, γ] is solved from their record."""

    items: np.ndarray
    item_weights: np.ndarray
    loss: Loss

    @cached_property
    def across(self) -> np.ndarray:
        return np.ascontiguousarray(self.items.T)

    def add(self, record: Rows, share: float, out: np.ndarray) -> None:
        extra = self.loss.extra(record, self.item_weights)
        students = self.loss.solve(self.loss.weighted(record, extra), extra, self.items)
        add_dense_dense(students * np.float32(share), self.across, out)


def factorise(
    targets: csr_array, fixed: np.ndarray, factors: int, rounds: int, loss: Loss, seed: int
) -> Factors:
    """Alternating least squares, in which the last columns of the item vectors stay `fixed`."""
    item_weights = loss.item_weights(targets)
    cells = _Cells.of(targets, item_weights, loss)
    random = np.random.default_rng(seed)
    free = random.standard_normal((len(fixed), factors), np.float32) * np.float32(0.03)
    for done in range(rounds):
        solved = _round(cells, free, fixed, loss)
        free = solved + MOMENTUM * (solved - free) if done else solved
    items = np.hstack([free, fixed])
    return Factors(items @ loss.whitening(items.T @ items), item_weights, loss)


@dataclass(frozen=True)
class _Cells:
    """The observed cells both ways round: their weighted targets, and their extra weights."""

    by_student: Rows
    student_extra: np.ndarray
    by_item: Rows
    item_extra: np.ndarray

    @classmethod
    def of(cls, targets: csr_array, item_weights: np.ndarray, loss: Loss) -> _Cells:
        extra = loss.extra(rows_of(targets), item_weights)
        by_student = loss.weighted(rows_of(targets), extra)
        entries = _entries_by_item(targets)
        by_item = entries._replace(data=by_student.data[entries.data])
        return cls(by_student, extra, by_item, extra[entries.data])


def _round(cells: _Cells, free: np.ndarray, fixed: np.ndarray, loss: Loss) -> np.ndarray:
    """Solve each student's [x, γ] from the items, and then each item's y from the students."""
    items = np.hstack([free, fixed])
    item_whitening = loss.whitening(items.T @ items)
    # A student has few entries, so half the steps come close enough for the items to learn from.
    rough = replace(loss, steps=loss.steps // 2)
    students = rough.solve(cells.by_student, cells.student_extra, items @ item_whitening)

    # x is students @ to_x, and γ is students @ to_gamma. Multiplying the small matrices first saves time.
    factors = free.shape[1]
    to_x = item_whitening[:factors].T
    to_gamma = item_whitening[factors:].T
    moments = students.T @ students @ to_x
    x_whitening = loss.whitening(to_x.T @ moments)

    # y fits what γ·g leaves unexplained: in the observed cells, and in all the cells that count as zeros.
    explained = entry_dots(cells.by_item, fixed, students @ to_gamma) * cells.item_extra
    left_in_observed = cells.by_item._replace(data=cells.by_item.data - explained)
    left_in_all = fixed @ (to_gamma.T @ moments @ x_whitening) * -loss.unobserved
    whitened_x = students @ (to_x @ x_whitening)
    return loss.solve(left_in_observed, cells.item_extra, whitened_x, left_in_all) @ x_whitening.T


def regress(targets: csr_array, whole: np.ndarray, left_out: np.ndarray, loss: Loss) -> np.ndarray:
    """The γᵢ as columns, from each student's whole gᵤ and, for each entry of `targets`, gᵤ without it."""
    entries = _entries_by_item(targets)
    places = entries.data
    whitening = loss.whitening(whole.T @ whole)
    extra = loss.extra(rows_of(targets), loss.item_weights(targets))[places]
    rows = loss.weighted(Rows(entries.indptr, places, targets.data[places]), extra)
    return whitening @ loss.solve(rows, extra, left_out @ whitening).T


def _entries_by_item(targets: csr_array) -> Rows:
    """The transpose, whose data is each entry's place in `targets`."""
    places = rows_of(targets)._replace(data=np.arange(targets.nnz, dtype=np.int32))
    return rows_of(places.matrix(targets.shape[1]).T.tocsr())
