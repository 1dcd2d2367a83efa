"""The blend as a recommender. Its score is the estimated chance that the student chooses the item."""

from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
from scipy.sparse import eye_array
from scipy.special import expit

from pipeline.kernels.topk import top_k
from pipeline.models.base import ModelConfig, Recommender
from pipeline.models.blend.reranker import Reranker, Rerankers, Reranking, barring, stack, train
from pipeline.models.blend.signals import Signals
from pipeline.models.ease import Ease
from pipeline.models.fkgcf import Fkgcf
from pipeline.models.task import Task
from pipeline.models.transitions import Transitions
from pipeline.models.when.model import When
from pipeline.ranking.reasons import CODE, Drivers, Ground
from pipeline.snapshot.cohort import Cohort
from pipeline.snapshot.dataset import Dataset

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

    signals: Signals
    rerankers: Rerankers
    config: Reranking

    @classmethod
    def fit(cls, task: Task, config: BlendConfig) -> Self:
        used = [
            model
            for model in MEMBERS
            if model.name in config.members and not model.lacks(task.data, task.target)
        ]
        tuned = {model.name: task.tuned(model) for model in used}

        def signals(on: Task) -> Signals:
            fitted: list[Any] = [
                on.fit(model, tuned[model.name]) if model in used else None for model in MEMBERS
            ]
            return Signals.fit(on, *fitted)

        rerankers = task.learn(
            Rerankers, lambda: train(task.inner, signals(task.inner.task), config.reranking), config, tuned
        )
        return cls(task.target, task.popularity, signals(task), rerankers, config.reranking)

    def add_scores(self, cohort: Cohort, out: np.ndarray) -> None:
        """With too little data for a reranker, the blend is EASE."""
        self.signals.ease.add_scores(cohort, out)

    def top(self, cohort: Cohort, standing: np.ndarray, n: int) -> tuple[np.ndarray, np.ndarray]:
        return (
            self._rerank(cohort, standing, n)[:2]
            if self.rerankers.known
            else super().top(cohort, standing, n)
        )

    def top_with_drivers(
        self, cohort: Cohort, standing: np.ndarray, n: int, grounds: list[str]
    ) -> tuple[np.ndarray, np.ndarray, Drivers]:
        if not self.rerankers.known:
            return super().top_with_drivers(cohort, standing, n, grounds)
        items, chances, places, pools = self._rerank(cohort, standing, n)
        cited = [*grounds, "popular"]
        credit = np.zeros((len(cited), *items.shape), np.float32)
        for reranker, features in pools:
            here = (places >= 0) & (places < features.shape[2])
            credit[:, here] = reranker.credit(features[:, np.nonzero(here)[0], places[here]], cited)
            places = places - features.shape[2]
        return items, chances, dict(zip(cited, credit, strict=True))

    def _rerank(
        self, cohort: Cohort, standing: np.ndarray, n: int
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, list[tuple[Reranker, np.ndarray]]]:
        """The lists, each pick's place among the candidates, and each reranker with its features."""
        signals, scores, known, new = (
            self.signals,
            self.signals.scores(cohort),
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
            offers.append((new, top_k(signals.promise(cohort), count, barring(standing, ~unchosen))[0]))
        pools = [
            (
                reranker,
                stack(
                    signals.features(cohort, scores, picks, new=reranker is new), reranker.names, picks.shape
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

    def grounds(self, data: Dataset) -> dict[str, Ground]:
        signals, grounds = self.signals, {}
        for member in (signals.ease, signals.transitions, signals.when, signals.fkgcf):
            if member and (self.rerankers.known or member is signals.ease):
                grounds[member.name] = member.grounds(data)[member.name]
        if not self.rerankers.known:
            return grounds
        grounds |= signals.related.grounds(data, self.target) | {
            "content": signals.content.ground(data.catalogue, self.target)
        }
        if self.target == "course":
            itself = eye_array(len(self.popularity.counts), dtype=np.float32, format="csr")
            grounds["retake"] = Ground.of(itself, CODE["retake"], "course", "unfinished")
            grounds["requirement"] = Ground.of(
                data.catalogue.requirements.T.tocsr(), CODE["counts_toward_major"], "major", "declared"
            )
        return grounds
