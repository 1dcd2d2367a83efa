"""WHEN's settings."""

from pydantic import Field, field_validator

from pipeline.errors import suggest
from pipeline.models.base import ModelConfig
from pipeline.models.when.corpus import Walks
from pipeline.models.when.fusion import Kind
from pipeline.models.when.metapaths import parse
from pipeline.models.when.skipgram import SkipGram

METAPATHS = {
    "course": ["SKS", "KUK", "KIK", "KTK", "SMS_3"],
    "activity": ["SAS", "SACAS", "SMS_2", "SMS_3", "ACA", "SES", "SPS"],
    "major": ["SMS", "SMS_2", "SMS_3", "SAS", "SES", "SPS"],
}


class WhenConfig(ModelConfig):
    metapaths: dict[str, list[str]] = METAPATHS
    """For each target. Those whose tables the source lacks are skipped."""
    walks: Walks = Walks()
    skipgram: SkipGram = SkipGram()
    fusion: Kind = "nonlinear"
    """How a node's vectors from its metapaths become one."""
    factors: int = Field(208, ge=1, le=1024)
    """The length of the free vectors x and y, which is at most the number of items."""
    rounds: int = Field(4, ge=1, le=100)
    """Rounds of alternating least squares."""
    confidence: float = Field(15, ge=1)
    """The mean weight of a choice against an item not chosen."""
    regularisation: float = Field(60, gt=0)
    """The ridge penalty on x, y and the student's γ, for ranking."""
    rating_regularisation: float = Field(20, gt=0)
    """The ridge penalty for graded ratings."""
    alpha: float = Field(0.4, ge=0, le=1)
    """The share of the student's fused vector in a score."""
    rating_alpha: float = Field(0.3, ge=0, le=1)
    """The same for graded ratings."""
    beta: float = Field(1, ge=0)
    """The weight of the item's fused vector beside its free one."""
    most_rows: int = Field(1_000_000, ge=1000)
    """Beyond about this many choices, the predictor learns from a seeded sample of students."""
    tune: dict[str, list[float]] = {  # noqa: RUF012
        "regularisation": [8, 15, 30, 60, 120, 250, 500],
        "alpha": [0.2, 0.4, 0.6, 0.8, 0.95],
    }

    @field_validator("metapaths")
    @classmethod
    def _check_metapaths(cls, given: dict[str, list[str]]) -> dict[str, list[str]]:
        for target, names in given.items():
            if target not in METAPATHS:
                raise ValueError(f'"{target}" is not a target. {suggest(target, METAPATHS)}')
            for name in names:
                parse(name)
        return {target: list(dict.fromkeys(names)) for target, names in (METAPATHS | given).items()}

    @property
    def keeps_students(self) -> bool:
        return self.walks.all_nodes
