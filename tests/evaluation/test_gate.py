import numpy as np
import pytest

from pipeline.evaluation.comparison import Comparison, Outcome
from pipeline.evaluation.gate import decide
from pipeline.evaluation.measuring import SplitMetrics
from pipeline.ranking.metrics import RANKING
from tests.worlds import recipe


def verdict(means, incumbent=None, pinned=None, barred=(), students=400):
    """Students differ widely and models by little, so only a paired test can tell two models apart."""
    random, measured = np.random.default_rng(0), {}
    ease_of_student = random.uniform(-0.25, 0.25, students)
    for name, mean in ({"popular": 0.4} | means).items():
        noise = random.normal(0, 0.03, students)
        values = np.tile(mean + ease_of_student + noise - noise.mean(), (len(RANKING), 1))
        measured[name] = SplitMetrics(np.arange(students), {"all": values}, {}, {})
    comparison = Comparison(recipes={name: recipe(name) for name in measured}, protocols=["next"])
    outcome = Outcome(comparison, {"next": measured}, 10, 0)
    return decide(outcome, outcome.results(), incumbent, pinned, barred)


@pytest.mark.parametrize(
    ("means", "options", "winner"),
    [
        ({"ease": 0.5, "blend": 0.501}, {}, "blend"),
        ({"ease": 0.3}, {}, "popular"),
        ({"ease": 0.5, "userknn": 0.7}, {}, "ease"),
        ({"ease": 0.5, "blend": 0.501}, {"incumbent": "ease"}, "ease"),
        ({"ease": 0.5, "blend": 0.51}, {"incumbent": "ease"}, "blend"),
        ({"ease": 0.5, "blend": 0.7}, {"incumbent": "ease", "barred": ["blend"]}, "ease"),
        ({"ease": 0.399}, {"incumbent": "ease"}, "ease"),
        ({"ease": 0.3, "when": 0.35}, {"incumbent": "ease"}, "popular"),
        ({"ease": 0.3}, {"incumbent": "popular"}, "popular"),
        ({"ease": 0.6, "when": 0.45}, {"incumbent": "ease", "pinned": "when"}, "when"),
        ({"ease": 0.6, "when": 0.3}, {"incumbent": "ease", "pinned": "when"}, "ease"),
        ({"when": 0.3}, {"pinned": "when"}, "popular"),
        ({"ease": 0.7}, {"students": 12}, "popular"),
        ({"ease": 0.5, "blend": 0.7}, {"incumbent": "ease", "students": 12}, "ease"),
        ({"when": 0.5}, {"pinned": "when", "students": 12}, "when"),
    ],
)
def test_who_wins(means, options, winner):
    found = verdict(means, **options)
    assert (found.winner, found.promoted) == (winner, winner != options.get("incumbent"))


def test_a_rejection_gives_the_numbers():
    found = verdict({"ease": 0.5, "blend": 0.501}, incumbent="ease")
    assert (found.challenger, found.metric) == ("blend", "next/ndcg_at_10")
    assert found.gain.low < 0 < found.gain.mean == pytest.approx(0.001)
    assert "+0.0010" in found.reason


def test_the_baseline_is_reported_as_a_gain_where_it_replaces_a_worse_champion():
    found = verdict({"ease": 0.35, "when": 0.3}, incumbent="ease", pinned="when")
    assert (found.winner, found.gain.mean) == ("popular", pytest.approx(0.05))
