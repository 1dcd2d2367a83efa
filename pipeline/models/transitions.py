"""What students take after what, step to step, with recent behaviour counting most."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from pydantic import Field
from scipy.sparse import csr_array, diags_array

from pipeline.academics.calendar import UNDATED
from pipeline.academics.catalogue import CALENDARS
from pipeline.academics.history import History
from pipeline.academics.students import StudentBatch
from pipeline.datasets.dataset import Dataset
from pipeline.kernels.neighbours import keep_top, largest_entries, product, values_at
from pipeline.kernels.products import Rows, offsets, sparse
from pipeline.models.base import ItemToItem, ModelConfig
from pipeline.models.privacy import is_common
from pipeline.models.training_set import TrainingSet
from pipeline.ranking.reasons import ReasonLinks, either, shared_fact, supported

REACH = 3
"""How many steps later a choice still counts as following another."""
KEEP = 200
SHRINK = 5
HALF_LIFE_DAYS = 730
HALF_LIFE_STEPS = 5


class TransitionsConfig(ModelConfig):
    decay: float = Field(0.5, gt=0, le=1)
    """How much a choice counts for each step that it lies further back."""
    tune: dict[str, list[float]] = {"decay": [0.1, 0.3, 0.5, 0.7, 0.9]}  # noqa: RUF012


@dataclass(frozen=True)
class Transitions(ItemToItem):
    name = "transitions"
    Config = TransitionsConfig

    decay: float

    @classmethod
    def lacks(cls, data: Dataset, target: str) -> str | None:
        return "the rows have no order in time" if data.catalogue.items[target].clock == "none" else None

    @classmethod
    def fit(cls, training_set: TrainingSet, config: TransitionsConfig) -> Self:
        weights = training_set.once(lambda: _follow_rates(training_set), "follows")
        return cls(training_set.target, training_set.popularity, weights, config.decay)

    def evidence(self, batch: StudentBatch) -> Rows:
        return batch.choices(self.target).recent(self.decay)

    def reason_links(self, data: Dataset) -> dict[str, ReasonLinks]:
        links = self.weights.T.tocsr()
        steps = _Steps.of(data.students.choices(self.target), links.shape[0], fade=1)
        followers = values_at(product(steps.chosen.T.tocsr(), steps.before), links)
        codes = either(supported(followers, "taken_after"), shared_fact(data.catalogue, self.target, links))
        return {self.name: ReasonLinks.of(links, codes, self.target, decay=self.decay)}


@dataclass(frozen=True)
class _Steps:
    """Every student's steps, such as terms, numbered latest first."""

    of_choice: np.ndarray
    """The step that each choice was made in."""
    chosen: csr_array
    """Steps by items: what was chosen in the step, if any came before it."""
    before: csr_array
    """Steps by items: what was chosen in the few steps before it, fading with each."""

    @classmethod
    def of(cls, choices: History, items: int, fade: float, reach: int = REACH, fewest: int = 1) -> _Steps:
        step_counts = np.maximum.reduceat(np.append(choices.age + 1, 0), choices.indptr[:-1])
        step_counts[choices.lengths == 0] = 0
        first_step = offsets(step_counts)
        step = first_step[choices.student] + choices.age
        shape = int(first_step[-1]), items

        # An undated choice has no known place, so nothing is said to follow it.
        followed = (choices.time != UNDATED) & (choices.age > 0)
        follows = choices.age < step_counts[choices.student] - 1
        # Many may have chosen an item, and only a few of them anything after it, or before it.
        followed &= is_common(choices, choices.item[followed], fewest)
        follows &= is_common(choices, choices.item[follows], fewest)

        def steps_earlier(gap: int) -> csr_array:
            later_step = np.where(followed & (choices.age >= gap), step - gap, -1)
            return sparse(later_step, choices.item, shape)

        before = steps_earlier(1)
        for gap in range(2, reach + 1):
            before = before + steps_earlier(gap) * np.float32(fade ** (gap - 1))
        return cls(step, sparse(np.where(follows, step, -1), choices.item, shape), before)


def freshness(training_set: TrainingSet) -> np.ndarray:
    """For each choice, 1 if it was just made, and half as much for each half-life since."""
    choices = training_set.choices
    if training_set.catalogue_items.clock in CALENDARS:
        days = choices.time.max(initial=UNDATED) - choices.time.astype(np.float32)
        half_lives = days / HALF_LIFE_DAYS
    else:
        half_lives = choices.age / HALF_LIFE_STEPS
    return np.exp2(-np.minimum(half_lives, 20), dtype=np.float32)


def next_shares(training_set: TrainingSet) -> csr_array:
    """Of the students who chose both of two items, the share who chose one straight after the other."""
    items = training_set.items
    steps = _Steps.of(training_set.choices, items, fade=1, reach=1, fewest=training_set.context.fewest_takers)
    shares = steps.before.T.tocsr() @ steps.chosen
    shares.data /= values_at(product(training_set.takers, training_set.matrix), shares) + 2
    return largest_entries(shares, KEEP)


def _follow_rates(training_set: TrainingSet) -> csr_array:
    items = training_set.items
    steps = _Steps.of(training_set.choices, items, fade=0.4, fewest=training_set.context.fewest_takers)
    step_weights = np.zeros(steps.chosen.shape[0], np.float32)
    step_weights[steps.of_choice] = 0.2 + freshness(training_set)
    later_steps = (diags_array(step_weights) @ steps.before).T.tocsr()
    rates = product(later_steps, steps.chosen, 1 / (later_steps.sum(axis=1) + SHRINK))
    return keep_top(rates, (items, items), KEEP)
