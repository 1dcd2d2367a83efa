"""CSV and TSV files."""

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any

from pipeline.errors import BadInput
from pipeline.sources.readers.encoding import choose_encoding, lines_of
from pipeline.sources.readers.grid import HEADER_WITHIN, Row, find_header, read_grid
from pipeline.sources.readers.raw import Raw, ReadRequest

DELIMITERS = ",;\t|~^"
_LONGEST_HEADER = 1 << 16
_STATED_DELIMITER = re.compile(r'"?sep=(.)"?[,;\r\n]*', re.IGNORECASE)
_ALIGNED_RULER = re.compile(r"-+( +-+)+\s*")


def read_delimited(data: bytes, request: ReadRequest, encoding: str | None) -> Raw:
    encoding = choose_encoding(data, encoding, request.place)
    written = (line[:_LONGEST_HEADER] for line in lines_of(data, encoding) if line.strip())
    top = list(islice(written, HEADER_WITHIN + 1))
    default_limit = csv.field_size_limit(max(request.limits.cell_bytes, _LONGEST_HEADER))
    try:
        delimiter = _delimiter(top, request)
        return read_grid(_rows(data, encoding, delimiter, request), request, ragged=False)
    finally:
        csv.field_size_limit(default_limit)


def _records(lines: Iterable[str], delimiter: str, strict: bool = False) -> Any:
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def _delimiter(top: list[str], request: ReadRequest) -> str:
    """The one that the file states, or else the one under which a line is most like the header."""
    stated = _STATED_DELIMITER.fullmatch(top[0]) if top else None
    if stated:
        return stated[1]
    merits = {}
    for delimiter in DELIMITERS:
        rows = [next(_records([line], delimiter)) for line in top]
        score, position = find_header(rows, request)
        # Between delimiters that find as many names, the one that occurs in the header.
        merits[delimiter] = (score, bool(top) and delimiter in top[position])
    best = max(DELIMITERS, key=merits.__getitem__)
    if not merits[best][0].known and any(_ALIGNED_RULER.fullmatch(line) for line in top):
        raise BadInput(
            "its columns are lined up with spaces, and have no delimiter. In SQL*Plus, SET MARKUP CSV ON; "
            'in sqlcmd, pass -s "," -W.'
        )
    return best


def _rows(data: bytes, encoding: str, delimiter: str, request: ReadRequest) -> Iterator[Row]:
    # The added line is swallowed by a quote that is still open at the end of the file.
    reader = _records(chain(lines_of(data, encoding), ["\n"]), delimiter)
    lines_again = lines_of(data, encoding)
    lines_passed = 0
    line = 1
    try:
        for cells in reader:
            if reader.line_num > line:
                # A stray quote joins rows too. Strict reading tells, but would refuse padded cells elsewhere.
                spanned = islice(lines_again, line - 1 - lines_passed, reader.line_num - lines_passed)
                list(_records(spanned, delimiter, strict=True))
                lines_passed = reader.line_num
            yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        if "field limit" in str(error):
            raise request.long_cell(line) from None
        raise BadInput(
            f"the quotes in the row at line {line:,} do not pair up. Close the quote, and double any quote "
            "inside a quoted cell."
        ) from None
