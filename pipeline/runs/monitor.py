"""A night's summary, measured part by part from its tables, its records and those of the night before."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from functools import cached_property

import numpy as np
import pyarrow as pa

from pipeline.academics.catalogue import CALENDARS
from pipeline.academics.students import group_means
from pipeline.data.schema import TARGETS, table_of
from pipeline.data.snapshot import Snapshot
from pipeline.datasets.dataset import Dataset
from pipeline.datasets.splits import sample
from pipeline.evaluation.measuring import STEPS, SplitMetrics, split_metrics_name
from pipeline.evaluation.similar import course_vectors
from pipeline.ids import positions
from pipeline.monitoring import drift, group_audit, lists, outcomes
from pipeline.monitoring.course_map import CourseMap, course_map
from pipeline.monitoring.lists import Lists
from pipeline.monitoring.summary import AWAITED_TERMS, KEPT_OUTCOMES, Offline, Promise, Summary, TermOutcome
from pipeline.outputs.recommendations import table_name
from pipeline.outputs.results import Results
from pipeline.packing import pack, unpack
from pipeline.ranking.metrics import NDCG
from pipeline.runs.events import Evaluated, Extracted, Prepared, Registered, Reviewed, RunStarted
from pipeline.runs.run import Run
from pipeline.runs.workspace import Workspace
from pipeline.serving.model import TermRules

log = logging.getLogger(__name__)


def last_summary(workspace: Workspace, by: date = date.max) -> Summary | None:
    """That of the current run or, if its review failed, of one before it. A backfill follows no night."""
    for run_id in reversed(workspace.history()):
        reviewed = Run(workspace, run_id).find(Reviewed)
        if reviewed and reviewed.summary:
            return reviewed.summary if reviewed.summary.as_of <= by else None
    return None


@dataclass(frozen=True)
class Monitor:
    run: Run
    results: Results
    before: Summary | None

    @cached_property
    def prepared(self) -> Prepared:
        return self.run.need(Prepared)

    @cached_property
    def extracted(self) -> Extracted:
        return self.run.need(Extracted)

    @property
    def parts(self) -> dict[str, Callable[[], None]]:
        """Each fills in some of the summary, and none needs another."""
        return {
            "freshness": self._freshness,
            "the lists' health": self._health,
            "churn": self._changes,
            "drift": self._drift,
            "seat demand": self._demand,
            "outcomes": self._outcomes,
            "the group audit": self._audit,
        }

    @cached_property
    def summary(self) -> Summary:
        before = self.before
        offline = {}
        for target, comparison in self._evaluated.results.items():
            verdict = comparison.verdict
            assert verdict
            winner = comparison.results[verdict.winner]
            estimate = winner.metrics[verdict.metric]
            offline[target] = Offline(model=winner.model, metric=verdict.metric, estimate=estimate)
        return Summary(
            run_id=self.run.run_id,
            as_of=self.results.as_of,
            term=self.results.term,
            snapshot=self.extracted.snapshot,
            top_n=self.results.manifest.top_n,
            tuning_key=self.prepared.tuning_key.name,
            models={target: served.model for target, served in self.results.manifest.targets.items()},
            rows=self.extracted.rows,
            offline=offline,
            promises=before.promises if before else [],
            outcomes=before.outcomes if before else [],
        )

    def course_map(self) -> CourseMap | None:
        if "course" not in self.prepared.comparisons:
            return None
        vectors = course_vectors(self.results.dataset, self.prepared.comparisons["course"])
        return course_map(
            self.run.workspace.store, vectors, self._data.catalogue.items["course"], self.results.snapshot
        )

    @cached_property
    def _evaluated(self) -> Evaluated:
        return self.run.need(Evaluated)

    @cached_property
    def _data(self) -> Dataset:
        return self.results.dataset.data

    @cached_property
    def _ids(self) -> pa.Array:
        return self._data.students.ids

    @cached_property
    def _lists(self) -> dict[str, Lists]:
        return {
            target: self._lists_of(self.results.tables[table_name(target)], target, self.results.students)
            for target in self.results.manifest.targets
        }

    def _lists_of(self, table: pa.Table, target: str, students: pa.Array, n: int | None = None) -> Lists:
        ids = self._data.catalogue.items[target].ids
        return Lists.of(table, TARGETS[target].column, students, ids, n or self.results.manifest.top_n)

    def _published(self, run_id: str, target: str, students: pa.Array) -> Lists | None:
        run = self.run.workspace.publisher.manifest(run_id)
        if run is None or target not in run.targets:
            return None
        columns = ["student_id", TARGETS[target].column, "rank", "reason_code"]
        table = self.run.workspace.publisher.read(run_id, table_name(target), columns=columns)
        return self._lists_of(table, target, students, run.top_n)

    def _freshness(self) -> None:
        extracted = self.extracted
        before = self.before
        if extracted.exported_at:
            # A night that is run for a past day does not find that day's export late.
            then = min(self.run.need(RunStarted).at, datetime.combine(self.results.as_of, time.max, UTC))
            self.summary.export_hours = max(0, (then - extracted.exported_at) / timedelta(hours=1))
        if before and before.snapshot == extracted.snapshot:
            self.summary.unchanged_nights = before.unchanged_nights + (before.as_of < self.results.as_of)

    def _health(self) -> None:
        for target, tonight in self._lists.items():
            closed = self.run.workspace.store.shared(self.prepared.term_rules[target], TermRules).rules.closed
            if found := lists.health(tonight, closed <= 0):
                self.summary.lists[target] = found

    def _changes(self) -> None:
        if not (last := self.before and self.run.workspace.publisher.manifest(self.before.run_id)):
            return
        # The same versions give the same students the same lists, which need not be read again.
        same = (last.snapshot, last.targets) == (
            self.results.manifest.snapshot,
            self.results.manifest.targets,
        )
        for target, tonight in self._lists.items():
            earlier = tonight if same else self._published(last.run_id, target, self.results.students)
            if earlier and (found := lists.change(tonight, earlier)):
                self.summary.changes[target] = found

    def _drift(self) -> None:
        store, mixes = (
            self.run.workspace.store,
            {t: drift.Mix.of(self._data, t) for t in self.results.manifest.targets},
        )
        store.write(f"runs/{self.run.run_id}/mix.safetensors", pack(mixes))
        if self.before and store.exists(name := f"runs/{self.before.run_id}/mix.safetensors"):
            for target, earlier in unpack(dict[str, drift.Mix], store.read(name)).items():
                if target in mixes and (found := drift.drift(mixes[target], earlier, self._data, target)):
                    self.summary.drift[target] = found

    def _demand(self) -> None:
        if (comparison := self._evaluated.results.get("course")) and (verdict := comparison.verdict):
            precision = comparison.results[verdict.winner].metrics[
                verdict.metric.replace("ndcg", "precision")
            ]
            courses, offerings = (
                self._data.catalogue.items["course"],
                table_of(self.results.snapshot, "offerings"),
            )
            self.summary.demand = lists.demand(
                self._lists["course"], courses, offerings, self.results.term, precision.mean
            )

    def _outcomes(self) -> None:
        summary, before = self.summary, self.before
        self._promise()
        begun = [promise for promise in summary.promises if promise.start <= summary.as_of]
        known = {(outcome.term, outcome.target): outcome for outcome in summary.outcomes}
        changed = not before or (before.snapshot, before.term) != (summary.snapshot, summary.term)
        for promise in begun:
            for target in promise.offline.keys() & summary.offline.keys():
                # The running term is scored afresh while students add and drop.
                wanted = (promise.term, target) not in known or (changed and promise is begun[-1])
                if wanted and (outcome := self._outcome(promise, target)):
                    known[promise.term, target] = outcome
        summary.outcomes = sorted(known.values(), key=lambda each: (each.as_of, each.target))[-KEPT_OUTCOMES:]

    def _promise(self) -> None:
        """Tonight's lists replace earlier ones for the same term, until it begins."""
        summary, items = self.summary, self._data.catalogue.items
        if not summary.term or (day := self._data.calendar.start_of(summary.term)) is None:
            return
        if summary.as_of < (start := date(1970, 1, 1) + timedelta(day)):
            promise = Promise(
                term=summary.term,
                start=start,
                run_id=summary.run_id,
                as_of=summary.as_of,
                k=min(self.run.settings.evaluation.k, summary.top_n),
                offline={t: each for t, each in summary.offline.items() if items[t].clock in CALENDARS},
            )
            others = [earlier for earlier in summary.promises if earlier.term != promise.term]
            summary.promises = sorted([*others, promise], key=lambda each: each.start)[-AWAITED_TERMS:]

    def _outcome(self, promise: Promise, target: str) -> TermOutcome | None:
        run, data = self.run, self._data
        if (chosen := outcomes.chosen_in(data, target, promise.term)) is None or not len(chosen.item):
            return None
        some = sample(data.students.key, chosen.lengths > 0, run.settings.evaluation.students, "outcomes")
        students, then = self._ids.take(some), Run(run.workspace, promise.run_id).find(Extracted)
        if not (then and (published := self._published(promise.run_id, target, students))):
            log.info("Term %s gets no outcome: run %s is no longer kept.", promise.term, promise.run_id)
            return None
        tables = Snapshot.load(run.workspace.store, then.snapshot, students.to_pylist()).tables
        ids = data.catalogue.items[target].ids
        chosen = outcomes.without_booked(chosen[some], students, ids, tables, target, promise.term)
        if not (scored := outcomes.score(published.items[:, : promise.k], chosen, run.settings.seed)):
            return None
        about = promise.model_dump(include={"term", "run_id", "as_of", "k"})
        return TermOutcome(
            **about, target=target, students=scored[0], metrics=scored[1], offline=promise.offline[target]
        )

    def _audit(self) -> None:
        if not (groupings := list(group_audit.groupings(self.results.snapshot, self.results.students))):
            return
        owed = positions(self.results.students, self._ids)
        for target, tonight in self._lists.items():
            items, own = self._data.catalogue.items[target], self._data.students.choices(target)[owed]
            exposure = group_audit.Exposure.of(target, items, tonight, own, self._quality(target)[owed])
            self.summary.audits += [exposure.by(grouping) for grouping in groupings]

    def _quality(self, target: str) -> np.ndarray:
        """Each student's NDCG under the champion's recipe, from the judgements that evaluate left. Where
        those are gone there is none, since a review must not train."""
        source, config = self.results.dataset, self.run.settings.evaluation
        recipe, store = self.run.need(Registered).champions[target].recipe, self.run.workspace.store
        if target not in self.prepared.comparisons:
            return np.full(len(self._ids), np.nan)
        steps = STEPS[self.prepared.comparisons[target].protocols[-1]]
        names = [split_metrics_name(source, target, step, recipe, config) for step in steps]
        if not all(map(store.holds, names)):
            return np.full(len(self._ids), np.nan)
        judged = [unpack(SplitMetrics, store.read(name)) for name in names]
        students = np.concatenate([each.students for each in judged])
        values = np.concatenate([each.slices["all"][NDCG] for each in judged])
        return group_means(students, values, len(self._ids), np.nan)
