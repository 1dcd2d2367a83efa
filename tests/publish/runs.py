"""Small made-up runs, and a consumer's view of each kind of destination."""

import json
from datetime import date

import fsspec
import pyarrow as pa
import pyarrow.parquet as pq
import sqlalchemy as sa

from pipeline.outputs.manifest import Manifest
from pipeline.outputs.registry import OUTPUTS

AS_OF = date(2026, 10, 1)
AWKWARD = ["", 'a "b", c\r\nd', "\\.", "\\N", "NULL", "数据结构 100%", "'; DROP TABLE manifest; --"]


def student(number):
    return f"S{number:07}"


def make_run(run_id, students=6, targets=("course", "activity")):
    """Lists of three, except that the first student has none and the second has one item."""
    served = {"model": "ease", "model_version": "007"}
    manifest = Manifest(
        run_id=run_id,
        as_of=AS_OF,
        mlflow_run_id="abc",
        snapshot="digest",
        top_n=3,
        targets=dict.fromkeys(targets, served),
        skipped={name: "no rows" for name in ("course", "activity", "major") if name not in targets},
    )
    rows = {
        f"{target}_recommendations": [
            {
                "student_id": student(number),
                f"{target}_id": f"00{rank}",
                "rank": rank,
                "score": 1 / 3 / min(rank, 2),
                "reason_code": "popular",
                "reason": AWKWARD[(number + rank) % len(AWKWARD)],
                "because_of": [None, "NA", ""][rank - 1],
                "conditional": rank == 2,
                "as_of": AS_OF,
                "first_listed": AS_OF,
                "crowded": False,
                **served,
            }
            for number in range(1, students)
            for rank in range(1, 2 if number == 1 else 4)
        ]
        for target in targets
    }
    rows["short_lists"] = [
        {"student_id": student(number), "target": target, "listed": number, "reason_code": "nothing_eligible"}
        for number in (0, 1)
        for target in sorted(targets)
    ]
    rows["similar_courses"] = [
        {
            "course_id": "001",
            "similar_course_id": "002",
            "rank": 1,
            "similarity": 0.5,
            "cf_similarity": 1e-300,
        }
    ]
    return manifest, {
        name: pa.Table.from_pylist([row | {"run_id": run_id} for row in table], OUTPUTS[name].schema)
        for name, table in rows.items()
    }


def write(publisher, run_id, **options):
    return publisher.write(*make_run(run_id, **options), {})


def switch(publisher, run_id):
    publisher.switch(publisher.check_whole(run_id))


def publish(publisher, run_id, **options):
    manifest, tables = make_run(run_id, **options)
    publisher.write(manifest, tables, {"report.html": b"<p>A report</p>"})
    switch(publisher, run_id)
    return tables


def read_folders(url):
    fs, root = fsspec.url_to_fs(str(url), use_listings_cache=False)
    manifest = json.loads(fs.cat_file(f"{root}/current/manifest.json"))
    tables = {}
    for name in manifest["rows"]:
        with fs.open(f"{manifest['folder']}/{name}.parquet") as file:
            tables[name] = pq.read_table(file)
    return manifest, tables


def open_sql(url):
    """A connection inside a transaction that sees one moment."""
    connection = sa.create_engine(url, poolclass=sa.NullPool).connect()
    if url.startswith("sqlite"):
        connection.exec_driver_sql("BEGIN")
    else:
        connection.execution_options(isolation_level="REPEATABLE READ")
        connection.exec_driver_sql("SET search_path = nextterm")
    return connection


def read_open(connection):
    manifest = json.loads(connection.exec_driver_sql("SELECT document FROM manifest").scalar_one())
    tables = {}
    for name in manifest["rows"]:
        query = f"SELECT * FROM {name} ORDER BY {', '.join(OUTPUTS[name].key)}"
        rows = [dict(row) for row in connection.exec_driver_sql(query).mappings()]
        schema = OUTPUTS[name].schema
        tables[name] = pa.Table.from_pylist(rows).cast(schema) if rows else schema.empty_table()
    return manifest, tables


def read_sql(url):
    with open_sql(url) as connection:
        return read_open(connection)


def whole(seen):
    """The ID of the run that a consumer saw, which must be all of one run."""
    manifest, tables = seen
    assert {name: len(table) for name, table in tables.items()} == manifest["rows"]
    assert {run for table in tables.values() for run in table["run_id"].to_pylist()} == {manifest["run_id"]}
    return manifest["run_id"]


def students_in(tables):
    named = (table["student_id"] for table in tables.values() if "student_id" in table.column_names)
    return {student for column in named for student in column.to_pylist()}
