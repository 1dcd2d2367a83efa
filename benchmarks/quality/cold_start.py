"""Courses that nobody has taken, and students who have chosen nothing."""

from dataclasses import replace
from functools import partial
from statistics import mean
from typing import Any

import numpy as np
from scipy import stats
from scipy.sparse import csr_array, hstack
from sklearn.feature_extraction.text import TfidfTransformer, TfidfVectorizer
from sklearn.preprocessing import normalize

from benchmarks.bench import DEFAULTS, Bench, held_out
from benchmarks.contenders import Fit, Outsider, against_best, choose, ndcg, ours
from benchmarks.quality import peers
from benchmarks.rows import Row, higher
from pipeline.academics.eligibility import Eligibility
from pipeline.datasets.splits import FOLDS
from pipeline.ids import draw, keys
from pipeline.kernels.eligibility import EligibilityCode
from pipeline.models.training_set import TUNING_STUDENTS, Holdout, TrainingSet

NEW_SHARE = 0.15
OPENING_SHARE = 0.1
DRAWS = ("new", "new1", "new2")
TEXT_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
CONTENT_GRID: dict[str, list[float]] = {
    "title_share": [0, 0.25, 0.5, 0.75, 1],
    "longest_gram": [2, 3, 4],
    "neighbours": [10, 30, 100, 300, 10_000],
    "power": [0.5, 1, 2],
}


def new_courses(bench: Bench) -> list[Row]:
    return [_over_draws(bench, "new_courses", "xuetangx", ours("blend"))]


def new_courses_coco(bench: Bench) -> list[Row]:
    return [_over_draws(bench, "new_courses_coco", "coco", ours("blend"))]


def new_courses_text(bench: Bench) -> list[Row]:
    """It needs the `text` extra, and downloads the model."""
    blend = ours("blend", text_model=TEXT_MODEL)
    return [_over_draws(bench, f"new_courses_text/{data}", data, blend) for data in ("xuetangx", "coco")]


def mixed_courses(bench: Bench) -> list[Row]:
    """The next course, in one list with courses that open at that step."""
    holdout = with_courses_opening(held_out(bench.training_set(bench.dataset("xuetangx-10k")), "next"))
    field: dict[str, Fit] = {"EASE": peers.ease, "transitions": peers.transitions}
    is_new = holdout.training_set.popularity.counts == 0
    lists = holdout.lists(ours("blend")(holdout.training_set), 10)
    shares = {"listed": float(is_new[lists].mean()), "chosen": float(is_new[holdout.held.item].mean())}
    return [
        against_best("mixed_courses", [holdout], ours("blend"), field, data="xuetangx-10k", new_share=shares)
    ]


def _over_draws(bench: Bench, name: str, data: str, blend: Fit) -> Row:
    """The mean over draws of the new courses. Its interval is Student's, over the draws."""
    whole = bench.training_set(bench.dataset(data))
    settings = bench.once(lambda: _tuned_content_knn(whole), "content kNN", data)
    own = []
    peer = []
    for salt in DRAWS[: bench.repeats(len(DRAWS))]:
        holdout = with_new_courses(whole, salt).among(DEFAULTS.evaluation.students)
        own.append(float(ndcg([holdout], blend).mean()))
        peer.append(float(ndcg([holdout], partial(content_knn, **settings)).mean()))
    ratios = np.divide(own, peer)
    interval = list(stats.ttest_1samp(ratios, 1).confidence_interval()) if len(ratios) > 1 else None
    notes: dict[str, Any] = {"data": data, "draws": {"ours": own, "peer": peer}, "ratio_interval": interval}
    return higher(name, mean(own), mean(peer), "tf-idf content kNN", peer_settings=settings, **notes)


def _tuned_content_knn(whole: TrainingSet) -> dict[str, Any]:
    first_draw = with_new_courses(whole, DRAWS[0]).training_set
    inner = with_new_courses(first_draw, "new-inner").among(TUNING_STUDENTS)
    return choose(CONTENT_GRID, lambda **values: float(ndcg([inner], partial(content_knn, **values)).mean()))


