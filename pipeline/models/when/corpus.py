"""Which walks a metapath gets, and the sentences that they make."""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from pydantic import Field

from pipeline.config import Config
from pipeline.kernels.walks import Steps, walk
from pipeline.models.when.network import Network
from pipeline.packing import digest
from pipeline.store import Store, step_name

BLOCK_WALKS = 2**15
FEWEST_WALKS = 500
MOST_WALKS = 150_000


class Walks(Config):
    per_node: int = Field(8, ge=1, le=1000)
    """Walks for each node that gets a stored vector."""
    length: int = Field(20, ge=2, le=1000)
    """Tokens in a sentence."""
    all_nodes: bool = False
    """The paper's form: students are tokens and keep a vector each. It is evaluated, never published."""


@dataclass(frozen=True)
class Corpus:
    network: Network
    config: Walks
    seed: int

    @cached_property
    def key(self) -> str:
        return digest(self.network, self.config, self.seed)

    @cached_property
    def nodes(self) -> str:
        """The cycle of types to walk. Begun after its students, it gives rare items walks of their own."""
        nodes = self.network.metapath.nodes
        # Mirrored steps pair up only in the declared order.
        rotate = nodes[0] == "S" and "M" not in nodes and not self.config.all_nodes
        return nodes[1:] + nodes[1] if rotate else nodes

    @cached_property
    def kept(self) -> str:
        """The types that are tokens. Students are left out wherever the other tokens still vary."""
        beside = {b for a, b in pairwise(self.nodes) if a == "S"}
        others = set(self.nodes) - {"S"}
        varied = len(others) > 1 or any(self.network.degrees("S", node).max() > 1 for node in beside)
        return "".join(sorted(others if varied and not self.config.all_nodes else set(self.nodes)))

    @cached_property
    def starts(self) -> np.ndarray:
        """Where each walk begins: the nodes with a first step, shuffled and in turn."""
        able = np.flatnonzero(self.network.degrees(*self.nodes[:2])).astype(np.int32)
        shuffled = np.random.default_rng(self.seed).permutation(able)
        return np.resize(shuffled, self._walk_count(len(able)))

    def _walk_count(self, starting_nodes: int) -> int:
        if self.config.all_nodes:
            return self.config.per_node * starting_nodes
        # Students keep no vector, so the corpus is sized by the most numerous of the other types.
        linked = {
            a: int(np.count_nonzero(self.network.degrees(a, b))) for a, b in pairwise(self.nodes) if a != "S"
        }
        wanted = max(self.config.per_node * max(linked.values()), FEWEST_WALKS)
        return min(wanted, max(MOST_WALKS, starting_nodes))

    @property
    def blocks(self) -> int:
        return math.ceil(len(self.starts) / BLOCK_WALKS)

    @cached_property
    def first_token(self) -> dict[str, int]:
        """By type, the token of its first node."""
        sizes = np.cumsum([0, *(self.network.size(node) for node in self.kept)]).tolist()
        return dict(zip(self.kept, sizes, strict=False))

    @cached_property
    def steps(self) -> Steps:
        return self.network.steps(self.nodes)

    def sentences(self, block: int) -> np.ndarray:
        """One block's walks as tokens, -1 after a dead end."""
        types = (self.nodes[:-1] * self.config.length)[: 2 * self.config.length]
        shift = np.array([self.first_token.get(node, -1) for node in types], np.int32)
        last_place = np.flatnonzero(shift >= 0)[self.config.length - 1]
        first_walk = block * BLOCK_WALKS
        starts = self.starts[first_walk : first_walk + BLOCK_WALKS]
        return walk(self.steps, starts, shift[: last_place + 1], self.seed, first_walk)

    def stored_sentences(self, store: Store, block: int) -> np.ndarray:
        return store.keep(step_name("walks", self.key, block), np.ndarray, lambda: self.sentences(block))
