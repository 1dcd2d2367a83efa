"""The parts that could tilt a comparison without anyone seeing it."""

import numpy as np
import pytest
from scipy.sparse import csr_array

from benchmarks import stock
from benchmarks.bench import SYNTHETIC, Bench
from benchmarks.contenders import Ours, choose, fitted
from benchmarks.quality.cold_start import with_new_courses, with_new_students
from benchmarks.quality.peers import ease
from benchmarks.speed.transe import filtered_mrr


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bench")
    return Bench(folder, folder, quick=True)


def test_new_courses_leave_no_row_in_training_and_are_all_that_is_ranked(bench):
    whole = bench.training_set(bench.dataset(SYNTHETIC))
    holdout = with_new_courses(whole, "new").among(200)
    new = np.flatnonzero(holdout.rules.closed == 0)
    assert 0 < len(new) < whole.items / 3
    assert set(holdout.held.item) <= set(new)
    assert not np.isin(holdout.training_set.data.students.histories["course"].item, new).any()
    lists = holdout.lists(ease(holdout.training_set), 3)
    assert np.isin(lists, new).all()


def test_each_student_is_new_in_one_fold_with_no_choice_left(bench):
    whole = bench.training_set(bench.dataset(SYNTHETIC), "major")
    trials = [with_new_students(whole, fold).among(10_000) for fold in range(5)]
    assert sum(len(holdout.held.item) for holdout in trials) == len(whole.records.choices("major").item)
    assert not any(len(holdout.students.choices("major").item) for holdout in trials)


def test_a_peer_learns_from_the_rare_items_that_our_models_may_not(bench):
    holdout = bench.training_set(bench.dataset(SYNTHETIC)).hide("fold0")

    def rows_seen(training_set):
        return training_set.matrix.nnz

    every_row = len(holdout.students.choices("course").item)
    assert fitted(Ours(rows_seen), holdout) < fitted(rows_seen, holdout) == every_row


def test_tuning_reaches_a_corner_whose_settings_depend_on_each_other():
    grid = {"a": range(7), "b": range(7)}
    assert choose(grid, lambda a, b: -abs(a - b) + 2 * b) == {"a": 6, "b": 6}


def test_a_peers_sparse_scores_become_lists():
    scores = csr_array(np.array([[1, 3, 0, 2], [0, 0, 0, 0], [0, -1, 5, 0]]))
    assert stock.picks(scores, 2).tolist() == [[1, 3], [-1, -1], [2, -1]]


def test_mrr_does_not_count_other_true_triples_against_a_model():
    entities, relations = np.array([[0.0], [1.0], [1.2]]), np.array([[1.0]])
    tested = np.array([[0, 0, 2]])
    assert filtered_mrr(entities, relations, tested, tested) == (1 / 2 + 1) / 2
    assert filtered_mrr(entities, relations, tested, np.array([[0, 0, 2], [0, 0, 1]])) == 1
