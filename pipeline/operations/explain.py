"""Questions about single students, answered from the published run."""

import json
from collections.abc import Sequence

import pyarrow.compute as pc

from pipeline.academics.record import student_ids
from pipeline.data.snapshot import Snapshot
from pipeline.errors import BadInput
from pipeline.outputs.recommendations import table_name
from pipeline.runs.events import Extracted, Registered
from pipeline.runs.run import Run, published_run
from pipeline.runs.workspace import Workspace
from pipeline.serving.explanation import DEGREE_TABLES, Explanation


def explanation_of(workspace: Workspace, student_id: str) -> Explanation:
    run = _published(workspace)
    snapshot = _rows_of(run, [student_id])
    champions = run.need(Registered).champions
    manifest = workspace.publisher.manifest(run.run_id)
    wanted = [*map(table_name, champions), "short_lists", *DEGREE_TABLES]
    theirs = pc.field("student_id") == student_id
    published = {
        name: workspace.publisher.read(run.run_id, name, filters=theirs).to_pylist()
        for name in wanted
        if manifest and name in manifest.rows
    }
    models = {target: run.model(champion).load() for target, champion in champions.items()}
    return Explanation(student_id, snapshot.tables, models, published)


def records(workspace: Workspace, students: Sequence[str]) -> list[dict[str, str]]:
    """Rows for the MLflow model's `predict`."""
    found = _rows_of(_published(workspace), students).records(students)
    return [
        {"student_id": student, "record": json.dumps(record, ensure_ascii=False)}
        for student, record in found.items()
    ]


def _published(workspace: Workspace) -> Run:
    run = published_run(workspace)
    if run is None:
        raise BadInput(f"Nothing is published in {workspace.folder}. Run `nextterm run`, or give --workdir.")
    return run


def _rows_of(run: Run, students: Sequence[str]) -> Snapshot:
    snapshot = Snapshot.load(run.workspace.store, run.need(Extracted).snapshot, students)
    known = set(student_ids(snapshot.tables).to_pylist())
    for number, student in enumerate(students, 1):
        if student not in known:
            who = "That student" if len(students) == 1 else f"Student number {number} of those given"
            raise BadInput(
                f"{who} is not in the published run: unknown, opted out or forgotten. IDs must match exactly."
            )
    return snapshot
