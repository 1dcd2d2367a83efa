"""FKGCF (Xu, Jia, Shi and Zhang, 2021): item CF whose similarity is fused with that of a knowledge graph.

sem(i, j) = 1 / (1 + ‖vᵢ - vⱼ‖) between TransE vectors, and fused = α · sem + (1 - α) · cosine.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from pydantic import Field
from scipy.sparse import csr_array

from pipeline.datasets.dataset import Dataset
from pipeline.kernels.neighbours import (
    Product,
    cosine,
    keep_top,
    largest_entries,
    nearest_by_dots,
    spread,
    values_at,
)
from pipeline.kernels.products import entry_dots, owners, rows_of
from pipeline.kernels.semantic import closeness, fuse
from pipeline.kernels.topk import top_k
from pipeline.models.fkgcf.graph import KnowledgeGraph
from pipeline.models.fkgcf.transe import TransE, stored_vectors
from pipeline.models.itemknn import ItemKnn, ItemKnnConfig, rating_matrix
from pipeline.models.ratings import Scale
from pipeline.models.steps import Step
from pipeline.models.training_set import TrainingSet
from pipeline.packing import digest
from pipeline.ranking.reasons import ReasonLinks, chosen_together, either, shared_fact
from pipeline.store import Store, step_name

SAMPLE_ROWS = 256
FEWEST_NEAR = 100


class FkgcfConfig(ItemKnnConfig):
    alpha: float = Field(0.03, ge=0, le=1)
    """The knowledge graph's share of the fused similarity."""
    rescale: bool = True
    """Bring semantic similarity to the scale of the cosines before fusing. The paper does not."""
    transe: TransE = TransE()
    tune: dict[str, list[float]] = {"alpha": [0, 0.03, 0.1, 0.3, 0.6], "neighbours": [10, 30, 100, 300]}  # noqa: RUF012


@dataclass(frozen=True)
class Fkgcf(ItemKnn):
    name = "fkgcf"
    Config = FkgcfConfig
    nightly = True
    aliased = True

    alpha: float

    @classmethod
    def fit(cls, training_set: TrainingSet, config: FkgcfConfig) -> Self:  # type: ignore[override]
        store = training_set.context.store
        matrix = rating_matrix(training_set)
        vectors = item_vectors(training_set, config)
        alpha = config.alpha if vectors.any() else 0

        def compute() -> csr_array:
            return _nearest(store, matrix, vectors, alpha, config).T.tocsr()

        name = step_name("similarity", matrix, vectors, alpha, config.neighbours, config.rescale)
        weights = store.keep(name, csr_array, compute)
        scale = Scale.of(training_set.choices)
        return cls(training_set.target, training_set.popularity, weights, scale, alpha)

    @classmethod
    def gaps(cls, training_set: TrainingSet, config: FkgcfConfig) -> dict[str, str]:
        if len(KnowledgeGraph.of(training_set.catalogue_items).triples):
            return {}
        return {"TransE": "its items share no facts, so FKGCF is item CF"}

    @classmethod
    def steps(cls, training_set: TrainingSet, config: FkgcfConfig, inner: bool) -> list[Step]:
        target = training_set.target
        # The knowledge graph holds no student, so every split shares one TransE.
        transe = Step(
            name=digest("transe", target, config.transe),
            stage="transe",
            model=cls.name,
            settings=config.model_dump(mode="json"),
            target=target,
        )
        name = digest("similarity", target, training_set.path, config)
        similarity = transe.model_copy(
            update={"name": name, "stage": "similarity", "path": training_set.path}
        )
        return [transe, similarity]

    @classmethod
    def compute_step(cls, training_set: TrainingSet, config: FkgcfConfig, step: Step) -> None:
        if step.stage == "transe":
            item_vectors(training_set, config)
        else:
            training_set.fitted(cls)

    def reason_links(self, data: Dataset) -> dict[str, ReasonLinks]:
        links = self.weights.T.tocsr()
        together = chosen_together(data, self.target, links)
        fact = shared_fact(data.catalogue, self.target, links)
        choices = self.evidence(data.students).matrix(links.shape[0])
        mostly_cosine = (1 - self.alpha) * values_at(cosine(choices), links) >= links.data / 2
        codes = np.where(mostly_cosine, either(together, fact), either(fact, together))
        return {self.name: ReasonLinks.of(links, codes, self.target)}


@dataclass(frozen=True)
class Similar:
    """Each item's nearest, and the two similarities that were fused, entry for entry."""

    fused: csr_array
    semantic: np.ndarray
    """NaN where either item has no facts."""
    cosine: np.ndarray


