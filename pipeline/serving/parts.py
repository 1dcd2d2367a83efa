"""The two parts of a serving model: the weights, and the rules that change from night to night."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from pipeline.academics.catalogue import Catalogue
from pipeline.academics.eligibility import Eligibility
from pipeline.academics.point_in_time import PointInTime
from pipeline.datasets.dataset import Dataset
from pipeline.models.base import Recommender
from pipeline.models.registry import MODELS
from pipeline.packing import pack, unpack
from pipeline.planning.degree_plans.planner import DegreePlanner
from pipeline.ranking.reasons import ReasonLinks
from pipeline.serving.citations import without_commonplace

FORMAT = 2


@dataclass(frozen=True)
class FittedModel:
    """What a fit leaves behind. It holds no student."""

    format: int
    name: str
    state: np.ndarray
    """The model, packed, since its type is known only once `name` has been read."""
    reason_links: dict[str, ReasonLinks]
    catalogue: Catalogue

    @classmethod
    def from_fit(cls, model: Recommender, data: Dataset) -> FittedModel:
        """`data` holds the students as the model saw them."""
        reason_links = {
            name: without_commonplace(links, data) for name, links in model.reason_links(data).items()
        }
        state = np.frombuffer(pack(model), np.uint8)
        return cls(FORMAT, model.name, state, reason_links, data.catalogue)

    @cached_property
    def model(self) -> Recommender:
        return unpack(MODELS[self.name], self.state.tobytes())


@dataclass(frozen=True)
class TermRules:
    """What may change from night to night while the weights stay. It holds no student."""

    rules: Eligibility
    point_in_time: PointInTime
    term: str | None
    top_n: int
    seat_chances: np.ndarray | None = None
    """For each course, the chance that a student who wants a seat gets one."""
    degrees: DegreePlanner | None = None
    """For courses and majors, where the source has degree rules."""
    catalogue: Catalogue | None = None
    """The model's own items, with tonight's credits and grade scale."""
    newer_ids: dict[str, list[str]] = field(default_factory=dict)
    """By target, the items that the source has gained since the fit. A record may name them."""

    @property
    def twins(self) -> csr_array | None:
        """The pairs of cross-listed courses."""
        return self.rules.course_rules.cross_listed if self.rules.course_rules else None
