"""Each model against its formula, written densely."""

import random
from dataclasses import replace

import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import cosine_similarity

from pipeline.kernels.products import rows_of
from pipeline.models.fkgcf.model import item_vectors
from pipeline.models.tuning import climb
from pipeline.models.when.fusion import Fusion, learn
from pipeline.models.when.predictor import MOMENTUM, Loss, factorise
from pipeline.models.when.skipgram import SkipGram, trained_word2vec
from pipeline.models.when.views import LeftOut, Views, student_views
from tests.worlds import World, planted, recipe, took

STUDENTS, ITEMS = 70, 14
dice = random.Random(0)
ORDERS = [dice.sample(range(ITEMS), dice.randint(2, 8)) for _ in range(STUDENTS)]
TAKEN = np.array([np.isin(range(ITEMS), order) for order in ORDERS], float)
RATINGS = TAKEN * np.random.default_rng(0).uniform(1, 5, TAKEN.shape)


def source(rated):
    enrollments = [
        took(f"s{s:02}", f"c{c:02}", sequence=step // 2, rating=RATINGS[s, c] if rated else None)
        for s, order in enumerate(ORDERS)
        for step, c in enumerate(order)
    ]
    courses = [{"course_id": f"c{c:02}", "subject": f"u{c % 3}", "hours": c} for c in range(ITEMS)]
    return World({"enrollments": enrollments, "courses": courses})


@pytest.fixture(scope="module")
def plain():
    return source(rated=False)


@pytest.fixture(scope="module")
def rated():
    return source(rated=True)


def scores(world, name, **settings):
    return world.fit(name, **settings).scores(world.data.students)


def nearest(similarity, k):
    others = similarity * (1 - np.eye(len(similarity)))
    return others * (others >= np.sort(others)[:, [-k]])


def assert_neighbourhood_model(world, model, similarity):
    sums, weights = RATINGS @ similarity.T, TAKEN @ similarity.T
    assert np.allclose(model.scores(world.data.students), sums, atol=1e-3)
    known = weights > 0
    assert np.allclose(model.ratings(world.data.students)[known], sums[known] / weights[known], atol=1e-3)


def test_ease(plain):
    inverse = np.linalg.inv(TAKEN.T @ TAKEN + 7 * np.eye(ITEMS))
    weights = np.eye(ITEMS) - inverse / inverse.diagonal()
    assert np.allclose(scores(plain, "ease", regularisation=7), TAKEN @ weights, atol=1e-4)


def test_ease_in_blocks_is_near_exact_ease():
    world = World(planted(400))
    exact, blocked = (scores(world, "ease", regularisation=100, exact_up_to=limit) for limit in (80, 40))
    assert 0.9 < np.corrcoef(exact.ravel(), blocked.ravel())[0, 1] < 0.99999


def test_item_knn(rated, plain):
    assert_neighbourhood_model(
        rated, rated.fit("itemknn", neighbours=4), nearest(cosine_similarity(RATINGS.T), 4)
    )
    everyone = nearest(cosine_similarity(TAKEN.T), ITEMS)
    assert np.allclose(scores(plain, "itemknn", neighbours=ITEMS), TAKEN @ everyone.T, atol=1e-4)
    assert plain.fit("itemknn").ratings(plain.data.students) is None


@pytest.mark.parametrize("k", [5, STUDENTS])
def test_user_knn(plain, k):
    cosines = cosine_similarity(TAKEN).round(9) * (1 - np.eye(STUDENTS))
    ordered = np.sort(np.pad(cosines, ((0, 0), (1, 0)), constant_values=-1))
    untied = ordered[:, -k] > ordered[:, -k - 1]
    assert untied.sum() > 10
    assert np.allclose(
        scores(plain, "userknn", neighbours=k)[untied], (nearest(cosines, k) @ TAKEN)[untied], atol=1e-4
    )


def test_literal_fkgcf(rated):
    settings = {"alpha": 0.6, "neighbours": 5, "rescale": False}
    vectors = item_vectors(rated.training_set(), recipe("fkgcf", **settings).configs["fkgcf"])
    fused = 0.6 / (1 + cdist(vectors, vectors)) + 0.4 * cosine_similarity(RATINGS.T)
    assert_neighbourhood_model(rated, rated.fit("fkgcf", **settings), nearest(fused, 5))


@pytest.mark.parametrize("k", [3, 20, 100])
def test_fkgcf_finds_the_nearest_where_most_pairs_have_no_cosine(k):
    items, draw = 60, np.random.default_rng(k)
    ratings = draw.uniform(1, 5, (40, items)) * (draw.random((40, items)) < 0.06)
    enrollments = [took(f"s{s:02}", f"c{c:02}", rating=ratings[s, c]) for s, c in np.argwhere(ratings)]
    courses = [{"course_id": f"c{c:02}", "subject": f"u{c % 7}" if c % 9 else None} for c in range(items)]
    world = World({"enrollments": enrollments, "courses": courses})
    world.context = replace(world.context, fewest_takers=1)
    settings = {"alpha": 0.6, "neighbours": k, "rescale": False}
    vectors = item_vectors(world.training_set(), recipe("fkgcf", **settings).configs["fkgcf"])
    known = vectors.any(axis=1)
    assert 0 < known.sum() < items
    fused = 0.6 * np.outer(known, known) / (1 + cdist(vectors, vectors)) + 0.4 * cosine_similarity(ratings.T)
    found = world.fit("fkgcf", **settings).weights.T.toarray()
    assert np.allclose(-np.sort(-found)[:, :k], -np.sort(-fused * (1 - np.eye(items)))[:, :k], atol=1e-4)
    assert np.allclose(found[found > 0], fused[found > 0], atol=1e-4)


def test_fkgcf_without_its_graph_is_item_knn(rated):
    assert np.allclose(scores(rated, "fkgcf", alpha=0, neighbours=4), scores(rated, "itemknn", neighbours=4))


def test_transitions_by_hand():
    """Twenty students take A, B, then C. Ten take A, then D. One has taken A alone, and one A, then B."""
    paths = ["ABC"] * 20 + ["AD"] * 10
    enrollments = [
        took(f"s{n:02}", c, sequence=step) for n, path in enumerate(paths) for step, c in enumerate(path)
    ]
    askers = [took("x", "A", sequence=0), took("y", "A", sequence=0), took("y", "B", sequence=1)]
    model = World({"enrollments": enrollments}).fit("transitions", decay=0.3)
    found = model.scores(World({"enrollments": enrollments + askers}).data.students)[-2:]
    # A last step weighs 1.2, and the one before it 0.2 + 0.5 ** (1 / 5) = 1.0706. Two steps on counts 0.4.
    a_to_b, a_to_c, a_to_d, b_to_c = 21.411, 9.6, 12, 24
    after_a = np.array([0, a_to_b, a_to_c, a_to_d]) / (a_to_b + a_to_c + a_to_d + 5)
    after_b = np.array([0, 0, b_to_c, 0]) / (b_to_c + 5)
    assert np.allclose(found, [after_a, after_b + 0.3 * after_a], atol=1e-4)


@pytest.mark.parametrize(
    ("targets", "unobserved", "observed", "tapers"),
    [(TAKEN, 1, 12, (0, 0)), (TAKEN, 1, 12, (0.9, 2)), (RATINGS - 3 * TAKEN, 0, 1, (0, 0))],
)
def test_whens_fold_in_is_the_ridge_solution(targets, unobserved, observed, tapers):
    matrix, loss = csr_array(targets.astype(np.float32)), Loss(unobserved, observed, 3, 30, *tapers)
    extra = TAKEN / np.outer(TAKEN.sum(axis=1) ** tapers[0], (TAKEN.sum(axis=0) + 10) ** tapers[1])
    weights = unobserved + (observed - unobserved) * extra / extra[TAKEN > 0].mean()
    fixed = np.random.default_rng(0).standard_normal((ITEMS, 4), np.float32)
    found = np.zeros(targets.shape, np.float32)
    # With no free factor, the item vectors are the fixed ones. The next test is of the free ones.
    factorise(matrix, fixed, 0, 0, loss, seed=0).add(rows_of(matrix), 1, found)
    for row, weight, predicted in zip(targets, weights, found, strict=True):
        weighted = fixed.T * weight
        assert np.allclose(
            predicted, fixed @ np.linalg.solve(weighted @ fixed + 3 * np.eye(4), weighted @ row), atol=2e-2
        )


@pytest.mark.parametrize(("targets", "unobserved", "observed"), [(TAKEN, 1, 12), (RATINGS - 3 * TAKEN, 0, 1)])
def test_whens_factorisation_follows_dense_alternating_least_squares(targets, unobserved, observed):
    ridge, factors, rounds = 3, 5, 3
    weights = unobserved + (observed - unobserved) * TAKEN
    fixed = np.random.default_rng(1).standard_normal((ITEMS, 4), np.float32)

    def solve(vectors, wanted, cell_weights):
        penalty = ridge * np.eye(vectors.shape[1])
        return np.array(
            [
                np.linalg.solve(vectors.T * weight @ vectors + penalty, vectors.T * weight @ row)
                for row, weight in zip(wanted, cell_weights, strict=True)
            ]
        )

    free = np.random.default_rng(0).standard_normal((ITEMS, factors), np.float32) * 0.03
    for done in range(rounds):
        students = solve(np.hstack([free, fixed]), targets, weights)
        solved = solve(students[:, :factors], (targets - students[:, factors:] @ fixed.T).T, weights.T)
        free = solved + MOMENTUM * (solved - free) if done else solved
    items = np.hstack([free, fixed])

    matrix = csr_array(targets.astype(np.float32))
    found = np.zeros(targets.shape, np.float32)
    fitted = factorise(matrix, fixed, factors, rounds, Loss(unobserved, observed, ridge, steps=60), seed=0)
    fitted.add(rows_of(matrix), 1, found)
    assert np.allclose(found, solve(items, targets, weights) @ items.T, atol=0.05)


def test_a_left_out_view_is_that_of_the_record_without_the_choice(plain):
    spaces, batch = plain.fit("when").spaces, plain.data.students
    choices, dimension = batch.choices("course"), spaces[0].vectors["K"].shape[1]
    for entry in (0, 40):
        without = batch.with_history("course", choices.where(np.arange(len(choices.item)) != entry))
        expected = student_views(spaces, without, dimension)[choices.student[[entry]]]
        found = LeftOut(spaces, batch, "course", dimension)[np.array([entry])]
        assert np.allclose(found.sums, expected.sums, atol=1e-5)
        assert np.array_equal(found.counts, expected.counts)


def fused(fusion, views):
    """The three functions, node by node in double precision."""
    squash, nodes = np.tanh if fusion.kind == "nonlinear" else np.asarray, []
    for sums, counts in zip(views.sums.transpose(1, 0, 2), views.counts.T, strict=True):
        present, total = np.flatnonzero(counts), np.zeros(sums.shape[1])
        for path in present:
            a, c = fusion.attention[path]
            weight = 1 / len(present) if fusion.kind == "simple" else np.exp(a) * float(counts[path]) ** c
            total += weight * squash(sums[path] / counts[path] @ fusion.maps[path] + fusion.biases[path])
        nodes.append(squash(total))
    return np.array(nodes)


@pytest.mark.parametrize("kind", ["simple", "personalised", "nonlinear"])
def test_fusion_matches_its_formula(kind):
    generator = np.random.default_rng(0)

    def normal(*shape):
        return generator.standard_normal(shape, np.float32) / 2

    counts = np.array([[0, 1, 3, 0, 2], [0, 4, 1, 2, 2]], np.float32)
    views = Views(normal(2, 5, 3) * counts[..., None], counts)
    fusion = Fusion(kind, normal(2, 3, 3), normal(2, 3), normal(2, 2))
    assert np.allclose(fusion(views), fused(fusion, views), atol=1e-5)
    assert np.allclose(fusion.quick(views), fused(fusion, views), atol=1e-5)


@pytest.mark.parametrize("kind", ["simple", "personalised", "nonlinear"])
def test_fusion_learns_to_align_two_spaces_that_are_turned_against_each_other(kind):
    generator = np.random.default_rng(0)
    items = generator.standard_normal((40, 8), np.float32) / 3
    turn = np.linalg.qr(generator.standard_normal((8, 8)))[0].astype(np.float32)
    ones = np.ones((1, 40), np.float32)

    class Students(Views):
        whole = property(lambda views: views)

    students = Students((items @ turn)[None], ones)
    student_fusion, item_fusion = learn(kind, students, Views(items[None], ones), np.arange(40), seed=0)
    before = cosine_similarity(items @ turn, items)
    after = cosine_similarity(student_fusion(students), item_fusion(Views(items[None], ones)))
    assert np.mean(before.argmax(axis=1) == np.arange(40)) < 0.2
    assert np.mean(after.argmax(axis=1) == np.arange(40)) > 0.8


def test_negatives_are_drawn_by_count_to_the_three_quarters():
    generator = np.random.default_rng(0)
    rates = generator.permutation(1 / np.arange(1, 51))
    sentences = generator.choice(50, (300, 10), p=rates / rates.sum()).astype(np.int32)
    model = trained_word2vec(sentences, 50, SkipGram(dimension=4), seed=0)
    drawn = np.diff(model.cum_table, prepend=0) / model.cum_table[-1]
    expected = np.bincount(sentences.ravel())[[int(word) for word in model.wv.index_to_key]] ** 0.75
    assert np.allclose(drawn, expected / expected.sum(), atol=1e-6)


def test_tuning_climbs_to_the_peak_and_ignores_noise():
    grid = {"up": [1, 2, 3, 4, 5], "down": [1, 2, 3, 4, 5], "flat": [1, 2, 3]}

    def quality(at):
        return 50 - abs(at["up"] - 4) - abs(at["down"] - 1) + at["flat"] * 1e-4

    assert climb({"up": 2, "down": 3, "flat": 2}, grid, quality) == {"up": 4, "down": 1, "flat": 2}
