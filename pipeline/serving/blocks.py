"""A block of students and their model, as names in the store, so that any worker can score them."""

from dataclasses import dataclass, replace

import numpy as np

from pipeline.academics.students import StudentBatch
from pipeline.datasets.dataset import Dataset
from pipeline.ranking.candidates import Candidates
from pipeline.serving.model import ServingModel
from pipeline.serving.parts import FittedModel, TermRules
from pipeline.store import Store, step_name

BLOCK_STUDENTS = 5000


@dataclass(frozen=True)
class StoredModel:
    """A serving model, by the names of its two parts."""

    store: Store
    fitted_model: str
    term_rules: str

    def load(self) -> ServingModel:
        fitted_model = self.store.shared(self.fitted_model, FittedModel)
        term_rules = self.store.shared(self.term_rules, TermRules)
        return ServingModel(fitted_model, term_rules)


@dataclass(frozen=True)
class Block:
    """Cheap to send to a worker. What it computes is cached, so a later stage just asks again."""

    model: StoredModel
    dataset: str
    students: np.ndarray
    """Positions in the dataset."""

    def batch(self) -> StudentBatch:
        return self.model.store.shared(self.dataset, Dataset).students[self.students]

    def step_name(self, step: str) -> str:
        """Where to cache a step that reads this block's students, weights and rules, but not the crowding."""
        term_rules = replace(self.model.load().term_rules, seat_chances=None)
        return step_name(step, self.model.fitted_model, self.dataset, term_rules, self.students)

    def candidates(self) -> Candidates:
        term_rules = self.model.load().term_rules
        # The day is left out, so that a quiet night scores nobody.
        inputs = (self.model.fitted_model, self.dataset, term_rules.rules, term_rules.top_n, self.students)
        return self.model.store.keep(step_name("candidates", *inputs), Candidates, self._score)

    def _score(self) -> Candidates:
        return self.model.load().candidates(self.batch())


def blocks_of(model: StoredModel, dataset: str, students: np.ndarray) -> list[Block]:
    """At least one block, of at most `BLOCK_STUDENTS` each."""
    count = max(1, -(-len(students) // BLOCK_STUDENTS))
    return [Block(model, dataset, part) for part in np.array_split(students, count)]
