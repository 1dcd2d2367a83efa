"""The blend's two rerankers: one for items that students have chosen before, and one for new items.

Both give the log-odds of being chosen, so the two kinds compete fairly in one list.
"""

from dataclasses import dataclass

import numpy as np

from pipeline.errors import NexttermError
from pipeline.models.blend.forest import Forest
from pipeline.models.blend.signals import Features


class MissingFeature(NexttermError):
    """A reranker was trained on a feature that no member gives."""


@dataclass(frozen=True)
class Reranker:
    names: list[str]
    """The features that it reads, in order."""
    forest: Forest

    def log_odds(self, inputs: np.ndarray) -> np.ndarray:
        """From inputs laid out as `inputs_of` gives them."""
        return self.forest.predict(inputs)

    def credit(self, inputs: np.ndarray, features: Features, reasons: list[str]) -> np.ndarray:
        """For each reason, the log-odds that its features added to each candidate."""
        groups = [np.array([features[name].reason == reason for name in self.names]) for reason in reasons]
        return self.forest.credited(inputs, groups)


@dataclass(frozen=True)
class Rerankers:
    known: Reranker | None
    """None where one member's own order is used, unchanged."""
    new: Reranker | None
    """None where the data was too little to learn about new items."""
    alone: str = "ease:all"
    """The nomination that is used where `known` is None."""


def inputs_of(features: Features, names: list[str], shape: tuple[int, ...]) -> np.ndarray:
    """The named features as one array of features by students by candidates."""
    inputs = np.empty((len(names), *shape), np.float32)
    for place, name in enumerate(names):
        if name not in features:
            raise MissingFeature(
                f'The blend needs the feature "{name}", which no member gives. Use --retune.'
            )
        inputs[place] = features[name].values
    return inputs
