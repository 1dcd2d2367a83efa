"""A randomised trial: the students whose lists are withheld."""

from typing import Self

import numpy as np
import pyarrow as pa
from pydantic import Field, model_validator

from pipeline.config import Config
from pipeline.ids import draw, keys


class Trial(Config):
    name: str | None = Field(None, min_length=1, max_length=100)
    """The trial's name. With the seed, it decides each student's arm, so a new name draws new arms."""
    holdout: float = Field(0, ge=0, lt=1)
    """The share of students whose lists and schedules are withheld."""

    @model_validator(mode="after")
    def _is_named(self) -> Self:
        if self.holdout and not self.name:
            raise ValueError("Give trial.name too: the arms are drawn from it.")
        return self

    def in_holdout(self, student_ids: pa.Array, seed: int) -> np.ndarray:
        """A student's arm depends on nobody else, so it is the same on every night."""
        if not self.holdout:
            return np.zeros(len(student_ids), bool)
        return draw(keys(student_ids), f"trial {self.name} {seed}") < self.holdout
