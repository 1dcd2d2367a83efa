"""User-based collaborative filtering: what the most similar students chose."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from pydantic import Field
from scipy.sparse import csr_array

from pipeline.academics.students import StudentBatch
from pipeline.datasets.splits import sample
from pipeline.kernels.neighbours import keep_top, product
from pipeline.kernels.products import add_sparse_sparse, rows_of
from pipeline.models.base import FullScorer, ModelConfig
from pipeline.models.ratings import unit_length
from pipeline.models.training_set import TrainingSet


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
class UserKnn(FullScorer):
    """score(u, i) = Σ cosine(u, v), over u's nearest students v who chose i."""

    name = "userknn"
    Config = UserKnnConfig

    keys: np.ndarray
    choices: csr_array
    takers: csr_array
    """Items by peers, each peer's column of unit length."""
    neighbours: int

    @classmethod
    def fit(cls, training_set: TrainingSet, config: UserKnnConfig) -> Self:
        keys = training_set.students.key
        salt = f"peers-{training_set.context.seed}"
        peers = sample(keys, training_set.choices.lengths > 0, config.peers, salt)
        peers = peers[np.argsort(keys[peers])]
        choices = training_set.choices[peers]
        return cls(
            training_set.target,
            training_set.popularity,
            keys=keys[peers],
            choices=choices.rows().matrix(training_set.items),
            takers=unit_length(choices).matrix(training_set.items).T.tocsr(),
            neighbours=config.neighbours,
        )

    def add_scores(self, batch: StudentBatch, out: np.ndarray) -> None:
        if not len(self.keys):
            return
        records = unit_length(batch.choices(self.target)).matrix(out.shape[1])
        cosines = product(records, self.takers)

        def cosines_with_others(span: slice) -> np.ndarray:
            block = cosines(span)
            own_column = np.searchsorted(self.keys, batch.key[span]) % len(self.keys)
            is_peer = self.keys[own_column] == batch.key[span]
            block[is_peer, own_column[is_peer]] = 0
            return block

        nearest = keep_top(cosines_with_others, (len(batch), len(self.keys)), self.neighbours, diagonal=True)
        add_sparse_sparse(rows_of(nearest), rows_of(self.choices), out)
