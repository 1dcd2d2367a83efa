"""The walks of SKS, as by default and from the same starts. Building the graph is outside both times."""

from functools import partial

import numpy as np
from scipy.sparse import csr_array

from benchmarks.bench import CONFIGS, Bench
from benchmarks.rows import Row, against_fastest, race, require
from benchmarks.stock import MetapathSampler
from pipeline.models.training_set import TrainingSet
from pipeline.models.when.corpus import Corpus
from pipeline.models.when.metapaths import parse
from pipeline.models.when.network import Network

BATCHES = (2048, 8192, 32_768)


def walks(bench: Bench) -> list[Row]:
    return bench.on_both(_measure)


def _measure(bench: Bench, training_set: TrainingSet) -> Row:
    settings = CONFIGS["when"].walks
    corpus = Corpus(Network.of(training_set.data, parse("SKS")), settings, training_set.context.seed)
    # Our sentences leave out the students between the courses, and the peer walks through them too.
    sampler = MetapathSampler(corpus.network.relations, corpus.nodes, 2 * settings.length - 1)
    peers = {f"PyG MetaPath2Vec, batches of {n}": partial(sampler.walk, corpus.starts, n) for n in BATCHES}
    seconds, answers = race(
        {"ours": lambda: [corpus.sentences(block) for block in range(corpus.blocks)], **peers},
        bench.repeats(5),
    )
    ours = np.concatenate(answers["ours"]) - corpus.first_token["K"]
    theirs = np.concatenate(answers[next(iter(peers))])[:, ::2] - sampler.model.start["K"]
    require(ours.shape == theirs.shape, "The two sides walked different amounts.")
    takers = corpus.network.relations["SK"].T.tocsr()
    distance = float(np.abs(visits(ours, takers) - visits(theirs, takers)).sum() / 2)
    require(distance < 0.1, f"The two sides visit courses at different rates: distance {distance:.3f}.")
    return against_fastest("walks", seconds, target=2, tokens=ours.size, visit_distance=distance)


def visits(courses: np.ndarray, takers: csr_array) -> np.ndarray:
    """Each course's share of the visits, once a sample of neighbours is known to have a student in common."""
    in_common = takers[courses[:200, :-1].ravel()] * takers[courses[:200, 1:].ravel()]
    require(in_common.sum(axis=1).all(), "A walk left the graph's edges.")
    return np.bincount(courses.ravel(), minlength=takers.shape[0]) / courses.size
