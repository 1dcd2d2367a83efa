"""The blend's candidates, and the features that describe each to the reranker."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array, eye_array

from pipeline.academics.students import State, StudentBatch
from pipeline.kernels.eligibility import EligibilityCode
from pipeline.kernels.products import (
    Rows,
    add_sparse_sparse,
    largest_terms,
    pick_dots,
    product_at,
    rows_of,
    unit,
)
from pipeline.kernels.topk import top_k
from pipeline.models.base import FALLBACK
from pipeline.models.blend.content import FACETS, Content
from pipeline.models.blend.traits import item_traits, two_steps, usual_order
from pipeline.models.ease import Ease
from pipeline.models.fkgcf.model import Fkgcf
from pipeline.models.related import Related
from pipeline.models.training_set import TrainingSet
from pipeline.models.transitions import Transitions, next_shares
from pipeline.models.when.model import When
from pipeline.ranking.popularity import Popularity

DECAY = 0.7
SHARES = {"ease:recent": 0.3, "transitions:recent": 0.2, "ease:all": 0.15, "when": 0.12, "fkgcf": 0.05}
"""Of the candidates. The rest are what is popular among students like this one."""
Features = dict[str, np.ndarray]
"""By name: arrays that broadcast to students by picks. The part before a colon is the ground that a reason
may cite."""
NEEDS_CHOICES = ("ease", "transitions", "when", "fkgcf", "popular", "related", "retake", "comes")
"""Features whose names begin so mean nothing for an item that nobody has chosen."""


@dataclass(frozen=True)
class Signals:
    target: str
    popularity: Popularity
    ease: Ease
    transitions: Transitions | None
    when: When | None
    fkgcf: Fkgcf | None
    related: Related
    content: Content
    links: dict[str, csr_array]
    """From what a student has to the target's items."""
    traits: dict[str, np.ndarray]

    @classmethod
    def fit(
        cls,
        training_set: TrainingSet,
        ease: Ease,
        transitions: Transitions | None,
        when: When | None,
        fkgcf: Fkgcf | None,
    ) -> "Signals":
        catalogue = training_set.data.catalogue
        content = Content.stored(training_set.context.store, catalogue.items[training_set.target])
        related = Related.fit(replace(training_set.data, students=training_set.students), training_set.target)
        links = {"two_steps": two_steps(training_set)} | (
            {"next": next_shares(training_set)} if transitions else {}
        )
        traits = item_traits(training_set, content) | (
            {"popular:order": usual_order(training_set)} if transitions else {}
        )
        if catalogue.requirements.nnz and training_set.target != "activity":
            links["required"] = (
                catalogue.requirements
                if training_set.target == "course"
                else catalogue.requirements.T.tocsr()
            )
        return cls(
            training_set.target,
            training_set.popularity,
            ease,
            transitions,
            when,
            fkgcf,
            related,
            content,
            links,
            traits,
        )

    def scores(self, batch: StudentBatch) -> Features:
        """The scores of each source of candidates, students by items."""
        scores = {"popular:alike": self.popularity.scores(batch), "ease:all": self.ease.scores(batch)}
        for source, shares in self.related.shares.items():
            add_sparse_sparse(self.related.evidence(batch, source), rows_of(shares), scores["popular:alike"])
        if self.transitions:
            scores["transitions:recent"] = self.transitions.scores(batch)
            scores["ease:recent"] = self.popularity.scores(batch, FALLBACK)
            add_sparse_sparse(
                batch.choices(self.target).recent(DECAY), rows_of(self.ease.weights), scores["ease:recent"]
            )
        return scores | {model.name: model.scores(batch) for model in (self.when, self.fkgcf) if model}

    def candidates(self, scores: Features, standing: np.ndarray, count: int) -> np.ndarray:
        """The best of each source in turn, none twice. Under `count` only when no more are eligible."""
        shares = SHARES if self.transitions else SHARES | {"ease:all": 0.6}
        quotas = {name: int(share * count) for name, share in shares.items() if name in scores}
        standing, picks = standing.copy(), []
        for name, quota in (quotas | {"popular:alike": count - sum(quotas.values())}).items():
            picks.append(top_k(scores[name], quota, standing)[0])
            students, places = np.nonzero(picks[-1] >= 0)
            standing[students, picks[-1][students, places]] = EligibilityCode.IN_RECORD
        return np.hstack(picks)

    def promise(self, batch: StudentBatch) -> np.ndarray:
        """A first guess from content alone, students by items, which picks the new items worth reranking."""
        out = np.tile(self.traits["others"], (len(batch), 1))
        add_sparse_sparse(
            unit(batch.choices(self.target).recent(0.9)), rows_of(self._reverse["nearest"]), out
        )
        return out

    def features(
        self, batch: StudentBatch, scores: Features, picks: np.ndarray, *, new: bool = False
    ) -> Features:
        """For `new` items, only those that need nobody to have chosen the item."""
        choices, courses, items = (
            batch.choices(self.target),
            batch.choices("course"),
            len(self.popularity.counts),
        )
        features = {name: trait[picks] for name, trait in self.traits.items()}
        for name, rows, links in self._products(batch):
            if not (new and name.startswith(NEEDS_CHOICES)):
                features[name] = product_at(rows, rows_of(links), items, picks)
        for span, rows in (
            {"all": choices.rows()} | ({"recent": choices.recent(0.4)} if self.transitions else {})
        ).items():
            similar = self.content.similarity(unit(rows), picks)
            features |= {f"content:{facet}:{span}": part for facet, part in zip(FACETS, similar, strict=True)}
            features[f"content:nearest:{span}"] = largest_terms(
                rows, rows_of(self.content.nearest), items, picks
            )[0]
        for name in {"ease:all", "transitions:recent", "popular:alike"} & scores.keys():
            features[f"nearest_by_{name}"] = pick_dots(scores[name], self._weighted_nearest, picks)
        student = {
            "choices": choices.lengths,
            "courses": courses.lengths,
            "level": batch.level,
            "mark": courses.mean(courses.mark, -1),
            "gpa": np.nan_to_num(batch.gpa, nan=-1),
            "taste": choices.mean(self.traits["popular:count"][choices.item], -1),
            "era": choices.mean(
                np.where(choices.age == 0, self.traits["popular:trend"][choices.item], np.nan), -1
            ),
            "stage": choices.mean(self.traits["level"][choices.item], -1),
        }
        features |= {f"student_{name}": values[:, None] for name, values in student.items()}
        features["level_gap"] = features["level"] - features["student_stage"]
        if new:
            return {name: part for name, part in features.items() if not name.startswith(NEEDS_CHOICES)}
        features["popular:year_gap"] = features["popular:year"] - features["student_level"]
        features["popular:era_gap"] = features["popular:trend"] - features["student_era"]
        if self.transitions:
            order = self.traits["popular:order"][choices.item]
            for name, steps in (("last", 1), ("lately", 3)):
                reached = choices.mean(np.where(choices.age < steps, order, np.nan), 0)[:, None]
                features |= {
                    f"reached_{name}": reached,
                    f"ahead_of_{name}": features["popular:order"] - reached,
                }
        features["place"] = np.arange(picks.shape[1])
        cells = picks + np.arange(len(picks))[:, None] * items
        for name, part in scores.items():
            features[name] = found = np.where(picks >= 0, part.take(cells), 0)
            # Raw scores grow with the record. As shares of the student's own, they compare between students.
            total = np.maximum(found, 0).sum(axis=1, keepdims=True)
            features[f"{name}:share"] = found / np.maximum(total, 1e-9)
            features[f"best_by_{name}"] = found.max(axis=1, keepdims=True)
        return features

    def _products(self, batch: StudentBatch) -> Iterator[tuple[str, Rows, csr_array]]:
        """The features that are a product of something in the record and a matrix of links."""
        choices, history, links = batch.choices(self.target), batch.histories[self.target], self.links
        yield "ease:two_steps", unit(choices.rows()), links["two_steps"]
        yield "popular:group", self.popularity.members(batch), self.popularity.by_group
        for source, shares in self.related.shares.items():
            yield (
                "popular:declared" if source == "declared" else f"related_{source}",
                self.related.evidence(batch, source),
                shares,
            )
        yield (
            "retake",
            history.where(np.isin(history.state, (State.FAILED, State.WITHDRAWN))).recent(0.5),
            self._itself,
        )
        yield "retake:passed", choices.rows(choices.state != State.FAILED), self._itself
        if "required" in links and self.target == "course":
            yield "requirement", batch.declared, links["required"]
            yield "preferred_requirement", batch.choices("major").rows(), links["required"]
        elif "required" in links:
            yield "courses_required", batch.choices("course").rows(), links["required"]
        if self.transitions:
            last, follows = choices.where(choices.age == 0).rows(), self.transitions.weights
            yield "ease:last", last, self.ease.weights
            yield "transitions:last", last, follows
            yield "transitions:previous", choices.where(choices.age == 1).rows(), follows
            yield "transitions:all", choices.rows(), follows
            yield "transitions:next", last, links["next"]
            yield "comes_just_before", last, self._reverse["next"]
            yield "comes_before", choices.recent(DECAY), self._reverse["follows"]

    @cached_property
    def _itself(self) -> csr_array:
        return eye_array(len(self.popularity.counts), dtype=np.float32, format="csr")

    @cached_property
    def _reverse(self) -> dict[str, csr_array]:
        forward = {"nearest": self.content.nearest}
        if self.transitions:
            forward |= {"next": self.links["next"], "follows": self.transitions.weights}
        return {name: links.T.tocsr() for name, links in forward.items()}

    @cached_property
    def _weighted_nearest(self) -> Rows:
        return unit(rows_of(self.content.nearest.power(2)))
