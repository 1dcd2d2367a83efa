"""Six ranking metrics of one fold's lists. Each peer starts from its own data structures, ready made."""

import numpy as np

from benchmarks.bench import CONFIGS, Bench, held_out
from benchmarks.environments import call
from benchmarks.rows import Row, against_fastest, race, require
from pipeline.models.itemknn import ItemKnn
from pipeline.models.training_set import TrainingSet
from pipeline.ranking.metrics import RANKING, ranking_metrics

PEERS = {"RecTools": 5, "LensKit": 1}
"""With their repeats. LensKit is much the slower, and has no F1, so it computes five."""


def metrics(bench: Bench) -> list[Row]:
    return bench.on_both(_measure)


def _measure(bench: Bench, training_set: TrainingSet) -> Row:
    holdout = held_out(training_set, "fold0")
    lists = holdout.lists(ItemKnn.fit(holdout.training_set, CONFIGS["itemknn"]), 10)
    held = holdout.held
    seconds, answers = race(
        {"ours": lambda: np.nanmean(ranking_metrics(lists, held.rows()), axis=1)}, bench.repeats(9)
    )
    ours = dict(zip(RANKING, answers["ours"].tolist(), strict=True))
    for peer, repeats in PEERS.items():
        given = {"lists": lists, "student": held.student, "item": held.item}
        means = call(peer.lower(), "metrics", **given, repeats=bench.repeats(repeats))
        seconds[peer] = float(means.pop("seconds"))
        for name, mean in means.items():
            require(np.isclose(mean, ours[name], atol=1e-6), f"{name} is {ours[name]}, and {mean} by {peer}.")
    return against_fastest("metrics", seconds, target=2, students=len(lists), means=ours)
