"""A synthetic university, with structure that a model can find and noise that it cannot."""

from pipeline.demo.sqlite import write_sqlite
from pipeline.demo.university import generate

__all__ = ["generate", "write_sqlite"]
