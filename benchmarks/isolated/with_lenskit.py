"""LensKit's side. Run in its own virtualenv, it reads given.npz and writes answer.npz."""

import sys
import time

import numpy as np
from lenskit.data import ItemList, ItemListCollection
from lenskit.metrics import NDCG, Hit, LogRankWeight, Precision, Recall, RecipRank, RunAnalysis


def metrics(lists: np.ndarray, student: np.ndarray, item: np.ndarray, repeats: int) -> dict:
    k = lists.shape[1]
    bounds = np.searchsorted(student, np.arange(1, len(lists)))
    listed = ItemListCollection.empty(["user_id"])
    held = ItemListCollection.empty(["user_id"])
    for user, (picks, wanted) in enumerate(zip(lists, np.split(item, bounds), strict=True)):
        listed.add(ItemList(picks[picks >= 0], ordered=True), user)
        held.add(ItemList(wanted), user)
    # Recall without a cutoff and NDCG with an offset are the usual definitions.
    measures = {"precision": Precision(k), "recall": Recall(), "mrr": RecipRank(k), "hit_rate": Hit(k)}
    measures["ndcg"] = NDCG(k, weight=LogRankWeight(offset=1))
    seconds = []
    for _ in range(repeats):
        analysis = RunAnalysis()
        for name, measure in measures.items():
            analysis.add_metric(measure, name, default=0)
        start = time.perf_counter()
        means = analysis.measure(listed, held).list_metrics().mean()
        seconds.append(time.perf_counter() - start)
    return {name: means[name] for name in measures} | {"seconds": np.median(seconds)}


if __name__ == "__main__":
    np.savez("answer.npz", **globals()[sys.argv[1]](**np.load("given.npz")))
