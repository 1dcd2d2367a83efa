"""What is popular: overall, lately, and among students who are like this one."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from pipeline.academics.calendar import UNDATED
from pipeline.academics.catalogue import CALENDARS
from pipeline.academics.history import History, group_means
from pipeline.academics.students import StudentBatch
from pipeline.datasets.dataset import Dataset
from pipeline.kernels.products import add_sparse_sparse, rows_of
from pipeline.models.blend.member import POPULAR, Feature, Member, Nomination, Shortlist
from pipeline.models.related import Related
from pipeline.models.training_set import TrainingSet
from pipeline.models.transitions import freshness
from pipeline.ranking.popularity import Popularity
from pipeline.ranking.reasons import ReasonLinks

SUMMED = ("count", "latest", "trend")


@dataclass(frozen=True)
class PopularMember(Member):
    name = "popular"

    popularity: Popularity
    related: Related
    takers: dict[str, np.ndarray]
    """For each item: how many chose it, and what they were like on average."""

    @classmethod
    def fit(cls, training_set: TrainingSet, config: Any) -> Self:
        related = Related.fit(training_set.learnable, training_set.target)
        return cls(training_set.popularity, related, _about_takers(training_set))

    def nominations(self, batch: StudentBatch) -> Iterator[Nomination]:
        scores = self.popularity.scores(batch)
        for source, shares in self.related.shares.items():
            add_sparse_sparse(self.related.evidence(batch, source), rows_of(shares), scores)
        yield Nomination("popular:alike", scores, share=None, reason=POPULAR, lent=True)

    def features(self, shortlist: Shortlist) -> Iterator[Feature]:
        batch = shortlist.batch
        for name, values in self.takers.items():
            yield Feature(f"popular:{name}", values[shortlist.picks], POPULAR, summed=name in SUMMED)

        in_group = shortlist.product(self.popularity.members(batch), self.popularity.by_group)
        yield Feature("popular:group", in_group, POPULAR, summed=True)
        for source, shares in self.related.shares.items():
            share = shortlist.product(self.related.evidence(batch, source), shares)
            if source == "declared":
                yield Feature("popular:declared", share, POPULAR)
            else:
                yield Feature(f"related_{source}", share, reason=f"related_{source}", summed=True)

        year_gap = self.takers["year"][shortlist.picks] - batch.level[:, None]
        yield Feature("popular:year_gap", year_gap, POPULAR)
        era_gap = self.takers["trend"][shortlist.picks] - self._era(shortlist)
        yield Feature("popular:era_gap", era_gap, POPULAR)

    def cold_features(self, shortlist: Shortlist) -> Iterator[Feature]:
        choices = shortlist.choices
        taste = choices.mean(self.takers["count"][choices.item], prior=-1)
        yield Feature("student_taste", taste[:, None])
        yield Feature("student_era", self._era(shortlist))

    def reason_links(self, data: Dataset, target: str) -> dict[str, ReasonLinks]:
        return self.related.reason_links(data, target)

    def _era(self, shortlist: Shortlist) -> np.ndarray:
        """How lately others chose what each student chose last."""
        choices = shortlist.choices
        trends = np.where(choices.age == 0, self.takers["trend"][choices.item], np.nan)
        return choices.mean(trends, prior=-1)[:, None]


def _about_takers(training_set: TrainingSet) -> dict[str, np.ndarray]:
    items = training_set.items
    choices = training_set.choices
    breadth = np.log1p(choices.lengths, dtype=np.float32)

    # The days on which a rare item was chosen say nothing of who chose it, as places in records would.
    on_calendar = training_set.catalogue_items.clock in CALENDARS
    timed = training_set.with_rare_items() if on_calendar else training_set
    fresh = freshness(timed)
    latest = fresh >= 1

    about = {
        "count": np.log1p(training_set.popularity.counts),
        "latest": np.bincount(timed.choices.item[latest], minlength=items) / len(training_set.students),
        "trend": _item_means(timed.choices, fresh, items),
        "latest_share": _item_means(timed.choices, latest.astype(np.float32), items),
        "year": _item_means(choices, _progress(training_set), items),
        "mark": _item_means(choices, choices.mark, items),
        "breadth": _item_means(choices, breadth[choices.student], items),
    }
    return {name: values.astype(np.float32) for name, values in about.items()}


def _item_means(choices: History, values: np.ndarray, items: int) -> np.ndarray:
    known = values[~np.isnan(values)]
    overall = float(known.mean(dtype=np.float64)) if len(known) else 0
    return group_means(choices.item, values, items, overall, weight=3)


def _progress(training_set: TrainingSet) -> np.ndarray:
    """How far along the student was at each choice: in years or, without dates, as a share of the record."""
    choices = training_set.choices
    if not training_set.data.catalogue.dated:
        return 1 - (choices.age + 0.5) / choices.lengths[choices.student]
    days = choices.time - training_set.students.first_day[choices.student]
    return np.where(choices.time == UNDATED, np.nan, days / 365)
