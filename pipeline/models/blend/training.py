"""Training the rerankers on an inner split, whose hidden choices the members have not seen."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import expit

from pipeline.academics.students import StudentBatch
from pipeline.kernels.topk import top_k
from pipeline.memory import return_freed_memory
from pipeline.models.blend.config import Reranking
from pipeline.models.blend.examples import Examples
from pipeline.models.blend.learners import boosted_trees, standardised_sum, weighted_sum
from pipeline.models.blend.member import Nomination, Shortlist
from pipeline.models.blend.mixing import (
    Learner,
    best_member,
    fixed_mix,
    leads_clearly,
    scores_of,
    validated_mix,
)
from pipeline.models.blend.reranker import Reranker, Rerankers
from pipeline.models.blend.signals import Signals, barring, standard_name, standardised, summed_guess
from pipeline.models.training_set import Holdout
from pipeline.ranking.lists import blocks

log = logging.getLogger(__name__)

FEWEST_HITS = 30
FEWEST_HITS_FOR_TREES = 400
MOST_HITS_TO_VALIDATE = 3000
FEWEST_HITS_FOR_TREES_ALONE = 20_000
FEWEST_ITEMS_FOR_ITEM_FEATURES = 350
"""Where the hits fall on fewer items, trees learn by heart which those are, and that fits no new item."""
MOST_UNCHOSEN = 0.25
"""Where more of the items have no taker, most of those are unpopular rather than new. The best of so many
then looks better than it is, and ranking them takes more hits."""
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


def train(holdout: Holdout, signals: Signals, config: Reranking, usable: list[str]) -> Rerankers:
    """`usable` names the features that the blend will have. Other students' rows may give more."""
    return_freed_memory()
    training_set = holdout.training_set
    seed = training_set.context.seed
    unchosen = training_set.popularity.counts == 0
    known_items = _KnownItems(signals, usable, unchosen, config, seed)
    new_items = _NewItems(signals, unchosen, config, seed)
    for block in _blocks(holdout, signals):
        known_items.add(block)
        if block.hidden_rows_before <= MOST_HIDDEN_ROWS_FOR_NEW:
            new_items.add(block)
    known = known_items.reranker(in_time=holdout.in_time)
    if isinstance(known, Reranker):
        return Rerankers(known, new_items.reranker())
    log.info(
        "The %s blend is %s alone on the split %s: no mix of members was shown to do better.",
        training_set.target,
        known,
        "/".join(training_set.path),
    )
    return Rerankers(None, None, alone=known)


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


class _KnownItems:
    """Gathers examples for the reranker of items that students have chosen before."""

    def __init__(
        self, signals: Signals, usable: list[str], unchosen: np.ndarray, config: Reranking, seed: int
    ) -> None:
        self.signals = signals
        self.usable = usable
        self.unchosen = unchosen
        self.config = config
        self.seed = seed
        self.thinning = np.random.default_rng(seed)
        self.blocks: list[Examples] = []
        self.nominations = ["popular:alike"]
        self.raw: list[str] = []
        self.standard: list[str] = []

    def add(self, block: _Block) -> None:
        barred = barring(block.barred, self.unchosen)
        shortlist = self.signals.shortlist(block.batch, block.nominations, barred, self.config.candidates)
        features = self.signals.features(shortlist)
        raw = {name: feature for name, feature in features.items() if name in self.usable}
        standard = standardised(raw, shortlist.picks)
        self.blocks.append(
            Examples.of(raw | standard, shortlist.picks, block.hidden, NEGATIVES_KEPT, self.thinning)
        )
        self.nominations = [nomination.name for nomination in block.nominations]
        self.raw = list(raw)
        self.standard = list(standard)

    def reranker(self, in_time: bool) -> Reranker | str:
        """The reranker, or the nomination to use in its place."""
        if not self.blocks:
            return self.nominations[0]
        examples = Examples.join(self.blocks)
        self.blocks.clear()  # They may hold a gigabyte.
        return_freed_memory()
        if examples.hits < FEWEST_HITS:
            return best_member(examples, self.nominations)
        boost = partial(boosted_trees, config=self.config, smallest_leaf=50, seed=self.seed)
        if examples.hits >= FEWEST_HITS_FOR_TREES_ALONE:
            return fixed_mix([Learner(boost, self.raw, prior=1)], examples)
        if examples.hits > MOST_HITS_TO_VALIDATE:
            learners = [
                Learner(boost, self.raw, prior=0.65),
                Learner(standardised_sum, self.standard, prior=0.35),
            ]
            return fixed_mix(learners, examples)
        learners = [
            Learner(standardised_sum, [standard_name(name) for name in self.nominations], prior=0.4),
            Learner(standardised_sum, self.standard, prior=0.4),
        ]
        if examples.hits >= FEWEST_HITS_FOR_TREES:
            # Trees fit the quirks of a random fold, which validation on that same fold cannot reveal.
            learners.append(Learner(boost, self.raw, prior=0.3, most=np.inf if in_time else 0.4))
        mix, unseen_scores = validated_mix(learners, examples)
        member = best_member(examples, self.nominations)
        return member if leads_clearly(member, unseen_scores, examples) else mix


