"""Refit each winner on all rows, check it, and register it beside the papers' models and the blend."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from datetime import date
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from pipeline.evaluation.judging import Source
from pipeline.models.adviser import Adviser, BrokenModel, Edition, Stamp, Trained
from pipeline.models.registry import Recipe
from pipeline.packing import digest, pack
from pipeline.snapshot.dataset import build_dataset
from pipeline.snapshot.snapshot import Snapshot
from pipeline.snapshot.splits import sample
from pipeline.stages.extract import edition_of, keep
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
                trained = trained_name(source, target, recipe)
                # Naming a barred recipe asks for it back. Naming the usual one does not ask for its bad fit.
                asked_back = label == plan.request.model and vetoes.bars(target, recipe)
                if label == winner and trained in vetoes.trained and not asked_back:
                    failures[label] = "the same fit was rolled back"
                if label in failures:
                    log.warning("The %s model for %s is not registered: %s.", label, target, failures[label])
                    continue
                entry = Champion(
                    recipe=recipe,
                    trained=trained,
                    dataset=plan.dataset,
                    edition=plan.editions[target],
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


def trained_name(source: Source, target: str, recipe: Recipe) -> str:
    return f"models/{digest(code_version(), source.key, target, recipe)}"


def adviser_of(store: Store, trained: str, edition: str) -> Adviser:
    return Adviser(store.shared(trained, Trained), store.shared(edition, Edition))


def refit(source: Source, target: str, recipes: Mapping[str, Recipe], edition: str) -> dict[str, str]:
    """Store each recipe's fit on the whole dataset. Returns, by label, why any failed its checks."""
    store, task, failures = source.workshop.store, source.task(target), {}
    students = sample(task.cohort.key, np.ones(len(task.cohort), bool), CHECKED_STUDENTS, "check")
    for label, recipe in recipes.items():
        if store.exists(name := trained_name(source, target, recipe)):
            continue
        try:
            model = recipe.fit(task)
            trained = Trained.of(
                model, model.grounds(replace(task.data, cohort=task.cohort)), task.data.catalogue
            )
            # This scores with the model as read back from its bytes.
            Adviser(trained, store.shared(edition, Edition)).advise(task.data.cohort[students])
        except (BrokenModel, np.linalg.LinAlgError) as error:
            failures[label] = f"its refit failed: {str(error).rstrip('.')}"
        else:
            store.write(name, pack(trained))
    return failures


def _old_weights(night: Night, plan: Plan, target: str, why: str) -> Champion:
    """The published weights, with tonight's records and rules in the positions of their own catalogue."""
    published = night.published
    registered = published.find(Registered) if published else None
    if not registered or target not in registered.champions:
        raise BrokenModel(f"No {target} model can be published: {why}, and there are no earlier weights.")
    old, tables = registered.champions[target], Snapshot.load(night.store, plan.snapshot).tables
    encoded = build_dataset(
        tables, night.store.shared(old.trained, Trained).catalogue, plan.request.as_of, plan.term
    )
    edition = keep(night.store, "editions", edition_of(night.settings, tables, encoded, target))
    return old.model_copy(
        update={
            "dataset": keep(night.store, "datasets", encoded.dataset),
            "edition": edition,
            "stale_because": why,
        }
    )


def _registered(night: Night, plan: Plan, tracker: "Tracker", run: str, entry: Champion) -> Champion:
    from pipeline.tracking import registry
    from pipeline.tracking.bundle import Bundle

    as_of, edition = plan.request.as_of, night.store.shared(entry.edition, Edition)
    live = as_of >= date.fromordinal(plan.started_at.toordinal() - 1)
    # The day alone makes no new version: the same weights and rules give the same lists.
    content = digest(entry.trained, replace(edition, moment=replace(edition.moment, as_of=0)))

    def bundle() -> Bundle:
        return Bundle(
            adviser_of(night.store, entry.trained, entry.edition), Stamp("", night.run_id, as_of), live
        )

    version = registry.register(tracker, run, edition.rules.target, content, bundle)
    return entry.model_copy(update={"version": version, "content": content})
