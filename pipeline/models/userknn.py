"""User-based collaborative filtering: what the most similar students chose."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from pydantic import Field
from scipy.sparse import csr_array

from pipeline.kernels.neighbours import keep_top, product
from pipeline.kernels.products import add_sparse_sparse, rows_of
from pipeline.models.base import ModelConfig, Recommender
from pipeline.models.task import Task
from pipeline.snapshot.cohort import Cohort
from pipeline.snapshot.splits import sample


class UserKnnConfig(ModelConfig):
    neighbours: int = Field(100, ge=1, le=2000)
    """How many similar students are asked."""
    peers: int = Field(50_000, ge=1)
    """The most students to look among; beyond it, a seeded sample."""
    tune: dict[str, list[float]] = {"neighbours": [30, 100, 300]}  # noqa: RUF012

    @property
    def keeps_students(self) -> bool:
        return True


@dataclass(frozen=True)
class UserKnn(Recommender):
    """score(u, i) = Σ cosine(u, v), over u's nearest students v who chose i."""

    name = "userknn"
    Config = UserKnnConfig

    keys: np.ndarray
    choices: csr_array
    takers: csr_array
    """Items by peers, each peer's column of unit length."""
    neighbours: int

    @classmethod
    def fit(cls, task: Task, config: UserKnnConfig) -> Self:
        peers = sample(task.cohort.key, task.choices.lengths > 0, config.peers, f"peers-{task.workshop.seed}")
        choices = task.choices[peers[np.argsort(task.cohort.key[peers])]]
        takers = choices.rows(choices.lengths[choices.student] ** -0.5).matrix(task.items).T.tocsr()
        keys = np.sort(task.cohort.key[peers])
        return cls(
            task.target, task.popularity, keys, choices.rows().matrix(task.items), takers, config.neighbours
        )

    def add_scores(self, cohort: Cohort, out: np.ndarray) -> None:
        choices = cohort.choices(self.target)
        cosines = product(
            choices.rows(choices.lengths[choices.student] ** -0.5).matrix(out.shape[1]), self.takers
        )

        def others(span: slice) -> np.ndarray:
            block, own = cosines(span), np.searchsorted(self.keys, cohort.key[span]) % len(self.keys)
            present = self.keys[own] == cohort.key[span]
            block[present, own[present]] = 0
            return block

        nearest = keep_top(others, (len(cohort), len(self.keys)), self.neighbours, diagonal=True)
        add_sparse_sparse(rows_of(nearest), rows_of(self.choices), out)
