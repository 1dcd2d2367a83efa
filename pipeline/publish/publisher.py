"""Publishing, pruning and erasing across every destination. The caller holds the work folder's run lock."""

import logging
import time
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from threading import Thread
from typing import Any, Protocol

import pyarrow as pa
from pydantic import BaseModel

from pipeline.errors import BadInput, Damaged, Transient, check_format
from pipeline.outputs.manifest import FORMAT, Manifest
from pipeline.publish.config import Publishing
from pipeline.publish.folders import Folders
from pipeline.redaction import public_address, redact

log = logging.getLogger(__name__)

ERASING = "erasing.json"
STATUS_SECONDS = 5.0


class Destination(Protocol):
    """Every change is safe to repeat, and shows readers a whole run wherever it is cut short."""

    name: str

    def current(self) -> Manifest | None: ...

    def switch(self, run: Manifest, source: Folders) -> None: ...

    def prune(self, keep_runs: int, needed: Collection[str]) -> list[str]: ...

    def forget(self, students: list[str], overwrite: bool) -> None:
        """Remove the students' rows, and check that they went. With `overwrite`, also from free space."""


@dataclass(frozen=True)
class Holding:
    """The run in one destination. `problem` says why it is not, or may not be, the current one."""

    destination: str
    run_id: str | None
    problem: str | None


class PendingErasure(BaseModel):
    """The students whom some destination may still hold."""

    format: int = FORMAT
    ids: list[str] = []
    overwrite: bool = True


class Publisher:
    def __init__(self, workdir: str | Path, config: Publishing) -> None:
        self.config = config
        folder = str(Path(workdir, "tables"))
        self.home = Folders(folder, folder)

    @cached_property
    def destinations(self) -> list[Destination]:
        found: list[Destination] = [self.home]
        if self.config.object_storage:
            found.append(Folders(public_address(self.config.object_storage), self.config.object_storage))
        if self.config.sql:
            from pipeline.publish.databases import database

            found.append(database(self.config.sql.get_secret_value(), self.config.sql_schema))
        return found

    def current(self) -> Manifest | None:
        return self.home.current()

    def runs(self) -> list[Manifest]:
        """Every kept run, oldest first, whether or not it was ever current."""
        return self.home.runs()

    def manifest(self, run_id: str) -> Manifest | None:
        return self.home.manifest(run_id)

    def read(self, run_id: str, table: str, **options: Any) -> pa.Table:
        """A kept run's table. `columns` and `filters` are those of `pyarrow.parquet.read_table`."""
        if table not in self._kept(run_id).rows:
            raise BadInput(f"Run {run_id} has no table {table}. Its manifest names the skipped targets.")
        return self.home.store.read_table(f"runs/{run_id}/{table}.parquet", **options)

    def write(self, run: Manifest, tables: Mapping[str, pa.Table], files: Mapping[str, bytes]) -> Manifest:
        """Give a run its folder, without making it current."""
        rows = {name: len(table) for name, table in tables.items()}
        filled = run.model_copy(update={"rows": rows, "previous_run_id": self.home.current_id()})
        return self.home.write(filled, tables, files)

    def check_whole(self, run_id: str) -> Manifest:
        """The manifest of a kept run that is fit to become current."""
        # No destination may copy a run that an interrupted erasure has yet to reach.
        pending = self.pending_erasure()
        if pending.ids:
            self.home.forget(pending.ids, pending.overwrite)
        damage = self.home.damage(run_id)
        if damage:
            raise Damaged(f"Run {run_id} cannot become current: {damage} Choose another, or start a new run.")
        return self._kept(run_id)

    def switch(self, run: Manifest) -> None:
        """Make a run that `check_whole` gave current everywhere."""

        def switch(destination: Destination) -> None:
            destination.switch(run, self.home)
            log.info("Run %s is current in %s", run.run_id, destination.name)

        self._everywhere(f"Publishing run {run.run_id}", switch)

    def prune(self, needed: Collection[str]) -> list[str]:
        """Remove other old runs, and what killed runs left. Returns the runs that left the work folder."""
        before = self.runs()
        self._everywhere("Pruning", lambda destination: destination.prune(self.config.keep_runs, needed))
        return [run.run_id for run in before if not self.manifest(run.run_id)]

    def forget(self, student_ids: Iterable[str], overwrite: bool = True) -> None:
        """Remove students from every kept run. If this is cut short, the next switch or prune ends it."""
        earlier = self.pending_erasure()
        pending = PendingErasure(
            ids=sorted({*earlier.ids, *student_ids}),
            overwrite=overwrite or (bool(earlier.ids) and earlier.overwrite),
        )
        self.home.store.write_json(ERASING, pending.model_dump())
        self._everywhere("Erasing", lambda destination: None)

    def pending_erasure(self) -> PendingErasure:
        try:
            pending = PendingErasure.model_validate(self.home.store.read_json(ERASING, {}))
        except Damaged as damage:
            raise Damaged(f"{damage} Delete it, and forget the students of the last erasure again.") from None
        check_format(ERASING, pending.format, FORMAT)
        return pending

    def status(self) -> list[Holding]:
        current = self.current()
        silent = f"no answer in {STATUS_SECONDS:g} seconds"
        holdings = {each.name: Holding(each.name, None, silent) for each in self.destinations}

        def ask(destination: Destination) -> None:
            holdings[destination.name] = self._holding(destination, current)

        # Daemon threads, since a driver that waits on a dead server cannot be interrupted.
        threads = [Thread(target=ask, args=[each], daemon=True) for each in self.destinations]
        deadline = time.monotonic() + STATUS_SECONDS
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join(max(0, deadline - time.monotonic()))
        return list(holdings.values())

    def _holding(self, destination: Destination, current: Manifest | None) -> Holding:
        try:
            held = destination.current()
            run_id = held.run_id if held else None
            problem = None
            if isinstance(destination, Folders):
                run_id = destination.current_id()
                problem = run_id and destination.damage(run_id, thorough=destination is self.home)
        except Exception as error:  # Each storage library has exceptions of its own.
            return Holding(destination.name, None, _describe(error))
        if current and not current.same_run(held):
            problem = f"should hold run {current.run_id}"
        return Holding(destination.name, run_id, problem)

    def _everywhere(self, action: str, change: Callable[[Destination], object]) -> None:
        """Finish any erasure and make the change, in each destination whatever happens in the others."""
        pending = self.pending_erasure()
        failures = []
        for destination in self.destinations:
            try:
                if pending.ids:
                    destination.forget(pending.ids, pending.overwrite)
                change(destination)
            except Exception as error:  # Each storage library has exceptions of its own.
                failures.append(f"{destination.name}: {_describe(error)}")
        if failures:
            raise Transient(
                f"{action} failed in {'; and in '.join(failures)}. Run it again to complete the rest."
            )
        folder = Path(self.home.store.path())
        for file in [*folder.glob(f".{ERASING}.*"), *folder.glob(ERASING)]:
            file.unlink()

    def _kept(self, run_id: str) -> Manifest:
        run = self.manifest(run_id)
        if run is None:
            kept = ", ".join(run.run_id for run in self.runs()) or "none"
            raise BadInput(f'There is no run "{run_id}" in {self.home.name}. Runs that are kept: {kept}.')
        return run


def _describe(error: Exception) -> str:
    first_line = str(error).partition("\n")[0]
    return redact(first_line).rstrip(".") or type(error).__name__
