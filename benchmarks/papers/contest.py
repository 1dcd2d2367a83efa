"""One row for each contender on each set. Small sets get five folds, and large ones the first."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from benchmarks.bench import SYNTHETIC, Bench, held_out, log
from benchmarks.contenders import errors, ours
from benchmarks.papers.embeddings import EMBEDDINGS, Embed, spaces
from benchmarks.papers.recommenders import FOR_RANKING, FOR_RATINGS
from benchmarks.rows import Row, higher, lower
from benchmarks.speed.embedding import CONFIG, under_when
from pipeline.models.training_set import Holdout, TrainingSet
from pipeline.models.when.model import When, corpora
from pipeline.ranking.metrics import RANKING, ranking_metrics

Field = Mapping[str, Callable[[TrainingSet], Any]]


def papers_electives(bench: Bench) -> list[Row]:
    return _contest("ranked-electives", bench.trials("ranked-electives", "kfold", "major"), True)


def papers_xuetangx(bench: Bench) -> list[Row]:
    return _contest("xuetangx-10k", bench.trials("xuetangx-10k", "kfold")[:1], False)


def papers_yelp(bench: Bench) -> list[Row]:
    """Without the contenders that compare every pair, or reread a whole record for each rating."""
    field = {name: FOR_RATINGS[name] for name in ("HERec", "SVD")}
    return _rows("herec-yelp", bench.trials("herec-yelp", "kfold")[:1], True, ours("when"), field)


def papers_activities(bench: Bench) -> list[Row]:
    holdout = held_out(bench.training_set(bench.dataset(SYNTHETIC, 3000), "activity"), "fold0")
    return _contest(f"{SYNTHETIC} activities", [holdout], False)


def _contest(data: str, trials: list[Holdout], graded: bool) -> list[Row]:
    """Embeddings all meet the same untuned predictor. Among recommenders, every side is tuned."""
    swapped = {f"WHEN on {name}": partial(_under_when, embed) for name, embed in EMBEDDINGS.items()}
    rows = _rows(data, trials, graded, ours("when", tune={}), swapped)
    return rows + _rows(data, trials, graded, ours("when"), FOR_RATINGS if graded else FOR_RANKING)


def _under_when(embed: Embed, training_set: TrainingSet) -> When:
    networks = [corpus.network for corpus in corpora(training_set, CONFIG)]
    return under_when(training_set, spaces(networks, embed, CONFIG.skipgram.dimension))


def _rows(
    data: str, trials: list[Holdout], graded: bool, mine: Callable[[TrainingSet], Any], field: Field
) -> list[Row]:
    measure_split, compare, metric, unit = (
        (errors, lower, "rmse", "RMSE") if graded else (_ranking, higher, "ndcg", "NDCG@10")
    )
    own, rows = measure_split(trials, mine), []
    for name, fit in field.items():
        log.info("Fitting %s on %s.", name, data)
        theirs = measure_split(trials, fit)
        notes = {"data": data, "folds": len(trials), "metrics": {"ours": own, "peer": theirs}}
        rows.append(compare(f"papers/{data}/{name}", own[metric], theirs[metric], name, unit, **notes))
    return rows


def _ranking(trials: list[Holdout], fit: Callable[[TrainingSet], Any]) -> dict[str, float]:
    found = np.hstack(
        [
            ranking_metrics(holdout.lists(fit(holdout.training_set), 10), holdout.held.rows())
            for holdout in trials
        ]
    )
    return dict(zip(RANKING, found.mean(axis=1).tolist(), strict=True))
