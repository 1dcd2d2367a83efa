"""One row for each contender on each set. Small sets get five folds, and large ones the first."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from benchmarks.bench import SYNTHETIC, Bench, held_out, log
from benchmarks.contenders import Ours, errors, fitted, ours
from benchmarks.papers.embeddings import EMBEDDINGS, Embed, spaces
from benchmarks.papers.recommenders import FOR_RANKING, FOR_RATINGS
from benchmarks.papers.vectors import ALL_NODES
from benchmarks.rows import Row, higher, lower
from benchmarks.speed.embedding import CONFIG, under_when
from pipeline.models.training_set import Holdout, TrainingSet
from pipeline.models.when.model import When, corpora
from pipeline.ranking.metrics import RANKING, ranking_metrics

Field = Mapping[str, Callable[[TrainingSet], Any]]


def papers_electives(bench: Bench) -> list[Row]:
    return _comparisons("ranked-electives", bench.trials("ranked-electives", "kfold", "major"), True)


def papers_xuetangx(bench: Bench) -> list[Row]:
    return _comparisons("xuetangx-10k", bench.trials("xuetangx-10k", "kfold")[:1], False)


def papers_yelp(bench: Bench) -> list[Row]:
    """Without the contenders that compare every pair, or reread a whole record for each rating."""
    field = {name: FOR_RATINGS[name] for name in ("HERec", "SVD")}
    return _rows("herec-yelp", bench.trials("herec-yelp", "kfold")[:1], True, ours("when"), field)


def papers_activities(bench: Bench) -> list[Row]:
    holdout = held_out(bench.training_set(bench.dataset(SYNTHETIC, 3000), "activity"), "fold0")
    return _comparisons(f"{SYNTHETIC} activities", [holdout], False)


def _comparisons(data: str, holdouts: list[Holdout], graded: bool) -> list[Row]:
    """Embeddings all meet the same untuned predictor. Among recommenders, every side is tuned."""
    swapped = {f"WHEN on {name}": Ours(partial(_under_when, embed)) for name, embed in EMBEDDINGS.items()}
    swapped["WHEN on all-node walks"] = ours("when", tune={}, **ALL_NODES)
    rows = _rows(data, holdouts, graded, ours("when", tune={}), swapped)
    return rows + _rows(data, holdouts, graded, ours("when"), FOR_RATINGS if graded else FOR_RANKING)


def _under_when(embed: Embed, training_set: TrainingSet) -> When:
    networks = [corpus.network for corpus in corpora(training_set, CONFIG)]
    return under_when(training_set, spaces(networks, embed, CONFIG.skipgram.dimension))


def _rows(
    data: str, holdouts: list[Holdout], graded: bool, mine: Callable[[TrainingSet], Any], field: Field
) -> list[Row]:
    measure = errors if graded else _ranking
    compare = lower if graded else higher
    metric = "rmse" if graded else "ndcg"
    unit = "RMSE" if graded else "NDCG@10"
    own = measure(holdouts, mine)
    rows = []
    for name, fit in field.items():
        log.info("Fitting %s on %s.", name, data)
        theirs = measure(holdouts, fit)
        notes = {"data": data, "folds": len(holdouts), "metrics": {"ours": own, "peer": theirs}}
        rows.append(compare(f"papers/{data}/{name}", own[metric], theirs[metric], name, unit, **notes))
    return rows


def _ranking(holdouts: list[Holdout], fit: Callable[[TrainingSet], Any]) -> dict[str, float]:
    found = np.hstack(
        [
            ranking_metrics(holdout.lists(fitted(fit, holdout), 10), holdout.held.rows())
            for holdout in holdouts
        ]
    )
    return dict(zip(RANKING, found.mean(axis=1).tolist(), strict=True))
