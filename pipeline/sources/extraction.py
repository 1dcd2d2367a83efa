"""Read the source into a snapshot."""

import sqlite3
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv as csv
import pyarrow.parquet as pq

from pipeline.snapshot.schema import LAYOUTS
from pipeline.snapshot.snapshot import Snapshot
from pipeline.sources.config import INPUTS, Extraction
from pipeline.sources.findings import Finding


@dataclass(frozen=True)
class Extract:
    snapshot: Snapshot
    rows: dict[str, int]
    findings: list[Finding]
    set_aside: dict[str, pa.Table]
    exported_at: datetime | None


def extract(
    config: Extraction,
    *,
    previous: dict[str, int] | None = None,
    accept_shrink: bool = False,
    forgotten: Callable[[pa.Array], np.ndarray] | None = None,
    spending: bool = False,
) -> Extract:
    source, tables = str(config.source), {}
    for name in INPUTS:
        if source.startswith("sqlite:///"):
            database = sqlite3.connect(source.removeprefix("sqlite:///"))
            if database.execute("SELECT 1 FROM sqlite_master WHERE name = ?", [name]).fetchone():
                cursor = database.execute(f"SELECT * FROM {name}")
                header = [column[0] for column in cursor.description]
                tables[name] = pa.table(dict(zip(header, zip(*cursor, strict=True), strict=False)))
        elif (path := Path(source, f"{name}.parquet")).exists():
            tables[name] = pq.read_table(path)
        elif (path := Path(source, f"{name}.csv")).exists():
            options = csv.ConvertOptions(
                column_types=LAYOUTS[name].schema, null_values=[""], strings_can_be_null=True
            )
            tables[name] = csv.read_csv(path, convert_options=options)
    snapshot = Snapshot.of(tables)
    return Extract(snapshot, {name: len(table) for name, table in snapshot.tables.items()}, [], {}, None)
