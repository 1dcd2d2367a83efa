"""What a reader finds in each destination, read as the docs say."""

import json

import pyarrow.parquet as pq

from tests.checker import read_sqlite


def read_run(folder, skipped=()):
    """The manifest and tables of a run's folder."""
    manifest = json.loads((folder / "manifest.json").read_text("utf-8"))
    files = [folder / f"{name}.parquet" for name in manifest["rows"]]
    return manifest, {file.stem: pq.read_table(file).to_pylist() for file in files if file not in skipped}


def current_run_id(root):
    return json.loads((root / "current" / "manifest.json").read_text("utf-8"))["run_id"]


def read_database(path):
    """The manifest and tables of a SQLite destination."""
    tables = read_sqlite(path)
    [row] = tables["manifest"]
    manifest = json.loads(row["document"])
    return manifest, {name: tables[name] for name in manifest["rows"]}


def files_that_name(students, root, skipped=()):
    """The files under `root` that hold any of these IDs, compressed in Parquet or as plain bytes."""
    found = []
    for file in sorted(root.rglob("*")):
        if not file.is_file() or file in skipped:
            continue
        content = file.read_bytes()
        if content.startswith(b"PAR1") and content.endswith(b"PAR1"):
            table = pq.ParquetFile(file).read()
            texts = [column.unique() for column in table.columns if column.type == "string"]
            content = repr([values.to_pylist() for values in texts]).encode()
        if any(student.encode() in content for student in students):
            found.append(file)
    return found
