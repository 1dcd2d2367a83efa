"""A catalogue's facts as triples."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from pipeline.academics.catalogue import Items


@dataclass(frozen=True)
class KnowledgeGraph:
    """Items are the first entities. They are linked through entities for their attributes, because linking
    every pair within a subject grows with its square."""

    triples: np.ndarray
    items: int
    entities: int
    relations: int

    @classmethod
    def of(cls, items: Items) -> KnowledgeGraph:
        relations: list[np.ndarray] = []
        entities = len(items)
        for name, facts in items.facts.items():
            if name == "prerequisite":
                heads, tails = facts.nonzero()
            else:
                shared = shared_values(facts)
                heads, values = shared.nonzero()
                tails = entities + values
                entities += shared.shape[1]
            if len(heads):
                relation = np.full(len(heads), len(relations))
                relations.append(np.stack([heads, relation, tails], axis=1))
        triples = np.concatenate([np.empty((0, 3), np.int64), *relations])
        return cls(triples, len(items), entities, len(relations))


def shared_values(facts: csr_array) -> csr_array:
    """Items by a fact's values, less each value that one item alone has, which joins it to nothing."""
    return facts[:, np.flatnonzero(facts.sum(axis=0) > 1)]
