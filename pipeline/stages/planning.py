"""What a night will compare, and whether it tunes afresh."""

import logging
from collections.abc import Sequence

from pipeline.datasets.dataset import Dataset
from pipeline.datasets.splits import cut
from pipeline.errors import BadInput, suggest
from pipeline.evaluation.comparison import Comparison
from pipeline.evaluation.gate import BASELINE
from pipeline.models.fkgcf.graph import KnowledgeGraph
from pipeline.models.registry import MODELS, Recipe
from pipeline.models.training_set import FitContext, TrainingSet
from pipeline.models.when.metapaths import RELATIONS, parse
from pipeline.models.when.network import Network
from pipeline.packing import digest
from pipeline.settings import Settings
from pipeline.stages.night import Night, Plan, Registered, Request, TuningKey
from pipeline.store import code_version

log = logging.getLogger(__name__)

EVERY_NIGHT = (BASELINE, "fkgcf", "when")
MOVED = 0.1
"""The share by which a target's rows may grow or shrink before tuning and the rerankers are redone."""


def check_name(model: str) -> None:
    if model not in MODELS:
        raise BadInput(f'There is no model "{model}". {suggest(model, MODELS)}')


def check_model(settings: Settings, model: str | None) -> None:
    """That the model that the operator named could be published."""
    if model is not None:
        check_name(model)
        if not Recipe.of(model, settings.models).publishable:
            raise BadInput(
                f"{model} keeps a state for each student, so it is never published. Use `nextterm evaluate`."
            )


def basis_for(
    night: Night, request: Request, data: Dataset, dataset: str, targets: list[str], backfill: bool
) -> tuple[TuningKey, bool]:
    """The lessons to use, and whether they are yet to be learned. Those of the published run carry over until
    the data has moved; a backfill learns its own, since those have seen its future."""
    settings, published = night.settings, night.published
    held_out = {target: (split := cut(data, target)) and [split.start] for target in targets}
    setup = digest(code_version(), settings.models, settings.seed, request.model, held_out)
    choices = {target: len(data.students.choices(target).item) for target in targets}
    last = plan.basis if published and (plan := published.find(Plan)) else None
    if (
        last
        and last.setup == setup
        and not (request.retune or backfill)
        and all(abs(choices[target] - count) <= MOVED * count for target, count in last.choices.items())
    ):
        return last, False
    return TuningKey(name=digest(setup, dataset), setup=setup, choices=choices), True


def contests_for(
    night: Night, request: Request, data: Dataset, targets: list[str], fresh: bool, models: Sequence[str]
) -> tuple[dict[str, Comparison], dict[str, str]]:
    """Each target's contest, and the label of its incumbent. The full field runs when the lessons are new."""
    published = night.published
    registered = published.find(Registered) if published and not models else None
    # FKGCF gives similar_courses, whichever model is named.
    field = models or (
        (BASELINE, "fkgcf", request.model) if request.model else MODELS if fresh else EVERY_NIGHT
    )
    contests, incumbents = {}, {}
    for target in targets:
        recipes = {name: Recipe.of(name, night.settings.models) for name in MODELS}
        if registered and target in registered.champions:
            champion = registered.champions[target].recipe.renewed()
            incumbents[target] = champion.model if champion == recipes[champion.model] else "incumbent"
            recipes[incumbents[target]] = champion
        for label, recipe in list(recipes.items()):
            wanted = label in field or label == incumbents.get(target)
            if wanted and (why := MODELS[recipe.model].lacks(data, target)):
                log.info("Skipping %s for the %s target: %s.", label, target, why)
            if not wanted or why:
                del recipes[label]
        if incumbents.get(target) not in recipes:
            incumbents.pop(target, None)
        if recipes:
            contests[target] = Comparison(
                recipes=recipes, protocols=["kfold", "next"] if can_cut(night, data, target) else ["kfold"]
            )
    if request.model and not any(request.model in contest.recipes for contest in contests.values()):
        raise BadInput(f"{request.model} cannot run on any target of this source. Choose another model.")
    return contests, incumbents


def can_cut(night: Night, data: Dataset, target: str) -> bool:
    """Whether the students that models are compared on have enough rows in time order."""
    compared = TrainingSet(data, target, FitContext(night.store, night.settings.seed, ""), {}).sampled()
    return cut(compared.data, target) is not None


def note_gaps(data: Dataset, contests: dict[str, Comparison]) -> None:
    """Say which parts of the methods lack their data."""
    for target, contest in contests.items():
        settings = {
            name: given for recipe in contest.recipes.values() for name, given in recipe.settings.items()
        }
        if "next" not in contest.protocols:
            log.info(
                "Skipping the next protocol for the %s target: too few of its rows have an order in time.",
                target,
            )
        if "fkgcf" in settings and not len(KnowledgeGraph.of(data.catalogue.items[target]).triples):
            log.info(
                "Skipping TransE for the %s target: its items share no facts, so FKGCF is item CF.", target
            )
        for name in settings["when"]["metapaths"][target] if "when" in settings else ():
            if lacking := Network.of(data, parse(name)).lacking:
                log.info("Skipping %s for the %s target: it needs %s.", name, target, RELATIONS[lacking[0]])
