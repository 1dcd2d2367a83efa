"""The blend's settings."""

from pydantic import Field, field_validator

from pipeline.config import Config
from pipeline.errors import suggest
from pipeline.models.base import ModelConfig
from pipeline.models.blend.members.popular import PopularMember
from pipeline.models.blend.members.registry import MEMBERS


class Reranking(Config):
    candidates: int = Field(100, ge=20, le=2000)
    """Items reranked for each student."""
    new_candidates: int = Field(60, ge=1, le=2000)
    """Items that nobody has chosen yet, reranked beside them."""
    trees: int = Field(120, ge=1, le=5000)
    """Boosting rounds."""
    leaves: int = Field(16, ge=2, le=32)
    """Leaves in a tree."""
    learning_rate: float = Field(0.12, gt=0, le=1)
    """LightGBM's shrinkage."""


class BlendConfig(ModelConfig):
    without: list[str] = []  # noqa: RUF012
    """Members to leave out of the candidates and the features, such as `transitions`, `when` or `fkgcf`."""
    reranking: Reranking = Reranking()
    text_model: str | None = Field(None, min_length=1)
    """A sentence-embedding model, by hub name or folder, that compares titles and descriptions by meaning.
    It needs the `text` extra. Unset, nothing is downloaded."""

    @field_validator("without")
    @classmethod
    def _check_members(cls, names: list[str]) -> list[str]:
        # Popularity fills the places that the others leave, so it always stays.
        optional = [member.name for member in MEMBERS if member is not PopularMember]
        for name in names:
            if name not in optional:
                raise ValueError(f'"{name}" is not a member that can be left out. {suggest(name, optional)}')
        return names

    @property
    def built_from(self) -> list[str]:
        kept = [member for member in MEMBERS if member.name not in self.without]
        return [member.built_on.name for member in kept if member.built_on]
