"""RecTools' side. Run in its own virtualenv, it reads given.npz and writes answer.npz."""

import sys
import time
from typing import Any

import numpy as np
import pandas as pd
from rectools.dataset import Dataset


def sasrec(student: np.ndarray, item: np.ndarray, step: np.ndarray, n: int, **settings: Any) -> dict:
    import torch
    from pytorch_lightning import seed_everything
    from rectools.models import SASRecModel

    torch.set_num_threads(1)
    seed_everything(0, workers=True)
    return _lists(SASRecModel(deterministic=True, **settings), student, item, step, n)


def ease(student: np.ndarray, item: np.ndarray, regularisation: float, n: int) -> dict:
    from rectools.models import EASEModel

    return _lists(EASEModel(regularization=regularisation), student, item, np.zeros(len(item)), n)


def two_stage(student: np.ndarray, item: np.ndarray, step: np.ndarray, asked: np.ndarray, n: int) -> dict:
    """Three generators under CatBoost's ranker, which learns from each student's last step."""
    from catboost import CatBoostRanker
    from implicit.nearest_neighbours import CosineRecommender
    from rectools.model_selection import LastNSplitter
    from rectools.models import EASEModel, ImplicitItemKNNWrapperModel, PopularModel
    from rectools.models.ranking import (
        CandidateGenerator,
        CandidateRankingModel,
        CatBoostReranker,
        PerUserNegativeSampler,
    )

    generators = {
        EASEModel(regularization=300, recommend_n_threads=1): 50,
        ImplicitItemKNNWrapperModel(CosineRecommender(K=100, num_threads=1)): 30,
        PopularModel(): 20,
    }
    ranker = CatBoostRanker(iterations=120, learning_rate=0.12, thread_count=1, random_seed=0, verbose=False)
    model = CandidateRankingModel(
        [CandidateGenerator(each, count, True, True, -1, count + 1) for each, count in generators.items()],
        LastNSplitter(1),
        CatBoostReranker(ranker),
        PerUserNegativeSampler(10, random_state=0),
    )
    return _lists(model, student, item, step, n, asked)


def _lists(
    model: Any,
    student: np.ndarray,
    item: np.ndarray,
    step: np.ndarray,
    n: int,
    asked: np.ndarray | None = None,
) -> dict:
    rows = {"user_id": student, "item_id": item, "weight": 1.0, "datetime": pd.to_datetime(step, unit="s")}
    dataset = Dataset.construct(pd.DataFrame(rows))
    asked = np.unique(student) if asked is None else asked
    began = time.perf_counter()
    model.fit(dataset)
    fitted = time.perf_counter()
    found = model.recommend(asked, dataset, n, filter_viewed=True, on_unsupported_targets="ignore")
    seconds = {"fit_seconds": fitted - began, "list_seconds": time.perf_counter() - fitted}
    return seconds | {name: found[name].to_numpy(np.int32) for name in ("user_id", "item_id", "rank")}


def metrics(lists: np.ndarray, student: np.ndarray, item: np.ndarray, repeats: int) -> dict:
    from rectools.metrics import MRR, NDCG, F1Beta, HitRate, Precision, Recall, calc_metrics

    k = lists.shape[1]
    owner, place = np.nonzero(lists >= 0)
    listed = pd.DataFrame({"user_id": owner, "item_id": lists[owner, place], "rank": place + 1})
    held = pd.DataFrame({"user_id": student, "item_id": item})
    wanted = {"precision": Precision(k), "recall": Recall(k), "f1": F1Beta(k), "mrr": MRR(k)}
    wanted |= {"ndcg": NDCG(k, divide_by_achievable=True), "hit_rate": HitRate(k)}
    seconds = []
    for _ in range(repeats + 1):
        start = time.perf_counter()
        means = calc_metrics(wanted, listed, held)
        seconds.append(time.perf_counter() - start)
    return means | {"seconds": np.median(seconds[1:])}


if __name__ == "__main__":
    given = {name: value if value.ndim else value.item() for name, value in np.load("given.npz").items()}
    np.savez("answer.npz", **globals()[sys.argv[1]](**given))
