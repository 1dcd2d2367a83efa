"""Questions about single students, answered from the published run."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.academics.record import owed_a_list, student_ids
from pipeline.academics.students import StudentBatch
from pipeline.data.schema import TARGETS, table_of
from pipeline.data.snapshot import Snapshot
from pipeline.errors import BadInput
from pipeline.kernels.eligibility import EligibilityCode
from pipeline.outputs.recommendations import table_name
from pipeline.runs.events import Extracted, Registered
from pipeline.runs.run import Run, published_run
from pipeline.runs.workspace import Workspace
from pipeline.serving.model import ServingModel

BARRED = {
    EligibilityCode.IN_RECORD: "it is already in the student's record",
    EligibilityCode.EQUIVALENT_IN_RECORD: "an equivalent course is already in the student's record",
    EligibilityCode.LACKS_PREREQUISITE: "a prerequisite is not met",
    EligibilityCode.NOT_OFFERED: "it is not offered in the target term",
    EligibilityCode.FULL: "it is full",
    EligibilityCode.INACTIVE: "it is not active",
    EligibilityCode.BLOCKED: "it is on the block list",
}


@dataclass(frozen=True)
class Student:
    """One student in the published run."""

    run: Run
    student_id: str
    snapshot: Snapshot

    @classmethod
    def find(cls, workspace: Workspace, student_id: str) -> "Student":
        return cls(_published(workspace), student_id, _rows_of(workspace, [student_id]))

    @property
    def active(self) -> bool:
        return len(owed_a_list(self.snapshot.tables, pa.array([self.student_id]))) > 0

    def lists(self) -> dict[str, list[dict[str, Any]]]:
        """By target, the published rows, each with its item's ID and title under `item` and `title`."""
        lists = {}
        for target in self.run.need(Registered).champions:
            theirs = pc.field("student_id") == self.student_id
            rows = self.run.workspace.publisher.read(
                self.run.run_id, table_name(target), filters=theirs
            ).to_pylist()
            names, known = TARGETS[target], table_of(self.snapshot.tables, TARGETS[target].catalogue)
            titles = dict(zip(known[names.column].to_pylist(), known["title"].to_pylist(), strict=True))
            lists[target] = [
                row | {"item": row[names.column], "title": titles.get(row[names.column])} for row in rows
            ]
        return lists

    def why(self, item_id: str) -> list[str]:
        """Why the item is or is not in the student's list, for each target that has such an item."""
        answers, lists = [], self.lists()
        for target, champion in self.run.need(Registered).champions.items():
            if listed := [row for row in lists[target] if row["item"] == item_id]:
                pending = " It is conditional on a grade still to come." if listed[0]["conditional"] else ""
                answers.append(
                    f"The {target} {item_id} is recommended at rank {listed[0]['rank']}: "
                    f"{listed[0]['reason']}.{pending}"
                )
                continue
            serving_model = self.run.model(champion).load()
            if (item := serving_model.fitted_model.catalogue.items[target].ids.index(item_id).as_py()) >= 0:
                answers.append(
                    f"The {target} {item_id} is not recommended: {self._why_not(serving_model, item)}."
                )
        if not answers:
            raise BadInput(f'The published run has no course, activity or major "{item_id}".')
        return answers

    def _why_not(self, serving_model: ServingModel, item: int) -> str:
        if not self.active:
            return "the student is not active, and gets no list"
        batch, rules = (
            serving_model.encode(self.snapshot.tables, pa.array([self.student_id])),
            serving_model.term_rules.rules,
        )
        standing = rules.standing(batch)[0]
        if standing[item] == EligibilityCode.LACKS_PREREQUISITE:
            needs = "; and ".join(_unmet(serving_model, batch, item))
            return f"{BARRED[EligibilityCode.LACKS_PREREQUISITE]}. It needs {needs}"
        if standing[item] > 0:
            return BARRED[EligibilityCode(standing[item])]
        eligible, n = int((standing <= 0).sum()), serving_model.term_rules.top_n
        everything = replace(
            serving_model, term_rules=replace(serving_model.term_rules, top_n=eligible)
        ).recommend(batch)
        rank = int(np.flatnonzero(everything.items[0] == item)[0]) + 1
        if rank <= n:
            return "the student is eligible, but it was not among the candidates that the blend reranks"
        return f"the student is eligible, but it ranks {rank} of {eligible}, and a list holds {n}"


def records(workspace: Workspace, students: Sequence[str]) -> list[dict[str, str]]:
    """Rows for the MLflow model's `predict`."""
    found = _rows_of(workspace, students).records(students)
    return [
        {"student_id": student, "record": json.dumps(record, ensure_ascii=False)}
        for student, record in found.items()
    ]


def _published(workspace: Workspace) -> Run:
    if (published := published_run(workspace)) is None:
        raise BadInput(f"Nothing is published in {workspace.folder}. Run `nextterm run`, or give --workdir.")
    return published


def _rows_of(workspace: Workspace, students: Sequence[str]) -> Snapshot:
    snapshot = Snapshot.load(workspace.store, _published(workspace).need(Extracted).snapshot, students)
    known = set(student_ids(snapshot.tables).to_pylist())
    if strangers := [place for place, student in enumerate(students, 1) if student not in known]:
        which = "That student" if len(students) == 1 else f"Student number {strangers[0]} of those given"
        raise BadInput(
            f"{which} is not in the published run: unknown, opted out or forgotten. IDs must match exactly."
        )
    return snapshot


def _unmet(serving_model: ServingModel, batch: StudentBatch, course: int) -> Iterator[str]:
    """The groups that fail when each is tried as the course's only one."""
    rules, ids = serving_model.term_rules.rules, serving_model.fitted_model.catalogue.items["course"].ids
    assert rules.course_rules
    needs = rules.course_rules.prerequisites
    for group in range(needs.groups[course], needs.groups[course + 1]):
        alone = replace(rules.course_rules, prerequisites=needs.keeping(course, group))
        if replace(rules, course_rules=alone).standing(batch)[0, course] > 0:
            yield " or ".join(
                (ids[needs.required[option]].as_py() if needs.required[option] >= 0 else "a newer course")
                + (f" with a mark of {needs.min_mark[option]:g}% or more" if needs.min_mark[option] else "")
                + (", before or alongside" if needs.concurrent[option] else "")
                for option in range(needs.options[group], needs.options[group + 1])
            )
