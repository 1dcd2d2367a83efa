"""Training the blend's two rerankers on an inner split, whose labels the signals have not seen.

One ranks items that students have chosen before. The other ranks new items by content alone, and learns
by pretending that known items are new. Both give log-odds of being chosen, so the two kinds compete fairly.
"""

from dataclasses import dataclass, replace

import numpy as np
from pydantic import Field
from scipy.special import expit

from pipeline.config import Config
from pipeline.kernels.eligibility import EligibilityCode
from pipeline.kernels.topk import top_k
from pipeline.models.blend.forest import Forest
from pipeline.models.blend.signals import Features, Signals
from pipeline.models.training_set import Holdout
from pipeline.ranking.lists import blocks

FEWEST_HITS = 400
MOST_HELD_ROWS, MOST_FOR_NEW = 50_000, 12_000
NEGATIVES_KEPT = 0.2
PRETENDED_NEW = 0.15
MORE_IS_BETTER = ("content", "nearest", "others")
"""Left free, the trees would tell known items apart by these and learn each one's popularity by heart."""


class Reranking(Config):
    candidates: int = Field(100, ge=20, le=2000)
    """Items reranked for each student."""
    new_candidates: int = Field(60, ge=1, le=2000)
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

    def credit(self, features: np.ndarray, reason_links: list[str]) -> np.ndarray:
        """Grounds by rows: the log-odds that the features of each ground added."""
        cited = np.array([name.split(":")[0] for name in self.names])
        return self.forest.credited(features, [cited == ground for ground in reason_links])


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
    return np.where(items, np.int8(EligibilityCode.BLOCKED), standing)


class Examples:
    """Labelled candidates: all that were chosen, and a share of the others."""

    def __init__(self, share: float, seed: int) -> None:
        self.share, self.seed, self.random = share, seed, np.random.default_rng(seed)
        self.names: list[str] = []
        self.rows: list[np.ndarray] = []
        self.labels: list[np.ndarray] = []
        self.sizes: list[np.ndarray] = []

    def add(self, features: Features, picks: np.ndarray, chosen: np.ndarray) -> None:
        labels = np.take_along_axis(chosen, picks, axis=1)
        kept = (picks >= 0) & (labels | (self.random.random(picks.shape) < self.share))
        self.names = sorted(features)
        self.rows.append(
            stack(features, self.names, picks.shape)
            .reshape(len(features), -1)
            .take(np.flatnonzero(kept), axis=1)
        )
        self.labels.append(labels[kept])
        self.sizes.append(kept.sum(axis=1))

    def train(self, config: Reranking, offset: float, smallest_leaf: int) -> Reranker | None:
        """By lambdarank, with its scores then mapped to log-odds."""
        import lightgbm

        if sum(labels.sum() for labels in self.labels) < FEWEST_HITS:
            return None
        rows, labels, sizes = np.hstack(self.rows), np.concatenate(self.labels), np.concatenate(self.sizes)
        varied, student = (
            np.flatnonzero(rows.min(axis=1) < rows.max(axis=1)),
            np.arange(len(sizes)).repeat(sizes),
        )
        if not len(varied):
            return None
        # A student with no hit among the candidates says nothing about their order.
        rows, telling = rows[varied], np.bincount(student, labels, len(sizes)) > 0
        options = {
            "objective": "lambdarank",
            "num_leaves": config.leaves,
            "learning_rate": config.learning_rate,
            "min_data_in_leaf": smallest_leaf,
            "lambda_l2": 30,
            "feature_fraction": 0.35,
            "monotone_constraints": [int(self.names[column].startswith(MORE_IS_BETTER)) for column in varied],
            "max_bin": 127,
            "bin_construct_sample_cnt": 30_000,
            "use_missing": False,
            "metric": "none",
            "force_col_wise": True,
            "deterministic": True,
            "num_threads": 1,
            "seed": self.seed,
            "verbosity": -1,
        }
        examples = lightgbm.Dataset(
            rows[:, telling[student]].T, labels[telling[student]], group=sizes[telling], params=options
        )
        forest = Forest.of(lightgbm.train(options, examples, config.trees))
        slope, intercept = _logistic(forest.predict(rows), labels)
        # Thinning the negatives raised every candidate's odds by the same factor.
        forest = replace(
            forest,
            leaves=forest.leaves * np.float32(slope),
            offset=intercept + float(np.log(self.share)) + offset,
        )
        return Reranker([self.names[column] for column in varied], forest)


def _logistic(scores: np.ndarray, labels: np.ndarray) -> tuple[float, float]:
    from sklearn.linear_model import LogisticRegression

    if labels.all():
        return 1, 0
    fitted = LogisticRegression(solver="newton-cholesky").fit(scores[:, None].astype(np.float64), labels)
    return max(float(fitted.coef_[0, 0]), 0.1), float(fitted.intercept_[0])


def train(holdout: Holdout, signals: Signals, config: Reranking) -> Rerankers:
    held = holdout.held.lengths
    holdout = holdout.among(int(MOST_HELD_ROWS / held[held > 0].mean()) if held.any() else 0)
    # In the order of their hashes, the first students are a fair sample.
    holdout = holdout.only(np.argsort(holdout.students.key))
    seed, unchosen = holdout.training_set.context.seed, signals.popularity.counts == 0
    random = np.random.default_rng(seed)
    known, pretended, really_new = (
        Examples(NEGATIVES_KEPT, seed),
        Examples(NEGATIVES_KEPT, seed),
        Examples(1, seed),
    )
    for span, batch, standing in blocks(holdout.students, holdout.training_set.data.catalogue, holdout.rules):
        chosen = holdout.held[span].rows().matrix(len(unchosen)).astype(bool).toarray()
        scores = signals.scores(batch)
        picks = signals.candidates(scores, barring(standing, unchosen), config.candidates)
        known.add(signals.features(batch, scores, picks), picks, chosen)
        if not signals.content.features.nnz or holdout.held.indptr[span.start] > MOST_FOR_NEW:
            continue
        promise = signals.promise(batch)
        as_new = chosen | (random.integers(256, size=standing.shape, dtype=np.uint8) < 256 * PRETENDED_NEW)
        for examples, items in ((pretended, as_new), (really_new, unchosen)):
            if items.any():
                picks, _ = top_k(promise, config.new_candidates, barring(standing, ~items))
                examples.add(signals.features(batch, scores, picks, new=True), picks, chosen)
    new = pretended.train(config, float(np.log(PRETENDED_NEW)), smallest_leaf=200)
    return Rerankers(known.train(config, 0, smallest_leaf=50), new and _calibrated(new, really_new))


def _calibrated(reranker: Reranker, examples: Examples) -> Reranker:
    """Shift the odds by how items that really were new fared, against what was expected of them."""
    if not examples.rows:
        return reranker
    expected = expit(
        reranker.forest.predict(
            np.hstack(examples.rows)[[examples.names.index(name) for name in reranker.names]]
        )
    ).sum(dtype=np.float64)
    shift = float(np.log((np.concatenate(examples.labels).sum() + 5) / (expected + 5)))
    return replace(reranker, forest=replace(reranker.forest, offset=reranker.forest.offset + shift))
