"""WHEN as a recommender: metapath spaces, their fusion, and the predictor over them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from pydantic import Field, field_validator

from pipeline.embeddings.corpus import Corpus, Walks
from pipeline.embeddings.skipgram import SkipGram, Space, stored_space
from pipeline.errors import suggest
from pipeline.graph.metapaths import parse
from pipeline.graph.network import TARGET_OF, Network
from pipeline.kernels.neighbours import keep_top, spans
from pipeline.kernels.products import Rows, add_dense_dense
from pipeline.models.base import ModelConfig, Recommender, taken_together
from pipeline.models.ratings import Scale
from pipeline.models.related import Related
from pipeline.models.task import Task
from pipeline.models.when.fusion import Fusion, Kind, learn
from pipeline.models.when.predictor import Factors, Loss, factorise, regress
from pipeline.models.when.views import LeftOut, item_views, student_views
from pipeline.ranking.reasons import Ground
from pipeline.snapshot.cohort import Cohort, History, group_means
from pipeline.snapshot.dataset import Dataset
from pipeline.snapshot.splits import sample

METAPATHS = {
    "course": ["SKS", "KUK", "KIK", "KTK", "SMS_3"],
    "activity": ["SAS", "SACAS", "SMS_2", "SMS_3", "ACA", "SES", "SPS"],
    "major": ["SMS", "SMS_2", "SMS_3", "SAS", "SES", "SPS"],
}
REGRESSION_ROWS = 400_000
STUDENT_PRIOR, ITEM_PRIOR = 8, 4
"""A rating bias is drawn toward 0 as by this many ratings."""


class WhenConfig(ModelConfig):
    metapaths: dict[str, list[str]] = METAPATHS
    """For each target. Those whose tables the source lacks are skipped."""
    walks: Walks = Walks()
    skipgram: SkipGram = SkipGram()
    fusion: Kind = "nonlinear"
    """How a node's vectors from its metapaths become one."""
    factors: int = Field(64, ge=1, le=1024)
    """The length of the free vectors x and y."""
    rounds: int = Field(6, ge=1, le=100)
    """Rounds of alternating least squares."""
    confidence: float = Field(12, ge=1)
    """The weight of a choice against an item not chosen."""
    regularisation: float = Field(50, gt=0)
    """The ridge penalty on x, y and the student's γ, for ranking."""
    rating_regularisation: float = Field(20, gt=0)
    """The ridge penalty for graded ratings."""
    alpha: float = Field(0.4, ge=0, le=1)
    """The share of the student's fused vector in a score."""
    beta: float = Field(1, ge=0)
    """The weight of the item's fused vector beside its free one."""
    most_rows: int = Field(1_500_000, ge=1000)
    """Beyond about this many choices, the predictor learns from a seeded sample of students."""
    tune: dict[str, list[float]] = {  # noqa: RUF012
        "regularisation": [6, 12, 25, 50, 100, 200, 400],
        "alpha": [0.2, 0.4, 0.6, 0.8],
    }

    @field_validator("metapaths")
    @classmethod
    def _check_metapaths(cls, given: dict[str, list[str]]) -> dict[str, list[str]]:
        for target, names in given.items():
            if target not in METAPATHS:
                raise ValueError(f'"{target}" is not a target. {suggest(target, METAPATHS)}')
            for name in names:
                parse(name)
        return {target: list(dict.fromkeys(names)) for target, names in (METAPATHS | given).items()}

    @property
    def keeps_students(self) -> bool:
        return self.walks.all_nodes


@dataclass(frozen=True)
class Head:
    """The predictor's item side, for one kind of feedback."""

    factors: Factors
    gamma: np.ndarray
    """Columns of γᵢ, with the item's bias as the last row."""

    def add(self, record: Rows, fused: np.ndarray, alpha: float, out: np.ndarray) -> None:
        self.factors.add(record, 1 - alpha, out)
        add_dense_dense(fused * np.float32(alpha), self.gamma, out)


@dataclass(frozen=True)
class Graded:
    scale: Scale
    item_bias: np.ndarray

    def student_bias(self, rated: History) -> np.ndarray:
        return rated.mean(rated.rating - self.scale.mean - self.item_bias[rated.item], 0, STUDENT_PRIOR)

    def residuals(self, rated: History) -> Rows:
        biases = self.scale.mean + self.item_bias[rated.item] + self.student_bias(rated)[rated.student]
        return rated.rows(rated.rating - biases)


