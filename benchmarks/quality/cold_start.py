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
from pipeline.ids import draw, keys
from pipeline.kernels.eligibility import Standing
from pipeline.models.task import TUNING_STUDENTS, Task, Trial
from pipeline.ranking.rules import Rules
from pipeline.snapshot.splits import FOLDS

NEW_SHARE = 0.15
CONTENT_GRID: dict[str, list[float]] = {
    "title_share": [0, 0.25, 0.5, 0.75, 1],
    "longest_gram": [2, 3, 4],
    "neighbours": [10, 30, 100, 300, 10_000],
    "power": [0.5, 1, 2],
}


def new_courses(bench: Bench) -> list[Row]:
    trial = with_new_courses(bench.task(bench.dataset("xuetangx")), "new").among(DEFAULTS.evaluation.students)
    inner = with_new_courses(trial.task, "new-inner").among(TUNING_STUDENTS)
    settings = choose(CONTENT_GRID, lambda **values: inner.ndcg(content_knn(inner.task, **values)))
    field = {"tf-idf content kNN": partial(content_knn, **settings)}
    notes = {"data": "xuetangx", "target": 1.35, "peer_settings": settings}
    return [against_best("new_courses", [trial], ours("blend"), field, 10, **notes)]


def new_students(bench: Bench) -> list[Row]:
    task = bench.task(bench.dataset("ranked-electives"), "major")
    trials = [with_new_students(task, fold).among(len(task.cohort)) for fold in range(bench.repeats(FOLDS))]
    field = {"most popular in the programme": popular_in_programme}
    return [against_best("new_students", trials, ours("blend"), field, 3, data="ranked-electives", target=1)]


def with_new_courses(task: Task, salt: str) -> Trial:
    """Every row of a hashed share of the taken courses is hidden, and only those courses are ranked."""
    new = (draw(keys(task.data.catalogue.items["course"].ids), salt) < NEW_SHARE) & (
        task.popularity.counts > 0
    )
    closed = np.where(new, Standing.ELIGIBLE, Standing.NOT_OFFERED).astype(np.int8)
    return _hiding(task, new[task.data.cohort.histories["course"].item], closed, salt)


def with_new_students(task: Task, fold: int) -> Trial:
    """Every choice of a hashed fifth of the students is hidden."""
    new = (draw(task.cohort.key, "new") * FOLDS).astype(int) == fold
    hidden = new[task.data.cohort.histories[task.target].student]
    return _hiding(task, hidden, np.zeros(task.items, np.int8), f"new{fold}")


def _hiding(task: Task, hidden: np.ndarray, closed: np.ndarray, name: str) -> Trial:
    """What is left is a whole dataset, as a night would meet it, with lessons of its own."""
    history = task.data.cohort.histories[task.target]
    left = replace(task.data, cohort=task.data.cohort.with_history(task.target, history.where(~hidden)))
    workshop = replace(task.workshop, lessons=f"{task.workshop.lessons}-{name}")
    training = Task(left, task.target, workshop, task.configs)
    return Trial(training, training.cohort, history.where(hidden).choices, Rules(task.target, closed))


def content_knn(task: Task, title_share: float, longest_gram: int, neighbours: int, power: float) -> Outsider:
    """Cosines of tf-idf over the title's character n-grams and over facts such as instructors."""
    items, matrix = task.data.catalogue.items["course"], task.matrix
    titles = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, longest_gram), sublinear_tf=True)
    parts = [
        titles.fit_transform(items.titles.fill_null("").to_pylist()) * title_share**0.5,
        TfidfTransformer().fit_transform(hstack(list(items.facts.values()))) * (1 - title_share) ** 0.5,
    ]
    content = normalize(hstack(parts, format="csr", dtype=np.float32))
    similar = (content @ content.T).toarray() ** power * (task.popularity.counts > 0)
    if neighbours < task.items:
        similar[similar < np.partition(similar, -neighbours)[:, [-neighbours]]] = 0
    weights = np.ascontiguousarray(similar.T)
    return Outsider(task, lambda students: matrix[students] @ weights)


def popular_in_programme(task: Task) -> Outsider:
    """Plain counts, with ties broken by the counts over all programmes."""
    programme, choices = task.data.cohort.program + 1, task.choices
    cells = programme[choices.student], choices.item
    counts = csr_array((np.ones(len(choices.item)), cells), shape=(programme.max() + 1, task.items)).toarray()
    counts += counts.sum(axis=0) / (counts.sum() + 1)
    return Outsider(task, lambda students: counts[programme[students]])