class _NewItems:
    """Gathers examples for the reranker of new items: pretended ones to learn from, and real ones to
    calibrate on."""

    def __init__(self, signals: Signals, unchosen: np.ndarray, config: Reranking, seed: int) -> None:
        self.signals = signals
        self.unchosen = unchosen
        self.config = config
        self.seed = seed
        self.guesses = signals.guesses(np.arange(len(unchosen)))
        self.pretending = np.random.default_rng(seed)
        self.thinning = np.random.default_rng(seed)
        self.pretended: list[Examples] = []
        self.real: list[Examples] = []
        self.hits_by_item = np.zeros(len(unchosen))
        self.of_item_alone: set[str] = set()

    def add(self, block: _Block) -> None:
        if not self.guesses:
            return
        guesses = summed_guess(self.guesses, block.batch)

        def examples(new: np.ndarray, share: float, random: np.random.Generator) -> Examples:
            picks, _ = top_k(guesses, self.config.new_candidates, barring(block.barred, ~new))
            shortlist = Shortlist(block.batch, self.signals.target, picks, block.nominations)
            features = self.signals.cold_features(shortlist)
            self.of_item_alone = {name for name, feature in features.items() if feature.of_item_alone}
            return Examples.of(features, picks, block.hidden, share, random)

        self.hits_by_item += block.hidden.sum(axis=0)
        drawn = self.pretending.integers(256, size=block.barred.shape, dtype=np.uint8) < 256 * PRETENDED_NEW
        self.pretended.append(examples(block.hidden | drawn, NEGATIVES_KEPT, self.thinning))
        if self.unchosen.any():
            self.real.append(examples(self.unchosen, 1, np.random.default_rng(self.seed)))

    def reranker(self) -> Reranker | None:
        if not self.pretended:
            return None
        examples = Examples.join(self.pretended)
        sparse = self.unchosen.mean() > MOST_UNCHOSEN
        if examples.hits < (FEWEST_HITS_FOR_TREES if sparse else FEWEST_HITS):
            return None
        # These are not standardised: a student may have only one or two new items to compare.
        monotone = [name for name, rises in zip(examples.names, examples.monotone, strict=True) if rises]
        learners = [Learner(weighted_sum, monotone, prior=0.5)]
        if examples.hits >= FEWEST_HITS_FOR_TREES:
            boost = partial(boosted_trees, config=self.config, smallest_leaf=200, seed=self.seed)
            learners.append(Learner(boost, self._for_trees(examples.names), prior=0.5))
        # Every chosen item was pretended new, and only a share of the others.
        reranker = fixed_mix(learners, examples).scaled(1, float(np.log(PRETENDED_NEW)))
        if not self.real:
            return reranker
        # Items that really were new may have fared better or worse than was expected of them.
        real = Examples.join(self.real)
        expected = expit(scores_of(reranker, real)).sum(dtype=np.float64)
        return reranker.scaled(1, float(np.log((real.hits + 5) / (expected + 5))))

    def _for_trees(self, names: list[str]) -> list[str]:
        shares = self.hits_by_item / self.hits_by_item.sum()
        effective_items = 1 / np.square(shares).sum()
        if effective_items >= FEWEST_ITEMS_FOR_ITEM_FEATURES:
            return names
        return [name for name in names if name not in self.of_item_alone]
