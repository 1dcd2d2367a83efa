"""The peers in accuracy. Each is tuned on the inner split of the task that it is given."""

import warnings

import numpy as np
from scipy.sparse import csr_array, csr_matrix

from benchmarks import stock
from benchmarks.contenders import Outsider, tuning
from benchmarks.environments import Arrays, call
from pipeline.models.task import Task

EASE_GRID = {"regularisation": [3, 10, 30, 100, 300, 1000, 3000, 10_000, 30_000]}
ALS_GRID: dict[str, list[float]] = {
    "regularization": [0.1, 3, 10, 30, 100, 300],
    "alpha": [1, 3, 10, 20, 40],
    "factors": [16, 32, 64, 128, 256],
}
KNN_GRID = {"neighbours": [10, 30, 100, 300, 1000]}


def ease(task: Task) -> Outsider:
    return _ease(task, **tuning(task, _ease, EASE_GRID))


def _ease(task: Task, regularisation: float) -> Outsider:
    """Steck's formula, dense and in double precision."""
    matrix = task.matrix.astype(np.float64)
    inverse = np.linalg.inv((matrix.T @ matrix).toarray() + regularisation * np.eye(task.items))
    weights = -inverse / inverse.diagonal()
    np.fill_diagonal(weights, 0)
    return Outsider(task, lambda students: matrix[students] @ weights)


def rectools_ease(task: Task) -> Outsider:
    """At the λ that the formula chose."""
    rows = {"student": task.choices.student, "item": task.choices.item}
    return from_lists(task, call("rectools", "ease", **rows, n=20, **tuning(task, _ease, EASE_GRID)))


def from_lists(task: Task, found: Arrays) -> Outsider:
    cells = found["user_id"], found["item_id"]
    scores = csr_array((1 / found["rank"], cells), shape=(len(task.cohort), task.items))
    return Outsider(task, lambda students: scores[students].toarray())


def als(task: Task) -> Outsider:
    return task.once(lambda: _als(task, **tuning(task, _als, ALS_GRID)), "implicit's ALS")


def _als(task: Task, **settings: float) -> Outsider:
    model = stock.als(task.matrix, **settings)
    return Outsider(task, lambda students: model.user_factors[students] @ model.item_factors.T)


def item_knn(task: Task) -> Outsider:
    return _item_knn(task, **tuning(task, _item_knn, KNN_GRID))


def _item_knn(task: Task, neighbours: int) -> Outsider:
    from implicit.nearest_neighbours import CosineRecommender

    model, matrix = CosineRecommender(K=neighbours, num_threads=1), csr_matrix(task.matrix)
    with warnings.catch_warnings(action="ignore"):  # Of a conversion that it brings on itself.
        model.fit(matrix, show_progress=False)
    return Outsider(task, lambda students: (matrix[students] @ model.similarity).toarray())


EASES = {"EASE": ease, "RecTools EASE": rectools_ease}
