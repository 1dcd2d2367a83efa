"""The blend as a recommender. Its score is the estimated chance that the student chooses the item."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import expit

from pipeline.academics.students import StudentBatch
from pipeline.datasets.dataset import Dataset
from pipeline.kernels.topk import top_k
from pipeline.models.base import Recommender
from pipeline.models.blend.config import BlendConfig, Reranking
from pipeline.models.blend.member import POPULAR, Guess, Nomination
from pipeline.models.blend.reranker import Reranker, Rerankers
from pipeline.models.blend.signals import (
    Features,
    Signals,
    at_places,
    barring,
    inputs_of,
    standardised,
    summed_guess,
    usable,
)
from pipeline.models.blend.text import text_vectors
from pipeline.models.blend.training import train
from pipeline.models.steps import Step
from pipeline.models.training_set import TrainingSet
from pipeline.packing import digest
from pipeline.ranking.reasons import Drivers, ReasonLinks


@dataclass(frozen=True)
class _Described:
    """One reranker's candidates, with what it reads of them."""

    reranker: Reranker
    picks: np.ndarray
    features: Features
    inputs: np.ndarray

    @classmethod
    def of(cls, reranker: Reranker, picks: np.ndarray, features: Features) -> _Described:
        features = features | standardised(features, picks, wanted=reranker.weights)
        return cls(reranker, picks, features, inputs_of(features, reranker.reads, picks.shape))


@dataclass(frozen=True)
class Blend(Recommender):
    name = "blend"
    Config = BlendConfig
    aliased = True

    signals: Signals
    rerankers: Rerankers
    config: Reranking

    @classmethod
    def fit(cls, training_set: TrainingSet, config: BlendConfig) -> Self:
        models = [member.built_on for member in usable(training_set, config) if member.built_on]
        tuned = {model.name: training_set.tuned(model) for model in models}
        training_set = replace(training_set, configs=training_set.configs | tuned)
        signals = Signals.fit(training_set, config)
        features = signals.feature_names(training_set)

        def train_on_inner_split() -> Rerankers:
            inner = training_set.inner
            return train(inner, Signals.fit(inner.training_set, config), config.reranking, features)

        # A table that comes or goes changes the features, and then the stored rerankers no longer fit.
        rerankers = training_set.learn(Rerankers, train_on_inner_split, config, tuned, features)
        return cls(training_set.target, training_set.popularity, signals, rerankers, config.reranking)

    @classmethod
    def steps(cls, training_set: TrainingSet, config: BlendConfig, inner: bool) -> list[Step]:
        """Its members' models declare their own. The texts are the same in every split."""
        if not config.text_model:
            return []
        target = training_set.target
        name = digest("text", target, config.text_model)
        settings = config.model_dump(mode="json")
        return [Step(name=name, stage="similarity", model=cls.name, settings=settings, target=target)]

    @classmethod
    def compute_step(cls, training_set: TrainingSet, config: BlendConfig, step: Step) -> None:
        assert config.text_model
        text_vectors(training_set.context.store, training_set.catalogue_items, config.text_model)

    @property
    def gives_chances(self) -> bool:
        return self.rerankers.known is not None

    def top(self, batch: StudentBatch, barred: np.ndarray, n: int) -> tuple[np.ndarray, np.ndarray]:
        items, scores, _ = self.top_with_drivers(batch, barred, n, [])
        return items, scores

    def top_with_drivers(
        self, batch: StudentBatch, barred: np.ndarray, n: int, reason_links: list[str]
    ) -> tuple[np.ndarray, np.ndarray, Drivers]:
        nominations = self.signals.nominations(batch)
        if self.rerankers.known is None:
            [alone] = [nomination for nomination in nominations if nomination.name == self.rerankers.alone]
            items, scores = top_k(alone.scores, n, barred)
            return items, scores, {name: float(name == alone.reason) for name in reason_links}
        groups = self._candidates(batch, nominations, barred, n)
        items, chances, places = _best(groups, n)
        drivers = _drivers(groups, places, [*reason_links, POPULAR]) if reason_links else {}
        return items, chances, drivers

    def reason_links(self, data: Dataset) -> dict[str, ReasonLinks]:
        links: dict[str, ReasonLinks] = {}
        for member in self.signals.members:
            links |= member.reason_links(data, self.target)
        return links

    def _candidates(
        self, batch: StudentBatch, nominations: list[Nomination], barred: np.ndarray, n: int
    ) -> list[_Described]:
        """The known items' candidates, and the new items' where they have a reranker of their own."""
        assert self.rerankers.known
        signals = self.signals
        count = max(self.config.candidates, n)
        if self.rerankers.new is None or not len(self._new_items):
            known = signals.shortlist(batch, nominations, barred, count)
            return [_Described.of(self.rerankers.known, known.picks, signals.features(known))]

        known = signals.shortlist(batch, nominations, barring(barred, self.popularity.counts == 0), count)
        new_picks = self._new_picks(batch, barred, max(self.config.new_candidates, n))
        # Described together, the two kinds share the work that each student's record takes.
        picks = np.hstack([known.picks, new_picks])
        cold = signals.cold_features(replace(known, picks=picks))
        width = known.picks.shape[1]
        of_known = signals.features(known, at_places(cold, picks.shape, slice(width)))
        of_new = at_places(cold, picks.shape, slice(width, None))
        return [
            _Described.of(self.rerankers.known, known.picks, of_known),
            _Described.of(self.rerankers.new, new_picks, of_new),
        ]

    def _new_picks(self, batch: StudentBatch, barred: np.ndarray, count: int) -> np.ndarray:
        new = self._new_items
        scores = summed_guess(self._guesses_at_new_items, batch)
        places, _ = top_k(scores, min(count, len(new)), barred.take(new, axis=1))
        return np.where(places >= 0, new[places], np.int32(-1))

    @cached_property
    def _new_items(self) -> np.ndarray:
        return np.flatnonzero(self.popularity.counts == 0).astype(np.int32)

    @cached_property
    def _guesses_at_new_items(self) -> list[Guess]:
        return self.signals.guesses(self._new_items)


def _best(groups: list[_Described], n: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The best items, their chances, and their places among all the groups' candidates."""
    picks = np.hstack([group.picks for group in groups])
    log_odds = np.hstack([group.reranker.log_odds(group.inputs) for group in groups])
    # Ties go to the earlier item, as in every other model.
    by_item = np.argsort(picks, axis=1)
    picks = np.take_along_axis(picks, by_item, axis=1)
    log_odds = np.take_along_axis(log_odds, by_item, axis=1)
    best, chances = top_k(expit(log_odds), n, (picks < 0).view(np.int8))
    items = np.where(best >= 0, np.take_along_axis(picks, best, axis=1), -1)
    places = np.where(best >= 0, np.take_along_axis(by_item, best, axis=1), -1)
    return items, chances, places


def _drivers(groups: list[_Described], places: np.ndarray, reasons: list[str]) -> Drivers:
    credit = np.zeros((len(reasons), *places.shape), np.float32)
    first = 0
    for group in groups:
        width = group.picks.shape[1]
        listed = (places >= first) & (places < first + width)
        students, _ = np.nonzero(listed)
        cells = students * width + places[listed] - first
        inputs = group.inputs.reshape(len(group.inputs), group.picks.size).take(cells, axis=1)
        credit[:, listed] = group.reranker.credit(inputs, group.features, reasons)
        first += width
    return dict(zip(reasons, credit, strict=True))
