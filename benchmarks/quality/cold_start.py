"""Courses that nobody has taken, and students who have chosen nothing."""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy.sparse import csr_array, hstack
from sklearn.feature_extraction.text import TfidfTransformer, TfidfVectorizer
from sklearn.preprocessing import normalize

from benchmarks.bench import DEFAULTS, Bench
from benchmarks.contenders import Outsider, against_best, choose, ours
from benchmarks.rows import Row
from pipeline.academics.eligibility import Eligibility
from pipeline.datasets.splits import FOLDS
from pipeline.ids import draw, keys
from pipeline.kernels.eligibility import EligibilityCode
from pipeline.models.training_set import TUNING_STUDENTS, Holdout, TrainingSet

NEW_SHARE = 0.15
CONTENT_GRID: dict[str, list[float]] = {
    "title_share": [0, 0.25, 0.5, 0.75, 1],
    "longest_gram": [2, 3, 4],
    "neighbours": [10, 30, 100, 300, 10_000],
    "power": [0.5, 1, 2],
}


def new_courses(bench: Bench) -> list[Row]:
    holdout = with_new_courses(bench.training_set(bench.dataset("xuetangx")), "new").among(
        DEFAULTS.evaluation.students
    )
    inner = with_new_courses(holdout.training_set, "new-inner").among(TUNING_STUDENTS)
    settings = choose(CONTENT_GRID, lambda **values: inner.ndcg(content_knn(inner.training_set, **values)))
    field = {"tf-idf content kNN": partial(content_knn, **settings)}
    notes = {"data": "xuetangx", "target": 1.35, "peer_settings": settings}
    return [against_best("new_courses", [holdout], ours("blend"), field, 10, **notes)]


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


def with_new_students(training_set: TrainingSet, fold: int) -> Holdout:
    """Every choice of a hashed fifth of the students is hidden."""
    new = (draw(training_set.students.key, "new") * FOLDS).astype(int) == fold
    hidden = new[training_set.data.students.histories[training_set.target].student]
    return _hiding(training_set, hidden, np.zeros(training_set.items, np.int8), f"new{fold}")


def _hiding(training_set: TrainingSet, hidden: np.ndarray, closed: np.ndarray, name: str) -> Holdout:
    """What is left is a whole dataset, as a night would meet it, with lessons of its own."""
    history = training_set.data.students.histories[training_set.target]
    left = replace(
        training_set.data,
        students=training_set.data.students.with_history(training_set.target, history.where(~hidden)),
    )
    context = replace(training_set.context, tuning_key=f"{training_set.context.tuning_key}-{name}")
    training = TrainingSet(left, training_set.target, context, training_set.configs)
    return Holdout(
        training, training.students, history.where(hidden).choices, Eligibility(training_set.target, closed)
    )


def content_knn(
    training_set: TrainingSet, title_share: float, longest_gram: int, neighbours: int, power: float
) -> Outsider:
    """Cosines of tf-idf over the title's character n-grams and over facts such as instructors."""
    items, matrix = training_set.data.catalogue.items["course"], training_set.matrix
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
    programme, choices = training_set.data.students.program + 1, training_set.choices
    cells = programme[choices.student], choices.item
    counts = csr_array(
        (np.ones(len(choices.item)), cells), shape=(programme.max() + 1, training_set.items)
    ).toarray()
    counts += counts.sum(axis=0) / (counts.sum() + 1)
    return Outsider(training_set, lambda students: counts[programme[students]])
