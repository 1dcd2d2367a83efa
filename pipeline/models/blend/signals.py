"""The blend's candidates, and the features that describe each to the reranker."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from pipeline.kernels.eligibility import Standing
from pipeline.kernels.products import Rows, add_sparse_sparse, largest_terms, pick_dots, rows_of
from pipeline.kernels.topk import top_k
from pipeline.models.base import FALLBACK
from pipeline.models.blend.content import FACETS, Content
from pipeline.models.ease import Ease
from pipeline.models.fkgcf import Fkgcf
from pipeline.models.related import Related
from pipeline.models.task import Task
from pipeline.models.transitions import Transitions, freshness
from pipeline.models.when.model import When
from pipeline.ranking.popularity import Popularity
from pipeline.snapshot.cohort import UNDATED, Cohort, State, group_means

DECAY = 0.7
SHARES = {"ease:recent": 0.3, "ease:all": 0.15, "transitions:recent": 0.2, "when": 0.12, "fkgcf": 0.05}
"""Of the candidates. The rest are what is popular among students like this one."""
Features = dict[str, np.ndarray]
"""By name: arrays that broadcast to students by picks. The part before a colon is the ground that a reason
may cite. Names that begin with "own" or a collaborative model mean nothing for an item that nobody chose."""
NEEDS_CHOICES = ("ease", "transitions", "when", "fkgcf", "popular", "related", "retake")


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
    requirements: csr_array | None
    traits: dict[str, np.ndarray]
    """Features of the item alone."""

    @classmethod
    def fit(
        cls, task: Task, ease: Ease, transitions: Transitions | None, when: When | None, fkgcf: Fkgcf | None
    ) -> "Signals":
        catalogue = task.data.catalogue
        content = Content.stored(task.workshop.store, catalogue.items[task.target])
        related = task.once(
            lambda: Related.fit(replace(task.data, cohort=task.cohort), task.target), "related"
        )
        requirements = (
            catalogue.requirements if task.target != "activity" and catalogue.requirements.nnz else None
        )
        traits = task.once(lambda: _traits(task, content), "traits")
        return cls(
            task.target,
            task.popularity,
            ease,
            transitions,
            when,
            fkgcf,
            related,
            content,
            requirements,
            traits,
        )

    def scores(self, cohort: Cohort) -> Features:
        """Every source's scores, students by items."""
        choices, items = cohort.choices(self.target), len(self.popularity.counts)

        def through(rows: Rows, weights: csr_array) -> np.ndarray:
            out = np.zeros((len(cohort), items), np.float32)
            add_sparse_sparse(rows, rows_of(weights), out)
            return out

        scores = {"popular:group": self.popularity.scores(cohort), "ease:all": self.ease.scores(cohort)}
        if self.transitions:
            last, follows = choices.where(choices.age == 0).rows(), self.transitions.weights
            scores["ease:recent"] = through(choices.recent(DECAY), self.ease.weights)
            scores["ease:last"] = through(last, self.ease.weights)
            scores["transitions:recent"] = self.transitions.scores(cohort)
            scores["transitions:last"] = through(last, follows)
            scores["transitions:previous"] = through(choices.where(choices.age == 1).rows(), follows)
            scores["transitions:before"] = through(last, self._precedes)
            scores["ease:recent"] += scores["popular:group"] * np.float32(FALLBACK)
        scores |= {model.name: model.scores(cohort) for model in (self.when, self.fkgcf) if model}
        for source in self.related.shares:
            name = "popular:declared" if source == "declared" else f"related_{source}"
            scores[name] = self.related.scores(cohort, source, items)
        if self.requirements is not None and self.target == "course":
            scores["requirement"] = through(cohort.declared, self.requirements)
            scores["preferred_requirement"] = through(cohort.choices("major").rows(), self.requirements)
        elif self.requirements is not None:
            scores["courses_required"] = through(cohort.choices("course").rows(), self._counts_toward)
        return scores

    def candidates(self, scores: Features, standing: np.ndarray, count: int) -> np.ndarray:
        """The best of each source in turn, with no item twice. Fewer than `count` only when no more are eligible."""
        shares = SHARES if self.transitions else SHARES | {"ease:all": 0.6}
        quotas = [(scores[name], int(share * count)) for name, share in shares.items() if name in scores]
        alike = sum(part for name, part in scores.items() if name.startswith(("popular", "related")))
        standing, picks = standing.copy(), []
        for source, quota in [*quotas, (alike, count - sum(quota for _, quota in quotas))]:
            picks.append(top_k(source, max(quota, 1), standing)[0])
            students, places = np.nonzero(picks[-1] >= 0)
            standing[students, picks[-1][students, places]] = Standing.IN_RECORD
        return np.hstack(picks)

    def promise(self, cohort: Cohort) -> np.ndarray:
        """A first guess from content alone, students by items, which picks the new items worth reranking."""
        out = np.tile(self.traits["others"], (len(cohort), 1))
        add_sparse_sparse(_unit(cohort.choices(self.target).recent(0.9)), rows_of(self._resembles), out)
        return out

    def features(self, cohort: Cohort, scores: Features, picks: np.ndarray) -> Features:
        choices, courses, history = (
            cohort.choices(self.target),
            cohort.choices("course"),
            cohort.histories[self.target],
        )
        cells = np.maximum(picks, 0) + np.arange(len(picks))[:, None] * len(self.popularity.counts)
        features = {name: part.take(cells) for name, part in scores.items()}
        for name in SHARES.keys() & features.keys():
            # Raw scores grow with the record. Against the student's best, they compare between students.
            features[f"{name}:relative"] = features[name] / np.maximum(
                scores[name].max(axis=1, keepdims=True), 1e-9
            )
        features |= {name: trait[picks] for name, trait in self.traits.items()}
        nearest, spans = rows_of(self.content.nearest), {"all": choices.rows()}
        if self.transitions:
            spans["recent"] = choices.recent(0.4)
        for span, rows in spans.items():
            similar = self.content.similarity(_unit(rows), picks)
            features |= {f"content:{facet}:{span}": part for facet, part in zip(FACETS, similar, strict=True)}
            features[f"content:nearest:{span}"] = largest_terms(rows, nearest, len(nearest.indptr), picks)[0]
        for name in {"ease:all", "transitions:recent", "popular:group"} & scores.keys():
            features[f"nearest_by_{name}"] = pick_dots(scores[name], self._weighted_nearest, picks)
        unfinished = history.where(np.isin(history.state, (State.FAILED, State.WITHDRAWN)))
        features["retake"] = self._holds(unfinished.recent(0.5), picks)
        features["retake:passed"] = self._holds(choices.where(choices.state != State.FAILED).rows(), picks)
        student = {
            "choices": choices.lengths,
            "courses": courses.lengths,
            "level": cohort.level,
            "mark": courses.mean(courses.mark, -1),
            "gpa": np.nan_to_num(cohort.gpa, nan=-1),
            "taste": choices.mean(self.traits["popular:count"][choices.item], -1),
            "era": choices.mean(
                np.where(choices.age == 0, self.traits["popular:trend"][choices.item], np.nan), -1
            ),
            "stage": choices.mean(self.traits["level"][choices.item], -1),
        }
        features |= {f"student_{name}": values[:, None] for name, values in student.items()}
        features["popular:year_gap"] = features["popular:year"] - features["student_level"]
        features["popular:era_gap"] = features["popular:trend"] - features["student_era"]
        features["level_gap"] = features["level"] - features["student_stage"]
        return features

    def _holds(self, rows: Rows, picks: np.ndarray) -> np.ndarray:
        return largest_terms(rows, self._identity, len(self._identity.indices), picks)[0]

    @cached_property
    def _identity(self) -> Rows:
        places = np.arange(len(self.popularity.counts) + 1, dtype=np.int32)
        return Rows(places, places[:-1], np.ones(len(places) - 1, np.float32))

    @cached_property
    def _precedes(self) -> csr_array:
        assert self.transitions
        return self.transitions.weights.T.tocsr()

    @cached_property
    def _resembles(self) -> csr_array:
        return self.content.nearest.T.tocsr()

    @cached_property
    def _weighted_nearest(self) -> Rows:
        return _unit(rows_of(self.content.nearest.power(2)))

    @cached_property
    def _counts_toward(self) -> csr_array:
        assert self.requirements is not None
        return self.requirements.T.tocsr()


