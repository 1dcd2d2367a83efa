import lightgbm
import numpy as np
import pytest

from pipeline.models.blend.forest import Forest


def grown(leaves, **options):
    random = np.random.default_rng(leaves)
    features = random.normal(size=(1300, 5)).astype(np.float32)
    features[:, 1], features[:, 4] = features[:, 1].round(), 0
    labels = features[:, 0] * features[:, 1] + features[:, 2] + random.normal(size=1300) > 0
    options |= {"objective": "binary", "num_leaves": leaves, "min_data_in_leaf": 3, "use_missing": False}
    return lightgbm.train(
        options | {"verbosity": -1, "num_threads": 1}, lightgbm.Dataset(features, labels), 12
    ), features


def log_odds(booster, features):
    return booster.predict(features, raw_score=True, num_threads=1)


@pytest.mark.parametrize("leaves", [2, 7, 32])
def test_the_forest_predicts_what_lightgbm_does_also_on_its_thresholds(leaves):
    booster, features = grown(leaves)
    forest = Forest.of(booster)
    # LightGBM reads anything within 1e-35 of zero as zero, so the thresholds there are left out.
    limits = np.append(
        forest.threshold[np.isfinite(forest.threshold) & (abs(forest.threshold) > 1e-30)], np.float32(0)
    )
    on_edge = np.random.default_rng(0).choice(
        np.append(limits, np.nextafter(limits, np.float32(9))), (600, 5)
    )
    for rows in (features, on_edge):
        assert np.allclose(forest.predict(rows.T), log_odds(booster, rows), atol=1e-5)
    assert forest.predict(features[:0].T).shape == (0,)


def test_a_forest_with_no_split_predicts_the_base_rate():
    booster, features = grown(4, min_gain_to_split=1e9)
    assert np.allclose(Forest.of(booster).predict(features.T), log_odds(booster, features), atol=1e-6)


def test_credits_sum_to_the_prediction_less_the_roots():
    booster, features = grown(16)
    roots = sum(tree["tree_structure"]["internal_value"] for tree in booster.dump_model()["tree_info"])
    credits = Forest.of(booster).credited(features.T, list(np.eye(5, dtype=bool)))
    assert np.allclose(credits.sum(axis=0), log_odds(booster, features) - roots, atol=1e-4)
    assert not credits[4].any()
    assert np.corrcoef(credits[2], features[:, 2])[0, 1] > 0.7
