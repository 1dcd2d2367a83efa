"""Compare each target's recipes, and put them through the promotion gate."""

import logging

from pipeline.evaluation.comparison import Outcome, compare
from pipeline.evaluation.gate import decide
from pipeline.evaluation.results import ComparisonResult
from pipeline.runs.events import Evaluated, Extracted, Prepared
from pipeline.runs.run import Run

log = logging.getLogger(__name__)


def evaluate(run: Run) -> None:
    comparisons = run.need(Prepared).comparisons
    outcomes = compare(run.dataset(), comparisons, run.settings.evaluation, run.workspace.pool)
    results = {target: _with_verdict(run, target, outcome) for target, outcome in outcomes.items()}
    night = run.need(Extracted).mlflow_run_id
    with run.workspace.tracker.connected() as tracker:
        mlflow_runs = {
            target: tracker.log_comparison(night, target, result) for target, result in results.items()
        }
    run.record(Evaluated(results=results, mlflow_runs=mlflow_runs))


def _with_verdict(run: Run, target: str, outcome: Outcome) -> ComparisonResult:
    prepared = run.need(Prepared)
    recipes = prepared.comparisons[target].recipes
    vetoes = run.workspace.vetoes
    barred = [label for label, recipe in recipes.items() if vetoes.bars(target, recipe)]
    named = run.request.named_models.get(target)
    if named not in recipes:
        named = None
    incumbent = prepared.incumbents.get(target)
    results = outcome.results()
    verdict = decide(outcome, results, incumbent, named, barred).model_copy(update={"named": named})
    if incumbent and verdict.promoted and verdict.gain is None:
        verdict = verdict.model_copy(update={"gain": outcome.lead(verdict.winner, incumbent)})
    still_barred = [label for label in barred if label != verdict.winner]
    if still_barred:
        note = f" A rollback bars {', '.join(still_barred)}."
        verdict = verdict.model_copy(update={"reason": verdict.reason + note})
    log.info("%s: %s", target, verdict.reason)
    return ComparisonResult(results=results, verdict=verdict)
