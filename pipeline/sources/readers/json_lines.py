"""Files with one JSON object on each line."""

import json
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from pipeline.errors import BadInput
from pipeline.sources.readers.collector import Collector
from pipeline.sources.readers.encoding import choose_encoding, lines_of
from pipeline.sources.readers.raw import BATCH_ROWS, Raw, ReadRequest, cell_text, plain


def read_json_lines(data: bytes, request: ReadRequest, encoding: str | None) -> Raw:
    """Writers leave out a key that is null, so the header is every key that any line has."""
    lines: list[int] = []
    wanted: dict[str, bool] = {}
    cells: dict[str, dict[int, Any]] = {}
    for line, record in _records(data, choose_encoding(data, encoding, request.place)):
        for key, value in record.items():
            if key not in wanted:
                wanted[key] = request.wanted is None or plain(key) in request.wanted
                cells[key] = {}
            if wanted[key]:
                cells[key][len(lines)] = value
        lines.append(line)
        request.check_rows(len(lines))
        if request.sample and len(lines) >= BATCH_ROWS:
            break

    header = list(wanted)
    collector = Collector(request, header)
    columns = {}
    for name, position in collector.positions.items():
        values = cells[header[position]]
        kinds = set(map(type, values.values()))
        if float in kinds:
            collector.numeric.add(name)
        if kinds & {list, dict}:
            columns[name] = pa.nulls(len(lines), pa.list_(pa.string()))  # The collector says what is wrong.
        else:
            columns[name] = pa.array([cell_text(values.get(row)) for row in range(len(lines))], pa.string())
    collector.add(columns, len(lines), np.array(lines, np.int64))
    return collector.finish()


def _records(data: bytes, encoding: str) -> Iterator[tuple[int, dict[str, Any]]]:
    for line, text in enumerate(lines_of(data, encoding), start=1):
        if not text.strip():
            continue
        try:
            record = json.loads(text)
        except ValueError, RecursionError:
            record = None
        if not isinstance(record, dict):
            raise BadInput(f"line {line:,} is not one whole JSON object. Write one object on each line.")
        yield line, record
