"""WHEN as a recommender: metapath spaces, their fusion, and the predictor over them."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from pipeline.academics.students import History, StudentBatch, group_means
from pipeline.datasets.dataset import Dataset
from pipeline.kernels.neighbours import keep_top
from pipeline.kernels.products import Rows
from pipeline.models.base import FullScorer, taken_together
from pipeline.models.ratings import Scale
from pipeline.models.related import Related
from pipeline.models.steps import Step
from pipeline.models.training_set import TrainingSet
from pipeline.models.when.config import WhenConfig
from pipeline.models.when.corpus import Corpus
from pipeline.models.when.fusion import Fusion
from pipeline.models.when.metapaths import RELATIONS, parse
from pipeline.models.when.network import TARGET_OF, Network
from pipeline.models.when.predictor import Loss
from pipeline.models.when.skipgram import Space, space_name, stored_space
from pipeline.models.when.training import Head, Training, with_bias
from pipeline.models.when.views import student_views
from pipeline.ranking.reasons import ReasonLinks

STUDENT_PRIOR = 8
ITEM_PRIOR = 4
"""A rating bias is drawn toward 0 as by this many ratings."""


@dataclass(frozen=True)
class Graded:
    """The biases of graded ratings."""

    scale: Scale
    item_bias: np.ndarray

    def student_bias(self, rated: History) -> np.ndarray:
        return rated.mean(rated.rating - self.scale.mean - self.item_bias[rated.item], 0, STUDENT_PRIOR)

    def residuals(self, rated: History) -> Rows:
        biases = self.scale.mean + self.item_bias[rated.item] + self.student_bias(rated)[rated.student]
        return rated.rows(rated.rating - biases)


@dataclass(frozen=True)
class When(FullScorer):
    name = "when"
    Config = WhenConfig
    nightly = True
    aliased = True

    spaces: list[Space]
    fusion: Fusion
    ranking: Head
    graded: Graded | None
    rating: Head | None

    @classmethod
    def fit(cls, training_set: TrainingSet, config: WhenConfig) -> Self:
        def prepare() -> Training:
            store = training_set.context.store
            spaces = [
                stored_space(store, corpus, config.skipgram) for corpus in corpora(training_set, config)
            ]
            return Training(training_set, spaces, config)

        metapaths = config.metapaths[training_set.target]
        shared = metapaths, config.walks, config.skipgram, config.fusion, config.most_rows
        return cls.fit_on(training_set.once(prepare, "when", shared), config)

    @classmethod
    def fit_on(cls, training: Training, config: WhenConfig) -> Self:
        """Fit over spaces from any embedding."""
        choices = training.choices
        loss = Loss(
            unobserved=1,
            observed=config.confidence,
            regularisation=config.regularisation,
            steps=4,
            student_taper=0.4,
            item_taper=0.3,
        )
        ranking = training.head(choices.rows(), np.ones(len(choices.item), bool), loss, config)
        graded = None
        rating = None
        scale = Scale.of(choices)
        # An inner split only ever judges lists.
        if scale and not training.is_inner:
            is_rated = ~np.isnan(choices.rating)
            rated = choices.where(is_rated)
            graded = _biases(rated, scale, training.items)
            loss = Loss(unobserved=0, observed=1, regularisation=config.rating_regularisation, steps=6)
            rating = training.head(graded.residuals(rated), is_rated, loss, config)
        spaces = [_for_students(space) for space in training.spaces]
        return cls(training.target, training.popularity, spaces, training.fusion, ranking, graded, rating)

    @classmethod
    def gaps(cls, data: Dataset, target: str, config: WhenConfig) -> dict[str, str]:
        networks = {name: Network.of(data, parse(name)) for name in config.metapaths[target]}
        return {
            name: f"it needs {RELATIONS[network.lacking[0]]}"
            for name, network in networks.items()
            if network.lacking
        }

    @classmethod
    def steps(cls, training_set: TrainingSet, config: WhenConfig, inner: bool) -> list[Step]:
        """Walks and an embedding for each space that is not in the cache. Splits that leave a metapath's
        edges alone share its space."""
        steps = _missing_spaces(training_set, config)
        if inner:
            steps += _missing_spaces(training_set.inner.training_set, config)
        return steps

    @classmethod
    def compute_step(cls, training_set: TrainingSet, config: WhenConfig, step: Step) -> None:
        assert step.part
        corpus = _corpus(training_set, step.part, config)
        if step.stage == "walks":
            corpus.stored_sentences(training_set.context.store, step.block)
        else:
            stored_space(training_set.context.store, corpus, config.skipgram)

    @classmethod
    def parts(cls, target: str, config: WhenConfig) -> list[str]:
        return config.metapaths[target]

    def fused(self, batch: StudentBatch) -> np.ndarray:
        """Each gᵤ, and a last column that is 1 where the record says anything. Without it the model has no
        evidence, and the student's programme and level decide."""
        views = student_views(self.spaces, batch, self.fusion.biases.shape[1])
        has_evidence = views.counts.any(axis=0) | (batch.choices(self.target).lengths > 0)
        return with_bias(self.fusion(views), has_evidence)

    def add_scores(self, batch: StudentBatch, out: np.ndarray) -> None:
        self.ranking.add(batch.choices(self.target).rows(), self.fused(batch), out)

    def ratings(self, batch: StudentBatch) -> np.ndarray | None:
        if not (self.graded and self.rating):
            return None
        choices = batch.choices(self.target)
        rated = choices.where(~np.isnan(choices.rating))
        scale = self.graded.scale
        out = self.graded.student_bias(rated)[:, None] + (self.graded.item_bias + np.float32(scale.mean))
        self.rating.add(self.graded.residuals(rated), self.fused(batch), out)
        return out.clip(scale.low, scale.high)

    def reason_links(self, data: Dataset) -> dict[str, ReasonLinks]:
        """Its own links, and those to the other targets whose choices its metapaths read."""
        read = {TARGET_OF.get(parse(space.metapath).anchor) for space in self.spaces}
        related = Related.fit(data, self.target).reason_links(data, self.target)
        read_links = {name: links for name, links in related.items() if links.source in read}
        return {self.name: self.own_reason_links(data)} | read_links

    def own_reason_links(self, data: Dataset) -> ReasonLinks:
        """To first order, choice j adds the dot product of the two whitened vectors to the score of i."""
        factors = self.ranking.factors
        items = len(factors.items)
        links = keep_top(lambda span: factors.items[span] @ factors.across, (items, items), 100)
        return taken_together(data, self.target, links)


