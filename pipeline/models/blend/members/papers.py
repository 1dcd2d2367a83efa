"""WHEN and FKGCF in the blend. Each gives its score and its reasons, and no more."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

from pipeline.academics.students import StudentBatch
from pipeline.datasets.dataset import Dataset
from pipeline.models.blend.member import Member, Nomination
from pipeline.models.fkgcf.model import Fkgcf
from pipeline.models.training_set import TrainingSet
from pipeline.models.when.model import When
from pipeline.ranking.reasons import ReasonLinks


@dataclass(frozen=True)
class WhenMember(Member):
    name = "when"
    built_on = When

    model: When

    @classmethod
    def fit(cls, training_set: TrainingSet, config: Any) -> Self:
        return cls(training_set.fitted(When))

    def nominations(self, batch: StudentBatch) -> Iterator[Nomination]:
        yield Nomination("when", self.model.scores(batch), share=0.12, reason="when")

    def reason_links(self, data: Dataset, target: str) -> dict[str, ReasonLinks]:
        return {"when": self.model.own_reason_links(data)}


@dataclass(frozen=True)
class FkgcfMember(Member):
    name = "fkgcf"
    built_on = Fkgcf

    model: Fkgcf

    @classmethod
    def fit(cls, training_set: TrainingSet, config: Any) -> Self:
        return cls(training_set.fitted(Fkgcf))

    def nominations(self, batch: StudentBatch) -> Iterator[Nomination]:
        yield Nomination("fkgcf", self.model.scores(batch), share=0.05, reason="fkgcf")

    def reason_links(self, data: Dataset, target: str) -> dict[str, ReasonLinks]:
        return self.model.reason_links(data)
