"""What a model is fitted from: one target of one split, with the inner split that its choices are made on."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from scipy.sparse import csr_array

from pipeline.academics.eligibility import Eligibility
from pipeline.academics.students import History, StudentBatch
from pipeline.datasets.dataset import Dataset, visible_to
from pipeline.datasets.eligibility import split_eligibility
from pipeline.datasets.splits import Split, cut, fold, sample, thinned
from pipeline.models.base import ModelConfig, Recommender
from pipeline.models.tuning import climb
from pipeline.packing import digest
from pipeline.ranking.lists import Scorer, rank
from pipeline.ranking.metrics import NDCG, ranking_metrics
from pipeline.ranking.popularity import Popularity
from pipeline.store import Store, code_version

T = TypeVar("T")
M = TypeVar("M", bound=Recommender)
FEWEST_TO_TUNE_ON = 100
SAMPLE, COMPARED_STUDENTS = "sample", 50_000
TUNING_STUDENTS = 5000


@dataclass(frozen=True)
class FitContext:
    """What all of a night's fits share."""

    store: Store
    seed: int
    tuning_key: str
    """Names the tuned values and rerankers in use. They outlive a night, until the data has moved."""


@dataclass(frozen=True)
class TrainingSet:
    data: Dataset
    target: str
    context: FitContext
    configs: dict[str, ModelConfig]
    path: tuple[str, ...] = ()
    """The splits that led here from the whole dataset, such as ("fold2", "inner")."""
    _memory: dict[str, Any] = field(default_factory=dict, repr=False)

    @property
    def items(self) -> int:
        return len(self.data.catalogue.items[self.target])

    @property
    def is_inner(self) -> bool:
        return len(self._splits) > 1 or self._splits == ["inner"]

    @property
    def _splits(self) -> list[str]:
        return [step for step in self.path if step != SAMPLE]

    @cached_property
    def students(self) -> StudentBatch:
        return visible_to(self.target, self.data.students, self.data.catalogue)

    @property
    def choices(self) -> History:
        return self.students.choices(self.target)

    @property
    def matrix(self) -> csr_array:
        """Students by items: 1 for a choice."""
        return self.choices.rows().matrix(self.items)

    @property
    def takers(self) -> csr_array:
        """Items by students."""
        return self.once(lambda: self.matrix.T.tocsr(), "takers")

    @property
    def popularity(self) -> Popularity:
        return self.once(
            lambda: Popularity.fit(replace(self.data, students=self.students), self.target), "popularity"
        )

    def once(self, compute: Callable[[], T], *key: Any) -> T:
        """Share a result between the models and trials of this task."""
        name = digest(key)
        if name not in self._memory:
            self._memory[name] = compute()
        return self._memory[name]

    def learn(self, kind: type[T], compute: Callable[[], T], *key: Any) -> T:
        """A lesson from the inner split. Later nights reuse it for this same split, whose held-out rows it
        has never seen."""
        context = self.context
        name = digest(code_version(), context.seed, self.target, self.path, key)
        return context.store.keep(f"lessons/{context.tuning_key}/{name}", kind, compute)

    def sampled(self) -> "TrainingSet":
        """The task that models are compared on: all students, or a sample where there are very many."""
        if np.count_nonzero(self.students.histories[self.target].lengths) <= COMPARED_STUDENTS:
            return self
        data = thinned(self.data, self.target, COMPARED_STUDENTS, f"compared-{self.context.seed}")
        return TrainingSet(data, self.target, self.context, self.configs, (SAMPLE,))

    def hide(self, step: str) -> "Holdout | None":
        """The trial that hides a fold ("fold0" to "fold4", or "inner") or what came last ("next")."""
        holdout = self.once(lambda: self._trial(step), "trial", step)
        return holdout and replace(holdout, training_set=replace(holdout.training_set, configs=self.configs))

    def _trial(self, step: str) -> "Holdout | None":
        if step == "next":
            split = cut(self.data, self.target)
        elif step == "inner":
            split = fold(self.data, self.target, 0, f"inner{len(self.path)}-{self.context.seed}")
        else:
            split = fold(self.data, self.target, int(step.removeprefix("fold")), f"folds-{self.context.seed}")
        return (
            None
            if split is None
            else Holdout.of(
                split, TrainingSet(split.train, self.target, self.context, self.configs, (*self.path, step))
            )
        )

    @property
    def inner(self) -> "Holdout":
        """A split of the same kind as the task: the future, unless this is a random fold."""
        holdout = (set(self._splits) <= {"next"} and self.hide("next")) or self.hide("inner")
        assert holdout
        return holdout

    def fit(self, model: type[M], config: ModelConfig) -> M:
        return self.once(
            lambda: model.fit(self, config),
            model.name,
            config,
            [self.configs[name] for name in config.members],
        )

    def tuned(self, model: type[Recommender]) -> ModelConfig:
        config = self.configs[model.name]

        def search() -> dict[str, float]:
            holdout = self.inner.among(TUNING_STUDENTS)
            if len(holdout.students) < FEWEST_TO_TUNE_ON:
                return {}
            start = {name: getattr(config, name) for name in config.tune}
            return climb(
                start,
                config.tune,
                lambda values: holdout.ndcg(holdout.training_set.fit(model, config.changed(**values))),
            )

        return (
            config.changed(**self.learn(dict[str, float], search, model.name, config))
            if config.tune
            else config
        )

    def fitted(self, model: type[M]) -> M:
        return self.fit(model, self.tuned(model))


@dataclass(frozen=True)
class Holdout:
    """A task, and the hidden choices of its students."""

    training_set: TrainingSet
    students: StudentBatch
    held: History
    rules: Eligibility

    @classmethod
    def of(cls, split: Split, training_set: TrainingSet) -> "Holdout":
        return cls(
            training_set, training_set.students, split.held, split_eligibility(split, training_set.target)
        )

    def among(self, most: int) -> "Holdout":
        """A seeded sample of the students who have something hidden."""
        return self.only(
            sample(self.students.key, self.held.lengths > 0, most, f"sample-{self.training_set.context.seed}")
        )

    def only(self, students: np.ndarray) -> "Holdout":
        return replace(self, students=self.students[students], held=self.held[students])

    def lists(self, scorer: Scorer, k: int) -> np.ndarray:
        return rank(scorer, self.students, self.training_set.data.catalogue, self.rules, k)

    def ndcg(self, scorer: Scorer, k: int = 10) -> float:
        return float(np.mean(ranking_metrics(self.lists(scorer, k), self.held.rows())[NDCG]))
