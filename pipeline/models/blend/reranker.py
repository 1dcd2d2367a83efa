"""The blend's two rerankers: one for items that students have chosen before, and one for new items.

Both give the log-odds of being chosen, so the two kinds compete fairly in one list.
"""

from collections import defaultdict
from dataclasses import dataclass, field, replace

import numpy as np

from pipeline.models.blend.forest import Forest
from pipeline.models.blend.signals import Features


@dataclass(frozen=True)
class Reranker:
    """Trees, plus a weighted sum, plus an offset. Either of the first two may be missing."""

    names: list[str]
    """The features that the trees read, in order."""
    forest: Forest | None
    weights: dict[str, float] = field(default_factory=dict)
    offset: float = 0

    @property
    def reads(self) -> list[str]:
        """The features that its inputs hold, in order."""
        return [*self.names, *self.weights]

    def log_odds(self, inputs: np.ndarray) -> np.ndarray:
        """From inputs laid out [feature, ...]."""
        log_odds = np.full(inputs.shape[1:], self.offset, np.float32)
        if self.forest:
            log_odds += self.forest.predict(inputs[: len(self.names)])
        for weight, values in zip(self.weights.values(), inputs[len(self.names) :], strict=True):
            log_odds += np.float32(weight) * values
        return log_odds

    def credit(self, inputs: np.ndarray, features: Features, reasons: list[str]) -> np.ndarray:
        """For each reason, the log-odds that its features added to each candidate."""
        credit = np.zeros((len(reasons), *inputs.shape[1:]), np.float32)
        if self.forest:
            cited = [features[name].reason for name in self.names]
            groups = [np.array([own == reason for own in cited]) for reason in reasons]
            credit += self.forest.credited(inputs[: len(self.names)], groups)
        for (name, weight), values in zip(self.weights.items(), inputs[len(self.names) :], strict=True):
            reason = features[name].reason
            if reason in reasons:
                credit[reasons.index(reason)] += np.float32(weight) * values
        return credit

    def scaled(self, slope: float, intercept: float = 0) -> Reranker:
        """The reranker whose log-odds are this one's, times the slope, plus the intercept."""
        return Reranker(
            self.names,
            self.forest.scaled(slope) if self.forest else None,
            {name: weight * slope for name, weight in self.weights.items()},
            self.offset * slope + intercept,
        )

    @classmethod
    def sum(cls, parts: list[Reranker]) -> Reranker:
        """At most one of the parts has trees."""
        weights: dict[str, float] = defaultdict(float)
        for part in parts:
            for name, weight in part.weights.items():
                weights[name] += weight
        trees = next((part for part in parts if part.forest), cls([], None))
        return replace(trees, weights=dict(weights), offset=sum(part.offset for part in parts))


@dataclass(frozen=True)
class Rerankers:
    known: Reranker | None
    """None where one member's own order is used, unchanged."""
    new: Reranker | None
    """None where the data was too little to learn about new items."""
    alone: str = "ease:all"
    """The nomination that is used where `known` is None."""
