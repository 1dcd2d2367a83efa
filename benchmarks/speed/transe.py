"""Training TransE on nine tenths of the course graph, with the same settings on both sides."""

from dataclasses import replace
from functools import partial
from statistics import median

import numpy as np
from scipy.spatial.distance import cdist

from benchmarks import stock
from benchmarks.bench import CONFIGS, Bench
from benchmarks.rows import Row, apart, lower, require, timed
from pipeline.models.fkgcf.graph import KnowledgeGraph
from pipeline.models.fkgcf.transe import train
from pipeline.models.training_set import TrainingSet

MOST_TESTED = 1000
MRR_NOISE = 0.05
"""The share by which our filtered MRR, a mean over three seeds, may lie under the peer's."""


def transe(bench: Bench) -> list[Row]:
    return bench.on_both(_measure)


def _measure(bench: Bench, training_set: TrainingSet) -> Row:
    config = CONFIGS["fkgcf"].transe.model_copy(update={"epochs": 3} if bench.quick else {})
    whole = KnowledgeGraph.of(training_set.data.catalogue.items["course"])
    hidden, kept = np.split(np.random.default_rng(0).permutation(whole.triples), [len(whole.triples) // 10])
    tested = hidden[np.isin(hidden[:, ::2], kept[:, ::2]).all(axis=1)][:MOST_TESTED]
    graph = replace(whole, triples=kept)
    seeds = list(range(bench.repeats(3)))
    config = config.model_copy(update={"batch_size": config.batch(graph), "epochs": config.passes(graph)})
    train(graph, config.model_copy(update={"epochs": 1}), 0)
    runs = [timed(partial(train, graph, config, seed)) for seed in seeds]
    shape = graph.entities, graph.relations
    theirs = apart(stock.transe, kept, shape, config.model_dump(), seeds)
    sides = {
        "ours": [(spent, stock.transe_vectors(model)) for spent, model in runs],
        "peer": theirs,
    }
    seconds = {side: median(spent for spent, _ in found) for side, found in sides.items()}
    mrr = {
        side: float(np.mean([filtered_mrr(*vectors, tested, whole.triples) for _, vectors in found]))
        for side, found in sides.items()
    }
    require(bench.quick or mrr["ours"] >= (1 - MRR_NOISE) * mrr["peer"], f"Our filtered MRR is lower: {mrr}.")
    return lower(
        "transe",
        seconds["ours"],
        seconds["peer"],
        "PyKEEN pipeline(), after gc.freeze()",
        target=2,
        filtered_mrr=mrr,
        triples=len(kept),
        settings=config.model_dump(),
    )


def filtered_mrr(entities: np.ndarray, relations: np.ndarray, tested: np.ndarray, true: np.ndarray) -> float:
    """Over heads and tails, among all entities but those that make another true triple."""
    ranks = []
    for given, asked, sign in (0, 2, 1), (2, 0, -1):
        distances = cdist(entities[tested[:, given]] + sign * relations[tested[:, 1]], entities)
        for triple, row in zip(tested, distances, strict=True):
            own = row[triple[asked]]
            row[true[(true[:, given] == triple[given]) & (true[:, 1] == triple[1]), asked]] = np.inf
            ranks.append(1 + np.sum(row < own) + np.sum(row == own) / 2)
    return float(np.mean(1 / np.array(ranks)))
