"""Runs as folders of Parquet, on a disk or in object storage.

A run is whole once its manifest exists: that file is written last and removed first.
"""

import os
import re
import shutil
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from pipeline.erasing import erase_from
from pipeline.errors import BadInput, Damaged
from pipeline.outputs.manifest import RUN_ID, Manifest
from pipeline.outputs.registry import OUTPUTS
from pipeline.store import Store

MANIFEST = "manifest.json"
COPY_BYTES = 2**23


class Folders:
    def __init__(self, name: str, url: str) -> None:
        self.name = name
        self.store = Store(url)

    def current(self) -> Manifest | None:
        return self._manifest_in("current")

    def current_id(self) -> str | None:
        """On a disk, this is known even when the run's manifest is damaged."""
        link = Path(self.store.path("current"))
        if self.store.local and link.is_symlink():
            return link.readlink().name
        current = self.current()
        return current.run_id if current else None

    def manifest(self, run_id: str) -> Manifest | None:
        """None for a run that is not kept, or whose manifest is damaged."""
        return self._manifest_in(f"runs/{run_id}") if re.fullmatch(RUN_ID, run_id) else None

    def runs(self) -> list[Manifest]:
        """Oldest first."""
        found = (self.manifest(run_id) for run_id in self.store.names("runs"))
        return sorted((run for run in found if run), key=lambda run: run.created_at)

    def damage(self, run_id: str, thorough: bool = True) -> str | None:
        """What is wrong with a run that was written, if anything. If not `thorough`, no row is read."""
        if not re.fullmatch(RUN_ID, run_id) or not self.store.exists(f"runs/{run_id}/{MANIFEST}"):
            return None
        run = self.manifest(run_id)
        if run is None:
            return f"{self.name}/runs/{run_id}/{MANIFEST} is damaged."
        try:
            for table in run.rows:
                self._check_table(run, table, thorough)
        except Damaged as damage:
            return str(damage)
        return None

    def batches(self, run_id: str, table: str) -> Iterator[pa.RecordBatch]:
        with self.store.fs.open(self.store.path(f"runs/{run_id}/{table}.parquet")) as file:
            yield from pq.ParquetFile(file).iter_batches()

    def write(self, run: Manifest, tables: Mapping[str, pa.Table], files: Mapping[str, bytes]) -> Manifest:
        self._remove(run.run_id)
        try:
            for name, table in tables.items():
                self.store.write_table(f"runs/{run.run_id}/{name}.parquet", table)
            for name, data in files.items():
                self.store.write(f"runs/{run.run_id}/{name}", data)
            return self._seal(run)
        except OSError:
            self._remove(run.run_id)  # On a full disk, give the space back.
            raise

    def switch(self, run: Manifest, source: Folders) -> None:
        own = self.manifest(run.run_id)
        if own is None or not run.same_run(own):
            if self.current_id() == run.run_id and own is not None:
                raise BadInput("another run with this ID is current there. Publish under a new run ID")
            own = self._copy(run, source)
        elif self is not source and self.damage(run.run_id, thorough=False):
            own = self._copy(run, source)
        self._point_at(own)

    def prune(self, keep_runs: int, needed: Collection[str]) -> list[str]:
        self._clear_debris()
        spared = {*needed, self.current_id()}
        old = [run.run_id for run in self.runs()[:-keep_runs] if run.run_id not in spared]
        for run_id in old:
            self._remove(run_id)
        return old

    def forget(self, students: list[str], overwrite: bool) -> None:
        """A file is always replaced whole, so `overwrite` asks for nothing more."""
        self._clear_debris()
        ids = pa.array(students, pa.string())
        for run_id in self.store.names("runs"):
            self._erase_run(run_id, ids)

    def settle(self) -> None:
        """Mend what copying or moving the folder has changed: the link, and the manifests' paths."""
        link = Path(self.store.path("current"))
        if link.is_dir() and not link.is_symlink():
            # The copy followed the link. Its files would be a run that no erasure reaches.
            current = self.current()
            link.replace(link.with_name(".current-copy"))
            if current:
                self._point_at(current)
        shutil.rmtree(link.with_name(".current-copy"), ignore_errors=True)
        for run in self.runs():
            if run.folder != self._folder_of(run.run_id):
                self._seal(run)

    @property
    def is_settled(self) -> bool:
        current = self.current()
        if current is None:
            return True
        return (
            current.folder == self._folder_of(current.run_id)
            and Path(self.store.path("current")).is_symlink()
        )

    def _erase_run(self, run_id: str, students: pa.Array) -> None:
        rows_left = {}
        for table in self._tables_in(run_id):
            rows = erase_from(self.store, f"runs/{run_id}/{table}.parquet", students)
            if rows is not None:
                rows_left[table] = rows
        run = self.manifest(run_id)
        if run is None:
            return
        # Counts come from the files, since an attempt that was killed may have left them ahead.
        rows_now = {table: rows_left.get(table, before) for table, before in run.rows.items()}
        if rows_now != run.rows:
            run = self._seal(run.model_copy(update={"rows": rows_now}))
        current = self.current()
        if run.same_run(current) and run != current:
            self._point_at(run)

    def _tables_in(self, run_id: str) -> list[str]:
        """Ours only: a bucket may hold others' files too."""
        files = self.store.names(f"runs/{run_id}")
        return [table for table in OUTPUTS if f"{table}.parquet" in files]

    def _check_table(self, run: Manifest, table: str, thorough: bool) -> None:
        name = f"runs/{run.run_id}/{table}.parquet"
        rows = self.store.read_footer(name).num_rows
        if rows != run.rows[table]:
            raise Damaged(f"{self.name}/{name} has {rows:,} rows, and should have {run.rows[table]:,}.")
        if thorough and pc.any(pc.not_equal(self.store.read_table(name)["run_id"], run.run_id)).as_py():
            raise Damaged(f"{self.name}/{name} holds rows of another run.")

    def _manifest_in(self, folder: str) -> Manifest | None:
        try:
            return Manifest.parse(self.store.read(f"{folder}/{MANIFEST}"))
        except FileNotFoundError, Damaged:
            return None

    def _folder_of(self, run_id: str) -> str:
        path = self.store.path(f"runs/{run_id}")
        return path if self.store.local else self.store.fs.unstrip_protocol(path)

    def _seal(self, run: Manifest) -> Manifest:
        run = run.model_copy(update={"folder": self._folder_of(run.run_id)})
        self.store.write(f"runs/{run.run_id}/{MANIFEST}", run.text().encode())
        return run

    def _copy(self, run: Manifest, source: Folders) -> Manifest:
        self._remove(run.run_id)
        folder = f"runs/{run.run_id}"
        names = [name for name in source.store.names(folder) if name != MANIFEST]
        # Tables go first, because they are what marks an unfinished folder as ours.
        for name in sorted(names, key=lambda name: not name.endswith(".parquet")):
            path = source.store.path(f"{folder}/{name}")
            with source.store.fs.open(path) as original, self.store.writing(f"{folder}/{name}") as copy:
                shutil.copyfileobj(original, copy, COPY_BYTES)
        return self._seal(run)

    def _point_at(self, run: Manifest) -> None:
        if not self.store.local:
            self.store.write(f"current/{MANIFEST}", run.text().encode())
            return
        link = Path(self.store.path(".current"))
        link.unlink(missing_ok=True)
        link.symlink_to(f"runs/{run.run_id}")
        os.replace(link, self.store.path("current"))

    def _remove(self, run_id: str) -> None:
        self.store.remove(f"runs/{run_id}/{MANIFEST}")
        self.store.remove(f"runs/{run_id}")

    def _clear_debris(self) -> None:
        """Remove what killed writers left. Someone else's files, in a shared bucket, stay."""
        if self.store.local:
            self.settle()
        current_id = self.current_id()
        for run_id in self.store.names("runs"):
            paths = self.store.fs.find(self.store.path(f"runs/{run_id}"))
            names = [path.rsplit("/", 1)[-1] for path in paths]
            is_ours = not names or any(name.lstrip(".").split(".")[0] in OUTPUTS for name in names)
            if is_ours and run_id != current_id and self.manifest(run_id) is None:
                self._remove(run_id)
            elif is_ours:
                self.store.remove(*(f"runs/{run_id}/{name}" for name in names if name.startswith(".")))
