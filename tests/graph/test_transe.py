import numpy as np
import pykeen.models
import pytest
import torch
from pykeen.triples import KGInfo

from pipeline.models.adam import Adam
from pipeline.models.fkgcf import transe
from pipeline.models.fkgcf.graph import KnowledgeGraph
from pipeline.models.fkgcf.transe import TransE, corrupt, stored_vectors
from tests.worlds import World, took


@pytest.fixture(scope="module")
def world():
    """Five subjects of eight courses with two instructors each, and one course with no facts."""
    courses = [{"course_id": f"c{n:02}", "subject": f"u{n // 8}"} for n in range(40)] + [{"course_id": "z"}]
    teaching = [{"course_id": f"c{n:02}", "instructor_id": f"i{n // 4}"} for n in range(40)]
    return World({"courses": courses, "course_instructors": teaching, "enrollments": [took("s", "z")]})


@pytest.fixture(scope="module")
def graph(world):
    return KnowledgeGraph.of(world.data.catalogue.items["course"])


def test_courses_are_linked_through_their_attributes(graph):
    assert (len(graph.triples), graph.items, graph.entities, graph.relations) == (80, 41, 41 + 5 + 10, 2)


def test_negatives_change_the_head_or_the_tail_and_are_never_true(graph):
    codes = np.sort(np.ravel_multi_index(graph.triples.T, (graph.entities, graph.relations, graph.entities)))
    positives = graph.triples.repeat(50, axis=0)
    negatives = corrupt(positives, graph, codes, np.random.default_rng(0))
    assert not set(map(tuple, negatives.tolist())) & set(map(tuple, graph.triples.tolist()))
    changed = negatives != positives
    assert (changed.sum(axis=1) == 1).all()
    assert changed.mean(axis=0) == pytest.approx([0.5, 0, 0.5], abs=0.08)


def test_courses_are_nearer_the_more_they_share(world, graph):
    vectors = stored_vectors(world.context.store, graph, TransE(), seed=0)
    assert not vectors[40].any()
    assert np.linalg.norm(vectors[:40], axis=1) == pytest.approx(1, abs=1e-4)
    distance, course = np.linalg.norm(vectors[:40, None] - vectors[:40], axis=2), np.arange(40)
    shared = sum(course[:, None] // size == course // size for size in (8, 4, 1))
    nothing, subject, both = (distance[shared == count].mean() for count in range(3))
    assert both + 0.05 < subject < nothing - 0.05


def test_an_epoch_moves_the_vectors_as_pykeens_own_scores_would(graph, monkeypatch):
    monkeypatch.setattr(transe, "PAIRS_AT_ONCE", 7)
    config = TransE(dimension=8, epochs=1, batch_size=30)
    trained = transe.train(graph, config, seed=3)

    model = pykeen.models.TransE(
        triples_factory=KGInfo(graph.entities, graph.relations, create_inverse_triples=False),
        embedding_dim=8,
        scoring_fct_norm=2,
        random_seed=3,
    )
    optimiser = Adam(model.get_grad_params())
    random = np.random.default_rng(3)
    positives = graph.triples[random.permutation(len(graph.triples))]
    codes = np.sort(np.ravel_multi_index(graph.triples.T, (graph.entities, graph.relations, graph.entities)))
    negatives = corrupt(positives, graph, codes, random)
    for start in range(0, len(positives), 30):
        true, false = (
            model.score_hrt(torch.from_numpy(rows[start : start + 30])) for rows in (positives, negatives)
        )
        optimiser.step((1 + false - true).relu().mean(), config.learning_rate)
        model.post_parameter_update()
    for found, expected in zip(trained.parameters(), model.parameters(), strict=True):
        assert torch.allclose(found, expected, atol=1e-3)


@pytest.mark.parametrize(("triples", "passes"), [(80, 60), (32_768, 60), (65_536, 30), (300_000, 20)])
def test_a_large_graph_gets_fewer_passes_unless_the_batch_is_set(triples, passes):
    graph = KnowledgeGraph(np.zeros((triples, 3)), items=1, entities=2, relations=1)
    assert TransE().passes(graph) == passes
    assert TransE(batch_size=20_000).passes(graph) == 60
