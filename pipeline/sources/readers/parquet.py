"""Parquet files."""

from typing import IO
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq

from pipeline.sources.readers.collector import Collector
from pipeline.sources.readers.raw import Raw, ReadRequest

_ROWS_AT_ONCE = 1 << 20


def read_parquet(file: IO[bytes], request: ReadRequest, folders: list[str]) -> Raw:
    """A partitioned export keeps columns in the names of its `folders`: term_id=2026FA/part-0.parquet."""
    stored = pq.ParquetFile(file)
    request.check_rows(stored.metadata.num_rows)
    own = stored.schema_arrow.names
    partitions = dict(folder.split("=", 1) for folder in folders if "=" in folder)
    header = list(dict.fromkeys([*own, *partitions]))
    collector = Collector(request, header)
    titles = {name: header[position] for name, position in collector.positions.items()}
    for batch in stored.iter_batches(
        _ROWS_AT_ONCE, columns=[title for title in titles.values() if title in own]
    ):
        columns = {
            name: batch[title] if title in own else _repeated(partitions[title], len(batch))
            for name, title in titles.items()
        }
        collector.add(columns, len(batch))
        if request.sample:
            break
    return collector.finish()


def _repeated(partition: str, rows: int) -> pa.Array:
    return pa.repeat("" if partition == "__HIVE_DEFAULT_PARTITION__" else unquote(partition), rows)
