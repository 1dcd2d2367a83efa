"""Extracting and checking synthetic enrolments from a local PostgreSQL, against only reading them."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd
import psycopg
import sqlalchemy as sa

from benchmarks.postgres import running_postgres
from pipeline.sources import extract
from pipeline.sources.config import Extraction

ROWS = 2_000_000
REPEATS = 3
# Twenty rows a student, stored in no order, with catalogues for the references to be checked against.
FILL = """
SELECT setseed(0.5);
CREATE TABLE students AS
  SELECT 'S' || lpad(n::text, 7, '0') AS student_id FROM generate_series(0, {rows} / 20 - 1) n;
CREATE TABLE courses AS SELECT 'C' || n AS course_id FROM generate_series(0, 4999) n;
CREATE TABLE terms AS
  SELECT 'T' || n AS term_id, date '2020-01-10' + 120 * n AS start_date FROM generate_series(0, 11) n;
CREATE TABLE enrollments AS
  SELECT 'S' || lpad((n / 20)::text, 7, '0') AS student_id, 'C' || floor(5000 * random() ^ 2) AS course_id,
    'T' || n % 12 AS term_id, date '2020-01-01' + 120 * (n % 12) + n % 7 AS enrolled_at,
    CASE WHEN random() < 0.95 THEN 'completed' ELSE 'withdrawn' END AS status,
    (ARRAY['A', 'A-', 'B+', 'B', 'C', 'D', 'F'])[1 + floor(7 * random())] AS grade
  FROM generate_series(0, {rows} - 1) n ORDER BY random();
ANALYZE
"""


def run(data: Path) -> list[dict[str, Any]]:
    """The best of three runs each. `data` is not used: the rows are generated."""
    with running_postgres() as server:
        small = _fill(server.new_database(), ROWS // 10)
        large = _fill(server.new_database(), ROWS)
        tenth = _seconds(lambda: extract(Extraction(source=small)))
        ours = _seconds(lambda: extract(Extraction(source=large)))
        engine = sa.create_engine(large, poolclass=sa.NullPool)
        peer = _seconds(lambda: pd.read_sql("SELECT * FROM enrollments", engine))
    peers = [
        ("extract", peer, "pandas.read_sql"),
        ("extract_scaling", 12 * tenth, "12 x a tenth of the rows"),
    ]
    return [
        {"name": name, "ours": ours, "peer": seconds, "peer_name": peer_name, "ratio": seconds / ours}
        for name, seconds, peer_name in peers
    ]


def _fill(url: str, rows: int) -> str:
    with psycopg.connect(url.replace("+psycopg", "")) as connection:
        connection.execute(FILL.format(rows=rows))
    return url


def _seconds(work: Callable[[], object]) -> float:
    times = []
    for _ in range(REPEATS):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)
