"""EASE in the blend: over the whole record, and with recent choices counting most."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

from scipy.sparse import csr_array

from pipeline.academics.students import StudentBatch
from pipeline.datasets.dataset import Dataset
from pipeline.kernels.neighbours import keep_top, product
from pipeline.kernels.products import add_sparse_sparse, rows_of, unit
from pipeline.models.base import FALLBACK
from pipeline.models.blend.member import Feature, Member, Nomination, Shortlist
from pipeline.models.ease import Ease
from pipeline.models.training_set import TrainingSet
from pipeline.ranking.reasons import ReasonLinks

DECAY = 0.7
KEPT_LINKS = 100


@dataclass(frozen=True)
class EaseMember(Member):
    name = "ease"
    built_on = Ease

    model: Ease
    two_steps: csr_array
    ordered: bool

    @classmethod
    def fit(cls, training_set: TrainingSet, config: Any) -> Self:
        return cls(training_set.fitted(Ease), _two_steps(training_set), training_set.ordered)

    def nominations(self, batch: StudentBatch) -> Iterator[Nomination]:
        share = 0.15 if self.ordered else 0.6
        yield Nomination("ease:all", self.model.scores(batch), share, reason="ease", lent=True)
        if self.ordered:
            recent = batch.choices(self.model.target).recent(DECAY)
            scores = self.model.popularity.scores(batch, FALLBACK)
            add_sparse_sparse(recent, rows_of(self.model.weights), scores)
            yield Nomination("ease:recent", scores, share=0.3, reason="ease")

    def features(self, shortlist: Shortlist) -> Iterator[Feature]:
        choices = shortlist.choices
        yield Feature(
            "ease:two_steps", shortlist.product(unit(choices.rows()), self.two_steps), "ease", summed=True
        )
        if self.ordered:
            last = choices.where(choices.age == 0).rows()
            yield Feature("ease:last", shortlist.product(last, self.model.weights), "ease", summed=True)

    def reason_links(self, data: Dataset, target: str) -> dict[str, ReasonLinks]:
        return self.model.reason_links(data)


def _two_steps(training_set: TrainingSet) -> csr_array:
    """The chance that a walk from an item, through one of its students, ends at another item.

    A student who chose few items weighs more here than in a cosine.
    """
    items = training_set.items
    from_student = unit(training_set.choices.rows()).matrix(items)
    to_student = 1 / (training_set.popularity.counts + 3)
    chances = product(training_set.takers, from_student, to_student)
    return keep_top(chances, (items, items), KEPT_LINKS)
