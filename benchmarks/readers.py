"""Each reader on synthetic enrolments, against twelve times its own time on a tenth of the rows."""

import gzip
import json
import sqlite3
import tempfile
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from benchmarks.bench import Bench
from benchmarks.rows import Row, lower, race, require, worst
from pipeline.sources import extract
from pipeline.sources.config import Extraction

REPEATS = 3
PARTS = 10


def readers(bench: Bench) -> list[Row]:
    """PostgreSQL has the row `extract_scaling`."""
    by_reader = {}
    for name, (write, rows) in FORMS.items():
        rows = rows // 100 if bench.quick else rows
        with tempfile.TemporaryDirectory() as small, tempfile.TemporaryDirectory() as large:
            sides: dict[str, Callable[[], int]] = {
                "tenth": partial(_rows_read, write(_enrollments(rows // 10), Path(small))),
                "whole": partial(_rows_read, write(_enrollments(rows), Path(large))),
            }
            seconds, rows_read = race(sides, REPEATS)
        require(rows_read["whole"] == rows, f"The {name} reader did not give every row.")
        by_reader[name] = lower(
            "readers", seconds["whole"], 12 * seconds["tenth"], "12 x a tenth of the rows", rows=rows
        )
    return [worst(by_reader)]


def _rows_read(source: Path) -> int:
    return extract(Extraction(source=str(source))).rows["enrollments"]


def _enrollments(rows: int) -> pa.Table:
    """Twenty rows a student, in no order."""
    dice = np.random.default_rng(0)
    numbers = dice.permutation(rows)
    return pa.table(
        {
            "student_id": [f"S{number // 20:07}" for number in numbers],
            "course_id": [f"C{number % 4999}" for number in numbers],
            "enrolled_at": [f"{2020 + number % 6}-01-{10 + number % 7}" for number in numbers],
            "status": dice.choice(["completed", "withdrawn"], rows, p=[0.95, 0.05]),
            "grade": dice.choice(["A", "A-", "B+", "B", "C", "D", "F"], rows),
        }
    )


def _cells(table: pa.Table) -> list[list[str]]:
    return [table.column_names, *(list(row.values()) for row in table.to_pylist())]


def _csv(table: pa.Table, folder: Path, name: str = "enrollments.csv") -> Path:
    pyarrow.csv.write_csv(table, folder / name)
    return folder


def _csv_parts(table: pa.Table, folder: Path) -> Path:
    size = len(table) // PARTS
    for part in range(PARTS):
        _csv(table.slice(part * size, size), folder, f"enrollments_{part}.csv")
    return folder


def _gzip(table: pa.Table, folder: Path) -> Path:
    with gzip.open(folder / "enrollments.csv.gz", "wb", compresslevel=1) as file:
        pyarrow.csv.write_csv(table, file)
    return folder


def _json_lines(table: pa.Table, folder: Path) -> Path:
    (folder / "enrollments.jsonl").write_text("\n".join(map(json.dumps, table.to_pylist())))
    return folder


def _parquet(table: pa.Table, folder: Path) -> Path:
    pyarrow.parquet.write_table(table, folder / "enrollments.parquet")
    return folder


def _sqlite(table: pa.Table, folder: Path) -> Path:
    header, *rows = _cells(table)
    with closing(sqlite3.connect(folder / "sis.db")) as connection, connection:
        connection.execute(f"CREATE TABLE enrollments ({', '.join(header)})")
        connection.executemany(f"INSERT INTO enrollments VALUES ({', '.join('?' * len(header))})", rows)
    return folder / "sis.db"


def _xlsx(table: pa.Table, folder: Path) -> Path:
    import openpyxl

    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()
    for cells in _cells(table):
        sheet.append(cells)
    book.save(folder / "enrollments.xlsx")
    return folder


def _xls(table: pa.Table, folder: Path) -> Path:
    import xlwt

    book = xlwt.Workbook()
    sheet = book.add_sheet("enrollments")
    for row, cells in enumerate(_cells(table)):
        for column, cell in enumerate(cells):
            sheet.write(row, column, cell)
    book.save(folder / "enrollments.xls")
    return folder


def _ods(table: pa.Table, folder: Path) -> Path:
    import odfdo

    # Through its XML, since adding rows one by one takes far longer than reading them.
    cell = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
    rows = "".join(
        f"<table:table-row>{''.join(map(cell.format, cells))}</table:table-row>" for cells in _cells(table)
    )
    sheet = odfdo.Element.from_tag(f'<table:table table:name="enrollments">{rows}</table:table>')
    book = odfdo.Document("spreadsheet")
    book.body.clear()
    book.body.append(sheet)
    book.save(folder / "enrollments.ods")
    return folder


FORMS: dict[str, tuple[Callable[[pa.Table, Path], Path], int]] = {
    "csv": (_csv, 1_000_000),
    "csv in parts": (_csv_parts, 500_000),
    "gzip": (_gzip, 500_000),
    "json lines": (_json_lines, 200_000),
    "parquet": (_parquet, 1_000_000),
    "sqlite": (_sqlite, 500_000),
    "xlsx": (_xlsx, 20_000),
    "xls": (_xls, 50_000),
    "ods": (_ods, 10_000),
}
"""How to write each form of source, and with how many rows."""
