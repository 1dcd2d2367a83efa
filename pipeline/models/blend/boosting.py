"""Labelled candidates, and the boosted trees that learn from them."""

from dataclasses import dataclass, replace

import numpy as np

from pipeline.models.blend.config import Reranking
from pipeline.models.blend.forest import Forest
from pipeline.models.blend.reranker import Reranker, inputs_of
from pipeline.models.blend.signals import Features

FEWEST_HITS = 400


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
    ) -> "Examples":
        """From a block of students. `hidden` marks, students by items, what they went on to choose."""
        names = sorted(features)
        chosen = np.take_along_axis(hidden, picks, axis=1)
        kept = (picks >= 0) & (chosen | (random.random(picks.shape) < share))
        inputs = inputs_of(features, names, picks.shape).reshape(len(names), -1)
        return cls(
            names=names,
            monotone=np.array([features[name].monotone for name in names]),
            inputs=inputs.take(np.flatnonzero(kept), axis=1),
            chosen=chosen[kept],
            sizes=kept.sum(axis=1),
            share=share,
        )

    @classmethod
    def join(cls, blocks: list["Examples"]) -> "Examples":
        return replace(
            blocks[0],
            inputs=np.hstack([block.inputs for block in blocks]),
            chosen=np.concatenate([block.chosen for block in blocks]),
            sizes=np.concatenate([block.sizes for block in blocks]),
        )

    @property
    def student(self) -> np.ndarray:
        return np.arange(len(self.sizes)).repeat(self.sizes)

    def of_students(self, marked: np.ndarray) -> "Examples":
        kept = marked[self.student]
        return replace(self, inputs=self.inputs[:, kept], chosen=self.chosen[kept], sizes=self.sizes[marked])

    def of_features(self, names: list[str]) -> "Examples":
        rows = [self.names.index(name) for name in names]
        return replace(self, names=names, monotone=self.monotone[rows], inputs=self.inputs[rows])


def boost(examples: Examples, config: Reranking, smallest_leaf: int, seed: int) -> Reranker | None:
    """Trees by lambdarank, with their scores then mapped to log-odds. None with too little to learn from."""
    import lightgbm

    if examples.chosen.sum() < FEWEST_HITS:
        return None
    varies = examples.inputs.min(axis=1) < examples.inputs.max(axis=1)
    if not varies.any():
        return None
    examples = examples.of_features([examples.names[row] for row in np.flatnonzero(varies)])
    # A student with no hit among the candidates says nothing about their order.
    hits = np.bincount(examples.student, examples.chosen, len(examples.sizes))
    telling = examples.of_students(hits > 0)
    options = {
        "objective": "lambdarank",
        "num_leaves": config.leaves,
        "learning_rate": config.learning_rate,
        "min_data_in_leaf": smallest_leaf,
        "lambda_l2": 30,
        "feature_fraction": 0.35,
        "monotone_constraints": examples.monotone.astype(int).tolist(),
        "max_bin": 127,
        "bin_construct_sample_cnt": 30_000,
        "use_missing": False,
        "metric": "none",
        "force_col_wise": True,
        "deterministic": True,
        "num_threads": 1,
        "seed": seed,
        "verbosity": -1,
    }
    dataset = lightgbm.Dataset(telling.inputs.T, telling.chosen, group=telling.sizes, params=options)
    forest = Forest.of(lightgbm.train(options, dataset, config.trees))
    slope, intercept = calibration(forest.predict(examples.inputs), examples.chosen)
    # Thinning the negatives raised every candidate's odds by the same factor.
    offset = intercept + float(np.log(examples.share))
    return Reranker(examples.names, replace(forest, leaves=forest.leaves * np.float32(slope), offset=offset))


def calibration(scores: np.ndarray, chosen: np.ndarray) -> tuple[float, float]:
    """The slope and intercept that turn scores into the log-odds of being chosen, keeping their order."""
    from sklearn.linear_model import LogisticRegression

    if chosen.all():
        return 1, 0
    fitted = LogisticRegression(solver="newton-cholesky").fit(scores[:, None].astype(np.float64), chosen)
    return max(float(fitted.coef_[0, 0]), 0.1), float(fitted.intercept_[0])