@dataclass(frozen=True)
class When(Recommender):
    name = "when"
    Config = WhenConfig

    spaces: list[Space]
    fusion: Fusion
    alpha: float
    ranking: Head
    graded: Graded | None
    rating: Head | None

    @classmethod
    def fit(cls, task: Task, config: WhenConfig) -> Self:
        def prepare() -> Training:
            store = task.workshop.store
            return Training(
                task,
                [stored_space(store, corpus, config.skipgram) for corpus in corpora(task, config)],
                config,
            )

        shared = config.metapaths[task.target], config.walks, config.skipgram, config.fusion, config.most_rows
        return cls.fit_on(task.once(prepare, "when", shared), config)

    @classmethod
    def fit_on(cls, training: "Training", config: WhenConfig) -> Self:
        """Fit over spaces from any embedding."""
        task, choices = training.task, training.cohort.choices(training.task.target)
        loss = Loss(1, config.confidence, config.regularisation, steps=4)
        ranking = training.head(choices.rows(), np.ones(len(choices.item), bool), loss, config)
        graded = rating = None
        # An inner split only ever judges lists.
        if (scale := Scale.of(choices)) and not task.is_inner:
            known = ~np.isnan(choices.rating)
            graded = _biases(choices.where(known), scale, task.items)
            loss = Loss(0, 1, config.rating_regularisation, steps=6)
            rating = training.head(graded.residuals(choices.where(known)), known, loss, config)
        spaces = [_for_students(space) for space in training.spaces]
        return cls(
            task.target, task.popularity, spaces, training.fusion, config.alpha, ranking, graded, rating
        )

    def fused(self, cohort: Cohort) -> np.ndarray:
        """Each gᵤ, and a last column that is 1 where the record says anything. Without it the model has no
        evidence, and the student's programme and level decide."""
        views = student_views(self.spaces, cohort, self.fusion.biases.shape[1])
        return _with_bias(
            self.fusion(views), views.counts.any(axis=0) | (cohort.choices(self.target).lengths > 0)
        )

    def add_scores(self, cohort: Cohort, out: np.ndarray) -> None:
        self.ranking.add(cohort.choices(self.target).rows(), self.fused(cohort), self.alpha, out)

    def ratings(self, cohort: Cohort) -> np.ndarray | None:
        if not (self.graded and self.rating):
            return None
        choices = cohort.choices(self.target)
        rated, scale = choices.where(~np.isnan(choices.rating)), self.graded.scale
        out = self.graded.student_bias(rated)[:, None] + (self.graded.item_bias + np.float32(scale.mean))
        self.rating.add(self.graded.residuals(rated), self.fused(cohort), self.alpha, out)
        return out.clip(scale.low, scale.high)

    def grounds(self, data: Dataset) -> dict[str, Ground]:
        # To first order, choice j adds the dot product of the two whitened vectors to the score of i.
        factors = self.ranking.factors
        links = keep_top(lambda span: factors.items[span] @ factors.across, (len(factors.items),) * 2, 100)
        read = {TARGET_OF.get(parse(space.metapath).anchor) for space in self.spaces}
        related = Related.fit(data, self.target).grounds(data, self.target)
        return {self.name: taken_together(data, self.target, links)} | {
            name: ground for name, ground in related.items() if ground.source in read
        }


class Training:
    """The students that the predictor learns from and their fused vectors, shared by all tuning trials."""

    def __init__(self, task: Task, spaces: list[Space], config: WhenConfig) -> None:
        self.task, self.spaces, self.seed = task, spaces, task.workshop.seed
        active = task.choices.lengths > 0
        most = int(active.sum() * config.most_rows / max(len(task.choices.item), 1))
        students = sample(task.cohort.key, active, most, f"when-{self.seed}")
        # In the order of their hashes, the first students are a fair sample.
        self.cohort = task.cohort[students[np.argsort(task.cohort.key[students])]]
        self.choices, dimension = self.cohort.choices(task.target), config.skipgram.dimension
        self.first = min(len(self.cohort), int(np.searchsorted(self.choices.indptr, REGRESSION_ROWS)))
        self.views = LeftOut(spaces, self.cohort[0 : self.first], task.target, dimension)
        items = item_views(spaces, task.target, task.items, dimension)
        self.chosen = self.choices.item[: self.choices.indptr[self.first]]
        self.fusion, item_fusion = learn(config.fusion, self.views, items, self.chosen, self.seed)
        self.item_vectors = item_fusion(items)
        self.item_vectors /= max(np.linalg.norm(self.item_vectors, axis=1).mean(), 1e-9)
        self.fitted: dict[tuple, Factors] = {}
        self.gammas: dict[Loss, np.ndarray] = {}

    @cached_property
    def left_out(self) -> np.ndarray:
        entries = np.arange(len(self.chosen))
        return _with_bias(
            np.concatenate([self.fusion(self.views[entries[span]]) for span in spans(len(entries), 256)]), 1
        )

    def head(self, targets: Rows, entries: np.ndarray, loss: Loss, config: WhenConfig) -> Head:
        """Fit to targets that stand for the marked entries of the choices."""
        matrix = targets.matrix(self.task.items)
        if (key := (loss, config.factors, config.rounds, config.beta)) not in self.fitted:
            fixed = self.item_vectors * np.float32(config.beta)
            self.fitted[key] = factorise(matrix, fixed, config.factors, config.rounds, loss, self.seed)
        # For ranking, the many unobserved cells already hold γᵢ back.
        light = replace(loss, regularisation=1 if loss.unobserved else 2 * loss.regularisation, steps=8)
        if light not in self.gammas:
            whole, left_out = (
                _with_bias(self.fusion(self.views.whole), 1),
                self.left_out[entries[: len(self.chosen)]],
            )
            self.gammas[light] = regress(matrix[: self.first], whole, left_out, light)
        return Head(self.fitted[key], self.gammas[light])


def corpora(task: Task, config: WhenConfig) -> list[Corpus]:
    """The corpus of each of the target's metapaths that the data has edges for."""
    networks = (Network.of(task.data, parse(name)) for name in config.metapaths[task.target])
    return [Corpus(network, config.walks, task.workshop.seed) for network in networks if not network.lacking]


def _biases(rated: History, scale: Scale, items: int) -> Graded:
    graded = Graded(scale, np.zeros(items, np.float32))
    for _ in range(5):
        left = rated.rating - scale.mean - graded.student_bias(rated)[rated.student]
        graded = Graded(scale, group_means(rated.item, left, items, 0, ITEM_PRIOR))
    return graded


def _with_bias(vectors: np.ndarray, bias: np.ndarray | int) -> np.ndarray:
    return np.column_stack([vectors, np.broadcast_to(np.float32(bias), len(vectors))])


def _for_students(space: Space) -> Space:
    node = "S" if "S" in space.vectors else parse(space.metapath).anchor
    return Space(space.metapath, {node: space.vectors[node]})
