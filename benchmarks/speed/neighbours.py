"""Item CF's two halves. Each peer gets its input in the layout that it prefers, outside its time."""

import warnings

import numpy as np
import similaripy
from implicit.nearest_neighbours import CosineRecommender, ItemItemRecommender, NearestNeighboursScorer
from scipy.sparse import csr_array, csr_matrix, eye_array
from sparse_dot_topn import sp_matmul_topn

from benchmarks import stock
from benchmarks.bench import CONFIGS, Bench, held_out
from benchmarks.rows import Row, against_fastest, race, require
from pipeline.kernels.neighbours import cosine, keep_top
from pipeline.models.itemknn import ItemKnn
from pipeline.models.training_set import TrainingSet
from pipeline.ranking.lists import rank

CONFIG = CONFIGS["itemknn"]
N = 10
CHECKED_STUDENTS = 3000
QUIET = {"verbose": False, "num_threads": 1}


def similarity(bench: Bench) -> list[Row]:
    return bench.on_both(_similarity)


def scoring(bench: Bench) -> list[Row]:
    return bench.on_both(_scoring)


def _similarity(bench: Bench, training_set: TrainingSet) -> Row:
    # similaripy fails on a matrix that ends in an empty row or column, so no side is given any.
    matrix = training_set.matrix[training_set.choices.lengths > 0][:, np.unique(training_set.choices.item)]
    items = matrix.shape[1]
    k = min(CONFIG.neighbours, items - 1)
    by_student = csr_matrix(matrix)
    by_item = matrix.T.tocsr()

    def by_implicit() -> csr_matrix:
        model = CosineRecommender(K=k + 1, num_threads=1)
        with warnings.catch_warnings(action="ignore"):  # Of a conversion that it brings on itself.
            model.fit(by_student, show_progress=False)
        return model.similarity

    # The peers count an item among its own neighbours.
    sides = {
        "ours": lambda: keep_top(cosine(matrix), (items, items), k),
        "implicit": by_implicit,
        "similaripy": lambda: similaripy.cosine(by_item, by_student, k=k + 1, **QUIET),
    }
    seconds, answers = race(sides, bench.repeats(7))
    largest = {}
    for side, found in answers.items():
        dense = found.toarray()
        np.fill_diagonal(dense, 0)
        largest[side] = np.sort(dense)[:, -k:]
    _require_agreement(largest, "cosines")
    return against_fastest("similarity", seconds, target=2, neighbours=k)


def _scoring(bench: Bench, whole: TrainingSet) -> Row:
    """Ours is the one ranking path, with its eligibility and its fallback for students with no evidence."""
    holdout = held_out(whole, "fold0")
    training_set = holdout.training_set
    model = ItemKnn.fit(holdout.training_set, CONFIG)
    matrix = csr_matrix(training_set.matrix)
    weights = csr_matrix(model.weights)
    students = np.arange(matrix.shape[0])
    recommender = ItemItemRecommender(num_threads=1)
    recommender.similarity = weights.astype(np.float64)
    recommender.scorer = NearestNeighboursScorer(recommender.similarity)
    doubles = matrix.astype(np.float64)
    # sparse_dot_topn has no filter. The cheapest is a diagonal that sinks each seen item.
    sinking = csr_matrix(weights - 1e6 * eye_array(training_set.items), dtype=np.float32)
    sides = {
        "ours": lambda: rank(model, training_set.students, training_set.data.catalogue, holdout.rules, N),
        "similaripy": lambda: similaripy.dot_product(matrix, weights, k=N, filter_cols=matrix, **QUIET),
        "sparse_dot_topn": lambda: sp_matmul_topn(matrix, sinking, N, threshold=0.0, sort=True),
        "implicit": lambda: recommender.recommend(students, doubles, N)[0],
    }
    seconds, answers = race(sides, bench.repeats(5))
    seen = training_set.matrix[:CHECKED_STUDENTS]
    lists = {
        side: found if isinstance(found, np.ndarray) else stock.picks(found, N)
        for side, found in answers.items()
    }
    _require_agreement({side: _worth(found, seen, model.weights) for side, found in lists.items()}, "lists")
    return against_fastest("scoring", seconds, target=2, students=len(students))


def _worth(lists: np.ndarray, seen: csr_array, weights: csr_array) -> np.ndarray:
    """The true scores of what is listed, which agree however ties were broken. A seen item's is 0."""
    scores = (seen @ weights).toarray()
    lists = lists[: seen.shape[0]]
    scores[seen.nonzero()] = 0
    return np.where(lists >= 0, np.take_along_axis(scores, lists, axis=1), 0)


def _require_agreement(values: dict[str, np.ndarray], what: str) -> None:
    for side, found in values.items():
        require(np.allclose(found, values["ours"], atol=1e-4), f"Our {what} differ from {side}'s.")
