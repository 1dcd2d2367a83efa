"""A source as plain rows: a list of dictionaries for each table."""

import sqlite3
from contextlib import closing
from datetime import date

DATES = {"start_date", "end_date", "registration_ends", "enrolled_at", "joined_at", "graduates_on", "until"}
FLAGS = {"active", "opt_out", "repeatable", "concurrent", "minor", "one_way", "exclude", "shares"}


def rows_of(tables):
    """From Arrow tables."""
    return {name: table.to_pylist() for name, table in tables.items()}


def read_sqlite(path):
    """Every table of a SQLite file."""
    with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as database:
        database.row_factory = sqlite3.Row
        tables = database.execute("SELECT name FROM sqlite_master WHERE type IN ('table', 'view')").fetchall()
        return {
            name: [typed(row) for row in database.execute(f'SELECT * FROM "{name}"')] for (name,) in tables
        }


def typed(row):
    cells = dict(row)
    for column, cell in cells.items():
        if cell is not None and column in DATES:
            cells[column] = date.fromisoformat(cell)
        elif cell is not None and column in FLAGS:
            cells[column] = bool(cell)
    return cells
