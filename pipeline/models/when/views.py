"""A student's or an item's vector in each metapath's space."""

from dataclasses import dataclass

import numpy as np

from pipeline.academics.students import StudentBatch
from pipeline.kernels.products import add_sparse_dense
from pipeline.models.when.metapaths import ITEM_NODE, parse
from pipeline.models.when.network import TARGET_OF, student_edges
from pipeline.models.when.skipgram import Space


@dataclass(frozen=True)
class Views:
    """Metapaths by nodes: the sum of the vectors behind each node, and how many there are."""

    sums: np.ndarray
    counts: np.ndarray

    def __getitem__(self, nodes: np.ndarray) -> Views:
        return Views(self.sums.take(nodes, axis=1), self.counts.take(nodes, axis=1))


def item_views(spaces: list[Space], target: str, items: int, dimension: int) -> Views:
    node = ITEM_NODE[target]
    vectors = [space.vectors[node] for space in spaces if node in space.vectors]
    sums = np.array(vectors, np.float32).reshape(len(vectors), items, dimension)
    return Views(sums, np.array(sums.any(axis=2), np.float32))


def student_views(spaces: list[Space], batch: StudentBatch, dimension: int) -> Views:
    """A student is their neighbours, so a new student has a vector and no student's vector is stored."""
    views = Views(
        np.zeros((len(spaces), len(batch), dimension), np.float32),
        np.zeros((len(spaces), len(batch)), np.float32),
    )
    for space, sums, counts in zip(spaces, views.sums, views.counts, strict=True):
        if "S" in space.vectors:
            sums[:] = space.vectors["S"][batch.position]
            counts[:] = sums.any(axis=1)
            continue
        metapath = parse(space.metapath)
        edges = student_edges(batch, metapath.anchor, metapath.weights)
        edges = edges._replace(data=np.minimum(edges.data, 1))
        add_sparse_dense(edges, space.vectors[metapath.anchor], sums)
        add_sparse_dense(edges, space.known[metapath.anchor], counts[:, None])
    return views


class LeftOut:
    """Students' views without the choice being predicted, which would give the answer away."""

    def __init__(self, spaces: list[Space], batch: StudentBatch, target: str, dimension: int) -> None:
        self.whole = student_views(spaces, batch, dimension)
        self.student = batch.choices(target).student
        self.own = {}
        for place, space in enumerate(spaces):
            metapath = parse(space.metapath)
            if "S" not in space.vectors and TARGET_OF.get(metapath.anchor) == target:
                edges = student_edges(batch, metapath.anchor, metapath.weights)
                counted = np.minimum(edges.data, 1) * space.known[metapath.anchor][edges.indices, 0]
                self.own[place] = space.vectors[metapath.anchor], edges.indices, counted

    def __getitem__(self, choices: np.ndarray) -> Views:
        views = self.whole[self.student[choices]]
        for place, (vectors, token, counted) in self.own.items():
            views.sums[place] -= vectors.take(token[choices], axis=0) * counted[choices, None]
            views.counts[place] -= counted[choices]
        return views
