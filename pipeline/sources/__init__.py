"""From files, databases and presets to a checked snapshot."""

from pipeline.sources.extraction import Extract, extract
from pipeline.sources.findings import Finding, Refused
from pipeline.sources.secrets import redact

__all__ = ["Extract", "Finding", "Refused", "extract", "redact"]
