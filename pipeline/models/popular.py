"""What most students chose, in the same programme and at the same level where those are known."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from pipeline.academics.students import StudentBatch
from pipeline.models.base import FullScorer, ModelConfig
from pipeline.models.training_set import TrainingSet


@dataclass(frozen=True)
class Popular(FullScorer):
    name = "popular"
    nightly = True

    @classmethod
    def fit(cls, training_set: TrainingSet, config: ModelConfig) -> Self:
        return cls(training_set.target, training_set.popularity)

    def add_scores(self, batch: StudentBatch, out: np.ndarray) -> None:
        out += self.popularity.scores(batch)
