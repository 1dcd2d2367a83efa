"""How like the student's choices an item is in content, and how items like it fare.

These features are monotone. Left free, the trees would tell known items apart by them and learn each one's
popularity by heart.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from pipeline.academics.students import StudentBatch
from pipeline.datasets.dataset import Dataset
from pipeline.kernels.products import Rows, add_sparse_sparse, largest_terms, pick_dots, rows_of, unit
from pipeline.models.blend.content import FACETS, Content
from pipeline.models.blend.member import Feature, Member, Shortlist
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

    def cold_scores(self, batch: StudentBatch) -> np.ndarray:
        scores = np.tile(self._prior, (len(batch), 1))
        record = unit(batch.choices(self.target).recent(0.9))
        add_sparse_sparse(record, self._near_to, scores)
        return scores

    def cold_features(self, shortlist: Shortlist) -> Iterator[Feature]:
        picks = shortlist.picks
        yield from self._likeness("all", shortlist.choices.rows(), picks)
        if self.ordered:
            yield from self._likeness("recent", shortlist.choices.recent(0.4), picks)

        yield Feature("others", self._prior[picks], monotone=True, of_item_alone=True)
        for facet, takers in zip(FACETS, self.takers_of_others, strict=True):
            yield Feature(f"others_by_{facet}", takers[picks], monotone=True, of_item_alone=True)
        for nomination in shortlist.nominations:
            if nomination.lent:
                borrowed = pick_dots(nomination.scores, self._lenders, picks)
                yield Feature(f"nearest_by_{nomination.name}", borrowed, monotone=True)

    def reason_links(self, data: Dataset, target: str) -> dict[str, ReasonLinks]:
        return {"content": self.content.reason_links(data.catalogue, target)}

    def _likeness(self, span: str, record: Rows, picks: np.ndarray) -> Iterator[Feature]:
        by_facet = self.content.similarity(unit(record), picks)
        for facet, similarity in zip(FACETS, by_facet, strict=True):
            yield Feature(f"content:{facet}:{span}", similarity, "content", monotone=True)
        nearest = self.content.nearest
        closest, _ = largest_terms(record, rows_of(nearest), nearest.shape[1], picks)
        yield Feature(f"content:nearest:{span}", closest, "content", monotone=True)

    @cached_property
    def _prior(self) -> np.ndarray:
        return 0.02 * np.maximum(self.takers_of_others, 0).mean(axis=0)

    @cached_property
    def _near_to(self) -> Rows:
        return rows_of(self.content.nearest.T.tocsr())

    @cached_property
    def _lenders(self) -> Rows:
        # `power` would sort the stored matrix in place, under the other threads that read it.
        return unit(rows_of(self.content.nearest.sorted_indices().power(2)))
