"""Erasing students who were forgotten or have opted out: the one change ever made to a kept snapshot or run.

The caller holds the run lock.
"""

import logging
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from pipeline.data.schema import TARGETS
from pipeline.erasing import erase_from, students_in
from pipeline.errors import Damaged, Transient
from pipeline.ids import distinct, positions
from pipeline.runs.events import ErasureBegun, ErasureEnded
from pipeline.runs.forgotten import Forgotten
from pipeline.runs.places import our_files
from pipeline.runs.workspace import Workspace
from pipeline.store import Store, clear_memory

log = logging.getLogger(__name__)

SET_ASIDE = "set-aside"
BASELINES = "baselines"
TRIALS = "trials"
DERIVED = ("datasets", "cache")
"""Folders of the store that hold students in other forms than tables. Later runs rebuild them."""
LISTING_EVERYONE = ("short_lists.parquet", *(f"{target}_recommendations.parquet" for target in TARGETS))
Recognise = Callable[[pa.Array], np.ndarray]
"""Says which of some IDs are to be erased."""


@dataclass(frozen=True)
class Erased:
    found: set[str]
    """The students who were in any kept file."""
    problems: list[str]
    """What could not be reached. One destination that is down holds up nothing else."""


def is_unfinished(workspace: Workspace) -> bool:
    journal = workspace.journal
    is_cut_short = journal.last_number(ErasureBegun) > journal.last_number(ErasureEnded)
    return is_cut_short or bool(workspace.publisher.pending_erasure().ids)


def finish_erasing(workspace: Workspace) -> None:
    """Complete an erasure that was cut short."""
    if is_unfinished(workspace):
        log.info("Completing an erasure that was cut short.")
        _warn(erase(workspace, Forgotten(workspace).among, overwrite=True))


def erase_opted_out(workspace: Workspace, students: pa.Array, run_id: str) -> None:
    """Take students out of the runs that were made before they opted out, so that no rollback shows them."""

    def recognise(ids: pa.Array) -> np.ndarray:
        return positions(ids, students) >= 0

    if len(students) and recognise(_everyone(workspace)).any():
        log.info("Erasing the students who have opted out from the kept runs.")
        workspace.journal.record(ErasureBegun(), run_id)
        # Overwriting would make PostgreSQL's readers wait, and that is too much for every night.
        _warn(erase(workspace, recognise, overwrite=False))


def erase(workspace: Workspace, recognise: Recognise, overwrite: bool, named: Collection[str] = ()) -> Erased:
    """`named` are erased from the destinations even if no file in the work folder has them any more."""
    everyone = _everyone(workspace)
    found = everyone.filter(pa.array(recognise(everyone), pa.bool_()))
    problems = []
    # The destinations go first: once the snapshots are clean, a hash no longer leads to an ID.
    try:
        workspace.publisher.forget({*named, *found.to_pylist()}, overwrite)
    except Transient as error:
        problems.append(str(error))
    for home, name in _private_tables(workspace):
        erase_from(home, name, found)
    _recount_snapshots(workspace.store)
    _erase_set_aside(workspace.files, recognise)
    for folder in DERIVED:
        workspace.store.remove(*our_files(workspace.store, folder))
    workspace.journal.record(ErasureEnded())
    try:
        workspace.pool.everywhere(clear_memory, wait=False)
    except Transient as error:
        problems.append(f"{error} Restart its workers, which may hold these students in memory.")
    return Erased(set(found.to_pylist()), problems)


def _warn(erased: Erased) -> None:
    for problem in erased.problems:
        log.warning("%s", problem)


def _everyone(workspace: Workspace) -> pa.Array:
    """Every student who is in a snapshot, a baseline or a kept run."""
    home = workspace.publisher.home.store
    published = [
        (home, f"runs/{run_id}/{file}") for run_id in home.names("runs") for file in LISTING_EVERYONE
    ]
    everyone = distinct([])
    for store, name in [*_private_tables(workspace), *published]:
        try:
            everyone = distinct([everyone, students_in(store, name)])
        except Damaged:
            continue  # Not every run has every table, and erasing removes a damaged one.
    return everyone


def _private_tables(workspace: Workspace) -> Iterator[tuple[Store, str]]:
    """Those of snapshots, baselines and trials. What killed writers left is removed on the way."""
    snapshots = [(workspace.store, name) for name in our_files(workspace.store, "snapshots")]
    own = [*workspace.folder.glob(f"{BASELINES}/*"), *workspace.folder.glob(f"{TRIALS}/*")]
    others = [(workspace.files, str(file.relative_to(workspace.folder))) for file in own]
    for home, name in [*snapshots, *others]:
        if name.rpartition("/")[2].startswith("."):
            home.remove(name)
        elif name.endswith(".parquet"):
            yield home, name


def _recount_snapshots(store: Store) -> None:
    """A snapshot keeps its name, which runs and MLflow refer to."""
    manifests = [name for name in our_files(store, "snapshots") if name.endswith("/manifest.json")]
    for name in manifests:
        folder = name.removesuffix("/manifest.json")
        try:
            manifest = store.read_json(name)
            rows = {
                table: store.read_footer(f"{folder}/{table}.parquet").num_rows for table in manifest["rows"]
            }
        except Damaged as damage:
            log.warning("%s Its snapshot is removed.", damage)
            store.remove(folder)
            continue
        if rows != manifest["rows"]:
            store.write_json(name, manifest | {"rows": rows})


def _erase_set_aside(files: Store, recognise: Recognise) -> None:
    """These rows are wrong in some way, so an ID may stand in any of their cells."""
    for path in files.fs.find(files.path(SET_ASIDE)):
        name = path.removeprefix(f"{files.path()}/")
        try:
            table = files.read_table(name)
        except Damaged:
            files.remove(name)
            continue
        theirs = np.zeros(len(table), bool)
        for column in table.columns:
            if column.type == pa.string():
                theirs |= recognise(column.combine_chunks())
        if theirs.any():
            files.write_table(name, table.filter(pa.array(~theirs)))