def new_students(bench: Bench) -> list[Row]:
    training_set = bench.training_set(bench.dataset("ranked-electives"), "major")
    trials = [
        with_new_students(training_set, fold).among(len(training_set.students))
        for fold in range(bench.repeats(FOLDS))
    ]
    field = {"most popular in the programme": popular_in_programme}
    return [against_best("new_students", trials, ours("blend"), field, 3, data="ranked-electives", target=1)]


def with_new_courses(training_set: TrainingSet, salt: str) -> Holdout:
    """Every row of a hashed share of the taken courses is hidden, and only those courses are ranked."""
    new = (draw(keys(training_set.data.catalogue.items["course"].ids), salt) < NEW_SHARE) & (
        training_set.popularity.counts > 0
    )
    closed = np.where(new, EligibilityCode.ELIGIBLE, EligibilityCode.NOT_OFFERED).astype(np.int8)
    return _hiding(training_set, new[training_set.data.students.histories["course"].item], closed, salt)


def with_courses_opening(holdout: Holdout) -> Holdout:
    """A tenth of the courses open at the hidden step. Another tenth opened the step before, as at a
    university that adds courses each term, where a model can see how new courses fare."""
    training_set = holdout.training_set
    history = training_set.data.students.histories["course"]
    drawn = draw(keys(training_set.catalogue_items.ids), "opening")[history.item]
    too_early = (drawn < OPENING_SHARE) | ((drawn < 2 * OPENING_SHARE) & (history.age > 0))
    rest = _hiding(training_set, too_early, holdout.rules.closed, "opening").training_set
    return replace(holdout, training_set=rest, students=rest.records[holdout.students.position])


def with_new_students(training_set: TrainingSet, fold: int) -> Holdout:
    """Every choice of a hashed fifth of the students is hidden."""
    new = (draw(training_set.students.key, "new") * FOLDS).astype(int) == fold
    hidden = new[training_set.data.students.histories[training_set.target].student]
    return _hiding(training_set, hidden, np.zeros(training_set.items, np.int8), f"new{fold}")


def _hiding(training_set: TrainingSet, hidden: np.ndarray, closed: np.ndarray, name: str) -> Holdout:
    """What is left is a whole dataset, as a night would meet it, tuned on its own."""
    history = training_set.data.students.histories[training_set.target]
    left = replace(
        training_set.data,
        students=training_set.data.students.with_history(training_set.target, history.where(~hidden)),
    )
    context = replace(training_set.context, tuning_key=f"{training_set.context.tuning_key}-{name}")
    training = TrainingSet(left, training_set.target, context, training_set.configs)
    rules = Eligibility(training_set.target, closed)
    return Holdout(training, training.records, history.where(hidden).choices, lambda: rules)


def content_knn(
    training_set: TrainingSet, title_share: float, longest_gram: int, neighbours: int, power: float
) -> Outsider:
    """Cosines of tf-idf over the title's character n-grams and over facts such as instructors."""
    items = training_set.catalogue_items
    matrix = training_set.matrix
    titles = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, longest_gram), sublinear_tf=True)
    parts = [
        titles.fit_transform(items.titles.fill_null("").to_pylist()) * title_share**0.5,
        TfidfTransformer().fit_transform(hstack(list(items.facts.values()))) * (1 - title_share) ** 0.5,
    ]
    content = normalize(hstack(parts, format="csr", dtype=np.float32))
    similar = (content @ content.T).toarray() ** power * (training_set.popularity.counts > 0)
    if neighbours < training_set.items:
        similar[similar < np.partition(similar, -neighbours)[:, [-neighbours]]] = 0
    weights = np.ascontiguousarray(similar.T)
    return Outsider(training_set, lambda students: matrix[students] @ weights)


def popular_in_programme(training_set: TrainingSet) -> Outsider:
    """Plain counts, with ties broken by the counts over all programmes."""
    programme = training_set.data.students.program + 1
    choices = training_set.choices
    cells = programme[choices.student], choices.item
    counts = csr_array(
        (np.ones(len(choices.item)), cells), shape=(programme.max() + 1, training_set.items)
    ).toarray()
    counts += counts.sum(axis=0) / (counts.sum() + 1)
    return Outsider(training_set, lambda students: counts[programme[students]])
