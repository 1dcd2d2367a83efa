"""Order in time: what follows the student's choices, what comes before them, and how far along each lies."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array, diags_array
from scipy.sparse.linalg import cg

from pipeline.academics.students import StudentBatch
from pipeline.datasets.dataset import Dataset
from pipeline.models.blend.member import POPULAR, Feature, Member, Nomination, Shortlist
from pipeline.models.training_set import TrainingSet
from pipeline.models.transitions import Transitions, next_shares
from pipeline.ranking.reasons import ReasonLinks

DECAY = 0.7


@dataclass(frozen=True)
class TransitionsMember(Member):
    name = "transitions"
    built_on = Transitions

    model: Transitions
    straight_after: csr_array
    usual_order: np.ndarray

    @classmethod
    def fit(cls, training_set: TrainingSet, config: Any) -> Self:
        model = training_set.fitted(Transitions)
        return cls(model, next_shares(training_set), _usual_order(model))

    def nominations(self, batch: StudentBatch) -> Iterator[Nomination]:
        scores = self.model.scores(batch)
        yield Nomination("transitions:recent", scores, share=0.2, reason="transitions", lent=True)

    def features(self, shortlist: Shortlist) -> Iterator[Feature]:
        choices = shortlist.choices
        last = choices.where(choices.age == 0).rows()
        previous = choices.where(choices.age == 1).rows()
        after = self.model.weights
        yield Feature("transitions:last", shortlist.product(last, after), "transitions", summed=True)
        yield Feature("transitions:previous", shortlist.product(previous, after), "transitions")
        yield Feature("transitions:all", shortlist.product(choices.rows(), after), "transitions")
        yield Feature(
            "transitions:next", shortlist.product(last, self.straight_after), "transitions", summed=True
        )
        yield Feature("comes_just_before", shortlist.product(last, self._straight_before))
        yield Feature("comes_before", shortlist.product(choices.recent(DECAY), self._before))

        place = self.usual_order[shortlist.picks]
        yield Feature("popular:order", place, POPULAR)
        for span, steps in {"last": 1, "lately": 3}.items():
            places = np.where(choices.age < steps, self.usual_order[choices.item], np.nan)
            reached = choices.mean(places, prior=0)[:, None]
            yield Feature(f"reached_{span}", reached)
            yield Feature(f"ahead_of_{span}", place - reached)

    def reason_links(self, data: Dataset, target: str) -> dict[str, ReasonLinks]:
        return self.model.reason_links(data)

    @cached_property
    def _before(self) -> csr_array:
        return self.model.weights.T.tocsr()

    @cached_property
    def _straight_before(self) -> csr_array:
        return self.straight_after.T.tocsr()


def _usual_order(model: Transitions) -> np.ndarray:
    """A place for each item on one line, such that what follows an item tends to lie one further on
    (SpringRank: De Bacco, Larremore and Moore, 2018)."""
    follows = diags_array(np.sqrt(model.popularity.counts)) @ model.weights.astype(np.float64)
    leaving = follows.sum(axis=1)
    arriving = follows.sum(axis=0)
    springs = diags_array(leaving + arriving + 0.01) - follows - follows.T
    preconditioner = diags_array(1 / springs.diagonal())
    # A rough order is enough, so it does not matter whether the solver has converged.
    places, _ = cg(springs, arriving - leaving, maxiter=100, M=preconditioner)
    return places.astype(np.float32)
