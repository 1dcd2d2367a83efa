"""How much of a reranker is trees and how much a weighted sum, and whether one member does better alone.

With little data, trees learn their examples by heart. So each learner is tried on students that it has not
seen, and gets the say that it earns there.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pipeline.kernels.neighbours import spans
from pipeline.models.blend.examples import Examples
from pipeline.models.blend.learners import calibration, softmax_weights
from pipeline.models.blend.reranker import Reranker

FOLDS = 3
CLEARLY = 1.5
"""Standard errors by which a member must lead the mix, to be used alone."""


@dataclass(frozen=True)
class Learner:
    learn: Callable[[Examples], Reranker]
    features: list[str]
    prior: float
    """Its say in the mix, until there is evidence."""
    most: float = np.inf
    """The most say that it can earn."""

    def fit(self, examples: Examples) -> Reranker:
        own = examples.varying(self.features)
        return self.learn(own) if own.names else Reranker([], None)


def fixed_mix(learners: list[Learner], examples: Examples) -> Reranker:
    """Each learner has its prior say. For data so ample that cross-validation would only cost time."""
    parts = []
    for learner in learners:
        reranker = learner.fit(examples)
        slope, _ = calibration(scores_of(reranker, examples), examples)
        parts.append(reranker.scaled(slope * learner.prior))
    mix = Reranker.sum(parts)
    return mix.scaled(*calibration(scores_of(mix, examples), examples))


def validated_mix(learners: list[Learner], examples: Examples) -> tuple[Reranker, np.ndarray]:
    """The mix that does best on unseen students, and each example's score while it was unseen."""
    unseen = np.array([_unseen_scores(learner, examples) for learner in learners])
    slopes = np.array([calibration(scores, examples)[0] for scores in unseen])
    by_learner = examples.scored({str(place): scores for place, scores in enumerate(unseen)})
    says = softmax_weights(by_learner, 1 / slopes, np.array([learner.prior for learner in learners]))
    weights = slopes * np.minimum(says, [learner.most for learner in learners])

    parts = [
        learner.fit(examples).scaled(float(weight))
        for learner, weight in zip(learners, weights, strict=True)
        if weight > 0
    ]
    scores = weights @ unseen
    return Reranker.sum(parts).scaled(*calibration(scores, examples)), scores


def best_member(examples: Examples, members: list[str]) -> str:
    """The nomination whose own order is best. Of equals, the first."""
    return max(members, key=lambda name: _gains(examples.inputs_named([name])[0], examples).sum())


def leads_clearly(member: str, mix_scores: np.ndarray, examples: Examples) -> bool:
    leads = _gains(examples.inputs_named([member])[0], examples) - _gains(mix_scores, examples)
    return bool(leads.mean() > CLEARLY * leads.std() / np.sqrt(len(leads)))


def scores_of(reranker: Reranker, examples: Examples) -> np.ndarray:
    """A few at a time, since a copy of all the examples would be large."""
    reads = [examples.names.index(name) for name in reranker.reads]
    scores = np.empty(len(examples.chosen), np.float32)
    for span in spans(len(scores), len(reads), cells=2**22):
        scores[span] = reranker.log_odds(examples.inputs[reads, span])
    return scores


def _unseen_scores(learner: Learner, examples: Examples) -> np.ndarray:
    # The students come in the order of their hashes, so dealing them in turn is as good as shuffling.
    fold = np.arange(len(examples.sizes)) % FOLDS
    scores = np.empty(len(examples.chosen))
    for number in range(FOLDS):
        reranker = learner.fit(examples.of_students(fold != number))
        scores[fold[examples.student] == number] = scores_of(reranker, examples.of_students(fold == number))
    return scores


def _gains(scores: np.ndarray, examples: Examples) -> np.ndarray:
    """For each hit, the discounted gain at the rank that it would have had among all the candidates."""
    student = examples.student
    # A hit that ties with others is put after them.
    order = np.lexsort((examples.chosen, -scores, student))
    missed = ~examples.chosen[order]
    misses_before = np.cumsum(missed) - missed
    first_example = (np.cumsum(examples.sizes) - examples.sizes)[student]
    misses_above = np.empty(len(order))
    misses_above[order] = misses_before - misses_before[first_example]
    return 1 / np.log2(2 + misses_above[examples.chosen] / examples.share)
