"""Refit each winner on all rows, check it, and register it beside the papers' models and the blend."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from datetime import date
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from pipeline.data.snapshot import Snapshot
from pipeline.datasets.dataset import build_dataset
from pipeline.datasets.splits import sample
from pipeline.evaluation.measuring import StoredDataset
from pipeline.migrations.serving import unpack_format_1
from pipeline.models.registry import Recipe
from pipeline.packing import digest, pack
from pipeline.serving.model import BrokenModel, FittedModel, ServingModel, Stamp, TermRules
from pipeline.stages.extract import keep, term_rules_of
from pipeline.stages.night import Champion, Evaluated, Night, Plan, Registered
from pipeline.store import Store, code_version

if TYPE_CHECKING:
    from pipeline.tracking.runs import Tracker

log = logging.getLogger(__name__)

ALIASED = ("when", "fkgcf", "blend")
CHECKED_STUDENTS = 200


def register(night: Night, plan: Plan) -> None:
    evaluated, source = night.need(Evaluated), night.source(plan)
    winners = {
        target: comparison.verdict.winner
        for target, comparison in evaluated.comparisons.items()
        if comparison.verdict
    }
    wanted = {
        target: {
            label: recipe
            for label, recipe in contest.recipes.items()
            if label == winners[target] or (label in ALIASED and recipe.publishable and not plan.backfill)
        }
        for target, contest in plan.contests.items()
    }
    jobs = [
        partial(refit, source, target, recipes, plan.editions[target]) for target, recipes in wanted.items()
    ]
    champions, aliases, vetoes = {}, {}, night.vetoes
    with night.tracker.connected() as tracker:
        for target, failures in zip(wanted, night.pool.map("refit", jobs), strict=True):
            winner, runs, entries = winners[target], evaluated.mlflow_runs[target], {}
            for label, recipe in wanted[target].items():
                fitted_model = trained_name(source, target, recipe)
                # Naming a barred recipe asks for it back. Naming the usual one does not ask for its bad fit.
                asked_back = label == plan.request.model and vetoes.bars(target, recipe)
                if label == winner and fitted_model in vetoes.fitted_model and not asked_back:
                    failures[label] = "the same fit was rolled back"
                if label in failures:
                    log.warning("The %s model for %s is not registered: %s.", label, target, failures[label])
                    continue
                entry = Champion(
                    recipe=recipe,
                    fitted_model=fitted_model,
                    dataset=plan.dataset,
                    term_rules=plan.editions[target],
                    version="",
                    fitted_as_of=plan.request.as_of,
                )
                entries[label] = _registered(night, plan, tracker, runs[label], entry)
            if winner not in entries:
                stand_in = _old_weights(night, plan, target, failures[winner])
                entries[""] = _registered(night, plan, tracker, runs[winner], stand_in)
            champions[target] = entries.get(winner) or entries[""]
            aliases[target] = {label: entry.version for label, entry in entries.items() if label in ALIASED}
    night.leave(Registered(champions=champions, aliases=aliases))


def trained_name(source: StoredDataset, target: str, recipe: Recipe) -> str:
    return f"models/{digest(code_version(), source.key, target, recipe)}"


def serving_model_of(store: Store, fitted_model: str, term_rules: str) -> ServingModel:
    try:
        return ServingModel(store.shared(fitted_model, FittedModel), store.shared(term_rules, TermRules))
    except KeyError:
        return ServingModel(
            unpack_format_1(FittedModel, store.read(fitted_model)),
            unpack_format_1(TermRules, store.read(term_rules)),
        )


def refit(
    source: StoredDataset, target: str, recipes: Mapping[str, Recipe], term_rules: str
) -> dict[str, str]:
    """Store each recipe's fit on the whole dataset. Returns, by label, why any failed its checks."""
    store, training_set, failures = source.context.store, source.training_set(target), {}
    students = sample(
        training_set.students.key, np.ones(len(training_set.students), bool), CHECKED_STUDENTS, "check"
    )
    for label, recipe in recipes.items():
        if store.exists(name := trained_name(source, target, recipe)):
            continue
        try:
            model = recipe.fit(training_set)
            fitted_model = FittedModel.of(
                model,
                model.reason_links(replace(training_set.data, students=training_set.students)),
                training_set.data.catalogue,
            )
            # This scores with the model as read back from its bytes.
            ServingModel(fitted_model, store.shared(term_rules, TermRules)).recommend(
                training_set.data.students[students]
            )
        except (BrokenModel, np.linalg.LinAlgError) as error:
            failures[label] = f"its refit failed: {str(error).rstrip('.')}"
        else:
            store.write(name, pack(fitted_model))
    return failures


def _old_weights(night: Night, plan: Plan, target: str, why: str) -> Champion:
    """The published weights, with tonight's records and rules in the positions of their own catalogue."""
    published = night.published
    registered = published.find(Registered) if published else None
    if not registered or target not in registered.champions:
        raise BrokenModel(f"No {target} model can be published: {why}, and there are no earlier weights.")
    old, tables = registered.champions[target], Snapshot.load(night.store, plan.snapshot).tables
    encoded = build_dataset(
        tables, night.store.shared(old.fitted_model, FittedModel).catalogue, plan.request.as_of, plan.term
    )
    term_rules = keep(night.store, "editions", term_rules_of(night.settings, tables, encoded, target))
    return old.model_copy(
        update={
            "dataset": keep(night.store, "datasets", encoded.dataset),
            "edition": term_rules,
            "stale_because": why,
        }
    )


def _registered(night: Night, plan: Plan, tracker: "Tracker", run: str, entry: Champion) -> Champion:
    from pipeline.tracking import registry
    from pipeline.tracking.bundle import Bundle

    as_of, term_rules = plan.request.as_of, night.store.shared(entry.term_rules, TermRules)
    live = as_of >= date.fromordinal(plan.started_at.toordinal() - 1)
    # The day alone makes no new version: the same weights and rules give the same lists.
    content = digest(
        entry.fitted_model, replace(term_rules, point_in_time=replace(term_rules.point_in_time, as_of=0))
    )

    def bundle() -> Bundle:
        return Bundle(
            serving_model_of(night.store, entry.fitted_model, entry.term_rules),
            Stamp("", night.run_id, as_of),
            live,
        )

    version = registry.register(tracker, run, term_rules.rules.target, content, bundle)
    return entry.model_copy(update={"version": version, "content": content})
