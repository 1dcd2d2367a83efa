"""The learners and their mix, on examples whose true odds are known."""

from functools import partial

import numpy as np
import pytest
from scipy.special import expit

from pipeline.models.blend.config import Reranking
from pipeline.models.blend.examples import Examples
from pipeline.models.blend.learners import boosted_trees, standardised_sum, weighted_sum
from pipeline.models.blend.member import Feature
from pipeline.models.blend.mixing import Learner, best_member, leads_clearly, scores_of, validated_mix
from pipeline.models.blend.signals import standardised

NAMES = ["good", "half", "bad", *(f"noise{number}" for number in range(8))]
CANDIDATES = 30
TREES = Learner(partial(boosted_trees, config=Reranking(trees=30), smallest_leaf=20, seed=0), NAMES, 0.3)
SUM = Learner(weighted_sum, NAMES, 0.7)


def linear(inputs):
    return 1.2 * inputs[0] + 0.6 * inputs[1] - inputs[2]


def drawn(truth, students, seed=0, share=0.3):
    """Each student chooses one candidate, by a softmax over the true scores."""
    random = np.random.default_rng(seed)
    inputs = random.standard_normal((len(NAMES), students, CANDIDATES), np.float32)
    noisy = truth(inputs) + random.gumbel(size=inputs.shape[1:])
    chosen = noisy == noisy.max(axis=1, keepdims=True)
    features = {name: Feature(name, values) for name, values in zip(NAMES, inputs, strict=True)}
    return Examples.of(features, np.tile(np.arange(CANDIDATES), (students, 1)), chosen, share, random)


def firsts(reranker, examples):
    """The share of students whose choice is ranked first."""
    best = scores_of(reranker, examples).reshape(-1, CANDIDATES).argmax(axis=1)
    return np.mean(best == examples.chosen.reshape(-1, CANDIDATES).argmax(axis=1))


def test_the_weighted_sum_recovers_the_true_weights_but_none_below_zero():
    weights = weighted_sum(drawn(lambda inputs: 1.2 * inputs[0] + 0.6 * inputs[1], 2000)).weights
    assert (weights["good"], weights["half"]) == pytest.approx((1.2, 0.6), abs=0.1)
    assert "bad" not in weighted_sum(drawn(linear, 500)).weights


def test_a_feature_that_hardly_varies_cannot_drown_the_others():
    examples = drawn(lambda inputs: 1.2 * inputs[0] + 0.6 * inputs[1], 500)
    examples.inputs[examples.names.index("half")] *= 0.002
    weights = standardised_sum(examples).weights
    assert weights.get("half", 0) < weights["good"]


def test_trees_get_no_say_for_what_they_learned_by_heart():
    def truth(inputs):
        return 1.2 * inputs[0] + 0.6 * inputs[1]

    examples, fresh = drawn(truth, 300), drawn(truth, 3000, seed=1, share=1)
    mix, _ = validated_mix([SUM, TREES], examples)
    assert firsts(mix, fresh) > 0.97 * firsts(SUM.fit(examples), fresh) > firsts(TREES.fit(examples), fresh)


def test_trees_get_their_say_where_no_sum_can_follow_and_the_chances_add_up():
    def truth(inputs):
        return -3 * np.abs(inputs[0])

    examples, fresh = drawn(truth, 600), drawn(truth, 3000, seed=1, share=1)
    mix, _ = validated_mix([SUM, TREES], examples)
    assert firsts(mix, fresh) > 1.5 * firsts(SUM.fit(examples), fresh)
    assert expit(scores_of(mix, fresh)).sum() == pytest.approx(3000, rel=0.15)


def test_a_member_is_used_alone_only_where_it_clearly_leads():
    examples = drawn(linear, 300)
    good, half = examples.inputs_named(["good", "half"])
    assert best_member(examples, ["bad", "half", "good"]) == "good"
    assert leads_clearly("good", half, examples)
    assert not leads_clearly("good", good, examples)
    assert not leads_clearly("good", 2 * good + half, examples)


def test_standardising_ignores_padding_and_rounding_error():
    values = np.array([[1, 3, 99], [0.1, 0.1, 0.1]], np.float32)
    picks = np.array([[4, 5, -1], [1, 2, 3]])
    [found] = standardised(
        {"x": Feature("x", values, summed=True), "y": Feature("y", values)}, picks
    ).values()
    assert np.allclose(found.values, [[-1, 1, 0], [0, 0, 0]], atol=1e-3)
