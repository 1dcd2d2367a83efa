"""Training the rerankers on an inner split, whose hidden choices the members have not seen."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from pipeline.academics.students import StudentBatch
from pipeline.kernels.topk import top_k
from pipeline.models.blend.boosting import Examples, boost
from pipeline.models.blend.config import Reranking
from pipeline.models.blend.member import Nomination, Shortlist
from pipeline.models.blend.reranker import Reranker, Rerankers
from pipeline.models.blend.signals import Signals, barring
from pipeline.models.training_set import Holdout
from pipeline.ranking.lists import blocks

MOST_HIDDEN_ROWS = 50_000
MOST_HIDDEN_ROWS_FOR_NEW = 12_000
NEGATIVES_KEPT = 0.2
PRETENDED_NEW = 0.15
"""The reranker of new items learns by pretending that this share of the known items is new."""


@dataclass(frozen=True)
class _Block:
    """Some students of the inner split."""

    batch: StudentBatch
    barred: np.ndarray
    hidden: np.ndarray
    """Students by items: what they went on to choose."""
    nominations: list[Nomination]
    hidden_rows_before: int


def train(holdout: Holdout, signals: Signals, config: Reranking) -> Rerankers:
    seed = holdout.training_set.context.seed
    unchosen = holdout.training_set.popularity.counts == 0
    thinning = np.random.default_rng(seed)
    new_items = _NewItems(signals, unchosen, config, seed)
    known = []
    for block in _blocks(holdout, signals):
        barred = barring(block.barred, unchosen)
        shortlist = signals.shortlist(block.batch, block.nominations, barred, config.candidates)
        features = signals.features(shortlist)
        known.append(Examples.of(features, shortlist.picks, block.hidden, NEGATIVES_KEPT, thinning))
        if block.hidden_rows_before <= MOST_HIDDEN_ROWS_FOR_NEW:
            new_items.add(block)
    if not known:
        return Rerankers(None, None)
    return Rerankers(boost(Examples.join(known), config, smallest_leaf=50, seed=seed), new_items.reranker())


def _blocks(holdout: Holdout, signals: Signals) -> Iterator[_Block]:
    lengths = holdout.held.lengths
    if not lengths.any():
        return
    holdout = holdout.among(int(MOST_HIDDEN_ROWS / lengths[lengths > 0].mean()))
    # In the order of their hashes, the first students are a fair sample.
    holdout = holdout.only(np.argsort(holdout.students.key))
    training_set = holdout.training_set
    for span, batch, barred in blocks(holdout.students, training_set.data.catalogue, holdout.rules):
        hidden = holdout.held[span].rows().matrix(training_set.items).astype(bool).toarray()
        yield _Block(batch, barred, hidden, signals.nominations(batch), holdout.held.indptr[span.start])


class _NewItems:
    """Gathers examples for the reranker of new items: pretended ones to learn from, and real ones to
    calibrate on."""

    def __init__(self, signals: Signals, unchosen: np.ndarray, config: Reranking, seed: int) -> None:
        self.signals = signals
        self.unchosen = unchosen
        self.config = config
        self.seed = seed
        self.pretending = np.random.default_rng(seed)
        self.thinning = np.random.default_rng(seed)
        self.pretended: list[Examples] = []
        self.real: list[Examples] = []

    def add(self, block: _Block) -> None:
        guesses = self.signals.cold_scores(block.batch)
        if guesses is None:
            return

        def examples(new: np.ndarray, share: float, random: np.random.Generator) -> Examples:
            picks, _ = top_k(guesses, self.config.new_candidates, barring(block.barred, ~new))
            shortlist = Shortlist(block.batch, self.signals.target, picks, block.nominations)
            return Examples.of(self.signals.cold_features(shortlist), picks, block.hidden, share, random)

        drawn = self.pretending.integers(256, size=block.barred.shape, dtype=np.uint8) < 256 * PRETENDED_NEW
        self.pretended.append(examples(block.hidden | drawn, NEGATIVES_KEPT, self.thinning))
        if self.unchosen.any():
            self.real.append(examples(self.unchosen, 1, np.random.default_rng(self.seed)))

    def reranker(self) -> Reranker | None:
        if not self.pretended:
            return None
        reranker = boost(Examples.join(self.pretended), self.config, smallest_leaf=200, seed=self.seed)
        if reranker is None:
            return None
        # Every chosen item was pretended new, and only a share of the others.
        reranker = _shifted(reranker, float(np.log(PRETENDED_NEW)))
        if not self.real:
            return reranker
        # Items that really were new may have fared better or worse than was expected of them.
        real = Examples.join(self.real).of_features(reranker.names)
        expected = expit(reranker.log_odds(real.inputs)).sum(dtype=np.float64)
        return _shifted(reranker, float(np.log((real.chosen.sum() + 5) / (expected + 5))))


def _shifted(reranker: Reranker, log_odds: float) -> Reranker:
    return replace(reranker, forest=replace(reranker.forest, offset=reranker.forest.offset + log_odds))
