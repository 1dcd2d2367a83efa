import numpy as np
import pytest
from scipy import stats
from scipy.sparse import csr_array
from sklearn import metrics

from pipeline.kernels.products import rows_of
from pipeline.ranking.metrics import RANKING, bootstrap, coverage, ranking_metrics


def measured(lists, relevant):
    values = ranking_metrics(np.array(lists, np.int32), rows_of(csr_array(np.array(relevant, np.float32))))
    return [dict(zip(RANKING, student, strict=True)) for student in values.T]


@pytest.mark.parametrize("k", [1, 4, 10])
def test_metrics_match_scikit_learn(k):
    random = np.random.default_rng(k)
    scores, relevant = random.random((12, 16)), random.random((12, 16)) < 0.3
    relevant[:, 0] = True
    lists = np.argsort(-scores)[:, :k]
    for found, score, truth, picks in zip(measured(lists, relevant), scores, relevant, lists, strict=True):
        listed, hits = np.isin(np.arange(16), picks), np.flatnonzero(truth[picks])
        precision, recall, f1, _ = metrics.precision_recall_fscore_support(truth, listed, average="binary")
        expected = {"precision": precision, "recall": recall, "f1": f1, "hit_rate": float(len(hits) > 0)}
        expected |= {
            "ndcg": metrics.ndcg_score([truth], [score], k=k),
            "mrr": 1 / (hits[0] + 1) if len(hits) else 0,
        }
        assert found == pytest.approx(expected)


def test_a_short_or_empty_list_counts_against_the_model():
    short, empty, unmeasured = measured(
        [[1, -1, -1, -1], [-1] * 4, [0, 1, 2, -1]], [[0, 1, 1], [0, 0, 1], [0] * 3]
    )
    assert (short["precision"], short["recall"]) == (0.25, 0.5)
    assert set(empty.values()) == {0}
    assert np.isnan(list(unmeasured.values())).all()


def test_coverage():
    assert coverage(np.array([[0, 2, -1], [2, 5, 0]]), 12) == 0.25


def test_the_bootstrap_matches_scipy_and_repeats():
    random = np.random.default_rng(0)
    counts = random.integers(1, 6, 300)
    sums = np.array([random.binomial(counts, 0.3), counts * random.exponential(size=300)])
    intervals = bootstrap(sums, counts, seed=1)
    for row, found in zip(sums, intervals.T, strict=True):
        expected = stats.bootstrap(
            (row, counts),
            lambda a, b, axis: a.sum(axis) / b.sum(axis),
            paired=True,
            method="percentile",
            rng=2,
        ).confidence_interval
        assert found == pytest.approx(expected, abs=0.07 * (expected.high - expected.low))
    assert np.array_equal(intervals, bootstrap(sums, counts, seed=1))
