"""Training the blend's two rerankers on an inner split, whose labels the signals have not seen.

One ranks items that students have chosen before. The other ranks new items by content alone, and learns
by pretending that known items are new. Both give log-odds of being chosen, so the two kinds compete fairly.
"""

from dataclasses import dataclass, replace

import numpy as np
from pydantic import Field
from scipy.special import expit

from pipeline.config import Config
from pipeline.kernels.eligibility import Standing
from pipeline.kernels.topk import top_k
from pipeline.models.blend.forest import Forest
from pipeline.models.blend.signals import NEEDS_CHOICES, Features, Signals
from pipeline.models.task import Trial
from pipeline.ranking.lists import blocks

FEWEST_HITS = 400
MOST_HELD_ROWS = 30_000
NEGATIVES_KEPT = 0.2
PRETENDED_NEW = 0.15


class Reranking(Config):
    candidates: int = Field(100, ge=20, le=2000)
    """Items reranked for each student."""
    new_candidates: int = Field(40, ge=1, le=2000)
    """Items that nobody has chosen yet, reranked beside them."""
    trees: int = Field(120, ge=1, le=5000)
    """Boosting rounds."""
    leaves: int = Field(16, ge=2, le=32)
    """Leaves in a tree."""
    learning_rate: float = Field(0.12, gt=0, le=1)
    """LightGBM's shrinkage."""


@dataclass(frozen=True)
class Reranker:
    names: list[str]
    forest: Forest

    def credit(self, features: np.ndarray, grounds: list[str]) -> np.ndarray:
        """Grounds by rows: the log-odds that the features of each ground added."""
        cited = np.array([name.split(":")[0] for name in self.names])
        return self.forest.credited(features, [cited == ground for ground in grounds])


@dataclass(frozen=True)
class Rerankers:
    """Either is None where the data was too little."""

    known: Reranker | None
    new: Reranker | None


def stack(features: Features, names: list[str], shape: tuple[int, ...]) -> np.ndarray:
    """Features by students by picks. One whose table has since gone from the source reads as 0."""
    out = np.empty((len(names), *shape), np.float32)
    for name, part in zip(names, out, strict=True):
        part[:] = features.get(name, 0)
    return out


def barring(standing: np.ndarray, items: np.ndarray) -> np.ndarray:
    return np.where(items, np.int8(Standing.BLOCKED), standing)


class Examples:
    """Labelled candidates: all that were chosen, and a share of the others."""

    def __init__(self, share: float, seed: int) -> None:
        self.share, self.random = share, np.random.default_rng(seed)
        self.names: list[str] = []
        self.rows: list[np.ndarray] = []
        self.labels: list[np.ndarray] = []

    def add(self, features: Features, picks: np.ndarray, chosen: np.ndarray) -> None:
        labels = np.take_along_axis(chosen, picks, axis=1)
        kept = (picks >= 0) & (labels | (self.random.random(picks.shape) < self.share))
        self.names = sorted(features)
        self.rows.append(stack(features, self.names, picks.shape)[:, kept])
        self.labels.append(labels[kept])

    def train(self, config: Reranking, seed: int, offset: float, smallest_leaf: int) -> Reranker | None:
        import lightgbm

        if sum(labels.sum() for labels in self.labels) < FEWEST_HITS:
            return None
        options = {
            "objective": "binary",
            "num_leaves": config.leaves,
            "learning_rate": config.learning_rate,
            "min_data_in_leaf": smallest_leaf,
            "lambda_l2": 20,
            "feature_fraction": 0.5,
            "max_bin": 127,
            "use_missing": False,
            "force_col_wise": True,
            "deterministic": True,
            "num_threads": 1,
            "seed": seed,
            "verbosity": -1,
        }
        examples = lightgbm.Dataset(np.hstack(self.rows).T, np.concatenate(self.labels), params=options)
        booster = lightgbm.train(options, examples, config.trees)
        # Thinning the negatives raised every candidate's odds by the same factor.
        return Reranker(self.names, Forest.of(booster, float(np.log(self.share)) + offset))


def train(trial: Trial, signals: Signals, config: Reranking) -> Rerankers:
    held = trial.held.lengths
    trial = trial.among(int(MOST_HELD_ROWS / held[held > 0].mean()) if held.any() else 0)
    seed, unchosen = trial.task.workshop.seed, signals.popularity.counts == 0
    random = np.random.default_rng(seed)
    known, pretended, really_new = (
        Examples(NEGATIVES_KEPT, seed),
        Examples(NEGATIVES_KEPT, seed),
        Examples(1, seed),
    )
    for span, cohort, standing in blocks(trial.cohort, trial.task.data.catalogue, trial.rules):
        chosen = trial.held[span].rows().matrix(len(unchosen)).astype(bool).toarray()
        scores = signals.scores(cohort)
        picks = signals.candidates(scores, barring(standing, unchosen), config.candidates)
        known.add(signals.features(cohort, scores, picks), picks, chosen)
        if not signals.content.features.nnz:
            continue
        promise = signals.promise(cohort)
        as_new = chosen | (random.integers(256, size=standing.shape, dtype=np.uint8) < 256 * PRETENDED_NEW)
        for examples, items in ((pretended, as_new), (really_new, unchosen)):
            if items.any():
                picks, _ = top_k(promise, config.new_candidates, barring(standing, ~items))
                features = signals.features(cohort, scores, picks)
                examples.add(
                    {name: part for name, part in features.items() if not name.startswith(NEEDS_CHOICES)},
                    picks,
                    chosen,
                )
    new = pretended.train(config, seed, float(np.log(PRETENDED_NEW)), smallest_leaf=200)
    return Rerankers(known.train(config, seed, 0, smallest_leaf=50), new and _calibrated(new, really_new))


def _calibrated(reranker: Reranker, examples: Examples) -> Reranker:
    """Shift the odds by how items that really were new fared, against what was expected of them."""
    if not examples.rows:
        return reranker
    expected = expit(reranker.forest.predict(np.hstack(examples.rows))).sum(dtype=np.float64)
    shift = float(np.log((np.concatenate(examples.labels).sum() + 5) / (expected + 5)))
    return replace(reranker, forest=replace(reranker.forest, offset=reranker.forest.offset + shift))
