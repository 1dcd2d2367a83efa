"""Fit each winner on all rows and check it, beside the papers' models and the blend."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from pipeline.datasets.splits import sample
from pipeline.errors import Damaged
from pipeline.evaluation.measuring import StoredDataset
from pipeline.models.registry import ALIASED, Recipe
from pipeline.packing import digest, pack
from pipeline.runs.champions import carried_over, encoder_of, published_champions
from pipeline.runs.events import Evaluated, Extracted, Fit, Fitted, Prepared
from pipeline.runs.run import Run
from pipeline.serving.model import ServingModel
from pipeline.serving.parts import FittedModel, TermRules
from pipeline.serving.scoring import BrokenModel
from pipeline.store import code_version

log = logging.getLogger(__name__)

CHECKED_STUDENTS = 200


def fit(run: Run) -> None:
    prepared = run.need(Prepared)
    winners = {
        target: result.verdict.winner
        for target, result in run.need(Evaluated).results.items()
        if result.verdict
    }
    wanted = {target: _wanted_fits(run, target, winner) for target, winner in winners.items()}
    jobs = [partial(_fit_all, run.dataset(), target, fits) for target, fits in wanted.items()]
    all_failures = run.workspace.pool.map("fit", jobs)

    champions = {}
    aliased = {}
    for (target, fits), failures in zip(wanted.items(), all_failures, strict=True):
        winner = winners[target]
        if _was_rolled_back(run, target, winner, fits[winner]):
            failures[winner] = "the same fit was rolled back"
        for label, cause in failures.items():
            log.warning("The %s model for %s is not registered: %s.", label, target, cause)
        champions[target] = fits[winner]
        if winner in failures:
            champions[target] = _old_weights(run, target, fits[winner], failures[winner])
        aliased[target] = {label: fits[label] for label in ALIASED if label in fits and label not in failures}
    run.record(Fitted(champions=champions, aliased={} if prepared.backfill else aliased))


def _wanted_fits(run: Run, target: str, winner: str) -> dict[str, Fit]:
    prepared = run.need(Prepared)
    dataset = run.dataset()
    fits = {}
    for label, recipe in prepared.comparisons[target].recipes.items():
        gets_an_alias = label in ALIASED and recipe.publishable and not prepared.backfill
        if label == winner or gets_an_alias:
            fits[label] = Fit(
                fitted_model=_model_name(dataset, target, recipe),
                dataset=prepared.dataset,
                term_rules=prepared.term_rules[target],
                recipe=recipe,
                fitted_as_of=run.request.as_of,
                fitted_on=[run.need(Extracted).snapshot, prepared.dataset],
                mlflow_run_id=run.need(Evaluated).mlflow_runs[target][label],
            )
    return fits


def _model_name(dataset: StoredDataset, target: str, recipe: Recipe) -> str:
    return f"models/{digest(code_version(), dataset.key, target, recipe)}"


def _fit_all(dataset: StoredDataset, target: str, fits: Mapping[str, Fit]) -> dict[str, str]:
    """One job, so that the blend shares its members' fits. Returns, by label, why any failed its checks."""
    store = dataset.context.store
    training_set = dataset.training_set(target)
    students = training_set.data.students
    some = students[sample(students.key, np.ones(len(students), bool), CHECKED_STUDENTS, "check")]
    failures = {}
    for label, wanted in fits.items():
        if store.holds(wanted.fitted_model):
            continue
        try:
            model = wanted.recipe.fit(training_set)
            fitted_model = FittedModel.from_fit(
                model, replace(training_set.data, students=training_set.students)
            )
            # This scores with the model as read back from its bytes.
            ServingModel(fitted_model, store.shared(wanted.term_rules, TermRules)).candidates(some)
        except (BrokenModel, np.linalg.LinAlgError) as error:
            failures[label] = f"its refit failed: {str(error).rstrip('.')}"
        else:
            store.write(wanted.fitted_model, pack(fitted_model))
    return failures


def _was_rolled_back(run: Run, target: str, label: str, wanted: Fit) -> bool:
    vetoes = run.workspace.vetoes
    # Naming a barred recipe asks for it back. Naming the usual one does not ask for its bad fit.
    is_asked_back = label == run.request.named_models.get(target) and vetoes.bars(target, wanted.recipe)
    return vetoes.bars_fit(target, wanted) and not is_asked_back


def _old_weights(run: Run, target: str, failed: Fit, cause: str) -> Fit:
    champion = published_champions(run.workspace).get(target)
    if champion is None:
        raise BrokenModel(f"No {target} model can be published: {cause}, and there are no earlier weights.")
    try:
        old = carried_over(run, encoder_of(run), {target: champion})[target]
    except Damaged as damage:
        raise Damaged(
            f"No {target} model can be published: {cause}, and of the earlier weights, {damage} "
            "Mend the source, or name another model with --model."
        ) from None
    return old.model_copy(update={"stale_because": cause, "mlflow_run_id": failed.mlflow_run_id})
