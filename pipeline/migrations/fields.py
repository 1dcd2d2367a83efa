"""The commonest upgrade: fields that have only changed their names."""

from typing import Any

from pipeline.packing import Read, Upgrade


def renaming(**new_names: str) -> Upgrade:
    """Give each as `old="new"`."""

    def upgrade(stored: dict[str, Any], read: Read) -> dict[str, Any]:
        return {new_names.get(name, name): part for name, part in stored.items()}

    return upgrade
