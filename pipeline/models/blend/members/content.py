"""How like the student's choices an item is in content, and how items like it fare.

These features are monotone. Left free, the trees would tell known items apart by them and learn each one's
popularity by heart.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array

from pipeline.academics.history import History
from pipeline.academics.students import StudentBatch
from pipeline.datasets.dataset import Dataset
from pipeline.kernels.picks import largest_at, pick_dots
from pipeline.kernels.products import Rows, rows_of, unit
from pipeline.models.blend.content import FACETS, Content
from pipeline.models.blend.member import Feature, Guess, Member, Shortlist
from pipeline.models.training_set import TrainingSet
from pipeline.ranking.reasons import ReasonLinks


@dataclass(frozen=True)
class ContentMember(Member):
    name = "content"

    target: str
    content: Content
    takers_of_others: np.ndarray
    """Facets by items: the usual log count of takers of the items that are like it in that facet."""
    ordered: bool

    @classmethod
    def fit(cls, training_set: TrainingSet, config: Any) -> Self | None:
        content = Content.of_target(training_set)
        if not content.features.nnz:
            return None
        takers_of_others = content.mean_of_others(np.log1p(training_set.popularity.counts))
        return cls(training_set.target, content, takers_of_others, training_set.ordered)

    def guess(self, items: np.ndarray) -> Guess:
        return Guess(self._prior[items], self._record, self._near_to[:, items])

    def cold_features(self, shortlist: Shortlist) -> Iterator[Feature]:
        picks = shortlist.picks
        yield from self._likeness(shortlist.choices, picks)

        yield Feature("others", self._prior[picks], monotone=True, of_item_alone=True)
        for facet, takers in zip(FACETS, self.takers_of_others, strict=True):
            yield Feature(f"others_by_{facet}", takers[picks], monotone=True, of_item_alone=True)
        for nomination in shortlist.nominations:
            if nomination.lent:
                borrowed = pick_dots(nomination.scores, self._lenders, picks)
                yield Feature(f"nearest_by_{nomination.name}", borrowed, monotone=True)

    def reason_links(self, data: Dataset, target: str) -> dict[str, ReasonLinks]:
        return {"content": self.content.reason_links(data.catalogue, target)}

    def _record(self, batch: StudentBatch) -> Rows:
        return unit(batch.choices(self.target).recent(0.9))

    def _likeness(self, choices: History, picks: np.ndarray) -> Iterator[Feature]:
        records = {"all": choices.rows(), "recent": choices.recent(0.4)}
        similarities = self.content.similarity(unit(records["all"]), unit(records["recent"]).data, picks)
        for (span, record), by_facet in zip(records.items(), similarities, strict=True):
            if span == "recent" and not self.ordered:
                continue
            for facet, similarity in zip(FACETS, by_facet, strict=True):
                yield Feature(f"content:{facet}:{span}", similarity, "content", monotone=True)
            closest = largest_at(record, rows_of(self._near_to), self._near_to.shape[1], picks)
            yield Feature(f"content:nearest:{span}", closest, "content", monotone=True)

    @cached_property
    def _prior(self) -> np.ndarray:
        return 0.02 * np.maximum(self.takers_of_others, 0).mean(axis=0)

    @cached_property
    def _near_to(self) -> csr_array:
        return self.content.nearest.T.tocsr()

    @cached_property
    def _lenders(self) -> Rows:
        # `power` would sort the stored matrix in place, under the other threads that read it.
        return unit(rows_of(self.content.nearest.sorted_indices().power(2)))
