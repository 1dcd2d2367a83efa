"""Item-based collaborative filtering (Sarwar et al., 2001), by cosines between rating columns."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from pydantic import Field
from scipy.sparse import csr_array

from pipeline.academics.history import History
from pipeline.academics.students import StudentBatch
from pipeline.kernels.neighbours import cosine, keep_top
from pipeline.kernels.products import Rows, add_sparse_sparse, rows_of
from pipeline.models.base import ItemToItem, ModelConfig
from pipeline.models.ratings import Scale
from pipeline.models.training_set import TrainingSet


class ItemKnnConfig(ModelConfig):
    neighbours: int = Field(100, ge=1, le=2000)
    """How many of an item's nearest items may speak for it."""
    tune: dict[str, list[float]] = {"neighbours": [10, 30, 100, 300]}  # noqa: RUF012


@dataclass(frozen=True)
class ItemKnn(ItemToItem):
    """score(u, i) = Σ similarity(i, j) · r(u, j), over the student's items j among i's nearest."""

    name = "itemknn"
    Config = ItemKnnConfig

    scale: Scale | None

    @classmethod
    def fit(cls, training_set: TrainingSet, config: ItemKnnConfig) -> Self:
        items = training_set.items
        nearest = keep_top(cosine(rating_matrix(training_set)), (items, items), config.neighbours)
        scale = Scale.of(training_set.choices)
        return cls(training_set.target, training_set.popularity, nearest.T.tocsr(), scale)

    def evidence(self, batch: StudentBatch) -> Rows:
        return _strengths(batch.choices(self.target), self.scale)

    def ratings(self, batch: StudentBatch) -> np.ndarray | None:
        """The same sum divided by Σ similarity; the student's own mean where no neighbour is rated."""
        if self.scale is None:
            return None
        choices = batch.choices(self.target)
        shape = len(batch), self.weights.shape[1]
        sums = np.zeros(shape, np.float32)
        add_sparse_sparse(choices.rows(np.nan_to_num(choices.rating)), rows_of(self.weights), sums)
        weights = np.zeros(shape, np.float32)
        add_sparse_sparse(choices.rows(~np.isnan(choices.rating)), rows_of(self.weights), weights)
        own_mean = choices.mean(choices.rating, self.scale.mean, weight=3)
        ratings = np.repeat(own_mean[:, None], shape[1], axis=1)
        return np.divide(sums, weights, out=ratings, where=weights > 0)


def rating_matrix(training_set: TrainingSet) -> csr_array:
    return _strengths(training_set.choices, Scale.of(training_set.choices)).matrix(training_set.items)


def _strengths(choices: History, scale: Scale | None) -> Rows:
    return choices.rows(scale.strength(choices.rating) if scale else None)
