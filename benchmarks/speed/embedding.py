"""Every default metapath's space on one fold, judged under the same untuned WHEN predictor.

Our time includes walking and storing; the peer's is gensim's alone, run once, since it is long. Both sides
use gensim, so the ratio is what a smaller corpus and window save. Random vectors give NDCG its floor.
"""

from functools import partial

import numpy as np

from benchmarks import stock
from benchmarks.bench import CONFIGS, Bench, held_out
from benchmarks.rows import Row, lower, race, require, timed
from pipeline.models.training_set import TrainingSet
from pipeline.models.when.config import WhenConfig
from pipeline.models.when.corpus import Corpus, Walks
from pipeline.models.when.model import When, corpora
from pipeline.models.when.skipgram import Space, standardise, stored_space

CONFIG = CONFIGS["when"]
ALL_NODES = CONFIG.changed(
    walks=Walks(all_nodes=True, per_node=stock.WALKS_PER_NODE, length=stock.WALK_LENGTH)
)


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


def _measure(bench: Bench, whole: TrainingSet) -> Row:
    holdout = held_out(whole, "fold0")

    def ours() -> list[Space]:
        store = bench.context().store
        return [
            stored_space(store, corpus, CONFIG.skipgram) for corpus in corpora(holdout.training_set, CONFIG)
        ]

    seconds, answers = race({"ours": ours}, bench.repeats(3))
    times, theirs = zip(*map(_gensim, corpora(holdout.training_set, ALL_NODES)), strict=True)
    # A student's own vector has seen the choice that it is trained to predict. The peer may do without it.
    averaged = [
        Space(space.metapath, {node: part for node, part in space.vectors.items() if node != "S"})
        for space in theirs
    ]
    sides = {"ours": answers["ours"], "peer": list(theirs), "peer_students_averaged": averaged}
    sides["random"] = random_like(answers["ours"])
    ndcg = {side: holdout.ndcg(under_when(holdout.training_set, spaces)) for side, spaces in sides.items()}
    lead = ndcg["ours"] / max(ndcg["peer"], ndcg["peer_students_averaged"])
    require(bench.quick or lead >= 0.98, f"Our NDCG@10 is more than 2% below the peer's: {ndcg}.")
    return lower(
        "embedding",
        seconds["ours"],
        sum(times),
        "gensim on all-node walks, a larger corpus",
        tokens={
            "ours": _tokens(holdout.training_set, CONFIG),
            "peer": _tokens(holdout.training_set, ALL_NODES),
        },
        ndcg_at_10=ndcg,
        peer_settings=f"{stock.METAPATH2VEC}, dimension {CONFIG.skipgram.dimension} as ours",
        note=f"Our NDCG@10 is {lead - 1:+.1%} on the peer's better form, and "
        f"{ndcg['ours'] / ndcg['peer'] - 1:+.1%} on the form with students' own vectors.",
    )


def _tokens(training_set: TrainingSet, config: WhenConfig) -> int:
    return sum(len(corpus.starts) * config.walks.length for corpus in corpora(training_set, config))


def _gensim(corpus: Corpus) -> tuple[float, Space]:
    size = corpus.network.size
    first = corpus.first_token
    tokens = sum(map(size, first))
    walks = np.concatenate([corpus.sentences(block) for block in range(corpus.blocks)])
    sentences = stock.as_sentences(walks, tokens)
    seconds, vectors = timed(partial(stock.skipgram, sentences, tokens, CONFIG.skipgram.dimension))
    by_type = {node: standardise(vectors[start : start + size(node)]) for node, start in first.items()}
    return seconds, Space(corpus.network.metapath.name, by_type)