def similar_items(training_set: TrainingSet, n: int) -> Similar:
    """Each item's `n` nearest."""
    config = training_set.tuned(Fkgcf)
    assert isinstance(config, FkgcfConfig)
    # Whatever was best for lists, a course that nobody has taken needs the graph to have neighbours.
    config = config.changed(neighbours=n, alpha=max(config.alpha, 0.01))
    nearest = training_set.fit(Fkgcf, config).weights.T.tocsr()
    vectors = item_vectors(training_set, config)
    known = np.array(vectors.any(axis=1))
    both = np.repeat(known, np.diff(nearest.indptr)) & known[nearest.indices]
    semantic = np.where(both, closeness(entry_dots(rows_of(nearest), vectors, vectors)), np.nan)
    return Similar(nearest, semantic, values_at(cosine(rating_matrix(training_set)), nearest))


def item_vectors(training_set: TrainingSet, config: FkgcfConfig) -> np.ndarray:
    """The items' TransE vectors."""
    graph = KnowledgeGraph.of(training_set.catalogue_items)
    return stored_vectors(training_set.context.store, graph, config.transe, training_set.context.seed)


def _nearest(
    store: Store, matrix: csr_array, vectors: np.ndarray, alpha: float, config: FkgcfConfig
) -> csr_array:
    """A pair with no cosine can be among the k nearest only if it is among the graph's own k nearest, which
    all splits share. So sem is needed for few pairs."""
    cosines = cosine(matrix)
    shape = len(vectors), len(vectors)
    k = config.neighbours
    if not alpha:
        return keep_top(cosines, shape, k)
    # More than k do no harm, so most values of k share these.
    reach = max(k, FEWEST_NEAR)
    name = step_name("semantic", vectors, reach)
    near = store.keep(name, csr_array, lambda: _nearest_in_graph(vectors, reach))
    base, gain = _rescaling(cosines, vectors) if config.rescale else (0, 1)
    mix = np.array([1 - alpha, alpha * gain, base], np.float32)

    has_takers = np.diff(cosines.left.indptr) > 0
    taken = np.flatnonzero(has_takers)
    fused = _fused(cosines.among(taken), near[taken][:, taken], vectors[taken], mix, k)
    if has_takers.all():
        return fused
    # A pair in which either item has no takers is as near as the graph alone makes it.
    semantic = closeness(entry_dots(rows_of(near), vectors, vectors))
    lacks_takers = ~(has_takers[owners(near.indptr)] & has_takers[near.indices])
    by_graph = rows_of(near)._replace(data=mix[1] * np.maximum(semantic - mix[2], 0) * lacks_takers)
    return largest_entries(spread(fused, taken, taken, len(vectors)) + by_graph.matrix(len(vectors)), k)


def _fused(cosines: Product, near: csr_array, vectors: np.ndarray, mix: np.ndarray, k: int) -> csr_array:
    known = np.array(vectors.any(axis=1))

    def block(span: slice) -> np.ndarray:
        cells = cosines(span)
        fuse(cells, span.start, rows_of(near), vectors, known, mix)
        return cells

    return keep_top(block, near.shape, k)


def _nearest_in_graph(vectors: np.ndarray, k: int) -> csr_array:
    # One more coordinate lifts the dot product of any two known items above 0.
    lifted = np.column_stack([vectors, vectors.any(axis=1) * np.float32(1.5)])
    return nearest_by_dots(lifted, k)


def _rescaling(cosines: Product, vectors: np.ndarray) -> tuple[float, float]:
    """sem is near 0.4 for any pair, while most cosines are under 0.1. Find what to subtract so that an
    ordinary pair has none, and the factor that then makes near neighbours as near in both."""
    known = np.flatnonzero(vectors.any(axis=1))
    sampled = known[:: math.ceil(len(known) / SAMPLE_ROWS)]
    semantic = closeness(vectors[sampled] @ vectors[known].T)
    base = float(np.median(semantic))
    sampled_cosines = np.concatenate([cosines(slice(item, item + 1)) for item in sampled])
    near_semantic = _mean_of_nearest(semantic - base)
    near_cosine = _mean_of_nearest(sampled_cosines)
    if not (near_semantic and near_cosine):
        return base, 1
    return base, min(near_cosine / near_semantic, 1 / (1 - base))


def _mean_of_nearest(similarities: np.ndarray) -> float:
    """Over each row's ten nearest, leaving out the first, which is the item itself."""
    _, nearest = top_k(similarities, 11, above=0)
    return float(nearest[:, 1:].mean())
