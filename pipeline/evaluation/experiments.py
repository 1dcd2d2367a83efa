"""The papers' sweeps and ablations, as recipes to compare."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel

from pipeline.config import Config
from pipeline.datasets.dataset import Dataset
from pipeline.evaluation import preparation
from pipeline.evaluation.comparison import Comparison, compare, protocols_for
from pipeline.evaluation.measuring import Evaluation, StoredDataset
from pipeline.evaluation.results import Result
from pipeline.models.fkgcf.graph import KnowledgeGraph
from pipeline.models.registry import MODELS, Recipe
from pipeline.models.when.metapaths import parse
from pipeline.models.when.network import Network
from pipeline.parallel import Pool

AS_PUBLISHED = {"rescale": False, "neighbours": 30, "alpha": 0.6}
"""FKGCF as its paper states it."""
PAPER = "fkgcf as published"
NEIGHBOURS = (10, 20, 30, 40, 50, 100, 200)


@dataclass(frozen=True)
class Variant:
    series: str
    value: str
    recipe: Recipe


class Point(Result):
    """A variant's result."""

    series: str
    value: str


class Sweep(BaseModel):
    """One experiment on one target."""

    name: str
    target: str
    axis: str
    protocols: list[str]
    k: int
    points: list[Point]


@dataclass(frozen=True)
class Experiment:
    axis: str
    needs: str
    variants: Callable[[Config, Dataset, str], Iterator[Variant]]
    """From the models' settings; none where the target lacks what the experiment needs."""


def fixed(model: str, settings: Config, **values: Any) -> Recipe:
    """The model with these values, which tuning may not move. The others are tuned as on any night."""
    given = Recipe.of(model, settings).settings[model]
    tune = {name: grid for name, grid in given["tune"].items() if name not in values}
    return Recipe(model=model, settings={model: given | values | {"tune": tune}}).renewed()


def _usable_metapaths(settings: Any, data: Dataset, target: str) -> list[str]:
    return [name for name in settings.when.metapaths[target] if not Network.of(data, parse(name)).lacking]


def _has_facts(data: Dataset, target: str) -> bool:
    return len(KnowledgeGraph.of(data.catalogue.items[target]).triples) > 0


def _metapaths(settings: Config, data: Dataset, target: str) -> Iterator[Variant]:
    names = _usable_metapaths(settings, data, target)
    for count, name in enumerate(names, 1):
        recipe = fixed("when", settings, metapaths={target: names[:count]})
        yield Variant("when", f"+{name}" if count > 1 else name, recipe)


def _fusion(settings: Config, data: Dataset, target: str) -> Iterator[Variant]:
    if not _usable_metapaths(settings, data, target):
        return
    for kind in ("simple", "personalised", "nonlinear"):
        yield Variant("when", kind, fixed("when", settings, fusion=kind))


def _dimension(settings: Any, data: Dataset, target: str) -> Iterator[Variant]:
    if not _has_facts(data, target):
        return
    for dimension in range(50, 201, 25):
        transe = dict(settings.fkgcf.transe) | {"dimension": dimension}
        yield from _both_forms(settings, str(dimension), transe=transe)


def _alpha(settings: Config, data: Dataset, target: str) -> Iterator[Variant]:
    if not _has_facts(data, target):
        return
    for tenths in range(11):
        yield from _both_forms(settings, f"{tenths / 10:g}", alpha=tenths / 10)


def _neighbours(settings: Config, data: Dataset, target: str) -> Iterator[Variant]:
    for count in NEIGHBOURS:
        yield from _both_forms(settings, str(count), neighbours=count)
        for model in ("itemknn", "userknn"):
            yield Variant(model, str(count), fixed(model, settings, neighbours=count))


def _methods(settings: Config, data: Dataset, target: str) -> Iterator[Variant]:
    for name, model in MODELS.items():
        if not model.lacks(data, target):
            yield Variant("models", name, Recipe.of(name, settings))


def _both_forms(settings: Config, value: str, **values: Any) -> Iterator[Variant]:
    yield Variant("fkgcf", value, fixed("fkgcf", settings, **values))
    yield Variant(PAPER, value, fixed("fkgcf", settings, **AS_PUBLISHED | values))


_EDGES = "the tables of at least one metapath"
_FACTS = "facts that items share, such as a subject"
EXPERIMENTS = {
    "metapaths": Experiment("metapath added", _EDGES, _metapaths),
    "fusion": Experiment("fusion function", _EDGES, _fusion),
    "dimension": Experiment("TransE dimension", _FACTS, _dimension),
    "alpha": Experiment("α, the knowledge graph's share", _FACTS, _alpha),
    "neighbours": Experiment("neighbours", "choices", _neighbours),
    "methods": Experiment("model", "choices", _methods),
}


def sweep(
    name: str, dataset: StoredDataset, variants: dict[str, list[Variant]], config: Evaluation, pool: Pool
) -> list[Sweep]:
    """Every target's variants, on the folds and the cut in time that a night uses."""
    comparisons = {
        target: Comparison(
            recipes={str(place): variant.recipe for place, variant in enumerate(entries)},
            protocols=protocols_for(dataset, target),
        )
        for target, entries in variants.items()
    }
    steps = preparation.pending_steps(dataset, comparisons, config, pool)
    preparation.compute(dataset, steps, pool)
    sweeps = []
    for target, outcome in compare(dataset, comparisons, config, pool).items():
        points = [
            Point(series=variant.series, value=variant.value, **dict(result))
            for variant, result in zip(variants[target], outcome.results().values(), strict=True)
        ]
        axis = EXPERIMENTS[name].axis
        protocols = outcome.comparison.protocols
        sweeps.append(
            Sweep(name=name, target=target, axis=axis, protocols=protocols, k=config.k, points=points)
        )
    return sweeps
