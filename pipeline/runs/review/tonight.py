"""The parts of a summary that describe tonight. Each function fills in its own, and needs no other."""

import logging
from datetime import UTC, datetime, time, timedelta

import numpy as np

from pipeline.academics.history import group_means
from pipeline.errors import Damaged
from pipeline.evaluation.measuring import STEPS, SplitMetrics, split_metrics_name
from pipeline.evaluation.similar import course_vectors
from pipeline.ids import positions
from pipeline.monitoring import capacity, drift, group_audit, lists
from pipeline.monitoring.course_map import course_map
from pipeline.monitoring.summary import Downgrade, Summary
from pipeline.packing import pack
from pipeline.ranking.metrics import NDCG
from pipeline.runs.events import Evaluated, Extracted, Registered, RunStarted
from pipeline.runs.review.evidence import Evidence

log = logging.getLogger(__name__)


def freshness(evidence: Evidence, summary: Summary) -> None:
    exported_at = evidence.run.need(Extracted).exported_at
    if exported_at:
        # A night that is run for a past day does not find that day's export late.
        end_of_day = datetime.combine(evidence.as_of, time.max, UTC)
        read_at = min(evidence.run.need(RunStarted).at, end_of_day)
        summary.export_hours = max(0, (read_at - exported_at) / timedelta(hours=1))
    before = evidence.before
    if before and before.snapshot == summary.snapshot:
        summary.unchanged_nights = before.unchanged_nights + (before.as_of < evidence.as_of)


def downgrades(evidence: Evidence, summary: Summary) -> None:
    request = evidence.run.request
    if request.accept_shrink:
        return
    for target, comparison in evidence.run.need(Evaluated).results.items():
        verdict = comparison.verdict
        assert verdict
        earlier = evidence.before.downgrades.get(target) if evidence.before else None
        # Once the models compete freely again, the better one is back.
        if earlier and earlier.model == summary.models[target] and (verdict.named or request.refresh):
            summary.downgrades[target] = earlier
        elif (
            verdict.promoted
            and verdict.incumbent
            and verdict.gain
            and (verdict.gain.high or 0) < 0
            and not request.refresh
        ):
            replaced = comparison.results[verdict.incumbent]
            loss = -verdict.gain.mean / replaced.metrics[verdict.metric].mean
            summary.downgrades[target] = Downgrade(
                model=summary.models[target], replaced=replaced.model, loss=loss
            )


def health(evidence: Evidence, summary: Summary) -> None:
    for target, tonight in evidence.lists.items():
        model = evidence.results.blocks[target][0].model.load()
        # After a refresh, the champion's catalogue may lack tonight's newest items.
        open_ids = model.catalogue.items[target].ids.filter(model.term_rules.rules.closed <= 0)
        found = lists.health(tonight, positions(evidence.data.catalogue.items[target].ids, open_ids) >= 0)
        if found:
            summary.lists[target] = found


def changes(evidence: Evidence, summary: Summary) -> None:
    if evidence.reference is None:
        return
    for target, tonight in evidence.lists.items():
        try:
            earlier = evidence.published_lists(evidence.reference.run_id, target, evidence.students[target])
        except Damaged as damage:
            log.warning("%s Tonight's lists are not compared with it.", damage)
            continue
        found = lists.change(tonight, earlier) if earlier else None
        if found:
            summary.changes[target] = found


def drifts(evidence: Evidence, summary: Summary) -> None:
    store = evidence.run.workspace.store
    mixes = {target: drift.Mix.of(evidence.data, target) for target in evidence.targets}
    store.write(f"runs/{summary.run_id}/mix.safetensors", pack(mixes))
    if evidence.reference is None:
        return
    try:
        earlier = store.load(f"runs/{evidence.reference.run_id}/mix.safetensors", dict[str, drift.Mix])
    except Damaged as damage:
        log.warning("%s Drift is not measured tonight.", damage)
        return
    for target in mixes.keys() & earlier.keys():
        found = drift.drift(mixes[target], earlier[target], evidence.data, target)
        if found:
            summary.drift[target] = found


def seats_and_degrees(evidence: Evidence, summary: Summary) -> None:
    summary.demand = capacity.demand(evidence.courses)
    if "degree_status" in evidence.results.tables:
        summary.degrees = capacity.degree_progress(evidence.results.tables["degree_status"])


def audits(evidence: Evidence, summary: Summary) -> None:
    data = evidence.data
    for target, tonight in evidence.lists.items():
        groupings = list(group_audit.groupings(evidence.results.snapshot, evidence.students[target]))
        if not groupings:
            continue
        students = positions(evidence.students[target], data.students.ids)
        own_choices = data.students.choices(target)[students]
        quality = _quality(evidence, target)[students]
        exposure = group_audit.Exposure.of(
            target, data.catalogue.items[target], tonight, own_choices, quality
        )
        summary.audits += [exposure.by(grouping) for grouping in groupings]


def map_of_courses(evidence: Evidence, summary: Summary) -> None:
    results = evidence.results
    if "course" in results.comparisons:
        vectors = course_vectors(results.dataset, results.comparisons["course"])
        courses = evidence.data.catalogue.items["course"]
        summary.course_map = course_map(evidence.run.workspace.store, vectors, courses, results.snapshot)
    elif evidence.before:
        summary.course_map = evidence.before.course_map


def _quality(evidence: Evidence, target: str) -> np.ndarray:
    """Each student's NDCG under the champion, if evaluate left it. A review must not train."""
    run = evidence.run
    store = run.workspace.store
    everyone = len(evidence.data.students)
    comparison = evidence.results.comparisons.get(target)
    if comparison is None:
        return np.full(everyone, np.nan)
    recipe = run.need(Registered).champions[target].recipe
    names = [
        split_metrics_name(evidence.results.dataset, target, split, recipe, run.settings.evaluation)
        for split in STEPS[comparison.protocols[-1]]
    ]
    if not all(map(store.holds, names)):
        return np.full(everyone, np.nan)
    splits = [store.load(name, SplitMetrics) for name in names]
    students = np.concatenate([split.students for split in splits])
    values = np.concatenate([split.slices["all"][NDCG] for split in splits])
    return group_means(students, values, everyone, np.nan)
