"""One vector space for each metapath, by gensim's skip-gram with negative sampling."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from pydantic import Field

from pipeline.config import Config
from pipeline.models.when.corpus import Corpus
from pipeline.store import Store, step_name


class SkipGram(Config):
    dimension: int = Field(48, ge=2, le=1024)
    """The length of a node's vector."""
    window: int = Field(1, ge=1, le=100)
    """Tokens of context on each side."""
    negatives: int = Field(2, ge=1, le=100)
    """Negative samples for each pair."""
    epochs: int = Field(1, ge=1, le=100)
    """Passes over the sentences."""
    learning_rate: float = Field(0.15, gt=0, le=1)
    """The rate at the start; it falls to nearly 0."""


@dataclass(frozen=True)
class Space:
    metapath: str
    vectors: dict[str, np.ndarray]
    """By node type: unit vectors, and zeros for nodes that no walk visited."""

    @cached_property
    def known(self) -> dict[str, np.ndarray]:
        """By node type, a column with 1 for each node that has a vector."""
        return {
            node: np.array(part.any(axis=1, keepdims=True), np.float32) for node, part in self.vectors.items()
        }


def space_name(corpus: Corpus, config: SkipGram) -> str:
    return step_name("embedding", corpus.key, config)


def stored_space(store: Store, corpus: Corpus, config: SkipGram) -> Space:
    def compute() -> Space:
        blocks = [corpus.stored_sentences(store, block) for block in range(corpus.blocks)]
        return embed(corpus, np.concatenate(blocks), config)

    return store.keep(space_name(corpus, config), Space, compute)


def embed(corpus: Corpus, sentences: np.ndarray, config: SkipGram) -> Space:
    from gensim.models import Word2Vec

    counts = np.bincount(sentences[sentences >= 0], minlength=sum(map(corpus.network.size, corpus.kept)))
    visited = np.flatnonzero(counts)
    model = Word2Vec(
        sg=1,
        vector_size=config.dimension,
        window=config.window,
        negative=config.negatives,
        alpha=config.learning_rate,
        min_count=1,
        sample=0,
        seed=corpus.seed,
        workers=1,  # More would race, and no two runs would agree.
    )
    model.build_vocab_from_freq(dict(zip(visited.tolist(), counts[visited].tolist(), strict=True)))
    model.train(_Sentences(sentences), total_examples=len(sentences), epochs=config.epochs)
    vectors = np.zeros((len(counts), config.dimension), np.float32)
    vectors[model.wv.index_to_key] = model.wv.vectors
    stored = [node for node in corpus.kept if node != "S" or corpus.config.all_nodes]
    by_type = {node: vectors[corpus.first_token[node] :][: corpus.network.size(node)] for node in stored}
    return Space(corpus.network.metapath.name, {node: standardise(part) for node, part in by_type.items()})


def standardise(vectors: np.ndarray) -> np.ndarray:
    """Unit length, less the direction that skip-gram gives all nodes in common. Zeros stay zeros."""
    known = vectors.any(axis=1, keepdims=True)
    centred = np.where(known, vectors - vectors.sum(axis=0) / (known.sum() + 1), 0).astype(np.float32)
    return centred / np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), np.float32(1e-12))


@dataclass(frozen=True)
class _Sentences:
    """Lists for gensim, made a few at a time. It skips -1, which is not in its vocabulary."""

    tokens: np.ndarray

    def __iter__(self) -> Iterator[list[int]]:
        for start in range(0, len(self.tokens), 512):
            yield from self.tokens[start : start + 512].tolist()
