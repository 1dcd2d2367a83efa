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

from pipeline.errors import BadInput
from pipeline.publish.manifest import RUN_ID, Manifest
from pipeline.publish.tables import OUTPUTS
from pipeline.store import Store

MANIFEST = "manifest.json"


class Folders:
    def __init__(self, name: str, url: str) -> None:
        self.name, self.store = name, Store(url)

    def current(self) -> Manifest | None:
        return self._manifest_in("current")

    def manifest(self, run_id: str) -> Manifest | None:
        return self._manifest_in(f"runs/{run_id}") if re.fullmatch(RUN_ID, run_id) else None

    def runs(self) -> list[Manifest]:
        found = (self.manifest(run_id) for run_id in self.store.names("runs"))
        return sorted((run for run in found if run), key=lambda run: run.created_at)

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

    def switch(self, run: Manifest, source: "Folders") -> None:
        own = self.manifest(run.run_id)
        self._point_at(own if own and run.same_run(own) else self._copy(run, source))

    def prune(self, keep_runs: int, needed: Collection[str]) -> list[str]:
        self._clear_debris()
        current = self.current()
        spared = {*needed, current.run_id if current else None}
        old = [run.run_id for run in self.runs()[:-keep_runs] if run.run_id not in spared]
        for run_id in old:
            self._remove(run_id)
        return old

    def forget(self, students: list[str]) -> None:
        self._clear_debris()
        ids, current = pa.array(students, pa.string()), self.current()
        for run in self.runs():
            # Counts come from the files, since an attempt that was killed may have left them ahead.
            rows = {name: self._erase(run.run_id, name, ids) for name in run.rows}
            if rows != run.rows:
                run = self._seal(run.model_copy(update={"rows": rows}))
            if current and run.same_run(current) and run != current:
                self._point_at(run)

    def _erase(self, run_id: str, table: str, students: pa.Array) -> int:
        name, owner = f"runs/{run_id}/{table}.parquet", OUTPUTS[table].key[0]
        owners = self.store.read_table(name, columns=[owner])[owner]
        if owner != "student_id" or not pc.any(named := pc.is_in(owners, students)).as_py():
            return len(owners)
        rest = self.store.read_table(name).filter(pc.invert(named))
        self.store.write_table(name, rest)
        return len(rest)

    def _manifest_in(self, folder: str) -> Manifest | None:
        try:
            return Manifest.parse(self.store.read(f"{folder}/{MANIFEST}"))
        except FileNotFoundError:
            return None

    def _seal(self, run: Manifest) -> Manifest:
        path = self.store.path(f"runs/{run.run_id}")
        run = run.model_copy(
            update={"folder": path if self.store.local else self.store.fs.unstrip_protocol(path)}
        )
        self.store.write(f"runs/{run.run_id}/{MANIFEST}", run.text().encode())
        return run

    def _copy(self, run: Manifest, source: "Folders") -> Manifest:
        if (current := self.current()) and current.run_id == run.run_id:
            raise BadInput("another run with this ID is current there. Publish under a new run ID")
        self._remove(run.run_id)
        folder = f"runs/{run.run_id}"
        # Tables go first, because they are what marks an unfinished folder as ours.
        for name in sorted(source.store.names(folder), key=lambda name: not name.endswith(".parquet")):
            if name != MANIFEST:
                path = source.store.path(f"{folder}/{name}")
                with source.store.fs.open(path) as original, self.store.writing(f"{folder}/{name}") as copy:
                    shutil.copyfileobj(original, copy, 2**23)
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
        for run_id in self.store.names("runs"):
            paths = self.store.fs.find(self.store.path(f"runs/{run_id}"))
            names = [path.rsplit("/", 1)[-1] for path in paths]
            if MANIFEST in names:
                for name in names:
                    if name.startswith("."):
                        self.store.remove(f"runs/{run_id}/{name}")
            elif not names or any(name.lstrip(".").split(".")[0] in OUTPUTS for name in names):
                self._remove(run_id)
