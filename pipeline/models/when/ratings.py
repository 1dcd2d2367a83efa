"""WHEN's second fit, to graded ratings. It is measured by RMSE and MAE, and is in no published model."""

from dataclasses import dataclass

import numpy as np

from pipeline.academics.history import History, group_means
from pipeline.academics.students import StudentBatch
from pipeline.kernels.products import Rows
from pipeline.models.ratings import Scale
from pipeline.models.training_set import TrainingSet
from pipeline.models.when.config import WhenConfig
from pipeline.models.when.fusion import Fusion
from pipeline.models.when.predictor import Loss
from pipeline.models.when.skipgram import Space
from pipeline.models.when.training import Head, Training, fused_students

STUDENT_PRIOR = 8
ITEM_PRIOR = 4
"""A bias is drawn toward 0 as by this many ratings."""
BIAS_ROUNDS = 5


@dataclass(frozen=True)
class Biases:
    scale: Scale
    of_items: np.ndarray

    @classmethod
    def fit(cls, rated: History, scale: Scale, items: int) -> Biases:
        biases = cls(scale, np.zeros(items, np.float32))
        for _ in range(BIAS_ROUNDS):
            left = rated.rating - scale.mean - biases.of_students(rated)[rated.student]
            biases = cls(scale, group_means(rated.item, left, items, 0, ITEM_PRIOR))
        return biases

    def of_students(self, rated: History) -> np.ndarray:
        return rated.mean(rated.rating - self.scale.mean - self.of_items[rated.item], 0, STUDENT_PRIOR)

    def residuals(self, rated: History) -> Rows:
        expected = self.scale.mean + self.of_items[rated.item] + self.of_students(rated)[rated.student]
        return rated.rows(rated.rating - expected)


@dataclass(frozen=True)
class RatingPredictor:
    biases: Biases
    fusion: Fusion
    head: Head

    @classmethod
    def fit(
        cls, training_set: TrainingSet, spaces: list[Space], config: WhenConfig
    ) -> RatingPredictor | None:
        """None where the choices have no graded ratings."""
        if Scale.of(training_set.choices) is None:
            return None
        training = Training.shared(training_set, spaces, config)
        is_rated = ~np.isnan(training.choices.rating)
        rated = training.choices.where(is_rated)
        scale = Scale.of(rated)
        if scale is None:
            return None
        biases = Biases.fit(rated, scale, training.items)
        loss = Loss(unobserved=0, observed=1, regularisation=config.rating_regularisation, steps=6)
        return cls(biases, training.fusion, training.head(biases.residuals(rated), is_rated, loss, config))

    def predict(self, spaces: list[Space], batch: StudentBatch, target: str) -> np.ndarray:
        """Students by items."""
        scale = self.biases.scale
        choices = batch.choices(target)
        rated = choices.where(~np.isnan(choices.rating))
        ratings = self.biases.of_students(rated)[:, None] + (self.biases.of_items + np.float32(scale.mean))
        self.head.add(
            self.biases.residuals(rated), fused_students(spaces, self.fusion, batch, target), ratings
        )
        return ratings.clip(scale.low, scale.high)
