"""Student-course-student walks, as tokens, from the same starts. Building the graph is outside both times."""

from functools import partial

import numpy as np
from scipy.sparse import csr_array

from benchmarks.bench import Bench
from benchmarks.rows import Row, against_fastest, race, require
from benchmarks.stock import MetapathSampler
from pipeline.models.training_set import TrainingSet
from pipeline.models.when.corpus import Corpus, Walks
from pipeline.models.when.metapaths import parse
from pipeline.models.when.network import Network

SETTINGS = Walks(all_nodes=True, per_node=5, length=40)
"""Every node is kept, as the peer keeps it."""
BATCHES = (2048, 8192, 32_768)


def walks(bench: Bench) -> list[Row]:
    return bench.on_both(_measure)


def _measure(bench: Bench, training_set: TrainingSet) -> Row:
    corpus = Corpus(Network.of(training_set.data, parse("SKS")), SETTINGS, training_set.context.seed)
    sampler = MetapathSampler(corpus.network.relations, "SKS", SETTINGS.length)
    peers = {f"PyG MetaPath2Vec, batches of {n}": partial(sampler.walk, corpus.starts, n) for n in BATCHES}
    seconds, answers = race(
        {"ours": lambda: [corpus.sentences(block) for block in range(corpus.blocks)], **peers},
        bench.repeats(5),
    )
    ours, theirs = (np.concatenate(answers[side]) for side in ("ours", next(iter(peers))))
    require(ours.shape == theirs.shape, "The two sides walked different amounts.")
    edges = corpus.network.relations["SK"]
    gap = visits(ours, corpus.first_token, edges) - visits(theirs, sampler.model.start, edges)
    distance = float(np.abs(gap).sum() / 2)
    require(distance < 0.1, f"The two sides visit courses at different rates: distance {distance:.3f}.")
    return against_fastest("walks", seconds, target=8, steps=ours.size - len(ours), visit_distance=distance)


def visits(tokens: np.ndarray, first_token: dict[str, int], edges: csr_array) -> np.ndarray:
    """Each course's share of the visits, once a sample of the steps is known to follow edges."""
    students = tokens[:, ::2] - first_token["S"]
    courses = tokens[:, 1::2] - first_token["K"]
    for left, right in (students, courses), (students[:, 1:], courses[:, :-1]):
        require(edges[left[:5000].ravel(), right[:5000].ravel()].all(), "A walk left the graph's edges.")
    return np.bincount(courses.ravel(), minlength=edges.shape[1]) / courses.size
