"""Six ranking metrics of one fold's lists. Each peer starts from its own data structures, ready made."""

import numpy as np

from benchmarks.bench import CONFIGS, Bench, held_out
from benchmarks.environments import Arrays, call
from benchmarks.rows import Row, against_fastest, race, require, timed
from pipeline.models.itemknn import ItemKnn
from pipeline.models.training_set import TrainingSet
from pipeline.ranking.metrics import RANKING, ranking_metrics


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
    given = {"lists": lists, "student": held.student, "item": held.item}
    peers = {
        "RecTools": call("rectools", "metrics", **given, repeats=bench.repeats(5)),
        "LensKit": by_lenskit(lists, held.student, held.item),
    }
    for peer, means in peers.items():
        seconds[peer] = float(means.pop("seconds"))
        for name, mean in means.items():
            require(np.isclose(mean, ours[name], atol=1e-6), f"{name} is {ours[name]}, and {mean} by {peer}.")
    return against_fastest("metrics", seconds, target=2, students=len(lists), means=ours)


def by_lenskit(lists: np.ndarray, student: np.ndarray, item: np.ndarray) -> Arrays:
    """The mean of each metric but F1, which LensKit lacks, and the seconds that they took."""
    from lenskit.data import ItemList, ItemListCollection
    from lenskit.metrics import NDCG, Hit, LogRankWeight, MeasurementCollector, Precision, Recall, RecipRank

    places = lists.shape[1]
    bounds = np.searchsorted(student, np.arange(1, len(lists)))
    listed = ItemListCollection.empty(["user_id"])
    held = ItemListCollection.empty(["user_id"])
    for user, (picks, wanted) in enumerate(zip(lists, np.split(item, bounds), strict=True)):
        listed.add(ItemList(picks[picks >= 0], ordered=True), user)
        held.add(ItemList(wanted), user)
    # Recall without a cutoff and NDCG with an offset are the usual definitions.
    measures = {
        "precision": Precision(places),
        "recall": Recall(),
        "mrr": RecipRank(places),
        "hit_rate": Hit(places),
        "ndcg": NDCG(places, weight=LogRankWeight(offset=1)),
    }
    collector = MeasurementCollector()
    for name, measure in measures.items():
        collector.add_metric(measure, name)
    seconds, means = timed(lambda: collector.measure_run(listed, held).list_metrics.fillna(0).mean())
    return {name: means[name] for name in measures} | {"seconds": np.asarray(seconds)}
