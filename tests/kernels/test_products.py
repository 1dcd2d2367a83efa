import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import csr_array

from pipeline.kernels import products
from pipeline.kernels.least_squares import solve_rows
from pipeline.kernels.products import offsets, rows_of
from pipeline.kernels.steps import steps_back

SHAPES = [(1, 1, 1), (6, 3, 5), (9, 4, 2), (17, 13, 1100)]


@pytest.fixture
def draw():
    random = np.random.default_rng(0)

    def matrix(*shape, density=1.0):
        return (random.normal(size=shape) * (random.random(shape) < density)).astype(np.float32)

    return matrix


def rows(dense):
    return rows_of(csr_array(dense))


@pytest.mark.parametrize(("height", "depth", "width"), SHAPES)
@pytest.mark.parametrize(
    ("add", "left_form", "right_form"),
    [
        (products.add_sparse_sparse, rows, rows),
        (products.add_sparse_dense, rows, np.asarray),
        (products.add_dense_dense, np.asarray, np.asarray),
    ],
)
def test_products_add_what_numpy_gives_and_rows_stand_alone(
    draw, add, left_form, right_form, height, depth, width
):
    left, right, start = (
        draw(height, depth, density=0.6),
        draw(depth, width, density=0.6),
        draw(height, width),
    )
    whole, last = start.copy(), start[-1:].copy()
    add(left_form(left), right_form(right), whole)
    add(left_form(left[-1:]), right_form(right), last)
    assert np.allclose(whole, start + left.astype(float) @ right, atol=1e-4)
    assert np.array_equal(last, whole[-1:])


def test_entry_dots(draw):
    pattern, left, right = draw(8, 11, density=0.3), draw(8, 5), draw(11, 5)
    assert np.allclose(
        products.entry_dots(rows(pattern), left, right), (left @ right.T)[pattern != 0], atol=1e-5
    )


def test_products_at_picks(draw):
    picks = np.random.default_rng(1).integers(-1, 12, (7, 6), np.int32)
    history, links, features = draw(7, 12, density=0.4), draw(12, 12, density=0.4), draw(12, 9, density=0.5)

    def at_picks(dense):
        return np.take_along_axis(dense, picks, axis=1) * (picks >= 0)

    assert np.allclose(
        products.pick_dots(history, rows(links), picks), at_picks(history @ links.T), atol=1e-5
    )

    group, out = (np.arange(9) // 3).astype(np.int8), np.zeros((3, *picks.shape), np.float32)
    products.grouped_dots(rows(history), rows(features), group, picks, out)
    for number, found in enumerate(out):
        part = features[:, group == number]
        assert np.allclose(found, at_picks(history @ part @ part.T), atol=1e-4)

    terms, cells = products.largest_terms(rows(history), rows(links), 12, picks)
    every_term = history[:, None, :] * links[None]
    assert np.allclose(terms, at_picks(every_term.max(axis=2).clip(0)))
    assert np.array_equal(cells >= 0, terms > 0)
    assert np.array_equal(
        rows(links).indices[cells][cells >= 0], at_picks(every_term.argmax(axis=2))[cells >= 0]
    )


def test_sparse_counts_a_repeated_cell_once_and_skips_unknown_ones():
    matrix = products.sparse(np.array([0, 0, 1, -1, 1]), np.array([1, 1, -1, 0, 2]), (2, 3))
    assert matrix.toarray().tolist() == [[0, 1, 0], [0, 0, 1]]


@pytest.mark.parametrize("weight", [0.0, 1.0, 11.0])
def test_solve_rows_solves_the_normal_equations(draw, weight):
    targets, vectors, start = draw(20, 30, density=0.25), draw(30, 6) * np.float32(0.2), draw(20, 6)
    targets[0] = targets[1] = start[0] = 0
    out, weights = start.copy(), np.abs(draw(20, 30)) * np.float32(weight) * (targets != 0)
    solve_rows(rows(targets), vectors, weights[targets != 0], 30, out)
    for target, own, offset, found in zip(targets, weights, start, out, strict=True):
        expected = np.linalg.solve(np.eye(6) + (vectors.T * own) @ vectors, offset + target @ vectors)
        assert np.allclose(found, expected, atol=1e-2)


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(st.lists(st.lists(st.integers(-3, 3) | st.just(-(2**30)), max_size=9), max_size=5))
def test_steps_back_counts_distinct_later_times(students):
    time = np.array([when for times in students for when in times], np.int32)
    expected = [len({other for other in times if other > when}) for times in students for when in times]
    assert steps_back(offsets(np.array([len(times) for times in students], int)), time).tolist() == expected
