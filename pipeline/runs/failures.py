"""What may be said of a failure."""

from pipeline.errors import NexttermError
from pipeline.redaction import printable, redact


def cause_of(error: Exception) -> str:
    """Only our own messages, and the system's, are known to hold no student ID."""
    if isinstance(error, NexttermError):
        return printable(redact(str(error)))
    if isinstance(error, OSError) and error.strerror:
        return error.strerror
    return type(error).__name__
