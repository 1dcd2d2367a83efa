"""Labelled candidates, which rerankers learn from."""

from dataclasses import dataclass, replace

import numpy as np

from pipeline.models.blend.signals import Features, inputs_of


@dataclass(frozen=True)
class Examples:
    """Candidates, student after student: all that were chosen, and a share of the others."""

    names: list[str]
    monotone: np.ndarray
    inputs: np.ndarray
    """Features by examples."""
    chosen: np.ndarray
    sizes: np.ndarray
    """How many examples each student has."""
    share: float

    @classmethod
    def of(
        cls,
        features: Features,
        picks: np.ndarray,
        hidden: np.ndarray,
        share: float,
        random: np.random.Generator,
    ) -> Examples:
        """From a block of students. `hidden` marks, students by items, what they went on to choose."""
        names = sorted(features)
        chosen = np.take_along_axis(hidden, picks, axis=1)
        kept = (picks >= 0) & (chosen | (random.random(picks.shape) < share))
        inputs = inputs_of(features, names, picks.shape).reshape(len(names), -1)
        return cls(
            names=names,
            monotone=np.array([features[name].monotone for name in names], bool),
            inputs=inputs.take(np.flatnonzero(kept), axis=1),
            chosen=chosen[kept],
            sizes=kept.sum(axis=1),
            share=share,
        )

    @classmethod
    def join(cls, blocks: list[Examples]) -> Examples:
        return replace(
            blocks[0],
            inputs=np.hstack([block.inputs for block in blocks]),
            chosen=np.concatenate([block.chosen for block in blocks]),
            sizes=np.concatenate([block.sizes for block in blocks]),
        )

    @property
    def hits(self) -> int:
        return int(self.chosen.sum())

    @property
    def student(self) -> np.ndarray:
        """Whose each example is."""
        return np.arange(len(self.sizes)).repeat(self.sizes)

    def inputs_named(self, names: list[str]) -> np.ndarray:
        return self.inputs[[self.names.index(name) for name in names]]

    def of_students(self, marked: np.ndarray) -> Examples:
        kept = marked[self.student]
        return replace(self, inputs=self.inputs[:, kept], chosen=self.chosen[kept], sizes=self.sizes[marked])

    def with_hits(self) -> Examples:
        """A student with no hit among the candidates says nothing about their order."""
        return self.of_students(np.bincount(self.student, self.chosen, len(self.sizes)) > 0)

    def varying(self, names: list[str]) -> Examples:
        """With only the named features, less those that are the same for every example."""
        varies = self.inputs.min(axis=1, initial=np.inf) < self.inputs.max(axis=1, initial=-np.inf)
        rows = [row for row, name in enumerate(self.names) if varies[row] and name in names]
        kept_names = [self.names[row] for row in rows]
        return replace(self, names=kept_names, monotone=self.monotone[rows], inputs=self.inputs[rows])

    def scored(self, scores: dict[str, np.ndarray]) -> Examples:
        """With these scores of the examples in place of their features."""
        inputs = np.array(list(scores.values()))
        return replace(self, names=list(scores), monotone=np.ones(len(scores), bool), inputs=inputs)
