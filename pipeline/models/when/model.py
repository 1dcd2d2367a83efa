"""WHEN as a recommender: metapath spaces, their fusion, and the predictor over them."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from pipeline.academics.students import StudentBatch
from pipeline.datasets.dataset import Dataset
from pipeline.kernels.neighbours import nearest_by_dots, spread
from pipeline.models.base import FullScorer, taken_together
from pipeline.models.related import Related
from pipeline.models.steps import Step
from pipeline.models.training_set import TrainingSet
from pipeline.models.when.config import WhenConfig
from pipeline.models.when.corpus import Corpus
from pipeline.models.when.fusion import Fusion
from pipeline.models.when.metapaths import RELATIONS, parse
from pipeline.models.when.network import TARGET_OF, Network
from pipeline.models.when.predictor import Loss
from pipeline.models.when.ratings import RatingPredictor
from pipeline.models.when.skipgram import Space, space_name, stored_space
from pipeline.models.when.training import Head, Training, fused_students
from pipeline.ranking.reasons import ReasonLinks


@dataclass(frozen=True)
class When(FullScorer):
    name = "when"
    Config = WhenConfig
    nightly = True
    aliased = True

    spaces: list[Space]
    fusion: Fusion
    ranking: Head
    rating: RatingPredictor | None

    @classmethod
    def fit(cls, training_set: TrainingSet, config: WhenConfig) -> Self:
        return cls.fit_over(training_set, spaces_of(training_set, config), config)

    @classmethod
    def fit_over(cls, training_set: TrainingSet, spaces: list[Space], config: WhenConfig) -> Self:
        """Fit over spaces from any embedding."""
        training = Training.shared(training_set, spaces, config)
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
        rating = None
        # Lists never read ratings, so they are predicted only where their errors are measured.
        if training_set.is_fold:
            every_rating = training_set.with_rare_items() if training_set.withholds_choices else training_set
            rating = RatingPredictor.fit(every_rating, spaces, config)
        stored_spaces = [_for_students(space) for space in spaces]
        return cls(
            training_set.target, training_set.popularity, stored_spaces, training.fusion, ranking, rating
        )

    @classmethod
    def gaps(cls, training_set: TrainingSet, config: WhenConfig) -> dict[str, str]:
        gaps = {}
        for name in config.metapaths[training_set.target]:
            too_rare = _corpus(training_set, name, config).network.lacking
            absent = too_rare and Network.of(training_set.data, parse(name)).lacking
            if absent:
                gaps[name] = f"it needs {RELATIONS[absent[0]]}"
            elif too_rare:
                gaps[name] = f"too few students share anything in {RELATIONS[too_rare[0]]}"
        return gaps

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

    def add_scores(self, batch: StudentBatch, out: np.ndarray) -> None:
        fused = fused_students(self.spaces, self.fusion, batch, self.target)
        self.ranking.add(batch.choices(self.target).rows(), fused, out)

    def ratings(self, batch: StudentBatch) -> np.ndarray | None:
        return self.rating.predict(self.spaces, batch, self.target) if self.rating else None

    def reason_links(self, data: Dataset) -> dict[str, ReasonLinks]:
        """Its own links, and those to the other targets whose choices its metapaths read."""
        read = {TARGET_OF.get(parse(space.metapath).anchor) for space in self.spaces}
        related = Related.fit(data, self.target).reason_links(data, self.target)
        read_links = {name: links for name, links in related.items() if links.source in read}
        return {self.name: self.own_reason_links(data)} | read_links

    def own_reason_links(self, data: Dataset) -> ReasonLinks:
        """To first order, choice j adds the dot product of the two whitened vectors to the score of i."""
        vectors = self.ranking.factors.items
        # Any other item has no learned vector.
        taken = np.unique(data.students.choices(self.target).item)
        links = spread(nearest_by_dots(vectors[taken], 100), taken, taken, len(vectors))
        return taken_together(data, self.target, links)


def spaces_of(training_set: TrainingSet, config: WhenConfig) -> list[Space]:
    """The embedding of each of the target's metapaths that the data has edges for."""

    def load() -> list[Space]:
        store = training_set.context.store
        return [stored_space(store, corpus, config.skipgram) for corpus in corpora(training_set, config)]

    metapaths = config.metapaths[training_set.target]
    return training_set.once(load, "spaces", metapaths, config.walks, config.skipgram)


def corpora(training_set: TrainingSet, config: WhenConfig) -> list[Corpus]:
    """The corpus of each of the target's metapaths that the data has edges for."""
    every = [_corpus(training_set, name, config) for name in config.metapaths[training_set.target]]
    return [corpus for corpus in every if not corpus.network.lacking]


def _corpus(training_set: TrainingSet, metapath: str, config: WhenConfig) -> Corpus:
    network = Network.of(training_set.learnable, parse(metapath), training_set.context.fewest_takers)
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


def _for_students(space: Space) -> Space:
    node = "S" if "S" in space.vectors else parse(space.metapath).anchor
    return Space(space.metapath, {node: space.vectors[node]})
