"""The typed edges of a dataset, and a metapath's steps over them."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.sparse import csr_array, hstack

from pipeline.academics.catalogue import SPENDING_BANDS
from pipeline.academics.students import StudentBatch
from pipeline.datasets.dataset import Dataset
from pipeline.kernels.products import Rows, offsets, owners, rows_of
from pipeline.kernels.walks import WEIGHTS, Steps
from pipeline.models.fkgcf.graph import shared_values
from pipeline.models.when.metapaths import ALL_WEIGHTS, ITEM_NODE, Metapath, relation

GRADE_BOUNDS = np.array([70, 80, 90], np.float32)
GRADE_BANDS = len(GRADE_BOUNDS) + 1
TARGET_OF = {node: target for target, node in ITEM_NODE.items()} | {"P": "course"}
"""The target whose choices give a student's edges to a type."""
FACTS = {"AC": "category", "KU": "subject", "KI": "instructor", "KD": "department", "KT": "tag:"}


def student_edges(batch: StudentBatch, node: str, weights: tuple[int, ...] = ALL_WEIGHTS) -> Rows:
    """Edges to a type, entry for entry with the choices behind them. Weight 0 marks a choice with no edge."""
    if node == "E":
        indptr = np.arange(len(batch) + 1, dtype=np.int32)
        return Rows(indptr, np.maximum(batch.band, 0), (batch.band >= 0).astype(np.float32))
    choices = batch.choices(TARGET_OF[node])
    if node == "P":
        band = np.searchsorted(GRADE_BOUNDS, choices.mark, side="right").astype(np.int32)
        return choices.rows(~np.isnan(choices.mark))._replace(indices=choices.item * GRADE_BANDS + band)
    if node == "M":
        # A declared major, which has no rank, counts as a first choice.
        weight = np.nan_to_num(choices.rating, nan=3)
        return choices.rows(np.where(np.isin(weight, weights), weight, 0))
    return choices.rows()


def edges(data: Dataset, name: str, weights: tuple[int, ...] = ALL_WEIGHTS, fewest: int = 1) -> csr_array:
    """One relation's weights, from its first type to its second."""
    items = data.catalogue.items
    if name in FACTS:
        holders = items[TARGET_OF[name[0]]]
        parts = [facts for fact, facts in holders.facts.items() if fact.startswith(FACTS[name])]
        if not parts:
            return csr_array((len(holders), 0), dtype=np.float32)
        return shared_values(hstack(parts, format="csr"))
    node = name[1]
    width = SPENDING_BANDS if node == "E" else len(items[TARGET_OF[node]])
    if node == "P":
        width *= GRADE_BANDS
    matrix = student_edges(data.students, node, weights).matrix(width).copy()
    matrix.eliminate_zeros()
    # The vector of a node that few students have, such as a low grade in a course, would give them away.
    students = np.bincount(matrix.indices, minlength=width)
    matrix.data[students[matrix.indices] < fewest] = 0
    matrix.eliminate_zeros()
    return matrix


@dataclass(frozen=True)
class Network:
    """The part of the network that one metapath walks. Nothing else can change its walks."""

    metapath: Metapath
    relations: dict[str, csr_array]

    @classmethod
    def of(cls, data: Dataset, metapath: Metapath, fewest: int = 1) -> Network:
        """Without the students' edges to any node that fewer than `fewest` of them have."""
        relations = {name: edges(data, name, metapath.weights, fewest) for name in metapath.relations}
        return cls(metapath, relations)

    @property
    def lacking(self) -> list[str]:
        return [name for name, matrix in self.relations.items() if not matrix.nnz]

    def size(self, node: str) -> int:
        return next(matrix.shape[name.index(node)] for name, matrix in self.relations.items() if node in name)

    def degrees(self, a: str, b: str) -> np.ndarray:
        """For each node of type a, its number of edges to type b."""
        matrix = self.relations[relation(a, b)]
        if relation(a, b) == a + b:
            return np.diff(matrix.indptr)
        return np.bincount(matrix.indices, minlength=matrix.shape[1])

    def steps(self, nodes: str) -> Steps:
        """The steps of `nodes`: the metapath, or the same cycle begun at another type."""
        lists: list[Rows] = []
        mirrors = []
        for step, (a, b) in enumerate(pairwise(nodes)):
            name = relation(a, b)
            matrix = self.relations[name] if name == a + b else self.relations[name].T.tocsr()
            mirror = len(nodes) - 2 - step
            # On the way back from a major, the walker must leave by the weight that it came by.
            constrained = name == "SM" and mirror < step
            mirrors.append(mirror if constrained else -1)
            lists.append(_by_weight(matrix) if constrained else rows_of(matrix))
        return Steps(
            indptr=offsets(np.concatenate([np.diff(rows.indptr) for rows in lists])),
            indices=np.concatenate([rows.indices for rows in lists], dtype=np.int32),
            weights=np.concatenate([rows.data.astype(np.uint8) for rows in lists]),
            first_row=offsets(np.array([len(rows.indptr) - 1 for rows in lists]))[:-1],
            mirror=np.array(mirrors, np.int32),
        )


def _by_weight(matrix: csr_array) -> Rows:
    row = owners(matrix.indptr) * WEIGHTS + matrix.data.astype(np.int32)
    order = np.argsort(row, kind="stable")
    return Rows(
        offsets(np.bincount(row, minlength=matrix.shape[0] * WEIGHTS)),
        matrix.indices[order],
        matrix.data[order],
    )
