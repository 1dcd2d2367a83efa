"""One vector space for each metapath, by gensim's skip-gram with negative sampling."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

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
    tokens = sum(corpus.network.size(node) for node in corpus.kept)
    model = trained_word2vec(sentences, tokens, config, corpus.seed)
    vectors = np.zeros((tokens, config.dimension), np.float32)
    vectors[[int(word) for word in model.wv.index_to_key]] = model.wv.vectors
    by_type = {}
    for node, first in corpus.first_token.items():
        if node != "S" or corpus.config.all_nodes:
            by_type[node] = standardise(vectors[first : first + corpus.network.size(node)])
    return Space(corpus.network.metapath.name, by_type)


def trained_word2vec(sentences: np.ndarray, tokens: int, config: SkipGram, seed: int) -> Any:
    """gensim's model, in which a token's word is its number as text."""
    from gensim.models import Word2Vec

    model = Word2Vec(
        sg=1,
        vector_size=config.dimension,
        window=config.window,
        negative=config.negatives,
        alpha=config.learning_rate,
        min_count=1,
        sample=0,
        seed=seed,
        workers=1,  # More would race, and no two runs would agree.
    )
    # gensim confuses words that are integers with its own indices, and then draws negatives at wrong rates.
    # The last word stands for -1, a dead end. It is not in the vocabulary, so gensim skips it.
    words = np.array([*map(str, range(tokens)), ""], object)
    counts = np.bincount(sentences[sentences >= 0], minlength=tokens)
    model.build_vocab_from_freq({words[token]: int(counts[token]) for token in np.flatnonzero(counts)})
    model.train(_Sentences(sentences, words), total_examples=len(sentences), epochs=config.epochs)
    return model


def standardise(vectors: np.ndarray) -> np.ndarray:
    """Unit length, less the direction that skip-gram gives all nodes in common. Zeros stay zeros."""
    known = vectors.any(axis=1, keepdims=True)
    centred = np.where(known, vectors - vectors.sum(axis=0) / (known.sum() + 1), 0).astype(np.float32)
    return centred / np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), np.float32(1e-12))


@dataclass(frozen=True)
class _Sentences:
    """Lists of words for gensim, made a few at a time."""

    tokens: np.ndarray
    words: np.ndarray

    def __iter__(self) -> Iterator[list[str]]:
        for start in range(0, len(self.tokens), 512):
            yield from self.words[self.tokens[start : start + 512]].tolist()
