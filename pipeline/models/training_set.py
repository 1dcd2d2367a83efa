"""What a model is fitted from: one target of one split, with the inner split that its choices are made on."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Any

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from pipeline.academics.catalogue import Items
from pipeline.academics.eligibility import Eligibility
from pipeline.academics.history import History
from pipeline.academics.students import StudentBatch
from pipeline.datasets.dataset import Dataset, visible_to
from pipeline.datasets.eligibility import split_eligibility
from pipeline.datasets.splits import cut, fold, sample, thinned
from pipeline.ids import draw, keys
from pipeline.memory import return_freed_memory
from pipeline.models.base import ModelConfig, Recommender
from pipeline.models.privacy import without_rare_items
from pipeline.models.tuning import climb
from pipeline.packing import digest
from pipeline.ranking.lists import Scorer, rank
from pipeline.ranking.metrics import NDCG, ranking_metrics
from pipeline.ranking.popularity import SMALLEST_GROUP, Popularity
from pipeline.store import Store, code_version

FEWEST_TO_TUNE_ON = 100
TUNING_STUDENTS = 5000
MOST_HIDDEN_SHARE = 1 / 3
SAMPLE = "sample"
SMALL_SAMPLE = "small sample"
SAMPLE_SIZES = {SAMPLE: 50_000, SMALL_SAMPLE: 10_000}
"""The steps of a path that keep only so many students."""
OTHER_STUDENTS = "other students"
"""The step that keeps as many students as the small sample has, and none of the same."""
SAMPLES_APART = 2.5
"""Where the students would fill this many small samples, those two never meet, though students leave."""


@dataclass(frozen=True)
class FitContext:
    """What all of a night's fits share."""

    store: Store
    seed: int
    tuning_key: str
    """Names the tuned values and rerankers in use. They outlive a night, until the data has moved."""
    fewest_takers: int = SMALLEST_GROUP
    """Nothing is learned about an item that fewer chose."""


