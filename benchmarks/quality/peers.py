"""The peers in accuracy. Each is tuned on the inner split of the task that it is given."""

import warnings

import numpy as np
from scipy.sparse import csr_array, csr_matrix

from benchmarks import stock
from benchmarks.contenders import Outsider, tuning
from benchmarks.environments import Arrays, call
from pipeline.models.base import Recommender
from pipeline.models.training_set import TrainingSet
from pipeline.models.transitions import Transitions

EASE_GRID = {"regularisation": [3, 10, 30, 100, 300, 1000, 3000, 10_000, 30_000]}
ALS_GRID: dict[str, list[float]] = {
    "regularization": [0.1, 3, 10, 30, 100, 300],
    "alpha": [1, 3, 10, 20, 40],
    "factors": [16, 32, 64, 128, 256],
}
KNN_GRID = {"neighbours": [10, 30, 100, 300, 1000]}


def ease(training_set: TrainingSet) -> Outsider:
    return _ease(training_set, **tuning(training_set, _ease, EASE_GRID))


def _ease(training_set: TrainingSet, regularisation: float) -> Outsider:
    """Steck's formula, dense and in double precision."""
    matrix = training_set.matrix.astype(np.float64)
    inverse = np.linalg.inv((matrix.T @ matrix).toarray() + regularisation * np.eye(training_set.items))
    weights = -inverse / inverse.diagonal()
    np.fill_diagonal(weights, 0)
    return Outsider(training_set, lambda students: matrix[students] @ weights)


def rectools_ease(training_set: TrainingSet) -> Outsider:
    """At the λ that the formula chose."""
    rows = {"student": training_set.choices.student, "item": training_set.choices.item}
    return from_lists(
        training_set, call("rectools", "ease", **rows, n=20, **tuning(training_set, _ease, EASE_GRID))
    )


def from_lists(training_set: TrainingSet, found: Arrays) -> Outsider:
    cells = found["user_id"], found["item_id"]
    scores = csr_array((1 / found["rank"], cells), shape=(len(training_set.students), training_set.items))
    return Outsider(training_set, lambda students: scores[students].toarray())


def als(training_set: TrainingSet) -> Outsider:
    return training_set.once(
        lambda: _als(training_set, **tuning(training_set, _als, ALS_GRID)), "implicit's ALS"
    )


def _als(training_set: TrainingSet, **settings: float) -> Outsider:
    model = stock.als(training_set.matrix, **settings)
    return Outsider(training_set, lambda students: model.user_factors[students] @ model.item_factors.T)


def item_knn(training_set: TrainingSet) -> Outsider:
    return _item_knn(training_set, **tuning(training_set, _item_knn, KNN_GRID))


def _item_knn(training_set: TrainingSet, neighbours: int) -> Outsider:
    from implicit.nearest_neighbours import CosineRecommender

    model = CosineRecommender(K=neighbours, num_threads=1)
    matrix = csr_matrix(training_set.matrix)
    with warnings.catch_warnings(action="ignore"):  # Of a conversion that it brings on itself.
        model.fit(matrix, show_progress=False)
    return Outsider(training_set, lambda students: (matrix[students] @ model.similarity).toarray())


def transitions(training_set: TrainingSet) -> Recommender:
    """Our own model of what follows what, tuned, and learning from every row as the other peers do."""
    return training_set.fitted(Transitions)


EASES = {"EASE": ease, "RecTools EASE": rectools_ease}
