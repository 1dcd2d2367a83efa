"""A tiny synthetic university with cheap models, for tests that need many nights."""

import json
import sqlite3
from contextlib import closing
from datetime import date

import pyarrow.compute as pc
import pyarrow.parquet as pq

from pipeline.demo import generate, write_sqlite
from tests.nights import AS_OF

CHEAP = {
    **{name: {"tune": {}} for name in ("itemknn", "userknn", "ease", "transitions")},
    "fkgcf": {"tune": {}, "transe": {"dimension": 8, "epochs": 2}},
    "when": {
        "tune": {},
        "metapaths": {"course": ["SKS", "KIK"], "activity": ["SAS"], "major": ["SMS"]},
        "walks": {"length": 6},
        "skipgram": {"dimension": 8},
        "factors": 4,
        "rounds": 1,
    },
    "blend": {"reranking": {"trees": 3}},
}
ABOUT_OTHER_TARGETS = {"participations", "activities", "major_preferences", "majors", "requirements"}
ABOUT_OTHER_TARGETS |= {"declarations", "degree_rules", "rule_courses"}
STAMPS = ("run_id", "model_version")


def university(day=AS_OF):
    """Courses only: each further target would repeat the same work."""
    tables = generate(240, 40, 0, date.fromisoformat(day))
    tables["students"] = tables["students"].drop_columns("major_id")
    tables["restrictions"] = tables["restrictions"].filter(pc.field("attribute") != "major")
    tables["overrides"] = tables["overrides"].filter(pc.field("target") == "course")
    return {name: table for name, table in tables.items() if name not in ABOUT_OTHER_TARGETS}


def write_site(workdir, day=AS_OF, **settings):
    workdir.mkdir(parents=True, exist_ok=True)
    write_sqlite(university(day), workdir / "sis.db")
    given = {"source": "sqlite:///sis.db", "workdir": ".", "models": CHEAP} | settings
    (workdir / "nextterm.yaml").write_text(json.dumps(given))
    return workdir


def change_source(workdir, statement):
    with closing(sqlite3.connect(workdir / "sis.db")) as database, database:
        database.execute(statement)


def lists_of(tables):
    """Less the columns that differ between two runs with the same lists."""
    return {
        name: sorted(
            tuple(value for column, value in row.items() if column not in STAMPS) for row in table.to_pylist()
        )
        for name, table in tables.items()
    }


def current_lists(workdir):
    return lists_of({file.stem: pq.read_table(file) for file in workdir.glob("tables/current/*.parquet")})
