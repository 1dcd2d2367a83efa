"""What WHEN's embeddings are worth: the same untuned predictor over them, and over random vectors."""

from functools import partial

import numpy as np

from benchmarks.bench import Bench, held_out
from benchmarks.contenders import Ours, against_best, ours
from benchmarks.quality.cold_start import with_new_courses
from benchmarks.rows import Row
from benchmarks.speed.embedding import random_like, under_when
from pipeline.models.training_set import TrainingSet
from pipeline.models.when.config import WhenConfig
from pipeline.models.when.model import When, spaces_of

DATA = "xuetangx-10k"
SHORT_RECORD = 3
ALL_NODES = {
    "walks": {"all_nodes": True, "per_node": 5, "length": 20},
    "skipgram": {"window": 5, "negatives": 5, "learning_rate": 0.025},
}
"""The paper's form: every node is a token, here under word2vec's usual settings."""
FORMS: dict[str, dict] = {
    "default": {},
    "longer training": {
        "walks": {"per_node": 40},
        "skipgram": {"window": 3, "negatives": 5, "epochs": 2, "learning_rate": 0.05},
    },
    "all nodes": ALL_NODES,
}


def papers_vectors(bench: Bench) -> list[Row]:
    whole = bench.training_set(bench.dataset(DATA))
    fold = held_out(whole, "fold0")
    groups = {
        "everyone": fold,
        "short records": fold.only(np.flatnonzero(fold.students.choices("course").lengths <= SHORT_RECORD)),
        "new courses": with_new_courses(whole, "new").among(len(whole.students)),
    }
    rows = []
    for form, settings in FORMS.items():
        real = ours("when", tune={}, **settings)
        field = {"WHEN on random vectors": Ours(partial(_on_random_vectors, settings))}
        for group, holdout in groups.items():
            rows.append(against_best(f"papers_vectors/{form}/{group}", [holdout], real, field, data=DATA))
    return rows


def _on_random_vectors(settings: dict, training_set: TrainingSet) -> When:
    spaces = spaces_of(training_set, WhenConfig.model_validate(settings))
    return under_when(training_set, random_like(spaces))
