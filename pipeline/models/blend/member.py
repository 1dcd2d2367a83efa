"""What a member of the blend is: it may nominate candidates, describe them, and give reasons for them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np
from scipy.sparse import csr_array

from pipeline.academics.history import History
from pipeline.academics.students import StudentBatch
from pipeline.datasets.dataset import Dataset
from pipeline.kernels.products import Rows, add_sparse_sparse, pattern_of, product_at, rows_of
from pipeline.models.base import Recommender
from pipeline.models.training_set import TrainingSet
from pipeline.ranking.reasons import ReasonLinks

if TYPE_CHECKING:
    from pipeline.models.blend.config import BlendConfig

POPULAR = "popular"
"""The one reason that needs no links: many students chose the item."""


@dataclass(frozen=True)
class Nomination:
    """A score for every item. The best become candidates, and the score becomes a feature of all."""

    name: str
    scores: np.ndarray
    """Students by items."""
    share: float | None
    """Of the candidates. None takes whatever the others leave."""
    reason: str | None = None
    """As for a feature."""
    lent: bool = False
    """Whether an item also borrows this score from those most like it in content, as a new item must."""


@dataclass(frozen=True)
class Guess:
    """A rough score that holds even for an item that nobody has chosen: `prior + record(batch) @ links`."""

    prior: np.ndarray
    record: Callable[[StudentBatch], Rows]
    links: csr_array

    def scores(self, batch: StudentBatch) -> np.ndarray:
        scores = np.tile(self.prior, (len(batch), 1))
        add_sparse_sparse(self.record(batch), rows_of(self.links), scores)
        return scores


@dataclass(frozen=True)
class Feature:
    """One fact about each candidate, for the reranker."""

    name: str
    values: np.ndarray
    """Broadcasts to students by candidates."""
    reason: str | None = None
    """The key of `Member.reason_links`, or POPULAR, that is cited where this feature drove a score."""
    monotone: bool = False
    """Whether more of it may never lower a score."""
    summed: bool = False
    """Whether more of it is usually better, so that the weighted sum reads it. It reads monotone ones too."""
    of_item_alone: bool = False
    """Whether a cold feature is the same for every student, so that trees could know an item by it."""


@dataclass(frozen=True)
class Shortlist:
    """The candidates of a block of students, which the members are asked to describe."""

    batch: StudentBatch
    target: str
    picks: np.ndarray
    """Students by candidates: items, and -1 where too few are eligible."""
    nominations: list[Nomination]

    @property
    def choices(self) -> History:
        return self.batch.choices(self.target)

    def product(self, held: Rows, links: csr_array) -> np.ndarray:
        """`held @ links` at each candidate: what the student has, times its links to the target's items."""
        values = product_at(held, rows_of(links), links.shape[1], pattern_of(self.picks))
        return values.reshape(self.picks.shape)


@dataclass(frozen=True)
class Member(ABC):
    """Its fields are what is stored, and hold no student. Each method but `fit` is optional.

    A member gives the same features, by name, for every block of students.
    """

    name: ClassVar[str]
    built_on: ClassVar[type[Recommender] | None] = None
    """A model that the member wraps. The blend tunes it, and `training_set.fitted` then gives it."""

    @classmethod
    @abstractmethod
    def fit(cls, training_set: TrainingSet, config: BlendConfig) -> Self | None:
        """None where the data has nothing for this member."""

    def nominations(self, batch: StudentBatch) -> Iterable[Nomination]:
        """Scores that pick candidates among the items that students have chosen before."""
        return ()

    def features(self, shortlist: Shortlist) -> Iterable[Feature]:
        """Features that rest on who chose an item. The reranker of new items never sees them."""
        return ()

    def cold_features(self, shortlist: Shortlist) -> Iterable[Feature]:
        """Features that hold even for an item that nobody has chosen. Both rerankers read them."""
        return ()

    def guess(self, items: np.ndarray) -> Guess | None:
        """With a column for each of these items. It picks the new ones that are worth reranking."""
        return None

    def reason_links(self, data: Dataset, target: str) -> dict[str, ReasonLinks]:
        """What may be said of a pick that this member's features drove."""
        return {}
