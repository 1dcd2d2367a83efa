"""The blend as a recommender. Its score is the estimated chance that the student chooses the item."""

from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
from scipy.sparse import eye_array
from scipy.special import expit

from pipeline.academics.students import StudentBatch
from pipeline.datasets.dataset import Dataset
from pipeline.kernels.topk import top_k
from pipeline.models.base import ModelConfig, Recommender
from pipeline.models.blend.reranker import Reranker, Rerankers, Reranking, barring, stack, train
from pipeline.models.blend.signals import Signals
from pipeline.models.ease import Ease
from pipeline.models.fkgcf.model import Fkgcf
from pipeline.models.training_set import TrainingSet
from pipeline.models.transitions import Transitions
from pipeline.models.when.model import When
from pipeline.ranking.reasons import CODE, Drivers, ReasonLinks

MEMBERS: tuple[type[Recommender], ...] = (Ease, Transitions, When, Fkgcf)


class BlendConfig(ModelConfig):
    without: list[Literal["transitions", "when", "fkgcf"]] = []  # noqa: RUF012
    """Models to leave out of the candidates and the features."""
    reranking: Reranking = Reranking()

    @property
    def members(self) -> list[str]:
        return [model.name for model in MEMBERS if model.name not in self.without]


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
        used = [
            model
            for model in MEMBERS
            if model.name in config.members and not model.lacks(training_set.data, training_set.target)
        ]
        tuned = {model.name: training_set.tuned(model) for model in used}

        def signals(on: TrainingSet) -> Signals:
            fitted: list[Any] = [
                on.fit(model, tuned[model.name]) if model in used else None for model in MEMBERS
            ]
            return Signals.fit(on, *fitted)

        rerankers = training_set.learn(
            Rerankers,
            lambda: train(training_set.inner, signals(training_set.inner.training_set), config.reranking),
            config,
            tuned,
        )
        return cls(
            training_set.target, training_set.popularity, signals(training_set), rerankers, config.reranking
        )

    @property
    def gives_chances(self) -> bool:
        return self.rerankers.known is not None

    def add_scores(self, batch: StudentBatch, out: np.ndarray) -> None:
        """With too little data for a reranker, the blend is EASE."""
        self.signals.ease.add_scores(batch, out)

    def top(self, batch: StudentBatch, standing: np.ndarray, n: int) -> tuple[np.ndarray, np.ndarray]:
        return (
            self._rerank(batch, standing, n)[:2] if self.rerankers.known else super().top(batch, standing, n)
        )

    def top_with_drivers(
        self, batch: StudentBatch, standing: np.ndarray, n: int, reason_links: list[str]
    ) -> tuple[np.ndarray, np.ndarray, Drivers]:
        if not self.rerankers.known:
            return super().top_with_drivers(batch, standing, n, reason_links)
        items, chances, places, pools = self._rerank(batch, standing, n)
        cited = [*reason_links, "popular"]
        credit = np.zeros((len(cited), *items.shape), np.float32)
        for reranker, features in pools:
            here = (places >= 0) & (places < features.shape[2])
            credit[:, here] = reranker.credit(features[:, np.nonzero(here)[0], places[here]], cited)
            places = places - features.shape[2]
        return items, chances, dict(zip(cited, credit, strict=True))

    def _rerank(
        self, batch: StudentBatch, standing: np.ndarray, n: int
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, list[tuple[Reranker, np.ndarray]]]:
        """The lists, each pick's place among the candidates, and each reranker with its features."""
        signals, scores, known, new = (
            self.signals,
            self.signals.scores(batch),
            self.rerankers.known,
            self.rerankers.new,
        )
        assert known
        unchosen = (self.popularity.counts == 0) & (new is not None)
        offers = [
            (known, signals.candidates(scores, barring(standing, unchosen), max(self.config.candidates, n)))
        ]
        if new and unchosen.any():
            count = min(max(self.config.new_candidates, n), int(unchosen.sum()))
            offers.append((new, top_k(signals.promise(batch), count, barring(standing, ~unchosen))[0]))
        pools = [
            (
                reranker,
                stack(
                    signals.features(batch, scores, picks, new=reranker is new), reranker.names, picks.shape
                ),
            )
            for reranker, picks in offers
        ]
        picks = np.hstack([picks for _, picks in offers])
        odds = np.hstack([reranker.forest.predict(features) for reranker, features in pools])
        by_item = np.argsort(picks, axis=1)
        picks, odds = np.take_along_axis(picks, by_item, axis=1), np.take_along_axis(odds, by_item, axis=1)
        best, chances = top_k(expit(odds), n, (picks < 0).view(np.int8))
        items, places = (
            np.where(best >= 0, np.take_along_axis(part, best, axis=1), -1) for part in (picks, by_item)
        )
        return items, chances, places, pools

    def reason_links(self, data: Dataset) -> dict[str, ReasonLinks]:
        signals, reason_links = self.signals, {}
        for member in (signals.ease, signals.transitions, signals.when, signals.fkgcf):
            if member and (self.rerankers.known or member is signals.ease):
                reason_links[member.name] = member.reason_links(data)[member.name]
        if not self.rerankers.known:
            return reason_links
        reason_links |= signals.related.reason_links(data, self.target) | {
            "content": signals.content.ground(data.catalogue, self.target)
        }
        if self.target == "course":
            itself = eye_array(len(self.popularity.counts), dtype=np.float32, format="csr")
            reason_links["retake"] = ReasonLinks.of(itself, CODE["retake"], "course", "unfinished")
            reason_links["requirement"] = ReasonLinks.of(
                data.catalogue.requirements.T.tocsr(), CODE["counts_toward_major"], "major", "declared"
            )
        return reason_links
