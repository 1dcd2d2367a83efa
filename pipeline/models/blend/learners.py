"""The two ways to learn an order from examples: boosted trees, and a weighted sum."""

import numpy as np

from pipeline.models.blend.config import Reranking
from pipeline.models.blend.examples import Examples
from pipeline.models.blend.forest import Forest
from pipeline.models.blend.reranker import Reranker

PENALTY = 10
LEAST_STANDARD_SPREAD = 0.25


def boosted_trees(examples: Examples, config: Reranking, smallest_leaf: int, seed: int) -> Reranker:
    """LightGBM's lambdarank."""
    import lightgbm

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

    def binned(rows: Examples) -> lightgbm.Dataset:
        """LightGBM then lets go of the rows, which take four times the room."""
        return lightgbm.Dataset(rows.inputs.T, rows.chosen, group=rows.sizes, params=options).construct()

    booster = lightgbm.train(options, binned(examples.with_hits()), config.trees)
    return Reranker(examples.names, Forest.of(booster))


def weighted_sum(examples: Examples, least_spread: float = 1e-9) -> Reranker:
    """A weight of 0 or more for each feature. It needs little data, and cannot learn any of it by heart."""
    spreads = np.maximum([values.std(dtype=np.float64) for values in examples.inputs], least_spread)
    weights = softmax_weights(examples, spreads, prior=np.zeros(len(spreads))) / spreads
    used = {name: float(weight) for name, weight in zip(examples.names, weights, strict=True) if weight > 0}
    return Reranker([], None, used)


def standardised_sum(examples: Examples) -> Reranker:
    """Of features in standard deviations. One that hardly varies in the examples is not scaled up to match
    the others, or it would drown them for the students among whose candidates it does vary."""
    return weighted_sum(examples, LEAST_STANDARD_SPREAD)


def softmax_weights(examples: Examples, units: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """The weights, none negative and all drawn toward `prior`, under which a softmax over each student's
    candidates best picks what they chose. Each feature is measured in its own unit."""
    from scipy.optimize import minimize

    examples = examples.with_hits()
    if not examples.hits or not examples.names:
        return prior
    inputs = examples.inputs / units[:, None]
    sizes = examples.sizes
    starts = np.cumsum(sizes) - sizes
    hits = np.bincount(examples.student, examples.chosen)

    def loss_and_gradient(weights: np.ndarray) -> tuple[float, np.ndarray]:
        scores = weights @ inputs
        scores -= np.maximum.reduceat(scores, starts).repeat(sizes)
        odds = np.exp(scores)
        totals = np.add.reduceat(odds, starts)
        expected = odds * (hits / totals).repeat(sizes)
        moved = weights - prior
        loss = hits @ np.log(totals) - scores[examples.chosen].sum() + PENALTY * moved @ moved
        return loss, inputs @ (expected - examples.chosen) + 2 * PENALTY * moved

    bounds = [(0, None)] * len(prior)
    options = {"ftol": 1e-6}
    return minimize(loss_and_gradient, prior, jac=True, method="L-BFGS-B", bounds=bounds, options=options).x


def calibration(scores: np.ndarray, examples: Examples) -> tuple[float, float]:
    """The slope and intercept that turn the examples' scores into log-odds, and keep their order."""
    from sklearn.linear_model import LogisticRegression

    # Thinning the negatives raised every candidate's odds by the same factor.
    thinning = float(np.log(examples.share))
    if examples.chosen.all() or not examples.chosen.any():
        return 1, thinning
    column = scores[:, None].astype(np.float64)
    fitted = LogisticRegression(solver="newton-cholesky").fit(column, examples.chosen)
    return max(float(fitted.coef_[0, 0]), 0.1), float(fitted.intercept_[0]) + thinning
