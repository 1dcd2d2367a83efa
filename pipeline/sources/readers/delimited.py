"""CSV and TSV files."""

import csv
import io
import json
import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from pipeline.errors import BadInput
from pipeline.sources.readers.grid import HEADER_WITHIN, Row, find_header, is_footer, read_grid
from pipeline.sources.readers.raw import Collector, Raw, ReadRequest

DELIMITERS = ",;\t|"
_TOP_BYTES = 1 << 16


def read_delimited(data: bytes, request: ReadRequest, encoding: str | None) -> Raw:
    data = _utf8(data, request, encoding)
    lines = data.count(b"\n") + (not data.endswith(b"\n"))
    if lines > request.limits.rows and b'"' not in data:
        request.check_rows(lines - HEADER_WITHIN)
    top = data[:_TOP_BYTES].decode(errors="ignore").splitlines()[:HEADER_WITHIN]
    tried = {mark: [(0, next(csv.reader([line], delimiter=mark), [])) for line in top] for mark in DELIMITERS}
    headers = {mark: find_header(rows, request) for mark, rows in tried.items()}
    # Between marks that find as many names, the one that occurs in the header.
    delimiter = max(
        DELIMITERS, key=lambda mark: (headers[mark][0], bool(top) and mark in top[headers[mark][1]])
    )
    if top and not request.sample and headers[delimiter][1] == 0:
        raw = _read_regular(data, lines, delimiter, tried[delimiter][0][1], request)
        if raw is not None:
            return raw
    return read_grid(_rows(data, delimiter, request), request, ragged=False)


def _utf8(data: bytes, request: ReadRequest, encoding: str | None) -> bytes:
    try:
        # Unicode is never left to a statistical guess, which misreads short files of mixed scripts.
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError:
        from charset_normalizer import from_bytes

        threshold = float("inf") if encoding else 0.2
        reading = from_bytes(data, cp_isolation=[encoding or "cp1252"], threshold=threshold).best()
        if reading is None:
            raise BadInput("its encoding is not known. Save it as UTF-8, or set formats.encoding.") from None
        if not encoding:
            request.place.say("read as Windows-1252. If titles look wrong, set formats.encoding.")
        text = str(reading)
    return text.removesuffix("\x1a").encode()


def _read_regular(
    data: bytes, lines: int, delimiter: str, header: list[str], request: ReadRequest
) -> Raw | None:
    """Arrow reads a file with one whole row on every line, as large exports are. None for any other."""
    last = data[-_TOP_BYTES:].decode(errors="ignore").strip().splitlines() or [""]
    if (
        is_footer(next(csv.reader(last[-1:], delimiter=delimiter), []), header)
        or f'{delimiter} "'.encode() in data
    ):
        return None
    if last[-1].count('"') % 2:
        return None
    names = [str(position) for position in range(len(header))]
    collector, line = Collector(request, header), 2
    try:
        for batch in pyarrow.csv.open_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(column_names=names, skip_rows=1, block_size=1 << 24),
            pyarrow.csv.ParseOptions(delimiter=delimiter, newlines_in_values=True, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        ):
            if pc.any(pc.equal(batch[0], header[0])).as_py():
                return None
            lengths = [
                np.asarray(pc.binary_length(pc.ascii_trim_whitespace(cells))) for cells in batch.columns
            ]
            longest = np.maximum.reduce(lengths)
            if longest.max(initial=0) > request.limits.cell_bytes:
                return None
            written = batch if longest.all() else batch.filter(longest > 0)
            columns = {name: written[position] for name, position in collector.positions.items()}
            collector.add(columns, len(written), line + np.flatnonzero(longest))
            line += len(batch)
    except pa.ArrowInvalid:
        return None
    return collector.finish() if line - 1 == lines else None


def _rows(data: bytes, delimiter: str, request: ReadRequest) -> Iterator[Row]:
    # Strict reading finds unclosed quotes, but would also refuse padding after a closed one.
    data = re.sub(rb'"(?<!"") +(?=[%s\r\n]|$)' % delimiter.encode(), b'"', data)
    text = io.TextIOWrapper(io.BytesIO(data), "utf-8", newline="")
    reader = csv.reader(text, delimiter=delimiter, skipinitialspace=True, strict=True)
    before, line = csv.field_size_limit(request.limits.cell_bytes), 1
    try:
        for cells in reader:
            yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        if "field limit" in str(error):
            raise request.long_cell(line) from None
        raise BadInput(
            f"the quotes in the row at line {line:,} do not pair up. Close the quote, and double any quote "
            "inside a quoted cell."
        ) from None
    finally:
        csv.field_size_limit(before)
