"""The stages between extract and register: embeddings, similarities and the comparison."""

import logging
from collections.abc import Sequence
from datetime import UTC, datetime

from pipeline.errors import BadInput, suggest
from pipeline.evaluation import preparation
from pipeline.evaluation.comparison import Comparison, compare
from pipeline.evaluation.gate import decide
from pipeline.evaluation.preparation import Embedding
from pipeline.evaluation.results import ComparisonResult
from pipeline.models.registry import MODELS
from pipeline.stages.extract import plan_for, take_in
from pipeline.stages.night import Evaluated, Night, Plan, Request
from pipeline.stages.planning import check_name

log = logging.getLogger(__name__)


def walks(night: Night, plan: Plan, metapath: str | None = None) -> None:
    preparation.walk(night.source(plan), _embeddings(plan, metapath), night.pool)


def embedding(night: Night, plan: Plan, metapath: str | None = None) -> None:
    preparation.embed(night.source(plan), _embeddings(plan, metapath), night.pool)


def transe(night: Night, plan: Plan) -> None:
    preparation.embed_graphs(night.source(plan), _left(night, plan), night.pool)


def similarity(night: Night, plan: Plan) -> None:
    preparation.fuse_similarities(night.source(plan), _left(night, plan), night.pool)


def evaluate(night: Night, plan: Plan) -> None:
    """Compare each target's recipes, and put them through the promotion gate."""
    comparisons, vetoes = {}, night.vetoes
    for target, outcome in compare(
        night.source(plan), plan.contests, night.settings.evaluation, night.pool
    ).items():
        recipes, results = outcome.contest.recipes, outcome.results()
        barred = [label for label, recipe in recipes.items() if vetoes.bars(target, recipe)]
        pinned = plan.request.model if plan.request.model in recipes else None
        verdict = decide(outcome, results, plan.incumbents.get(target), pinned, barred)
        if barred := [label for label in barred if label != verdict.winner]:
            note = f" A rollback bars {', '.join(barred)}."
            verdict = verdict.model_copy(update={"reason": verdict.reason + note})
        log.info("%s: %s", target, verdict.reason)
        comparisons[target] = ComparisonResult(results=results, verdict=verdict)
    assert plan.mlflow_run_id
    with night.tracker.connected() as tracker:
        runs = {
            target: tracker.log_comparison(plan.mlflow_run_id, target, comparison)
            for target, comparison in comparisons.items()
        }
    night.leave(Evaluated(comparisons=comparisons, mlflow_runs=runs))


def compare_only(
    night: Night, request: Request, models: Sequence[str], protocol: str | None
) -> dict[str, ComparisonResult]:
    """Compare models outside a night: nothing is logged, registered or published."""
    for model in models:
        check_name(model)
    plan = plan_for(night, request, take_in(night, request), datetime.now(UTC), models or list(MODELS))
    contests = {
        target: contest.model_copy(update={"protocols": [protocol]}) if protocol else contest
        for target, contest in plan.contests.items()
        if protocol in (None, *contest.protocols)
    }
    if not contests:
        raise BadInput(
            "That needs rows with an order in time: give term_id with terms, a date column, or sequence."
        )
    outcomes = compare(night.source(plan), contests, night.settings.evaluation, night.pool)
    return {target: ComparisonResult(results=outcome.results()) for target, outcome in outcomes.items()}


def _embeddings(plan: Plan, metapath: str | None) -> list[Embedding]:
    if metapath and metapath not in (known := _declared(plan)):
        raise BadInput(f'This run has no metapath "{metapath}". {suggest(metapath, known)}')
    return [job for job in plan.embeddings if metapath in (None, job.metapath)]


def _declared(plan: Plan) -> set[str]:
    """Also those with nothing left to compute, which Airflow may know from an earlier try of extract."""
    return {
        name
        for target, contest in plan.contests.items()
        for recipe in contest.recipes.values()
        if "when" in recipe.settings
        for name in recipe.settings["when"]["metapaths"][target]
    }


def _left(night: Night, plan: Plan) -> dict[str, Comparison]:
    return preparation.unmeasured(night.source(plan), plan.contests, night.settings.evaluation)
