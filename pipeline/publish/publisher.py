"""Publishing, rollback, retention and erasure, across every destination."""

import logging
import re
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from threading import Thread
from typing import Any, Protocol

import pyarrow as pa
from filelock import FileLock, Timeout

from pipeline.errors import BadInput, Transient, check_format
from pipeline.publish.config import Publishing
from pipeline.publish.folders import Folders
from pipeline.publish.manifest import FORMAT, Manifest
from pipeline.publish.tables import checked

log = logging.getLogger(__name__)

HISTORY, ERASING = "history.json", "erasing.json"
LOCK_SECONDS = 600
STATUS_SECONDS = 5.0


class Destination(Protocol):
    """Every change is safe to repeat, and shows readers a whole run wherever it is cut short."""

    name: str

    def current(self) -> Manifest | None: ...
    def switch(self, run: Manifest, source: Folders) -> None: ...
    def prune(self, keep_runs: int, needed: Collection[str]) -> list[str]: ...
    def forget(self, students: list[str]) -> None: ...


@dataclass(frozen=True)
class Holding:
    """The run in one destination. `problem` says why it is not, or may not be, the current one."""

    destination: str
    run_id: str | None
    problem: str | None


class Publisher:
    def __init__(self, workdir: str | Path, config: Publishing) -> None:
        self.config = config
        folder = str(Path(workdir, "tables"))
        self.home = Folders(folder, folder)

    @cached_property
    def destinations(self) -> list[Destination]:
        found: list[Destination] = [self.home]
        if url := self.config.object_storage:
            found.append(Folders(_without_login(url), url))
        if self.config.sql:
            from pipeline.publish.sql import database

            found.append(database(self.config.sql.get_secret_value(), self.config.sql_schema))
        return found

    def current(self) -> Manifest | None:
        return self.home.current()

    def runs(self) -> list[Manifest]:
        """Every kept run, oldest first, whether or not it was ever current."""
        return self.home.runs()

    def manifest(self, run_id: str) -> Manifest | None:
        return self.home.manifest(run_id)

    def history(self) -> list[str]:
        """The run that each switch made current, oldest first. Some may have been pruned since."""
        # A run is recorded when it is about to be replaced, so that a switch is a single step.
        past, current = self._recall(HISTORY), self.current()
        return [*past, current.run_id] if current and past[-1:] != [current.run_id] else past

    def rollback_target(self) -> Manifest | None:
        """The kept run that was current before this one, passing over runs that were rolled back."""
        line: list[str] = []
        for run_id in self.history():
            line = [*line[: line.index(run_id) if run_id in line else None], run_id]
        return next((run for run_id in reversed(line[:-1]) if (run := self.manifest(run_id))), None)

    def read(self, run_id: str, table: str, **options: Any) -> pa.Table:
        """A kept run's table. `columns` and `filters` are those of `pyarrow.parquet.read_table`."""
        if table not in self._kept(run_id).rows:
            raise BadInput(f"Run {run_id} has no table {table}. Its manifest names the skipped targets.")
        return self.home.store.read_table(f"runs/{run_id}/{table}.parquet", **options)

    def write(
        self,
        run: Manifest,
        tables: Mapping[str, pa.Table],
        files: Mapping[str, bytes] | None = None,
        students: pa.Array | None = None,
    ) -> Manifest:
        """Check a run and give it its folder, without making it current. A retry finds the first copy."""
        tables = checked(run, tables, students)
        with self._locked():
            if kept := self.manifest(run.run_id):
                if (kept.as_of, kept.snapshot, kept.targets) != (run.as_of, run.snapshot, run.targets):
                    raise BadInput(
                        f"Run {run.run_id} was written from other data or models. Use a new run ID."
                    )
                return kept
            current = self.current()
            filled = {
                "rows": {name: len(table) for name, table in tables.items()},
                "previous_run_id": current.run_id if current else None,
            }
            return self.home.write(run.model_copy(update=filled), tables, files or {})

    def switch(self, run_id: str) -> Manifest:
        """Make a kept run current everywhere. An older run makes this a rollback."""
        with self._locked():
            # No destination may copy a run that an interrupted erasure has yet to reach.
            if students := self._recall(ERASING):
                self.home.forget(students)
            run = self._kept(run_id)

            def switch(destination: Destination) -> None:
                if destination is self.home:
                    self._remember(HISTORY, self.history())
                destination.switch(run, self.home)
                log.info("Run %s is current in %s", run_id, destination.name)

            self._everywhere(f"Publishing run {run_id}", switch)
            return run

    def prune(self, spared: Collection[str] = ()) -> list[str]:
        """Remove other old runs, and what killed runs left. Returns the runs that left the work folder."""
        with self._locked():
            before = self.runs()
            needed = [*spared, *(run.run_id for run in (self.current(), self.rollback_target()) if run)]
            self._everywhere("Pruning", lambda destination: destination.prune(self.config.keep_runs, needed))
            return [run.run_id for run in before if not self.manifest(run.run_id)]

    def forget(self, student_ids: Iterable[str]) -> None:
        """Remove students from every kept run. If this is cut short, the next switch or prune ends it."""
        with self._locked():
            self._remember(ERASING, sorted({*self._recall(ERASING), *student_ids}))
            self._everywhere("Erasing", lambda destination: None)

    def erasing(self) -> int:
        """How many students an unfinished `forget` has yet to remove from some destination."""
        return len(self._recall(ERASING))

    def status(self) -> list[Holding]:
        destinations, current = self.destinations, self.current()
        silent = f"no answer in {STATUS_SECONDS:g} seconds"
        holdings = [Holding(destination.name, None, silent) for destination in destinations]

        def ask(index: int, destination: Destination) -> None:
            try:
                held = destination.current()
            except Exception as error:
                holdings[index] = Holding(destination.name, None, self._describe(error))
                return
            behind = f"should hold run {current.run_id}" if current and not current.same_run(held) else None
            holdings[index] = Holding(destination.name, held.run_id if held else None, behind)

        # Daemon threads, since a driver that waits on a dead server cannot be interrupted.
        threads = [Thread(target=ask, args=pair, daemon=True) for pair in enumerate(destinations)]
        deadline = time.monotonic() + STATUS_SECONDS
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join(max(0, deadline - time.monotonic()))
        return list(holdings)

    def _everywhere(self, action: str, change: Callable[[Destination], object]) -> None:
        """Finish any erasure and make the change, in each destination whatever happens in the others."""
        students, failures = self._recall(ERASING), []
        for destination in self.destinations:
            try:
                if students:
                    destination.forget(students)
                change(destination)
            except Exception as error:  # Each storage library has exceptions of its own.
                failures.append(f"{destination.name}: {self._describe(error)}")
        if failures:
            raise Transient(
                f"{action} failed in {'; and in '.join(failures)}. Run it again to complete the rest."
            )
        if self.home.store.exists(ERASING):
            for path in self.home.store.fs.glob(self.home.store.path(f".{ERASING}.*")):
                self.home.store.fs.rm(path)
            self.home.store.remove(ERASING)

    def _describe(self, error: Exception) -> str:
        text = _without_login(str(error).partition("\n")[0]).rstrip(".")
        return text or type(error).__name__

    def _kept(self, run_id: str) -> Manifest:
        if run := self.manifest(run_id):
            return run
        kept = ", ".join(run.run_id for run in self.runs()) or "none"
        raise BadInput(f'There is no run "{run_id}" in {self.home.name}. Runs that are kept: {kept}.')

    def _recall(self, name: str) -> list[str]:
        stored = self.home.store.read_json(name, {"format": FORMAT, "ids": []})
        check_format(name, stored["format"], FORMAT)
        return list(stored["ids"])

    def _remember(self, name: str, ids: list[str]) -> None:
        self.home.store.write_json(name, {"format": FORMAT, "ids": ids})

    @contextmanager
    def _locked(self) -> Iterator[None]:
        """One writer at a time, or pruning would take a run that is being written for debris."""
        try:
            with FileLock(self.home.store.path(".lock"), LOCK_SECONDS, 0o660):
                yield
        except Timeout:
            raise Transient(f"Another process is publishing to {self.home.name}. Try again later.") from None
        except OSError as error:
            cause = self._describe(error)
            raise Transient(f"Cannot write to {self.home.name}: {cause}. Fix that and try again.") from None


def _without_login(text: str) -> str:
    return re.sub(r"://[^/\s]*:\S*@", "://", text)