@dataclass(frozen=True)
class TrainingSet:
    data: Dataset
    """Every row, to be split further. A model learns from `learnable`, or from the views of it below."""
    target: str
    context: FitContext
    configs: dict[str, ModelConfig]
    path: tuple[str, ...] = ()
    """The splits that led here from the whole dataset, such as ("fold2", "inner")."""
    hidden: tuple[str, ...] = ()
    """For each of those splits, what decided which rows it hid: a day, or the hash that deals the folds."""
    tuned_on: TrainingSet | None = None
    """Other students' rows. They hold none that a fold hides, so all five folds can share one tuning."""
    _memory: dict[str, Any] = field(default_factory=dict, repr=False)

    @property
    def catalogue_items(self) -> Items:
        return self.data.catalogue.items[self.target]

    @property
    def items(self) -> int:
        return len(self.catalogue_items)

    @property
    def ordered(self) -> bool:
        """Whether the target's rows have an order in time."""
        return self.catalogue_items.clock != "none"

    @property
    def is_fold(self) -> bool:
        """Whether this is one of the folds that are measured. What is fitted on it is never published."""
        return len(self._splits) == 1 and self._splits[0].startswith("fold")

    @property
    def _splits(self) -> list[str]:
        return [step for step in self.path if step not in SAMPLE_SIZES]

    @property
    def records(self) -> StudentBatch:
        """The students as they are scored: whole, but for what would give the target's label away."""
        return self.once(lambda: visible_to(self.target, self.data.students, self.data.catalogue), "records")

    @property
    def learnable(self) -> Dataset:
        """What a model may learn from: the records, less the items that few students chose."""

        def compute() -> Dataset:
            return replace(self.data, students=without_rare_items(self.records, self.context.fewest_takers))

        return self.once(compute, "learnable")

    @property
    def students(self) -> StudentBatch:
        return self.learnable.students

    @property
    def choices(self) -> History:
        return self.students.choices(self.target)

    @property
    def withholds_choices(self) -> bool:
        """Whether any of the target's rows, marks or ratings is too rare to learn from."""
        return self.students.histories[self.target] is not self.records.histories[self.target]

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
        """Its counts are the one thing that a model knows of a rare item's takers."""

        def compute() -> Popularity:
            whole = replace(self.data, students=self.records)
            return Popularity.fit(whole, self.target, self.context.fewest_takers)

        return self.once(compute, "popularity")

    def once[T](self, compute: Callable[[], T], *key: Any) -> T:
        """Share a result among the models and settings that are fitted on this training set."""
        name = digest(key)
        if name not in self._memory:
            self._memory[name] = compute()
        return self._memory[name]

    def learn[T](self, kind: type[T], compute: Callable[[], T], *key: Any) -> T:
        """Something learned on the inner split. Later nights reuse it for this same split, whose hidden rows
        it has never seen."""
        if self.tuned_on:
            return self.tuned_on.learn(kind, compute, *key)
        context = self.context
        name = digest(
            code_version(), context.seed, context.fewest_takers, self.target, self.path, self.hidden, key
        )
        return context.store.keep(f"lessons/{context.tuning_key}/{name}", kind, compute)

    def with_rare_items(self) -> TrainingSet:
        """The same rows with nothing withheld from the models. Only for what is never published."""

        def compute() -> TrainingSet:
            context = replace(self.context, fewest_takers=1)
            return replace(self, context=context, tuned_on=None, _memory={})

        return replace(self.once(compute, "with rare items"), configs=self.configs)

    def sampled(self, step: str = SAMPLE) -> TrainingSet:
        """What models are compared on: all students, or a sample where there are very many."""
        size = SAMPLE_SIZES[step]
        if self._student_count <= size:
            return self
        data = thinned(self.data, self.target, size, self._sampling_salt)
        has_others = step == SMALL_SAMPLE and self._student_count >= SAMPLES_APART * size
        tuned_on = self.other_students() if has_others else None
        return TrainingSet(data, self.target, self.context, self.configs, (step,), tuned_on=tuned_on)

    def other_students(self) -> TrainingSet:
        """A sample from the far end of the order that the small sample is taken in."""
        size = SAMPLE_SIZES[SMALL_SAMPLE]
        data = thinned(self.data, self.target, size, self._sampling_salt, last=True)
        return TrainingSet(data, self.target, self.context, self.configs, (OTHER_STUDENTS,))

    @property
    def _student_count(self) -> int:
        return int(np.count_nonzero(self.data.students.histories[self.target].lengths))

    @property
    def _sampling_salt(self) -> str:
        return f"compared-{self.context.seed}"

    def hide(self, step: str) -> Holdout | None:
        """Hide a fold ("fold0" to "fold4", or "inner") or what came last ("next"). None if nothing did."""
        holdout = self.once(lambda: self._holdout(step), "holdout", step)
        if holdout is None:
            return None
        return replace(holdout, training_set=replace(holdout.training_set, configs=self.configs))

    @property
    def inner(self) -> Holdout:
        """A split of the same kind as this one: the future, unless this is a random fold."""
        if self.tuned_on:
            return replace(self.tuned_on, configs=self.configs).inner
        in_time = set(self._splits) <= {"next"}
        holdout = self.hide("next") if in_time else None
        if holdout is None or self._leaves_too_little(holdout):
            holdout = self.hide("inner")
        assert holdout
        return holdout

    def _leaves_too_little(self, holdout: Holdout) -> bool:
        """Without terms, the last period may hold much of a young record. Models fitted on the rest would
        then be far weaker than those that they are to stand for."""
        rows = len(self.data.students.choices(self.target).item)
        return self.catalogue_items.clock == "dates" and len(holdout.held.item) > MOST_HIDDEN_SHARE * rows

    def fit[M: Recommender](self, model: type[M], config: ModelConfig) -> M:
        """The model under exactly these settings."""
        others = [self.configs[name] for name in config.built_from]

        def compute() -> M:
            return_freed_memory()
            return model.fit(self, config)

        return self.once(compute, model.name, config, others)

    def tuned(self, model: type[Recommender]) -> ModelConfig:
        """The model's settings, with the values that did best on the inner split."""
        config = self.configs[model.name]
        if not config.tune:
            return config
        values = self.learn(dict[str, float], lambda: self._search(model, config), model.name, config)
        return config.changed(**values)

    def fitted[M: Recommender](self, model: type[M]) -> M:
        """The model, tuned and then fitted."""
        return self.fit(model, self.tuned(model))

    def _search(self, model: type[Recommender], config: ModelConfig) -> dict[str, float]:
        compared = self._compared_split()
        if compared:
            tuned = compared.tuned(model)
            return {name: getattr(tuned, name) for name in config.tune}
        holdout = self.inner.among(TUNING_STUDENTS)
        if len(holdout.students) < FEWEST_TO_TUNE_ON:
            return {}

        def quality(values: dict[str, float]) -> float:
            return holdout.ndcg(holdout.training_set.fit(model, config.changed(**values)))

        start = {name: getattr(config, name) for name in config.tune}
        return climb(start, config.tune, quality)

    def _compared_split(self) -> TrainingSet | None:
        """At a large university, the published model takes the values that it was compared under."""
        if self.path or self._student_count <= SAMPLE_SIZES[SAMPLE]:
            return None
        holdout = self.sampled().hide("next")
        return holdout.training_set if holdout else None

    def _holdout(self, step: str) -> Holdout | None:
        if step == "next":
            split = cut(self.data, self.target)
            if split is None:
                return None
            # With dates and no terms the cut moves on each day, and the tuning key says how far it may.
            hidden = "latest days" if self.catalogue_items.clock == "dates" else f"from {split.start}"
        else:
            number, salt = self._fold(step)
            split = fold(self.data, self.target, number, salt)
            # If IDs ever hash differently, so does this one, and the fold is no longer taken for the same.
            hidden = digest(draw(keys(pa.array(["any ID"])), salt))
        rest = replace(
            self, data=split.train, path=(*self.path, step), hidden=(*self.hidden, hidden), _memory={}
        )
        return Holdout(rest, rest.records, split.held, cache(partial(split_eligibility, split, self.target)))

    def _fold(self, step: str) -> tuple[int, str]:
        """The fold's number, and the salt that deals rows into folds."""
        if step == "inner":
            return 0, f"inner{len(self.path)}-{self.context.seed}"
        return int(step.removeprefix("fold")), f"folds-{self.context.seed}"


@dataclass(frozen=True)
class Holdout:
    """A training set, and the hidden choices of its students."""

    training_set: TrainingSet
    students: StudentBatch
    held: History
    find_rules: Callable[[], Eligibility]
    """They take a while, and most who build a split never rank on it."""

    @property
    def rules(self) -> Eligibility:
        return self.find_rules()

    @property
    def in_time(self) -> bool:
        """Whether what is hidden came after the rest, and is not a random fold."""
        return self.rules.course_rules is not None

    def among(self, most: int) -> Holdout:
        """A seeded sample of the students who have something hidden."""
        salt = f"sample-{self.training_set.context.seed}"
        return self.only(sample(self.students.key, self.held.lengths > 0, most, salt))

    def only(self, students: np.ndarray) -> Holdout:
        return replace(self, students=self.students[students], held=self.held[students])

    def lists(self, scorer: Scorer, k: int) -> np.ndarray:
        return rank(scorer, self.students, self.training_set.data.catalogue, self.rules, k)

    def ndcg(self, scorer: Scorer, k: int = 10) -> float:
        metrics = ranking_metrics(self.lists(scorer, k), self.held.rows())
        return float(np.mean(metrics[NDCG]))
