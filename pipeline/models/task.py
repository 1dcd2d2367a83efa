"""What a model is fitted from: one target of one split, with the inner split that its choices are made on."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from scipy.sparse import csr_array

from pipeline.metrics import NDCG, ranking_metrics
from pipeline.models.base import ModelConfig, Recommender
from pipeline.models.tuning import climb
from pipeline.packing import digest
from pipeline.ranking.lists import Scorer, rank
from pipeline.ranking.popularity import Popularity
from pipeline.ranking.rules import Rules, rules_then
from pipeline.snapshot.cohort import Cohort, History
from pipeline.snapshot.dataset import Dataset, visible_to
from pipeline.snapshot.splits import Split, cut, fold, sample, thinned
from pipeline.store import Store, code_version

T = TypeVar("T")
M = TypeVar("M", bound=Recommender)
FEWEST_TO_TUNE_ON = 100
SAMPLE, COMPARED_STUDENTS = "sample", 50_000
TUNING_STUDENTS = 5000


@dataclass(frozen=True)
class Workshop:
    """What all of a night's fits share."""

    store: Store
    seed: int
    lessons: str
    """Names the tuned values and rerankers in use. They outlive a night, until the data has moved."""


@dataclass(frozen=True)
class Task:
    data: Dataset
    target: str
    workshop: Workshop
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
    def cohort(self) -> Cohort:
        return visible_to(self.target, self.data.cohort, self.data.catalogue)

    @property
    def choices(self) -> History:
        return self.cohort.choices(self.target)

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
            lambda: Popularity.fit(replace(self.data, cohort=self.cohort), self.target), "popularity"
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
        workshop = self.workshop
        name = digest(code_version(), workshop.seed, self.target, self.path, key)
        return workshop.store.keep(f"lessons/{workshop.lessons}/{name}", kind, compute)

    def sampled(self) -> "Task":
        """The task that models are compared on: all students, or a sample where there are very many."""
        if np.count_nonzero(self.cohort.histories[self.target].lengths) <= COMPARED_STUDENTS:
            return self
        data = thinned(self.data, self.target, COMPARED_STUDENTS, f"compared-{self.workshop.seed}")
        return Task(data, self.target, self.workshop, self.configs, (SAMPLE,))

    def hide(self, step: str) -> "Trial | None":
        """The trial that hides a fold ("fold0" to "fold4", or "inner") or what came last ("next")."""
        trial = self.once(lambda: self._trial(step), "trial", step)
        return trial and replace(trial, task=replace(trial.task, configs=self.configs))

    def _trial(self, step: str) -> "Trial | None":
        if step == "next":
            split = cut(self.data, self.target)
        elif step == "inner":
            split = fold(self.data, self.target, 0, f"inner{len(self.path)}-{self.workshop.seed}")
        else:
            split = fold(
                self.data, self.target, int(step.removeprefix("fold")), f"folds-{self.workshop.seed}"
            )
        return (
            None
            if split is None
            else Trial.of(
                split, Task(split.train, self.target, self.workshop, self.configs, (*self.path, step))
            )
        )

    @property
    def inner(self) -> "Trial":
        """A split of the same kind as the task: the future, unless this is a random fold."""
        trial = (set(self._splits) <= {"next"} and self.hide("next")) or self.hide("inner")
        assert trial
        return trial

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
            trial = self.inner.among(TUNING_STUDENTS)
            if len(trial.cohort) < FEWEST_TO_TUNE_ON:
                return {}
            start = {name: getattr(config, name) for name in config.tune}
            return climb(
                start, config.tune, lambda values: trial.ndcg(trial.task.fit(model, config.changed(**values)))
            )

        return (
            config.changed(**self.learn(dict[str, float], search, model.name, config))
            if config.tune
            else config
        )

    def fitted(self, model: type[M]) -> M:
        return self.fit(model, self.tuned(model))


@dataclass(frozen=True)
class Trial:
    """A task, and the hidden choices of its students."""

    task: Task
    cohort: Cohort
    held: History
    rules: Rules

    @classmethod
    def of(cls, split: Split, task: Task) -> "Trial":
        return cls(task, task.cohort, split.held, rules_then(split, task.target))

    def among(self, most: int) -> "Trial":
        """A seeded sample of the students who have something hidden."""
        return self.only(
            sample(self.cohort.key, self.held.lengths > 0, most, f"sample-{self.task.workshop.seed}")
        )

    def only(self, students: np.ndarray) -> "Trial":
        return replace(self, cohort=self.cohort[students], held=self.held[students])

    def lists(self, scorer: Scorer, k: int) -> np.ndarray:
        return rank(scorer, self.cohort, self.task.data.catalogue, self.rules, k)

    def ndcg(self, scorer: Scorer, k: int = 10) -> float:
        return float(np.mean(ranking_metrics(self.lists(scorer, k), self.held.rows())[NDCG]))