def _unit(rows: Rows) -> Rows:
    """Each row scaled to sum to 1."""
    lengths = np.diff(rows.indptr)
    sums = np.bincount(np.arange(len(lengths)).repeat(lengths), rows.data, len(lengths))
    return rows._replace(data=(rows.data / np.maximum(sums, 1e-30).repeat(lengths)).astype(np.float32))


def _traits(task: Task, content: Content) -> dict[str, np.ndarray]:
    choices, facts, students = task.choices, task.data.catalogue.items[task.target].facts, len(task.cohort)
    fresh, counts = freshness(task), np.log1p(task.popularity.counts)
    latest = fresh >= 1
    years = np.where(
        choices.time == UNDATED, np.nan, (choices.time - task.cohort.first_day[choices.student]) / 365
    )
    if not task.data.catalogue.dated:
        years = 1 - (choices.age + 0.5) / choices.lengths[choices.student]

    def mean(values: np.ndarray) -> np.ndarray:
        known = values[~np.isnan(values)]
        return group_means(
            choices.item, values, task.items, float(known.mean()) if len(known) else 0, weight=3
        )

    def rank(name: str) -> np.ndarray:
        """Where a fact's value stands in the order of its values, from 1; 0 for none."""
        return facts[name] @ np.arange(1, facts[name].shape[1] + 1) if name in facts else np.zeros(task.items)

    others = content.of_others(counts)
    traits = {
        "popular:count": counts,
        "popular:latest": np.bincount(choices.item[latest], minlength=task.items) / students,
        "popular:trend": mean(fresh),
        "popular:latest_share": mean(latest.astype(np.float32)),
        "popular:year": mean(years),
        "popular:mark": mean(choices.mark),
        "popular:breadth": mean(np.log1p(choices.lengths, dtype=np.float32)[choices.student]),
        "level": rank("level"),
        "prerequisites": np.diff(task.data.regulations[task.target].prerequisites.groups),
        "others": 0.02 * np.maximum(others, 0).mean(axis=0),
        **{f"others_by_{facet}": part for facet, part in zip(FACETS, others, strict=True)},
    }
    return {name: trait.astype(np.float32) for name, trait in traits.items()}
