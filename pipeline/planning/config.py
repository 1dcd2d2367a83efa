"""The settings of degree plans and schedules."""

from pydantic import Field

from pipeline.config import Config


class Planning(Config):
    load: float = Field(15, gt=0, le=1000)
    """The credits that a student wants in a term, where `students.load` does not say."""
