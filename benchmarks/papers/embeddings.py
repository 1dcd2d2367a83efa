"""Embeddings of the network with its node types forgotten. Each takes a symmetric adjacency matrix.

They are written plainly, at one setting each, with gensim for skip-gram. (PyG's node2vec needs a compiled
extra.)
"""

from collections.abc import Callable, Iterable
from functools import partial

import numpy as np
import torch
from scipy.sparse import block_array, csr_array
from torch import Tensor, nn
from torch.nn.functional import logsigmoid, normalize

from benchmarks import stock
from pipeline.models.when.network import Network
from pipeline.models.when.skipgram import Space, standardise

Embed = Callable[[csr_array, int], np.ndarray]
WALKS_PER_NODE = 3
WALK_LENGTH = 40
EDGE_EPOCHS = 10
FEWEST_STEPS = 300
NEGATIVES = 5


def spaces(networks: list[Network], embed: Embed, dimension: int) -> list[Space]:
    """One embedding of all that the metapaths walk, cut into the spaces that WHEN's predictor reads."""
    relations: dict[str, csr_array] = {}
    for name, matrix in (entry for network in networks for entry in network.relations.items()):
        relations[name] = (relations.get(name, matrix) + matrix).sign()
    sizes = {node: matrix.shape[side] for name, matrix in relations.items() for side, node in enumerate(name)}
    blocks = relations | {name[::-1]: matrix.T for name, matrix in relations.items()}
    graph = block_array([[blocks.get(a + b) for b in sizes] for a in sizes], format="csr", dtype=np.float32)
    torch.set_num_threads(1)
    torch.manual_seed(0)
    vectors = embed(graph, dimension) * (np.diff(graph.indptr) > 0)[:, None]
    parts = dict(zip(sizes, np.split(vectors, np.cumsum(list(sizes.values()))[:-1]), strict=True))
    return [Space(f"S{node}S", {node: standardise(parts[node])}) for node in sizes if f"S{node}" in relations]


