"""What the student's degree still needs, from an audit of the record as it stood."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from pipeline.academics.degrees.audit import unmet_rules
from pipeline.academics.degrees.rules import DegreeRules
from pipeline.academics.students import StudentBatch
from pipeline.models.base import FALLBACK
from pipeline.models.blend.member import Member, Nomination
from pipeline.models.training_set import TrainingSet
from pipeline.ranking.popularity import Popularity


@dataclass(frozen=True)
class DegreeMember(Member):
    name = "degree"

    rules: DegreeRules
    popularity: Popularity

    @classmethod
    def fit(cls, training_set: TrainingSet, config: Any) -> Self | None:
        rules = training_set.data.degree_rules
        if rules is None or training_set.target != "course":
            return None
        return cls(rules, training_set.popularity)

    def nominations(self, batch: StudentBatch) -> Iterator[Nomination]:
        """1 for a compulsory course that is still owed, and near 0 for one that would serve a catch-all."""
        rule = unmet_rules(self.rules, batch)
        students, courses = np.nonzero(rule >= 0)
        scores = self.popularity.scores(batch, FALLBACK)
        scores[students, courses] += 1 / (1 + self.rules.tree.breadth[rule[students, courses]])
        yield Nomination("degree", scores, share=0.08)
