"""PyTorch Geometric's side. Run in its own virtualenv, it reads given.npz and writes answer.npz."""

import sys
import time
from itertools import pairwise

import numpy as np
import torch
from torch_geometric.nn import MetaPath2Vec


def walks(
    nodes: np.ndarray,
    sizes: np.ndarray,
    length: int,
    starts: np.ndarray,
    batches: np.ndarray,
    repeats: int,
    **relations: np.ndarray,
) -> dict:
    """The seconds are those of the quickest batch size. Tokens number the nodes type by type."""
    torch.manual_seed(0)
    edges = {}
    for name, pairs in relations.items():
        head, tail = list(name)
        edges[head, "to", tail] = torch.from_numpy(pairs)
        edges[tail, "to", head] = torch.from_numpy(pairs).flip(0)
    types = nodes.tolist()
    path = [(head, "to", tail) for head, tail in pairwise(types)]
    counts = dict(zip(types, sizes.tolist(), strict=True))
    model = MetaPath2Vec(edges, 1, path, int(length) - 1, int(length), num_nodes_dict=counts)

    medians = []
    for batch in batches.tolist():
        seconds = []
        for _ in range(repeats):
            start = time.perf_counter()
            # The public loader would also draw negative samples, which is not the job.
            parts = [model._pos_sample(part) for part in torch.from_numpy(starts).long().split(batch)]
            seconds.append(time.perf_counter() - start)
        medians.append(np.median(seconds))
    return {
        "walks": torch.cat(parts).numpy(),
        "first_tokens": [model.start[node] for node in types],
        "tokens": model.dummy_idx,
        "seconds": min(medians),
    }


if __name__ == "__main__":
    np.savez("answer.npz", **globals()[sys.argv[1]](**np.load("given.npz")))
