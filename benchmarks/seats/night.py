"""The seats stage within a whole first night, whose published schedules are then checked."""

import sqlite3
from contextlib import closing

import pandas as pd

from benchmarks.bench import Bench
from benchmarks.campus import first_night
from benchmarks.nights import COURSES, STUDENTS, label
from benchmarks.rows import Row, lower, require
from benchmarks.seats.checker import check_schedules


def seats_night(bench: Bench) -> list[Row]:
    campus, cost = first_night(bench, STUDENTS, COURSES)
    schedules = pd.read_parquet(campus.workdir / "tables" / "current" / "schedules.parquet")
    require(len(schedules), "The night scheduled nobody.")
    with closing(sqlite3.connect(campus.workdir / "sis.db")) as database:
        query = "SELECT * FROM offerings WHERE term_id = ?"
        offerings = pd.read_sql(query, database, params=[schedules["term_id"][0]])
    check_schedules(schedules, offerings)
    seconds = cost.stages["seats"]
    limit = (cost.seconds - seconds) / 5
    notes = {"data": label(), "students": schedules["student_id"].nunique()}
    return [lower("seats_night", seconds, limit, "a fifth of the rest", target=1, **notes)]
