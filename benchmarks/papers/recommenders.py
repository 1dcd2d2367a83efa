"""The recommenders that WHEN's paper compares with, for graded ratings and for ranking."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import surprise
from sklearn.utils.extmath import randomized_svd

from benchmarks.contenders import Outsider, choose, errors, ours, tuning
from benchmarks.papers import factorisation
from pipeline.models.training_set import TUNING_STUDENTS, TrainingSet


def biases_only(training_set: TrainingSet) -> Outsider:
    return by_surprise(training_set, surprise.BaselineOnly(verbose=False))


def _trainset(training_set: TrainingSet) -> Any:
    rated = training_set.choices.where(~np.isnan(training_set.choices.rating))
    rows = pd.DataFrame({"student": rated.student, "item": rated.item, "rating": rated.rating.astype(float)})
    scale = surprise.Reader(rating_scale=(rows.rating.min(), rows.rating.max()))
    return surprise.Dataset.load_from_df(rows, scale).build_full_trainset()


def _neighbours(training_set: TrainingSet, k: int, by_user: bool) -> Outsider:
    """Pair by pair, so only for a small set."""
    model = surprise.KNNBaseline(k, sim_options={"user_based": by_user}, verbose=False).fit(
        _trainset(training_set)
    )
    items = range(training_set.items)
    return Outsider(
        training_set, lambda at: np.array([[model.predict(u, i).est for i in items] for u in at.tolist()])
    )


def by_surprise(training_set: TrainingSet, model: Any) -> Outsider:
    """Surprise predicts one pair at a time, so its fitted arrays are read and multiplied here."""
    training = _trainset(training_set)
    model.fit(training)
    students = [training.to_raw_uid(inner) for inner in training.all_users()]
    items = [training.to_raw_iid(inner) for inner in training.all_items()]
    x = getattr(model, "pu", np.zeros((len(students), 0)))
    y = getattr(model, "qi", np.zeros((len(items), 0)))
    if hasattr(model, "yj"):
        chosen = ([item for item, _ in training.ur[inner]] for inner in training.all_users())
        x = x + np.array([model.yj[own].sum(axis=0) / len(own) ** 0.5 for own in chosen])
    left = np.zeros((len(training_set.students), x.shape[1] + 1))
    right = np.zeros((training_set.items, y.shape[1] + 1))
    left[students] = np.column_stack([model.bu, x])
    right[items] = np.column_stack([model.bi, y])
    return Outsider(
        training_set,
        lambda at: training.global_mean + left[at, :1] + right[:, 0] + left[at, 1:] @ right[:, 1:].T,
    )


def _for_ratings(fit: Callable[..., Outsider], **grid: list[float]) -> Callable[[TrainingSet], Outsider]:
    """Tuned by RMSE on the inner split."""

    def tuned(training_set: TrainingSet) -> Outsider:
        inner = [training_set.inner.among(TUNING_STUDENTS)]
        return fit(
            training_set, **choose(grid, lambda **values: -errors(inner, partial(fit, **values))["rmse"])
        )

    return tuned


def _for_ranking(fit: Callable[..., Outsider], **grid: list[float]) -> Callable[[TrainingSet], Outsider]:
    return lambda training_set: fit(training_set, **tuning(training_set, fit, grid))


def _svd(training_set: TrainingSet, **settings: float) -> Outsider:
    return by_surprise(training_set, surprise.SVD(random_state=0, **settings))


def _svd_plus_plus(training_set: TrainingSet, **settings: float) -> Outsider:
    return by_surprise(training_set, surprise.SVDpp(random_state=0, cache_ratings=True, **settings))


def _pure_svd(training_set: TrainingSet, rank: int) -> Outsider:
    """SVD as it is used for top-N lists, with unseen cells as zeros (Cremonesi et al., 2010)."""
    matrix = training_set.matrix
    across = randomized_svd(matrix, min(rank, training_set.items - 1), random_state=0)[2]
    return Outsider(training_set, lambda students: matrix[students] @ across.T @ across)


def _implicit_svd_plus_plus(training_set: TrainingSet, ridge: float) -> Outsider:
    return factorisation.fit(training_set, factorisation.SvdPlusPlus, False, ridge)


def _herec(training_set: TrainingSet, ridge: float, graded: bool = False) -> Outsider:
    return factorisation.fit(training_set, factorisation.Herec, graded, ridge)


FOR_RATINGS: dict[str, Callable[[TrainingSet], Any]] = {
    "HERec": _for_ratings(partial(_herec, graded=True), ridge=[0.03, 0.3]),
    "SVD": _for_ratings(_svd, reg_all=[0.02, 0.1, 0.3], n_factors=[10, 100]),
    "SVD++": _for_ratings(_svd_plus_plus, reg_all=[0.02, 0.1, 0.3]),
    "user CF": _for_ratings(partial(_neighbours, by_user=True), k=[10, 40, 160]),
    "item CF": _for_ratings(partial(_neighbours, by_user=False), k=[2, 40]),
}
FOR_RANKING: dict[str, Callable[[TrainingSet], Any]] = {
    "HERec": _for_ranking(_herec, ridge=[0.001, 0.005]),
    "SVD": _for_ranking(_pure_svd, rank=[2, 4, 8, 16, 32, 64]),
    "SVD++": _for_ranking(_implicit_svd_plus_plus, ridge=[0.001, 0.005]),
    "user CF": ours("userknn"),
    "item CF": ours("itemknn"),
}
