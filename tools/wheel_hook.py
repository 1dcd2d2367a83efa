"""Points `pip install .` at tools/gensim, since pip cannot build gensim unaided on this Python."""

from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class GensimFromTheClone(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        root = Path(self.root)
        # `python -m build` goes by way of a source archive. Its wheel travels, so it must name no folder.
        if not (root / "PKG-INFO").exists():
            build_data["dependencies"].append(f"gensim @ {(root / 'tools/gensim').as_uri()}")
