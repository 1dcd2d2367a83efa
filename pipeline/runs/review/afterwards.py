"""The parts of a summary that score earlier lists and forecasts against what students then did."""

import logging
from datetime import timedelta

from pipeline.academics.calendar import EPOCH
from pipeline.academics.catalogue import CALENDARS
from pipeline.datasets.splits import sample
from pipeline.errors import BadInput, Damaged
from pipeline.monitoring import outcomes
from pipeline.monitoring.summary import AWAITED_TERMS, KEPT_OUTCOMES, AwaitedTerm, Summary, TermOutcome
from pipeline.planning.demand.scoring import score_forecast
from pipeline.runs.review.evidence import Evidence
from pipeline.runs.run import Run

log = logging.getLogger(__name__)


def await_term(evidence: Evidence, summary: Summary) -> None:
    """Tonight's lists replace earlier ones for the same term, until it begins."""
    first_day = evidence.data.calendar.start_of(summary.term) if summary.term else None
    if summary.term is None or first_day is None or EPOCH + timedelta(first_day) <= summary.as_of:
        return
    items = evidence.data.catalogue.items
    tonight = AwaitedTerm(
        term=summary.term,
        start=EPOCH + timedelta(first_day),
        run_id=summary.run_id,
        as_of=summary.as_of,
        k=min(evidence.run.settings.evaluation.k, summary.top_n),
        offline={
            target: each for target, each in summary.offline.items() if items[target].clock in CALENDARS
        },
    )
    others = [earlier for earlier in summary.awaited if earlier.term != tonight.term]
    summary.awaited = sorted([*others, tonight], key=lambda each: each.start)[-AWAITED_TERMS:]


def score_lists(evidence: Evidence, summary: Summary) -> None:
    known = {(outcome.term, outcome.target): outcome for outcome in summary.outcomes}
    for awaited in _begun(summary):
        for target in awaited.offline.keys() & summary.offline.keys():
            if (awaited.term, target) in known and not _is_due_again(evidence, summary, awaited):
                continue
            try:
                outcome = _outcome(evidence, awaited, target)
            except (Damaged, BadInput) as error:
                log.info("Term %s is not scored: %s", awaited.term, error)
                continue
            if outcome:
                known[awaited.term, target] = outcome
    summary.outcomes = sorted(known.values(), key=lambda each: (each.as_of, each.target))[-KEPT_OUTCOMES:]


def score_forecasts(evidence: Evidence, summary: Summary) -> None:
    publisher = evidence.run.workspace.publisher
    known = {forecast.term: forecast for forecast in summary.forecasts}
    for awaited in _begun(summary):
        manifest = publisher.manifest(awaited.run_id)
        if manifest is None or "course_demand" not in manifest.rows or "course" not in evidence.targets:
            continue
        if awaited.term in known and not _is_due_again(evidence, summary, awaited):
            continue
        try:
            forecast = publisher.read(awaited.run_id, "course_demand")
        except Damaged as damage:
            log.info("The forecast for term %s is not scored: %s", awaited.term, damage)
            continue
        point_in_time = evidence.term_rules("course").point_in_time
        score = score_forecast(forecast, evidence.results.snapshot, evidence.data.catalogue, point_in_time)
        if score:
            known[awaited.term] = score
    summary.forecasts = list(known.values())[-KEPT_OUTCOMES:]


def _begun(summary: Summary) -> list[AwaitedTerm]:
    return [awaited for awaited in summary.awaited if awaited.start <= summary.as_of]


def _is_due_again(evidence: Evidence, summary: Summary, awaited: AwaitedTerm) -> bool:
    """The running term is scored afresh while students add and drop."""
    before = evidence.before
    has_changed = before is None or (before.snapshot, before.term) != (summary.snapshot, summary.term)
    return has_changed and awaited is _begun(summary)[-1]


def _outcome(evidence: Evidence, awaited: AwaitedTerm, target: str) -> TermOutcome | None:
    data = evidence.data
    settings = evidence.run.settings
    chosen = outcomes.chosen_in(data, target, awaited.term)
    if chosen is None or not len(chosen.item):
        return None
    some = sample(data.students.key, chosen.lengths > 0, settings.evaluation.students, "outcomes")
    students = data.students.ids.take(some)
    published = evidence.published_lists(awaited.run_id, target, students)
    if published is None:
        log.info("Term %s is not scored: run %s is no longer kept.", awaited.term, awaited.run_id)
        return None
    then = Run(evidence.run.workspace, awaited.run_id).snapshot(students.to_pylist()).tables
    items = data.catalogue.items[target].ids
    chosen = outcomes.without_booked(chosen[some], students, items, then, target, awaited.term)
    scored = outcomes.score(published.items[:, : awaited.k], chosen, settings.seed)
    if scored is None:
        return None
    count, metrics = scored
    about = awaited.model_dump(include={"term", "run_id", "as_of", "k"})
    return TermOutcome(
        **about, target=target, students=count, metrics=metrics, offline=awaited.offline[target]
    )
