"""How long a person or a service waits: on the demo, and on the large university if its night has run."""

import json
import os
from functools import partial
from pathlib import Path
from statistics import median

import pyarrow.compute as pc
import pyarrow.parquet as pq

from benchmarks.bench import TODAY, Bench
from benchmarks.campus import Campus, demo_night
from benchmarks.nights import COURSES, STUDENTS, label
from benchmarks.rows import Row, apart, lower, require, timed

LIMITS = {"help": 0.5, "validate": 2, "status": 2, "explain": 2, "predict": 0.05}
"""In seconds. Validation reads every row, so only the demo is held to its limit."""
ASKED = 50


def interfaces(bench: Bench) -> list[Row]:
    campuses = {"demo": ("", demo_night(bench)[0])}
    if large := bench.known("night", STUDENTS, COURSES, 2):
        campuses[label()] = "_large", large[0]
    rows = []
    for data, (suffix, campus) in campuses.items():
        for name, seconds in _waits(bench, campus).items():
            target = None if suffix and name == "validate" else 1
            rows.append(
                lower(f"interface_{name}{suffix}", seconds, LIMITS[name], "limit", data=data, target=target)
            )
    return rows


def _waits(bench: Bench, campus: Campus) -> dict[str, float]:
    table = campus.workdir / "tables" / "current" / "course_recommendations.parquet"
    lists = pq.read_table(table, columns=["student_id", "course_id"])
    everyone = pc.unique(lists["student_id"]).to_pylist()
    students = everyone[:: max(len(everyone) // ASKED, 1)]
    commands: dict[str, list[object]] = {
        "help": ["--help"],
        "validate": ["validate", "--as-of", TODAY],
        "status": ["status"],
        "explain": ["explain", students[0]],
    }
    waits = {
        name: median(campus.command(*words)[0] for _ in range(bench.repeats(5)))
        for name, words in commands.items()
    }
    waits["predict"], answered = apart(
        _predict, campus.workdir, json.loads(campus.command("records", *students)[2])
    )
    published = [
        lists.filter(pc.field("student_id") == student)["course_id"].to_pylist() for student in students
    ]
    require(answered == published, "The loaded model's lists are not the published ones.")
    return waits


def _predict(workdir: Path, records: list[dict[str, str]]) -> tuple[float, list[list[str]]]:
    """The loaded champion's median seconds for one student, and its lists."""
    os.environ |= {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_MODEL_CATALOG_URI": ""}
    import mlflow
    import pandas as pd

    mlflow.set_tracking_uri(uri := f"sqlite:///{workdir / 'mlflow' / 'mlflow.db'}")
    mlflow.set_registry_uri(uri)
    model = mlflow.pyfunc.load_model("models:/nextterm-course@champion")
    model.predict(pd.DataFrame(records[:1]))
    runs = [timed(partial(model.predict, pd.DataFrame([record]))) for record in records]
    return median(seconds for seconds, _ in runs), [answer["course_id"].tolist() for _, answer in runs]
