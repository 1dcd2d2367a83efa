"""A catalogue's facts as triples."""

from dataclasses import dataclass

import numpy as np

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
    def of(cls, items: Items) -> "KnowledgeGraph":
        parts, entities = [np.empty((0, 3), np.int64)], len(items)
        for name, facts in items.facts.items():
            if name == "prerequisite":
                heads, tails = facts.nonzero()
            else:
                shared = facts[:, np.flatnonzero(facts.sum(axis=0) > 1)]
                heads, tails = shared.nonzero()
                tails, entities = tails + entities, entities + shared.shape[1]
            if len(heads):
                parts.append(np.stack([heads, np.full(len(heads), len(parts) - 1), tails], axis=1))
        return cls(np.concatenate(parts), len(items), entities, len(parts) - 1)