def corpora(training_set: TrainingSet, config: WhenConfig) -> list[Corpus]:
    """The corpus of each of the target's metapaths that the data has edges for."""
    every = [_corpus(training_set, name, config) for name in config.metapaths[training_set.target]]
    return [corpus for corpus in every if not corpus.network.lacking]


def _corpus(training_set: TrainingSet, metapath: str, config: WhenConfig) -> Corpus:
    network = Network.of(training_set.learnable, parse(metapath))
    return Corpus(network, config.walks, training_set.context.seed)


def _missing_spaces(training_set: TrainingSet, config: WhenConfig) -> list[Step]:
    steps = []
    for corpus in corpora(training_set, config):
        name = space_name(corpus, config.skipgram)
        if training_set.context.store.exists(name):
            continue
        metapath = corpus.network.metapath
        embedding = Step(
            name=name,
            stage="embedding",
            part=metapath.name,
            size=corpus.blocks,
            model=When.name,
            settings=config.model_dump(mode="json"),
            target=training_set.target,
            # A metapath without students is the same in every split, which then need not be rebuilt.
            path=training_set.path if "S" in metapath.nodes else (),
        )
        steps.append(embedding)
        for block in range(corpus.blocks):
            walks = {"name": f"{corpus.key}/{block}", "stage": "walks", "block": block, "size": 1}
            steps.append(embedding.model_copy(update=walks))
    return steps


def _biases(rated: History, scale: Scale, items: int) -> Graded:
    graded = Graded(scale, np.zeros(items, np.float32))
    for _ in range(5):
        left = rated.rating - scale.mean - graded.student_bias(rated)[rated.student]
        graded = Graded(scale, group_means(rated.item, left, items, 0, ITEM_PRIOR))
    return graded


def _for_students(space: Space) -> Space:
    node = "S" if "S" in space.vectors else parse(space.metapath).anchor
    return Space(space.metapath, {node: space.vectors[node]})
