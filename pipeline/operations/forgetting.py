"""Erasing students on request and keeping them out, and letting them back."""

from pipeline.errors import BadInput, Transient
from pipeline.runs import erasure, locks
from pipeline.runs.events import ErasureBegun
from pipeline.runs.forgotten import Forgotten
from pipeline.runs.places import check_places
from pipeline.runs.present import update_page
from pipeline.runs.workspace import Workspace


def forget(workspace: Workspace, students: list[str]) -> list[int]:
    """Returns the places in `students`, from 1, of those who were in no kept file."""
    _check(workspace, students)
    check_places(workspace.settings)
    with workspace.locked(), locks.handling_students(workspace.folder, alone=True):
        forgotten = Forgotten(workspace, may_start_afresh=True)
        workspace.journal.record(ErasureBegun())
        forgotten.add(students)
        erased = erasure.erase(workspace, forgotten.among, overwrite=True, named=students)
    update_page(workspace)
    if erased.problems:
        raise Transient("\n".join(erased.problems))
    return [place for place, student in enumerate(students, 1) if student not in erased.found]


def undo(workspace: Workspace, students: list[str]) -> None:
    _check(workspace, students)
    with workspace.locked():
        forgotten = Forgotten(workspace)
        for place, student in enumerate(students, 1):
            if not forgotten.holds(student):
                raise BadInput(f"Number {place} of those given is not forgotten. IDs must match exactly.")
        # Or an erasure that is still pending would take them out of the next run's tables.
        if erasure.is_unfinished(workspace):
            raise Transient("An erasure is unfinished. Run `nextterm forget` again first.")
        forgotten.remove(students)


def _check(workspace: Workspace, students: list[str]) -> None:
    if not workspace.folder.is_dir():
        raise BadInput(
            f"There is no work folder {workspace.folder}. Give the --workdir or --config of your runs."
        )
    if not all(students):
        raise BadInput("A student ID is empty. Give each ID exactly as the source has it.")
