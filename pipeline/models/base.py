"""What every model is: fitted from a training set, stored as plain fields, and able to rank for anyone."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from pydantic import model_validator
from scipy.sparse import csr_array

from pipeline.academics.students import StudentBatch
from pipeline.config import Config
from pipeline.datasets.dataset import Dataset
from pipeline.errors import suggest
from pipeline.kernels.products import Rows, add_sparse_sparse, rows_of
from pipeline.kernels.topk import top_k, top_of_products
from pipeline.models.steps import Step
from pipeline.ranking.popularity import Popularity
from pipeline.ranking.reasons import Drivers, ReasonLinks, chosen_together, either, shared_fact

if TYPE_CHECKING:
    from pipeline.models.training_set import TrainingSet

FALLBACK = 1e-6
"""Popularity at this scale orders the items that a model has no evidence for, and no others."""


class ModelConfig(Config):
    tune: dict[str, list[float]] = {}  # noqa: RUF012  Pydantic copies defaults.
    """Values to try on an inner split, by setting. A setting that you give yourself is not tuned."""

    @model_validator(mode="before")
    @classmethod
    def _leave_given_values(cls, given: Any) -> Any:
        if not isinstance(given, dict) or "tune" in given:
            return given
        grid = cls.model_fields["tune"].default
        return given | {"tune": {name: values for name, values in grid.items() if name not in given}}

    @model_validator(mode="after")
    def _check_grid(self) -> Self:
        numeric = [
            name for name, field in type(self).model_fields.items() if field.annotation in (int, float)
        ]
        for name, values in self.tune.items():
            if name not in numeric:
                raise ValueError(f'"{name}" cannot be tuned. {suggest(name, numeric)}')
            for value in values:
                self.changed(**{name: value})
        return self

    def changed(self, **values: Any) -> Self:
        """These settings with other values, and nothing left to tune."""
        return self.model_validate(dict(self) | values | {"tune": {}})

    @property
    def built_from(self) -> list[str]:
        """The other models that this one is built from."""
        return []

    @property
    def keeps_students(self) -> bool:
        """Whether the fitted model holds a state for each student. Then it is for evaluation only."""
        return False


@dataclass(frozen=True)
class Recommender(ABC):
    """A fitted model. Its fields are what is stored."""

    name: ClassVar[str]
    Config: ClassVar[type[ModelConfig]] = ModelConfig
    nightly: ClassVar[bool] = False
    """Compared every night. The others are compared when tuning is redone, or as the champion."""
    aliased: ClassVar[bool] = False
    """Registered under an alias of its own name, whether or not it is the champion."""

    target: str
    popularity: Popularity

    @classmethod
    @abstractmethod
    def fit(cls, training_set: TrainingSet, config: Any) -> Self: ...

    @classmethod
    def lacks(cls, data: Dataset, target: str) -> str | None:
        """Why the model cannot run on this data, if it cannot."""
        return None

    @classmethod
    def gaps(cls, training_set: TrainingSet, config: Any) -> dict[str, str]:
        """The parts of the model that it will run without, each with the reason."""
        return {}

    @classmethod
    def steps(cls, training_set: TrainingSet, config: Any, inner: bool) -> list[Step]:
        """The expensive work that a fit will ask for. With `inner`, it will fit on the inner split too."""
        return []

    @classmethod
    def compute_step(cls, training_set: TrainingSet, config: Any, step: Step) -> None:
        """Put the result of one of the model's own steps in the cache."""
        raise NotImplementedError(f"{cls.name} declares steps, and must define compute_step.")

    @classmethod
    def parts(cls, target: str, config: Any) -> list[str]:
        """Every `part` that the model's steps could have under these settings."""
        return []

    @property
    def gives_chances(self) -> bool:
        """Whether a score is the estimated chance that the student chooses the item."""
        return False

    @abstractmethod
    def top(self, batch: StudentBatch, barred: np.ndarray, n: int) -> tuple[np.ndarray, np.ndarray]:
        """Each student's best n items and their scores. `barred` is positive for the items to leave out."""

    def ratings(self, batch: StudentBatch) -> np.ndarray | None:
        """Predicted ratings, students by items, from a model that has learned graded ratings."""
        return None

    def reason_links(self, data: Dataset) -> dict[str, ReasonLinks]:
        """What may be said of this model's picks, strongest kind first."""
        return {}

    def top_with_drivers(
        self, batch: StudentBatch, barred: np.ndarray, n: int, reason_links: list[str]
    ) -> tuple[np.ndarray, np.ndarray, Drivers]:
        """`top`, and how much each of the named reason links added to each score."""
        items, scores = self.top(batch, barred, n)
        # With no finer account, the links count in the order that the model gave them.
        drivers: Drivers = {name: float(len(reason_links) - place) for place, name in enumerate(reason_links)}
        return items, scores, drivers


@dataclass(frozen=True)
class FullScorer(Recommender):
    """A model that gives every item a score."""

    @abstractmethod
    def add_scores(self, batch: StudentBatch, out: np.ndarray) -> None:
        """Add the model's evidence to a block of students by items."""

    def scores(self, batch: StudentBatch) -> np.ndarray:
        """Students by items."""
        out = self.popularity.scores(batch, FALLBACK)
        self.add_scores(batch, out)
        return out

    def top(self, batch: StudentBatch, barred: np.ndarray, n: int) -> tuple[np.ndarray, np.ndarray]:
        return top_k(self.scores(batch), n, barred)


@dataclass(frozen=True)
class ItemToItem(FullScorer):
    """A score that sums, over the student's choices, each choice's weight for the item."""

    weights: csr_array
    """Chosen items by recommended items."""

    def evidence(self, batch: StudentBatch) -> Rows:
        return batch.choices(self.target).rows()

    def add_scores(self, batch: StudentBatch, out: np.ndarray) -> None:
        add_sparse_sparse(self.evidence(batch), rows_of(self.weights), out)

    def top(self, batch: StudentBatch, barred: np.ndarray, n: int) -> tuple[np.ndarray, np.ndarray]:
        """The same as from `scores`, without a dense block."""
        fallback = self.popularity.members(batch, FALLBACK), rows_of(self.popularity.by_group)
        own = self.evidence(batch), rows_of(self.weights)
        return top_of_products(self.popularity.base(FALLBACK), [fallback, own], n, barred)

    def reason_links(self, data: Dataset) -> dict[str, ReasonLinks]:
        return {self.name: taken_together(data, self.target, self.weights.T.tocsr())}


def taken_together(data: Dataset, target: str, links: csr_array) -> ReasonLinks:
    """Links learned from choices: told as such where enough students made them, else by a shared fact."""
    codes = either(chosen_together(data, target, links), shared_fact(data.catalogue, target, links))
    return ReasonLinks.of(links, codes, target)
