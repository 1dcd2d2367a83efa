"""What a review reads: tonight's results, and the summaries of two earlier nights."""

from dataclasses import dataclass
from datetime import date
from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc

from pipeline.data.schema import TARGETS
from pipeline.datasets.dataset import Dataset
from pipeline.monitoring import capacity
from pipeline.monitoring.lists import Lists
from pipeline.monitoring.summary import Summary
from pipeline.outputs.recommendations import table_name
from pipeline.outputs.results import Results
from pipeline.runs.events import Prepared, Reviewed
from pipeline.runs.run import Run
from pipeline.runs.workspace import Workspace
from pipeline.serving.parts import TermRules


def summary_of(workspace: Workspace, run_id: str) -> Summary | None:
    reviewed = Run(workspace, run_id).find(Reviewed)
    return reviewed.summary if reviewed else None


def last_summary(workspace: Workspace) -> Summary | None:
    """That of the current run or, if its review failed, of one before it."""
    summaries = (summary_of(workspace, run_id) for run_id in reversed(workspace.history()))
    return next(filter(None, summaries), None)


@dataclass(frozen=True)
class Evidence:
    run: Run
    results: Results

    @cached_property
    def before(self) -> Summary | None:
        """The last night's summary, which hands on the trends. A backfill follows no night."""
        return None if self.prepared.backfill else last_summary(self.run.workspace)

    @cached_property
    def reference(self) -> Summary | None:
        """The night that tonight is compared with: the last that had no fault of the kind that this shows."""
        if self.before is None or self.run.request.accept_shrink:
            return None
        return summary_of(self.run.workspace, self.before.reference_run or self.before.run_id) or self.before

    @cached_property
    def prepared(self) -> Prepared:
        return self.run.need(Prepared)

    @property
    def as_of(self) -> date:
        return self.results.as_of

    @property
    def data(self) -> Dataset:
        return self.results.dataset.data

    @property
    def targets(self) -> list[str]:
        return list(self.results.manifest.targets)

    def term_rules(self, target: str) -> TermRules:
        return self.run.workspace.store.shared(self.prepared.term_rules[target], TermRules)

    @cached_property
    def students(self) -> dict[str, pa.Array]:
        """By target, those who are meant to have a list, which leaves out a holdout arm."""
        short = self.results.tables["short_lists"]
        excused = short.filter(pc.field("reason_code") != "nothing_eligible")
        students = {}
        for target in self.targets:
            theirs = excused.filter(pc.field("target") == target)["student_id"].combine_chunks()
            students[target] = self.results.students.filter(
                pc.invert(pc.is_in(self.results.students, theirs))
            )
        return students

    @cached_property
    def lists(self) -> dict[str, Lists]:
        """By target, tonight's lists of those students."""
        top_n = self.results.manifest.top_n
        return {
            target: self._lists_in(self.results.tables[table_name(target)], target, students, top_n)
            for target, students in self.students.items()
        }

    @cached_property
    def courses(self) -> list[capacity.CourseDemand]:
        table = self.results.tables.get("course_demand")
        return [] if table is None else capacity.by_course(table, self.data.catalogue.items["course"])

    def published_lists(self, run_id: str, target: str, students: pa.Array) -> Lists | None:
        """None if that run is no longer kept, or had no such lists."""
        publisher = self.run.workspace.publisher
        manifest = publisher.manifest(run_id)
        if manifest is None or target not in manifest.targets:
            return None
        columns = ["student_id", TARGETS[target].column, "rank", "reason_code"]
        table = publisher.read(run_id, table_name(target), columns=columns)
        return self._lists_in(table, target, students, manifest.top_n)

    def _lists_in(self, table: pa.Table, target: str, students: pa.Array, top_n: int) -> Lists:
        return Lists.of(table, TARGETS[target].column, students, self.data.catalogue.items[target].ids, top_n)
