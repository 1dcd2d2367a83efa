import numpy as np
import pytest
from scipy.sparse import csr_array
from sklearn.metrics.pairwise import cosine_similarity

from pipeline.kernels.neighbours import cosine, keep_top, largest_entries, spans, spread, values_at
from pipeline.kernels.topk import top_k


def best_of(row, k, bars, above):
    cells = [column for column, score in enumerate(row) if bars[column] <= 0 and score > above]
    return (sorted(cells, key=lambda column: (-row[column], column)) + [-1] * k)[:k]


@pytest.mark.parametrize("width", [0, 1, 7, 63, 64, 65, 129, 700])
def test_top_k_is_a_stable_sort_of_the_open_cells(width):
    random = np.random.default_rng(width)
    awkward = np.array([0.0, -0.0, 1, 1, -1, 1e-45, -1e-45, 3e38, -3e38, np.nan, np.inf, -np.inf], np.float32)
    scores = np.array(
        [
            random.normal(size=width),
            -random.random(width),
            random.integers(-2, 3, width),
            random.choice(awkward, width),
            np.zeros(width),
            np.full(width, np.nan),
            np.arange(width),
            np.arange(width) % 64 == 5,
        ],
        np.float32,
    )
    for k in (1, 3, 32, 33, 300, width + 5):
        for above, share in ((-np.inf, 0), (-np.inf, 0.4), (0, 0.2), (-0.5, 0.98), (-np.inf, 1)):
            bars = np.where(random.random(scores.shape) < share, 3, random.integers(-1, 1, scores.shape))
            columns, best = top_k(scores, k, bars.astype(np.int8) if share else None, above)
            assert columns.tolist() == [
                best_of(row, k, own, above) for row, own in zip(scores.tolist(), bars.tolist(), strict=True)
            ]
            assert np.array_equal(
                best[columns >= 0], scores[np.nonzero(columns >= 0)[0], columns[columns >= 0]]
            )


def test_top_k_of_no_rows():
    assert top_k(np.empty((0, 5), np.float32), 3, np.empty((0, 5), np.int8))[0].shape == (0, 3)


@pytest.mark.parametrize(("items", "k"), [(9, 20), (40, 5), (900, 7)])
def test_cosine_neighbours_match_scikit_learn(items, k):
    random = np.random.default_rng(items)
    dense = (random.random((60, items)) * (random.random((60, items)) < 0.15)).astype(np.float32)
    dense[:, 3] = 0
    expected = cosine_similarity(dense.T.astype(float))
    np.fill_diagonal(expected, 0)
    nearest = keep_top(cosine(csr_array(dense)), (items, items), k)
    found = nearest.toarray()
    assert np.allclose(found[found != 0], expected[found != 0], atol=1e-5)
    assert np.allclose(np.sort(found)[:, -k:], np.sort(expected)[:, -k:], atol=1e-5)
    assert np.array_equal(np.diff(nearest.indptr), np.minimum((expected > 0).sum(axis=1), k))
    assert np.allclose(values_at(cosine(csr_array(dense)), nearest), nearest.data)


@pytest.mark.parametrize(("rows", "columns"), [(0, 5), (5, 0), (100, 10**7), (1000, 1000)])
def test_spans_cover_each_row_once(rows, columns):
    assert [row for span in spans(rows, columns) for row in range(span.start, span.stop)] == list(range(rows))


@pytest.mark.parametrize("density", [0, 0.02, 0.4])
def test_the_largest_entries_of_a_sparse_matrix_are_those_of_its_dense_form(density):
    random = np.random.default_rng(0)
    dense = (random.integers(-2, 5, (900, 900)) * (random.random((900, 900)) < density)).astype(np.float32)
    dense[:400] = 0
    expected = keep_top(lambda span: dense[span].copy(), dense.shape, 7)
    found = largest_entries(csr_array(dense), 7)
    assert np.array_equal(found.indices, expected.indices)
    assert np.array_equal(found.toarray(), expected.toarray())


def test_links_among_some_items_are_spread_to_their_places():
    links, rows, columns = np.arange(6, dtype=np.float32).reshape(3, 2), np.array([4, 0, 2]), np.array([1, 3])
    expected = np.zeros((5, 5))
    expected[np.ix_(rows, columns)] = links
    assert np.array_equal(spread(csr_array(links), rows, columns, 5).toarray(), expected)
