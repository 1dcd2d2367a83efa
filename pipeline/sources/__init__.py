"""From files, databases and presets to a checked snapshot."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pipeline.sources.extraction import Extract, extract
    from pipeline.sources.findings import Finding, Refused
    from pipeline.sources.proposal.settings_file import propose

__all__ = ["Extract", "Finding", "Refused", "extract", "propose"]

_MODULES = {
    "Extract": "extraction",
    "extract": "extraction",
    "Finding": "findings",
    "Refused": "findings",
    "propose": "proposal.settings_file",
}


def __getattr__(name: str) -> Any:
    # Importing the settings passes through this module, and must not load the readers.
    if name not in _MODULES:
        raise AttributeError(name)
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
