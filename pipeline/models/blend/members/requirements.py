"""Which courses count toward which majors."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

from scipy.sparse import csr_array

from pipeline.models.blend.member import Feature, Member, Shortlist
from pipeline.models.training_set import TrainingSet


@dataclass(frozen=True)
class RequirementsMember(Member):
    name = "requirements"

    links: csr_array
    """Majors by courses for the course target, and courses by majors for the major target."""

    @classmethod
    def fit(cls, training_set: TrainingSet, config: Any) -> Self | None:
        requirements = training_set.data.catalogue.requirements
        if not requirements.nnz or training_set.target == "activity":
            return None
        return cls(requirements if training_set.target == "course" else requirements.T.tocsr())

    def cold_features(self, shortlist: Shortlist) -> Iterator[Feature]:
        batch = shortlist.batch
        if shortlist.target == "course":
            preferred = batch.choices("major").rows()
            yield Feature("requirement", shortlist.product(batch.declared, self.links), summed=True)
            yield Feature("preferred_requirement", shortlist.product(preferred, self.links))
        else:
            taken = batch.choices("course").rows()
            yield Feature("courses_required", shortlist.product(taken, self.links), summed=True)
