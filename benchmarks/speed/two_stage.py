"""The blend against RecTools' candidate-ranking pipeline: fitting, then listing, on one thread.

Neither side tunes. Ours includes its walks, embeddings and TransE.
"""

from functools import partial

import numpy as np

from benchmarks.bench import SYNTHETIC, Bench, held_out
from benchmarks.environments import call
from benchmarks.quality.peers import from_lists
from benchmarks.rows import Row, lower, require, timed
from pipeline.models.registry import MODELS, ModelSettings, Recipe

N = 10
PEER = "RecTools' CandidateRankingModel"
UNTUNED = Recipe.of("blend", ModelSettings.model_validate({name: {"tune": {}} for name in MODELS}))


def two_stage(bench: Bench) -> list[Row]:
    data = SYNTHETIC if bench.quick else "xuetangx"
    small = held_out(bench.training_set(bench.dataset(data, 1000)), "next")
    small.lists(UNTUNED.fit(small.training_set), N)  # Imports and compilation.

    holdout = held_out(bench.training_set(bench.dataset(data)), "next")
    fit_seconds, model = timed(partial(UNTUNED.fit, holdout.training_set))
    list_seconds, _ = timed(partial(holdout.lists, model, N))

    every_row = holdout.training_set.with_rare_items()
    rows = every_row.choices
    given = {"student": rows.student, "item": rows.item, "step": rows.age.max() - rows.age}
    given["asked"] = holdout.students.position
    found = call(
        "rectools", "two_stage", n=N, **{name: values.astype(np.int64) for name, values in given.items()}
    )

    ndcg = {"ours": holdout.ndcg(model), "peer": holdout.ndcg(from_lists(every_row, found))}
    require(bench.quick or ndcg["ours"] >= ndcg["peer"], f"Our NDCG@10 is lower: {ndcg}.")
    notes: Row = {"data": data, "target": 2, "ndcg_at_10": ndcg, "students": len(holdout.students)}
    peer_seconds = found["fit_seconds"] + found["list_seconds"]
    return [
        lower("two_stage", fit_seconds + list_seconds, float(peer_seconds), PEER, **notes),
        lower("scoring_champion", list_seconds, float(found["list_seconds"]), PEER, **notes),
    ]
