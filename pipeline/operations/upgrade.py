"""Bringing up to date a work folder that was moved or copied, or is of an earlier format."""

from contextlib import suppress

from pipeline.errors import Transient
from pipeline.runs.journal import FOLDER
from pipeline.runs.places import check_places
from pipeline.runs.workspace import Workspace
from pipeline.tracking.sqlite_store import try_to_relocate


def upgrade(workspace: Workspace) -> None:
    """Does nothing, and takes no lock, if the folder is up to date."""
    home = workspace.publisher.home
    if _is_format_1(workspace):
        # Imported only now: it loads every model, and most commands need none.
        from pipeline.operations.upgrade_format_1 import convert

        check_places(workspace.settings)
        with workspace.locked():
            if _is_format_1(workspace):
                convert(workspace)
    try_to_relocate(workspace.folder)
    if not home.is_settled:
        # Whoever holds the lock does this too, and a reader of a backup may have no right to write.
        with suppress(Transient, PermissionError), workspace.locked():
            home.settle()


def _is_format_1(workspace: Workspace) -> bool:
    if workspace.files.exists(FOLDER):
        return False
    has_old_runs = any(manifest.format == 1 for manifest in workspace.publisher.runs())
    return has_old_runs or workspace.files.exists("forgotten/hashes.json")
