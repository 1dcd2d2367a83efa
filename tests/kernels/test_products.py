import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import csr_array

from pipeline.kernels import products
from pipeline.kernels.least_squares import solve_rows
from pipeline.kernels.picks import (
    at_picks,
    earlier_repeats,
    facet_dots,
    largest_at,
    pick_dots,
    strongest_links,
    without_picks,
)
from pipeline.kernels.products import offsets, rows_of
from pipeline.kernels.steps import steps_back
from pipeline.kernels.tanh import quick_tanh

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


def test_a_product_at_a_pattern_is_untouched_by_earlier_rows(draw):
    left, right, pattern = draw(9, 7, density=0.5), draw(7, 12, density=0.5), draw(9, 12, density=0.3)
    pattern[4] = left[5] = 0
    found = products.product_at(rows(left), rows(right), 12, rows(pattern))
    assert np.allclose(found, (left @ right)[pattern != 0], atol=1e-5)


def test_adding_to_rows_counts_each_repeat(draw):
    vectors, places = draw(30, 5), np.random.default_rng(0).integers(6, size=30)
    found, expected = np.zeros((2, 6, 5), np.float32)
    products.add_to_rows(vectors, places, found)
    np.add.at(expected, places, vectors)
    assert np.allclose(found, expected, atol=1e-5)


def test_products_at_picks(draw):
    picks = np.random.default_rng(1).integers(-1, 12, (7, 6), np.int32)
    history, links, features = draw(7, 12, density=0.4), draw(12, 12, density=0.4), draw(12, 9, density=0.5)

    def picked(dense):
        return np.take_along_axis(dense, picks, axis=1) * (picks >= 0)

    assert np.array_equal(at_picks(history, picks), picked(history))
    assert np.allclose(pick_dots(history, rows(links), picks), picked(history @ links.T), atol=1e-5)

    facets = [features * (np.arange(9) // 3 == facet) for facet in range(3)]
    by_item_and_facet = np.stack(facets, axis=1).reshape(36, 9)
    dots = facet_dots(rows(history), rows(history**2).data, rows(by_item_and_facet), 3, 9, picks)
    for weights, by_facet in zip((history, history**2), dots, strict=True):
        for part, found in zip(facets, by_facet, strict=True):
            assert np.allclose(found, picked(weights @ part @ part.T), atol=1e-4)

    every_term = history[:, None, :] * links[None]
    terms = largest_at(rows(history), rows(links.T), 12, picks)
    assert np.allclose(terms, picked(every_term.max(axis=2).clip(0)))
    cells = strongest_links(rows(history), rows(links), 12, picks)
    assert np.array_equal(cells >= 0, terms > 0)
    assert np.array_equal(
        rows(links).indices[cells][cells >= 0], picked(every_term.argmax(axis=2))[cells >= 0]
    )


def test_picks_are_counted_and_taken_out_of_a_record():
    picks = np.array([[2, -1, 2, 0, 2], [1, 7, 0, 1, -1]], np.int32)
    assert earlier_repeats(picks).tolist() == [[0, 0, 1, 0, 2], [0, 0, 0, 1, 0]]
    record = rows(np.array([[1, 2, 3], [0, 4, 5]], np.float32))
    assert without_picks(record, picks).tolist() == [0, 2, 0, 0, 5]


def test_the_quick_tanh_is_within_a_hundred_thousandth():
    values = np.append(np.linspace(-12, 12, 99_998), [-1e30, 1e30]).astype(np.float32).reshape(4, -1)
    assert np.abs(quick_tanh(values) - np.tanh(values)).max() < 1e-5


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
