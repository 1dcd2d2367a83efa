"""Fitting WHEN's predictor over fused vectors."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from pipeline.academics.students import StudentBatch
from pipeline.datasets.splits import sample
from pipeline.kernels.neighbours import spans
from pipeline.kernels.products import Rows, add_dense_dense
from pipeline.models.training_set import TrainingSet
from pipeline.models.when.config import WhenConfig
from pipeline.models.when.fusion import Fusion, learn
from pipeline.models.when.predictor import Factors, Loss, factorise, regress
from pipeline.models.when.skipgram import Space
from pipeline.models.when.views import LeftOut, Views, item_views, student_views

REGRESSION_ROWS = 300_000
RANKING_GAMMA = Loss(unobserved=1, observed=2, regularisation=1, steps=2)
"""The many unobserved cells already hold γᵢ back, and x·y already leans toward what was chosen."""


@dataclass(frozen=True)
class Head:
    """The predictor's item side, for one kind of feedback."""

    factors: Factors
    gamma: np.ndarray
    """Columns of γᵢ, with the item's bias as the last row."""
    alpha: float

    def add(self, record: Rows, fused: np.ndarray, out: np.ndarray) -> None:
        self.factors.add(record, 1 - self.alpha, out)
        add_dense_dense(fused * np.float32(self.alpha), self.gamma, out)


class Training:
    """The students that the predictor learns from and their fused vectors, shared by all of tuning."""

    def __init__(self, training_set: TrainingSet, spaces: list[Space], config: WhenConfig) -> None:
        # The training set remembers this object. Holding it in turn would keep both in memory after the job.
        self.target = training_set.target
        self.items = training_set.items
        self.seed = training_set.context.seed

        self.students = _sampled_students(training_set, config.most_rows)
        self.choices = self.students.choices(self.target)
        # The fusion and γᵢ are small, and learn from the first students alone.
        self.first = min(len(self.students), int(np.searchsorted(self.choices.indptr, REGRESSION_ROWS)))
        self.chosen = self.choices.item[: self.choices.indptr[self.first]]

        dimension = config.skipgram.dimension
        self.views = LeftOut(spaces, self.students[0 : self.first], self.target, dimension)
        items = item_views(spaces, self.target, self.items, dimension)
        self.fusion, item_fusion = learn(config.fusion, self.views, items, self.chosen, self.seed)
        self.item_vectors = item_fusion.quick(items)
        self.item_vectors /= max(np.linalg.norm(self.item_vectors, axis=1).mean(), 1e-9)
        self.fitted: dict[tuple, Factors] = {}
        self.gammas: dict[Loss, np.ndarray] = {}

    @classmethod
    def shared(cls, training_set: TrainingSet, spaces: list[Space], config: WhenConfig) -> Training:
        key = spaces, config.skipgram.dimension, config.fusion, config.most_rows
        return training_set.once(lambda: cls(training_set, spaces, config), "when", key)

    def _fused(self, views: Views | LeftOut, nodes: np.ndarray) -> np.ndarray:
        """With a last column of ones, for the bias."""
        fused = np.ones((len(nodes), self.item_vectors.shape[1] + 1), np.float32)
        for span in spans(len(nodes), 512):
            fused[span, :-1] = self.fusion.quick(views[nodes[span]])
        return fused

    def head(self, targets: Rows, entries: np.ndarray, loss: Loss, config: WhenConfig) -> Head:
        """Fit to targets that stand for the marked entries of the choices."""
        matrix = targets.matrix(self.items)
        alpha = config.alpha if loss.unobserved else config.rating_alpha
        return Head(self._factors(matrix, loss, config), self._gamma(matrix, entries, loss), alpha)

    def _factors(self, targets: csr_array, loss: Loss, config: WhenConfig) -> Factors:
        key = loss, config.factors, config.rounds, config.beta
        if key not in self.fitted:
            fixed = self.item_vectors * np.float32(config.beta)
            factors = min(config.factors, self.items)
            self.fitted[key] = factorise(targets, fixed, factors, config.rounds, loss, self.seed)
        return self.fitted[key]

    def _gamma(self, targets: csr_array, entries: np.ndarray, loss: Loss) -> np.ndarray:
        if loss.unobserved:
            own_loss = RANKING_GAMMA
        else:
            own_loss = Loss(unobserved=0, observed=1, regularisation=2 * loss.regularisation, steps=8)
        if own_loss not in self.gammas:
            whole = self._fused(self.views.whole, np.arange(self.first))
            # For each choice, its student's fused vector without it.
            left_out = self._fused(self.views, np.flatnonzero(entries[: len(self.chosen)]))
            self.gammas[own_loss] = regress(targets[: self.first], whole, left_out, own_loss)
        return self.gammas[own_loss]


def _sampled_students(training_set: TrainingSet, most_rows: int) -> StudentBatch:
    """Students with about `most_rows` choices, in the order of their hashes: the first are a fair sample."""
    keys = training_set.students.key
    active = training_set.choices.lengths > 0
    most = int(active.sum() * most_rows / max(len(training_set.choices.item), 1))
    students = sample(keys, active, most, f"when-{training_set.context.seed}")
    return training_set.students[students[np.argsort(keys[students])]]


def fused_students(spaces: list[Space], fusion: Fusion, batch: StudentBatch, target: str) -> np.ndarray:
    """Each gᵤ, and a last column that is 1 where the record says anything. Without it the model has no
    evidence, and the student's programme and level decide."""
    views = student_views(spaces, batch, fusion.biases.shape[1])
    has_evidence = views.counts.any(axis=0) | (batch.choices(target).lengths > 0)
    return np.column_stack([fusion(views), has_evidence.astype(np.float32)])
