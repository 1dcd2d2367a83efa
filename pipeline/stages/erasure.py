"""Forgetting students: the one change that is ever made to a kept snapshot or run."""

import logging
from collections.abc import Iterable, Sequence

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from pipeline.data.snapshot import ROW_GROUP
from pipeline.errors import BadInput, Transient
from pipeline.ids import distinct
from pipeline.stages import locks
from pipeline.stages.forgotten import Forgotten
from pipeline.stages.night import Night, Outdated
from pipeline.stages.places import check_places, our_files
from pipeline.store import Store, clear_memory

log = logging.getLogger(__name__)

DERIVED = ("datasets", "cache")
"""These hold students' records by position, beside a plain hash of each ID. Later runs rebuild them."""


def forget(night: Night, students: Sequence[str]) -> int:
    """Returns how many of the students were in a kept snapshot."""
    workdir = night.settings.workdir
    if not workdir.is_dir():
        raise BadInput(f"There is no work folder {workdir}. Give the --workdir or --config of your runs.")
    if not all(students):
        raise BadInput("A student ID is empty. Give each ID exactly as the source has it.")
    check_places(night.settings)
    with night.locked(), locks.handling_students(workdir, alone=True):
        forgotten = Forgotten(workdir)
        for run in night.unfinished():
            if night.publisher.manifest(run.run_id) is None:
                run.leave(Outdated(by="an erasure"))
        forgotten.record(students, erased=False)
        found, problems = _erase(night, forgotten, students)
    if problems:
        raise Transient("\n".join(problems))
    return len(found.intersection(students))


def finish_erasing(night: Night) -> None:
    """Complete a `forget` that was cut short. The caller holds the run lock."""
    if (forgotten := Forgotten(night.settings.workdir)).pending:
        log.info("Completing an erasure that was cut short.")
        for problem in _erase(night, forgotten, [])[1]:
            log.warning("%s", problem)


def _erase(night: Night, forgotten: Forgotten, given: Sequence[str]) -> tuple[set[str], list[str]]:
    """Who was found, and what could not be reached. One destination that is down holds up nothing else."""
    store, folder, problems = night.store, Store(str(night.settings.workdir)), []
    set_aside = [f"set-aside/{file.name}" for file in night.settings.workdir.glob("set-aside/*")]
    files = [*_personal(store, our_files(store, "snapshots")), *_personal(folder, set_aside)]
    everyone = distinct([])
    for home, name in files:
        everyone = distinct([everyone, home.read_table(name, columns=["student_id"])["student_id"]])
    found = everyone.filter(forgotten.among(everyone))
    # The tables go first: once the snapshots are clean, the hashes no longer lead to an ID.
    try:
        night.publisher.forget({*given, *found.to_pylist()})
    except Transient as error:
        if not night.publisher.erasing():
            raise
        problems.append(str(error))
    for home, name in files:
        _erase_rows(home, name, found)
    for snapshot in {name.rpartition("/")[0] for home, name in files if home is store}:
        _recount(store, snapshot)
    if derived := [store.path(name) for kind in DERIVED for name in our_files(store, kind)]:
        store.fs.rm(derived)
    forgotten.record([], erased=True)
    try:
        night.pool.everywhere(clear_memory, wait=False)
    except Transient as error:
        problems.append(f"{error} Restart its workers, which may hold these students in memory.")
    return set(found.to_pylist()), problems


def _personal(home: Store, names: Iterable[str]) -> list[tuple[Store, str]]:
    """The tables that name students. The partial files of killed writers are removed on the way."""
    found = []
    for name in names:
        if name.rpartition("/")[2].startswith("."):
            home.remove(name)
        elif name.endswith(".parquet"):
            with home.fs.open(home.path(name)) as file:
                if "student_id" in pq.read_schema(file).names:
                    found.append((home, name))
    return found


def _erase_rows(home: Store, name: str, students: pa.Array) -> None:
    theirs = pc.is_in(home.read_table(name, columns=["student_id"])["student_id"], students)
    if pc.any(theirs).as_py():
        rest = home.read_table(name).filter(pc.invert(theirs))
        with home.writing(name) as file:
            pq.write_table(rest, file, row_group_size=ROW_GROUP)


def _recount(store: Store, snapshot: str) -> None:
    """A snapshot keeps its name, which runs and MLflow refer to."""
    if manifest := store.read_json(f"{snapshot}/manifest.json"):
        rows = {
            name: len(store.read_table(f"{snapshot}/{name}.parquet", columns=[])) for name in manifest["rows"]
        }
        store.write_json(f"{snapshot}/manifest.json", manifest | {"rows": rows})
