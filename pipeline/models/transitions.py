"""What students take after what, step to step, with recent behaviour counting most."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from pydantic import Field
from scipy.sparse import csr_array, diags_array

from pipeline.academics.catalogue import CALENDARS
from pipeline.academics.students import UNDATED, History, StudentBatch
from pipeline.datasets.dataset import Dataset
from pipeline.kernels.neighbours import keep_top, product, values_at
from pipeline.kernels.products import Rows, offsets, sparse
from pipeline.models.base import ItemToItem, ModelConfig
from pipeline.models.training_set import TrainingSet
from pipeline.ranking.reasons import ReasonLinks, either, shared_fact, supported

REACH = 3
"""How many steps later a choice still counts as following another."""
KEEP = 200
SHRINK = 5
HALF_LIFE_DAYS, HALF_LIFE_STEPS = 730, 5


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
        return cls(
            training_set.target,
            training_set.popularity,
            training_set.once(lambda: follow_rates(training_set), "follows"),
            config.decay,
        )

    def evidence(self, batch: StudentBatch) -> Rows:
        return batch.choices(self.target).recent(self.decay)

    def reason_links(self, data: Dataset) -> dict[str, ReasonLinks]:
        links = self.weights.T.tocsr()
        steps, before = _steps(data.students.choices(self.target), links.shape[0], fade=1)
        after = supported(values_at(product(steps.T.tocsr(), before), links), "taken_after")
        codes = either(after, shared_fact(data.catalogue, self.target, links))
        return {self.name: ReasonLinks.of(links, codes, self.target, decay=self.decay)}


def freshness(training_set: TrainingSet) -> np.ndarray:
    """For each choice, 1 if it was just made, and half as much for each half-life since."""
    choices = training_set.choices
    if training_set.data.catalogue.items[training_set.target].clock in CALENDARS:
        lives = (choices.time.max(initial=UNDATED) - choices.time.astype(np.float32)) / HALF_LIFE_DAYS
    else:
        lives = choices.age / HALF_LIFE_STEPS
    return np.exp2(-np.minimum(lives, 20), dtype=np.float32)


def next_shares(training_set: TrainingSet) -> csr_array:
    """Of the students who chose both of two items, the share who chose one straight after the other."""
    steps, before = _steps(training_set.choices, training_set.items, fade=1, reach=1)
    straight, both = product(before.T.tocsr(), steps), product(training_set.takers, training_set.matrix)
    return keep_top(
        lambda span: straight(span) / (both(span) + 2), (training_set.items, training_set.items), KEEP
    )


def follow_rates(training_set: TrainingSet) -> csr_array:
    steps, before = _steps(training_set.choices, training_set.items, fade=0.4)
    fresh = np.zeros(steps.shape[0], np.float32)
    fresh[_step_of(training_set.choices)[0]] = 0.2 + freshness(training_set)
    earlier = (diags_array(fresh) @ before).T.tocsr()
    return keep_top(
        product(earlier, steps, 1 / (earlier.sum(axis=1) + SHRINK)),
        (training_set.items, training_set.items),
        KEEP,
    )


def _step_of(choices: History) -> tuple[np.ndarray, np.ndarray]:
    """Number each student's steps, latest first: each choice's step, and where each student's steps begin."""
    depth = np.zeros(len(choices.lengths), np.int32)
    np.maximum.at(depth, choices.student, choices.age + 1)
    first = offsets(depth)
    return first[choices.student] + choices.age, first


def _steps(choices: History, items: int, fade: float, reach: int = REACH) -> tuple[csr_array, csr_array]:
    """Steps by items: what was chosen in each step, and what in the few before it."""
    step, first = _step_of(choices)
    shape = int(first[-1]), items
    # An undated choice has no known place, so nothing is said to follow it.
    known = choices.time != UNDATED
    earlier = [
        sparse(np.where(known & (choices.age >= gap), step - gap, -1), choices.item, shape)
        for gap in range(1, reach + 1)
    ]
    before = sum((part * np.float32(fade**gap) for gap, part in enumerate(earlier[1:], 1)), earlier[0])
    return sparse(step, choices.item, shape), before
