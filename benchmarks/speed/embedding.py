"""Every default metapath's space on one fold: the time to vectors of equal quality.

Quality is NDCG@10 from the vectors alone, which random ones fail. The peer is gensim on the paper's all-node
walks, with the shortest walks that reach our quality. Only our time includes walking and storing.
"""

from dataclasses import dataclass
from functools import partial
from itertools import product

import numpy as np

from benchmarks import stock
from benchmarks.bench import CONFIGS, Bench, held_out
from benchmarks.contenders import Outsider
from benchmarks.rows import Row, lower, race, require, timed
from pipeline.models.training_set import Holdout, TrainingSet
from pipeline.models.when.corpus import Corpus, Walks
from pipeline.models.when.model import When, corpora, spaces_of
from pipeline.models.when.skipgram import Space, standardise, stored_space

CONFIG = CONFIGS["when"]
WALK_LENGTHS = (5, 10, 20, 40, 100)
LEARNING_RATES = (0.025, 0.1)
"""gensim's default, and one that suits a small corpus."""
EQUAL = 0.98


@dataclass(frozen=True)
class PeerRun:
    """One walk from each node."""

    walk_length: int
    learning_rate: float
    seconds: float
    ndcg: float


def embedding(bench: Bench) -> list[Row]:
    return bench.on_both(_measure)


def under_when(training_set: TrainingSet, spaces: list[Space]) -> When:
    return When.fit_over(training_set, spaces, CONFIG)


def random_like(spaces: list[Space]) -> list[Space]:
    """Random unit vectors for just the nodes that have a vector."""
    random = np.random.default_rng(0)

    def randomised(vectors: np.ndarray) -> np.ndarray:
        return standardise(random.standard_normal(vectors.shape) * vectors.any(axis=1, keepdims=True))

    return [
        Space(space.metapath, {node: randomised(vectors) for node, vectors in space.vectors.items()})
        for space in spaces
    ]


def ndcg_of_vectors(holdout: Holdout, spaces: list[Space]) -> float:
    """Courses are ranked by their cosines with the student's own, summed over the spaces."""
    vectors = np.hstack([space.vectors["K"] for space in spaces if "K" in space.vectors])
    choices = holdout.training_set.matrix
    return holdout.ndcg(
        Outsider(holdout.training_set, lambda students: choices[students] @ vectors @ vectors.T)
    )


def smallest_peer(holdout: Holdout) -> PeerRun:
    """The first of the peer's settings to equal our quality, or else its best."""
    wanted = EQUAL * ndcg_of_vectors(holdout, spaces_of(holdout.training_set, CONFIG))
    runs = []
    for length, rate in product(WALK_LENGTHS, LEARNING_RATES):
        config = CONFIG.changed(walks=Walks(all_nodes=True, per_node=1, length=length))
        embedded = [_gensim(corpus, rate) for corpus in corpora(holdout.training_set, config)]
        times, spaces = zip(*embedded, strict=True)
        runs.append(PeerRun(length, rate, sum(times), ndcg_of_vectors(holdout, list(spaces))))
        if runs[-1].ndcg >= wanted:
            break
    return max(runs, key=lambda run: run.ndcg)


def _measure(bench: Bench, whole: TrainingSet) -> Row:
    holdout = held_out(whole, "fold0")

    def ours() -> list[Space]:
        store = bench.context().store
        return [
            stored_space(store, corpus, CONFIG.skipgram) for corpus in corpora(holdout.training_set, CONFIG)
        ]

    seconds, answers = race({"ours": ours}, bench.repeats(3))
    peer = smallest_peer(holdout)
    ndcg = {
        "ours": ndcg_of_vectors(holdout, answers["ours"]),
        "peer": peer.ndcg,
        "random": ndcg_of_vectors(holdout, random_like(answers["ours"])),
    }
    require(bench.quick or ndcg["random"] < ndcg["ours"] / 2, f"Random vectors pass the measure: {ndcg}.")
    return lower(
        "embedding",
        seconds["ours"],
        peer.seconds,
        "gensim on all-node walks",
        target=2,
        ndcg_at_10=ndcg,
        peer_settings=stock.SKIPGRAM | {"walk_length": peer.walk_length, "alpha": peer.learning_rate},
    )


def _gensim(corpus: Corpus, learning_rate: float) -> tuple[float, Space]:
    size = corpus.network.size
    first = corpus.first_token
    tokens = sum(map(size, first))
    walks = np.concatenate([corpus.sentences(block) for block in range(corpus.blocks)])
    sentences = stock.as_sentences(walks, tokens)
    dimension = CONFIG.skipgram.dimension
    seconds, vectors = timed(partial(stock.skipgram, sentences, tokens, dimension, alpha=learning_rate))
    by_type = {node: standardise(vectors[start : start + size(node)]) for node, start in first.items()}
    return seconds, Space(corpus.network.metapath.name, by_type)
