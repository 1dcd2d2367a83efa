"""The walks of SKS, as by default and from the same starts. Building the graph is outside both times."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from benchmarks.bench import CONFIGS, Bench
from benchmarks.environments import call
from benchmarks.rows import Row, against_fastest, race, require
from pipeline.models.training_set import TrainingSet
from pipeline.models.when.corpus import Corpus
from pipeline.models.when.metapaths import parse
from pipeline.models.when.network import Network

BATCHES = (2048, 8192, 32_768)


@dataclass(frozen=True)
class PeerWalks:
    walks: np.ndarray
    tokens: int
    first_token: dict[str, int]
    """Of each type of node."""
    seconds: float


def by_pyg(network: Network, nodes: str, starts: np.ndarray, length: int, repeats: int = 1) -> PeerWalks:
    """PyTorch Geometric's metapath walks, at the batch size that suits it best."""
    answer = call(
        "pyg",
        "walks",
        nodes=list(nodes),
        sizes=[network.size(node) for node in nodes],
        length=length,
        starts=starts,
        batches=BATCHES,
        repeats=repeats,
        **{name: np.array(matrix.nonzero(), np.int64) for name, matrix in network.relations.items()},
    )
    first_token = dict(zip(nodes, answer["first_tokens"].tolist(), strict=True))
    return PeerWalks(answer["walks"], int(answer["tokens"]), first_token, float(answer["seconds"]))


def walks(bench: Bench) -> list[Row]:
    return bench.on_both(_measure)


def _measure(bench: Bench, training_set: TrainingSet) -> Row:
    settings = CONFIGS["when"].walks
    corpus = Corpus(Network.of(training_set.data, parse("SKS")), settings, training_set.context.seed)
    repeats = bench.repeats(5)
    # Our sentences leave out the students between the courses, and the peer walks through them too.
    peer = by_pyg(corpus.network, corpus.nodes, corpus.starts, 2 * settings.length - 1, repeats)
    seconds, answers = race(
        {"ours": lambda: [corpus.sentences(block) for block in range(corpus.blocks)]}, repeats
    )
    seconds["PyG MetaPath2Vec"] = peer.seconds
    ours = np.concatenate(answers["ours"]) - corpus.first_token["K"]
    theirs = peer.walks[:, ::2] - peer.first_token["K"]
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