def node2vec(graph: csr_array, dimension: int, p: float, q: float) -> np.ndarray:
    """Grover and Leskovec, 2016. With p = q = 1 it is DeepWalk (Perozzi et al., 2014)."""
    starts = np.tile(np.flatnonzero(np.diff(graph.indptr)), WALKS_PER_NODE)
    walks = biased_walks(graph, np.random.default_rng(0).permutation(starts), WALK_LENGTH, p, q)
    epochs = int(np.clip(1_000_000 // walks.size, 1, 20))
    nodes = graph.shape[0]
    return stock.skipgram(stock.as_sentences(walks, nodes), nodes, dimension, epochs=epochs)


def biased_walks(graph: csr_array, starts: np.ndarray, length: int, p: float, q: float) -> np.ndarray:
    """By rejection: a step back weighs 1/p, one to a neighbour of the last node 1, and any other 1/q."""
    random = np.random.default_rng(0)
    degrees = np.diff(graph.indptr)
    graph = graph.sorted_indices()
    walks = np.repeat(starts[:, None], length, axis=1)
    for place in range(1, length):
        todo = np.arange(len(starts))
        while len(todo):
            here = walks[todo, place - 1]
            last = walks[todo, max(place - 2, 0)]
            walks[todo, place] = step = graph.indices[graph.indptr[here] + random.integers(degrees[here])]
            weight = np.select([step == last, graph[last, step] > 0], [1 / p, 1], 1 / q)
            todo = todo[random.random(len(todo)) * max(1 / p, 1, 1 / q) > weight]
    return walks


def graph_factorisation(graph: csr_array, dimension: int) -> np.ndarray:
    """Ahmed et al., 2013: Σ over edges of (1 - zᵢ·zⱼ)², with a ridge."""
    vectors = nn.Parameter(torch.randn(graph.shape[0], dimension) * 0.1)

    def loss(edges: Tensor) -> Tensor:
        ends = nn.functional.embedding(edges, vectors)
        return ((1 - ends.prod(1).sum(1)).square() + 0.1 * ends.square().sum((1, 2))).mean()

    _descend([vectors], loss, _edges(graph), 4096, EDGE_EPOCHS, 0.02)
    return vectors.detach().numpy()


def line(graph: csr_array, dimension: int) -> np.ndarray:
    """Tang et al., 2015: first- and second-order proximity, trained apart, normalised and joined."""
    first, second, context = (nn.Embedding(graph.shape[0], dimension // 2) for _ in range(3))
    for table in first, second, context:
        nn.init.normal_(table.weight, std=0.05)
    noise = torch.from_numpy(np.diff(graph.indptr) ** 0.75)
    signs = torch.tensor([1.0] + [-1.0] * NEGATIVES)

    def loss(edges: Tensor) -> Tensor:
        drawn = torch.multinomial(noise, len(edges) * NEGATIVES, replacement=True).view(-1, NEGATIVES)
        own = edges[:, :1]
        others = torch.cat([edges[:, 1:], drawn], 1)
        dots = torch.stack([(first(own) * first(others)).sum(2), (second(own) * context(others)).sum(2)])
        return -logsigmoid(dots * signs).mean()

    _descend([first.weight, second.weight, context.weight], loss, _edges(graph), 4096, EDGE_EPOCHS, 0.02)
    return torch.cat([normalize(first.weight), normalize(second.weight)], 1).detach().numpy()


def sdne(graph: csr_array, dimension: int, alpha: float = 0.05, beta: float = 10) -> np.ndarray:
    """Wang et al., 2016: an autoencoder of adjacency rows that weighs edges by β, with neighbours close."""
    nodes = graph.shape[0]
    inward = nn.EmbeddingBag(nodes, 64, mode="sum")
    nn.init.normal_(inward.weight, std=0.02)
    encoder = nn.Sequential(nn.Tanh(), nn.Linear(64, dimension))
    decoder = nn.Sequential(nn.Linear(dimension, 64), nn.Tanh(), nn.Linear(64, nodes))

    def encode(rows: csr_array) -> Tensor:
        return encoder(
            inward(torch.from_numpy(rows.indices).long(), torch.from_numpy(rows.indptr[:-1]).long())
        )

    def loss(batch: Tensor) -> Tensor:
        rows = graph[batch.numpy()]
        codes = encode(rows)
        (row, column) = rows.nonzero()
        rebuilt = decoder(codes)
        at_edges = rebuilt[row, column]
        second = rebuilt.square().sum() - at_edges.square().sum() + (beta * (1 - at_edges)).square().sum()
        left, right = rows[:, batch.numpy()].nonzero()
        return (second + alpha * (codes[left] - codes[right]).square().sum()) / len(batch)

    weights = nn.ModuleList([inward, encoder, decoder]).parameters()
    _descend(weights, loss, torch.arange(nodes), 256, 10, 0.005)
    return encode(graph).detach().numpy()


def random_vectors(graph: csr_array, dimension: int) -> np.ndarray:
    """What an embedding that had learned nothing would give."""
    return np.random.default_rng(0).standard_normal((graph.shape[0], dimension), np.float32)


def _edges(graph: csr_array) -> Tensor:
    return torch.from_numpy(np.column_stack(graph.nonzero())).long()


def _descend(
    weights: Iterable[Tensor],
    loss: Callable[[Tensor], Tensor],
    rows: Tensor,
    batch: int,
    epochs: int,
    rate: float,
) -> None:
    optimiser = torch.optim.Adam(weights, lr=rate, fused=True)
    for _ in range(max(epochs, FEWEST_STEPS // -(-len(rows) // batch))):
        for part in rows[torch.randperm(len(rows))].split(batch):
            optimiser.zero_grad()
            loss(part).backward()
            optimiser.step()


EMBEDDINGS: dict[str, Embed] = {
    "graph factorisation": graph_factorisation,
    "DeepWalk": partial(node2vec, p=1, q=1),
    "node2vec": partial(node2vec, p=4, q=1),
    "LINE": line,
    "SDNE": sdne,
    "random vectors": random_vectors,
}
"""The network has almost no triangles, so only the ratio of p to q matters: here, walks seldom turn back."""
