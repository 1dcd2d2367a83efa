"""The two papers' methods against their natural baselines, and beside their literal forms."""

from benchmarks.bench import Bench
from benchmarks.contenders import Fit, Ours, against_best, errors, ndcg, ours
from benchmarks.papers.recommenders import biases_only
from benchmarks.papers.vectors import ALL_NODES
from benchmarks.quality import peers
from benchmarks.rows import Row, lower
from pipeline.models.base import Recommender
from pipeline.models.fkgcf.model import Fkgcf, FkgcfConfig
from pipeline.models.training_set import TrainingSet

DATA = "xuetangx-10k"
LITERAL_FKGCF = {"alpha": 0.6, "neighbours": 30, "rescale": False, "transe": {"dimension": 100}}
LITERAL_WHEN = ALL_NODES | {"tune": {}}
HEREC_PAPER = {"rmse": 1.1117, "mae": 0.8475}
MOST_RMSE = 1.02


def kfold_fkgcf(bench: Bench) -> list[Row]:
    def same_k(training_set: TrainingSet) -> Recommender:
        config = training_set.tuned(Fkgcf)
        assert isinstance(config, FkgcfConfig)
        return ours("itemknn", neighbours=config.neighbours)(training_set)

    return [_row(bench, "fkgcf", {"itemknn at the same k": Ours(same_k)}, LITERAL_FKGCF)]


def kfold_when(bench: Bench) -> list[Row]:
    return [_row(bench, "when", {"implicit ALS": peers.als}, LITERAL_WHEN)]


def _row(bench: Bench, model: str, field: dict[str, Fit], literal: dict) -> Row:
    trials = bench.trials(DATA, "kfold")
    others: dict[str, Fit] = {"EASE": peers.ease, "literal": ours(model, **literal)}
    beside = {name: float(ndcg(trials, fit).mean()) for name, fit in others.items()}
    return against_best(
        f"kfold_{model}", trials, ours(model), field, data=DATA, target=1, beside=beside, literal=literal
    )


def ratings_when(bench: Bench) -> list[Row]:
    trials = bench.trials("herec-yelp", "kfold")
    own = errors(trials, ours("when"))
    peer = errors(trials, biases_only)
    beside = {"when": own, "Surprise BaselineOnly": peer, "HERec, as its paper reports": HEREC_PAPER}
    return [
        lower(
            "ratings_when",
            own["rmse"],
            MOST_RMSE,
            "limit",
            "RMSE",
            data="herec-yelp",
            target=1,
            errors=beside,
        ),
        lower("ratings_when_mae", own["mae"], peer["mae"], "Surprise BaselineOnly", "MAE", data="herec-yelp"),
    ]
