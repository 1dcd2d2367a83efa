"""PyKEEN's TransE (Bordes et al., 2013): h + r ≈ t, by L2 distance and a margin loss."""

import math
import threading
from typing import Any

import numpy as np
from pydantic import Field

from pipeline.config import Config
from pipeline.kernels.products import add_to_rows
from pipeline.models.fkgcf.graph import KnowledgeGraph
from pipeline.store import Store, step_name

SMALLEST_BATCH = 4096
MOST_STEPS_IN_A_PASS = 8
PAIRS_AT_ONCE = 1024
"""Few enough that their vectors stay in the processor's cache."""
TABLE_OF_COLUMN = (0, 1, 0)
"""A triple's head and tail are entities, and its middle is a relation."""
_seeding = threading.Lock()


class TransE(Config):
    dimension: int = Field(100, ge=2, le=1024)
    """The length of an entity's vector."""
    epochs: int = Field(60, ge=1, le=10_000)
    """Passes over the triples. A default batch above 4,096 cuts them in proportion, by up to two thirds."""
    batch_size: int | None = Field(None, ge=1)
    """Triples in a step. By default 4,096, or an eighth of a graph too large for that."""
    learning_rate: float = Field(0.02, gt=0, le=1)
    """Adam's rate."""
    margin: float = Field(1, gt=0)
    """How much nearer a true triple should be than a corrupted one."""

    def batch(self, graph: KnowledgeGraph) -> int:
        """Each step updates every entity, so with a fixed batch the time would grow as the graph's square."""
        return self.batch_size or max(SMALLEST_BATCH, math.ceil(len(graph.triples) / MOST_STEPS_IN_A_PASS))

    def passes(self, graph: KnowledgeGraph) -> int:
        """Large batches are less noisy, and get as far in fewer passes."""
        if self.batch_size:
            return self.epochs
        return math.ceil(self.epochs / min(self.batch(graph) / SMALLEST_BATCH, 3))


def stored_vectors(store: Store, graph: KnowledgeGraph, config: TransE, seed: int) -> np.ndarray:
    """The items' vectors: of unit length, and zero for an item of which nothing is known."""

    def compute() -> np.ndarray:
        if not len(graph.triples):
            return np.zeros((graph.items, 1), np.float32)
        vectors = train(graph, config, seed).entity_representations[0](indices=None).detach().numpy()
        heads_and_tails = graph.triples[:, ::2]
        linked = np.isin(np.arange(graph.items), heads_and_tails)
        return vectors[: graph.items] * linked[:, None]

    return store.keep(step_name("transe", graph, config, seed), np.ndarray, compute)


def train(graph: KnowledgeGraph, config: TransE, seed: int) -> Any:
    """PyKEEN's model and loss under a plain loop, which spares its loop's cost for each epoch and triple."""
    import pykeen.models
    import torch
    from pykeen.triples import KGInfo

    from pipeline.models.adam import Adam

    torch.set_num_threads(1)
    with _seeding:  # PyKEEN seeds the generator that all threads share.
        model = pykeen.models.TransE(
            triples_factory=KGInfo(graph.entities, graph.relations, create_inverse_triples=False),
            embedding_dim=config.dimension,
            scoring_fct_norm=2,
            loss="marginranking",
            loss_kwargs={"margin": config.margin},
            random_seed=seed,
        )
    parts = model.entity_representations[0], model.relation_representations[0]
    weights = [weight for part in parts for weight in part.parameters()]
    optimiser = Adam(weights)
    gradients = [torch.zeros_like(weight) for weight in weights]
    random = np.random.default_rng(seed)
    true = np.sort(_codes(graph.triples, graph))
    for _ in range(config.passes(graph)):
        positives = graph.triples[random.permutation(len(true))]
        pairs = np.stack([positives, corrupt(positives, graph, true, random)], axis=1)
        for batch in torch.from_numpy(pairs).split(config.batch(graph)):
            for gradient in gradients:
                gradient.zero_()
            for some in batch.split(PAIRS_AT_ONCE):
                _add_gradients(model, weights, some, len(some) / len(batch), gradients)
            optimiser.follow(gradients, config.learning_rate)
            model.post_parameter_update()
    return model


def _add_gradients(model: Any, weights: list[Any], pairs: Any, share: float, gradients: list[Any]) -> None:
    """Of some pairs of a true and a corrupted triple, which are `share` of the batch. torch differentiates
    only as far as the vectors that they use: it would make a whole new table for each lookup."""
    import torch

    columns = pairs.reshape(-1, 3).T.contiguous()
    vectors = [
        weights[table].detach().index_select(0, rows).requires_grad_()
        for table, rows in zip(TABLE_OF_COLUMN, columns, strict=True)
    ]
    scores = model.interaction(*vectors).view(-1, 2)
    loss = model.loss.process_slcwa_scores(scores[:, :1], scores[:, 1:]) * share
    by_column = torch.autograd.grad(loss, vectors)
    for table, rows, gradient in zip(TABLE_OF_COLUMN, columns, by_column, strict=True):
        add_to_rows(gradient.numpy(), rows.numpy(), gradients[table].numpy())


def corrupt(
    triples: np.ndarray, graph: KnowledgeGraph, true: np.ndarray, random: np.random.Generator
) -> np.ndarray:
    """Each triple with another head or tail, so that it is not among the sorted codes `true`."""
    negatives = triples.copy()
    todo = np.arange(len(triples))
    # Only a graph with nearly every possible triple outlasts the tries; what is left then teaches nothing.
    for _ in range(50):
        negatives[todo] = triples[todo]
        entity = random.integers(graph.entities, size=len(todo))
        head_or_tail = 2 * random.integers(2, size=len(todo))
        negatives[todo, head_or_tail] = entity
        codes = _codes(negatives[todo], graph)
        is_true = true[np.searchsorted(true, codes) % len(true)] == codes
        todo = todo[is_true]
        if not len(todo):
            break
    negatives[todo] = triples[todo]
    return negatives


def _codes(triples: np.ndarray, graph: KnowledgeGraph) -> np.ndarray:
    return (triples[:, 0] * graph.relations + triples[:, 1]) * graph.entities + triples[:, 2]
