"""What most students chose, in the same programme and at the same level where those are known."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from pipeline.models.base import ModelConfig, Recommender
from pipeline.models.task import Task
from pipeline.snapshot.cohort import Cohort


@dataclass(frozen=True)
class Popular(Recommender):
    name = "popular"

    @classmethod
    def fit(cls, task: Task, config: ModelConfig) -> Self:
        return cls(task.target, task.popularity)

    def add_scores(self, cohort: Cohort, out: np.ndarray) -> None:
        out += self.popularity.scores(cohort)
