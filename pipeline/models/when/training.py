"""Fitting WHEN's predictor over fused vectors."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pipeline.datasets.splits import sample
from pipeline.kernels.neighbours import spans
from pipeline.kernels.products import Rows, add_dense_dense
from pipeline.models.training_set import TrainingSet
from pipeline.models.when.config import WhenConfig
from pipeline.models.when.fusion import learn
from pipeline.models.when.predictor import Factors, Loss, factorise, regress
from pipeline.models.when.skipgram import Space
from pipeline.models.when.views import LeftOut, item_views

REGRESSION_ROWS = 300_000
RANKING_GAMMA = Loss(1, 2, 1, steps=2)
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
    """The students that the predictor learns from and their fused vectors, shared by all tuning trials."""

    def __init__(self, training_set: TrainingSet, spaces: list[Space], config: WhenConfig) -> None:
        # The task remembers this object. Holding the task in turn would keep both in memory after the job.
        self.target, self.popularity, self.is_inner = (
            training_set.target,
            training_set.popularity,
            training_set.is_inner,
        )
        self.items, self.spaces, self.seed = training_set.items, spaces, training_set.context.seed
        active = training_set.choices.lengths > 0
        most = int(active.sum() * config.most_rows / max(len(training_set.choices.item), 1))
        students = sample(training_set.students.key, active, most, f"when-{self.seed}")
        # In the order of their hashes, the first students are a fair sample.
        self.students = training_set.students[students[np.argsort(training_set.students.key[students])]]
        self.choices, dimension = self.students.choices(training_set.target), config.skipgram.dimension
        self.first = min(len(self.students), int(np.searchsorted(self.choices.indptr, REGRESSION_ROWS)))
        self.views = LeftOut(spaces, self.students[0 : self.first], training_set.target, dimension)
        items = item_views(spaces, training_set.target, training_set.items, dimension)
        self.chosen = self.choices.item[: self.choices.indptr[self.first]]
        self.fusion, item_fusion = learn(config.fusion, self.views, items, self.chosen, self.seed)
        self.item_vectors = item_fusion.quick(items)
        self.item_vectors /= max(np.linalg.norm(self.item_vectors, axis=1).mean(), 1e-9)
        self.fitted: dict[tuple, Factors] = {}
        self.gammas: dict[Loss, np.ndarray] = {}

    @cached_property
    def left_out(self) -> np.ndarray:
        entries = np.arange(len(self.chosen))
        return with_bias(
            np.concatenate(
                [self.fusion.quick(self.views[entries[span]]) for span in spans(len(entries), 256)]
            ),
            1,
        )

    def head(self, targets: Rows, entries: np.ndarray, loss: Loss, config: WhenConfig) -> Head:
        """Fit to targets that stand for the marked entries of the choices."""
        matrix = targets.matrix(self.items)
        if (key := (loss, config.factors, config.rounds, config.beta)) not in self.fitted:
            fixed = self.item_vectors * np.float32(config.beta)
            self.fitted[key] = factorise(
                matrix, fixed, min(config.factors, self.items), config.rounds, loss, self.seed
            )
        light = RANKING_GAMMA if loss.unobserved else Loss(0, 1, 2 * loss.regularisation, steps=8)
        if light not in self.gammas:
            whole, left_out = (
                with_bias(self.fusion.quick(self.views.whole), 1),
                self.left_out[entries[: len(self.chosen)]],
            )
            self.gammas[light] = regress(matrix[: self.first], whole, left_out, light)
        return Head(
            self.fitted[key], self.gammas[light], config.alpha if loss.unobserved else config.rating_alpha
        )


def with_bias(vectors: np.ndarray, bias: np.ndarray | int) -> np.ndarray:
    return np.column_stack([vectors, np.broadcast_to(np.float32(bias), len(vectors))])
