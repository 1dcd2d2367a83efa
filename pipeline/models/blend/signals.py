"""The members together: their candidates, and the features that describe each to a reranker."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pipeline.academics.students import StudentBatch
from pipeline.errors import NexttermError
from pipeline.kernels.eligibility import EligibilityCode
from pipeline.kernels.picks import at_picks
from pipeline.kernels.topk import top_k
from pipeline.memory import return_freed_memory
from pipeline.models.blend.config import BlendConfig
from pipeline.models.blend.member import Feature, Guess, Member, Nomination, Shortlist
from pipeline.models.blend.members.registry import MEMBERS, FittedMembers
from pipeline.models.training_set import TrainingSet

MOST_NOMINATED = 0.88
"""Shares that add up to more are scaled down, so that what is popular keeps some places."""
Features = dict[str, Feature]


class MissingFeature(NexttermError):
    """A reranker was trained on a feature that no member gives."""


@dataclass(frozen=True)
class Signals:
    target: str
    fitted: FittedMembers

    @classmethod
    def fit(cls, training_set: TrainingSet, config: BlendConfig) -> Signals:
        fitted = {}
        for member in usable(training_set, config):
            fitted[member.name] = member.fit(training_set, config)
            return_freed_memory()
        return cls(training_set.target, FittedMembers(**fitted))

    @cached_property
    def members(self) -> list[Member]:
        fitted = [getattr(self.fitted, member.name) for member in MEMBERS]
        return [member for member in fitted if member is not None]

    def nominations(self, batch: StudentBatch) -> list[Nomination]:
        return [nomination for member in self.members for nomination in member.nominations(batch)]

    def shortlist(
        self, batch: StudentBatch, nominations: list[Nomination], barred: np.ndarray, count: int
    ) -> Shortlist:
        """The best of each nomination in turn, none twice. Under `count` only when no more are eligible."""
        barred = barred.copy()
        parts = []
        for nomination, quota in _quotas(nominations, count):
            picks, _ = top_k(nomination.scores, quota, barred)
            students, places = np.nonzero(picks >= 0)
            barred[students, picks[students, places]] = EligibilityCode.IN_RECORD
            parts.append(picks)
        # A small catalogue cannot fill every place.
        items = barred.shape[1]
        return Shortlist(batch, self.target, np.ascontiguousarray(np.hstack(parts)[:, :items]), nominations)

    def guesses(self, items: np.ndarray) -> list[Guess]:
        """Those of the members that have one."""
        return [guess for member in self.members if (guess := member.guess(items))]

    def cold_features(self, shortlist: Shortlist) -> Features:
        """The features that hold for an item that nobody has chosen."""
        return _by_name([feature for member in self.members for feature in member.cold_features(shortlist)])

    def features(self, shortlist: Shortlist, cold: Features | None = None) -> Features:
        """`cold` gives the cold features, where they are known already."""
        features = list((cold or self.cold_features(shortlist)).values())
        for member in self.members:
            features += member.features(shortlist)
        for nomination in shortlist.nominations:
            features += _features_of(nomination, shortlist.picks)
        features.append(Feature("place", np.arange(shortlist.picks.shape[1])))
        return _by_name(features)

    def feature_names(self, training_set: TrainingSet) -> list[str]:
        nobody = training_set.records[0:0]
        barred = np.zeros((0, training_set.items), np.int8)
        return sorted(self.features(self.shortlist(nobody, self.nominations(nobody), barred, 1)))


def usable(training_set: TrainingSet, config: BlendConfig) -> list[type[Member]]:
    """The members that the settings keep, less those whose model cannot run on this data."""
    return [
        member
        for member in MEMBERS
        if member.name not in config.without
        and not (member.built_on and member.built_on.lacks(training_set.data, training_set.target))
    ]


def summed_guess(guesses: list[Guess], batch: StudentBatch) -> np.ndarray:
    scores = guesses[0].scores(batch)
    for guess in guesses[1:]:
        scores += guess.scores(batch)
    return scores


def at_places(features: Features, shape: tuple[int, ...], places: slice) -> Features:
    """The features of some of each student's candidates. `shape` is that of them all."""
    return {
        name: replace(feature, values=np.broadcast_to(feature.values, shape)[:, places])
        for name, feature in features.items()
    }


def standardised(features: Features, picks: np.ndarray, wanted: Collection[str] | None = None) -> Features:
    """The features that a weighted sum reads, each in standard deviations of the student's own candidates.
    With `wanted`, only those of these names."""
    present = (picks >= 0).astype(np.float32)
    count = np.maximum(present.sum(axis=1, keepdims=True), 1)
    found = {}
    for feature in features.values():
        name = standard_name(feature.name)
        if (feature.monotone or feature.summed) and (wanted is None or name in wanted):
            values = np.asarray(feature.values, np.float32) * present
            centred = (values - values.sum(axis=1, keepdims=True) / count) * present
            spread = np.sqrt(np.square(centred).sum(axis=1, keepdims=True) / count)
            # Where all candidates are alike, what is left after centring is rounding error.
            least_spread = np.abs(values).max(axis=1, keepdims=True) * np.float32(1e-3) + np.float32(1e-20)
            found[name] = Feature(name, centred / np.maximum(spread, least_spread), feature.reason)
    return found


def standard_name(name: str) -> str:
    return f"{name} (standardised)"


def inputs_of(features: Features, names: list[str], shape: tuple[int, ...]) -> np.ndarray:
    """The named features as one array of features by students by candidates."""
    inputs = np.empty((len(names), *shape), np.float32)
    for place, name in enumerate(names):
        if name not in features:
            raise MissingFeature(
                f'The blend needs the feature "{name}", which no member gives. Use --retune.'
            )
        inputs[place] = features[name].values
    return inputs


def barring(barred: np.ndarray, items: np.ndarray) -> np.ndarray:
    """Eligibility codes under which the marked items are barred too."""
    return np.maximum(barred, items * np.int8(EligibilityCode.BLOCKED))


def _quotas(nominations: list[Nomination], count: int) -> list[tuple[Nomination, int]]:
    """How many candidates each nomination picks, the largest share first."""
    total = sum(nomination.share or 0 for nomination in nominations)
    scale = min(1, MOST_NOMINATED / total) if total else 1
    quotas = []
    left = count
    for nomination in sorted(nominations, key=lambda nomination: -(nomination.share or 0)):
        quota = left if nomination.share is None else int(nomination.share * scale * count)
        left -= quota
        if quota:
            quotas.append((nomination, quota))
    return quotas


def _features_of(nomination: Nomination, picks: np.ndarray) -> Iterator[Feature]:
    scores = at_picks(nomination.scores, picks)
    yield Feature(nomination.name, scores, nomination.reason, summed=True)
    # Raw scores grow with the record. As shares of the student's own, they compare between students.
    total = np.maximum(scores, 0).sum(axis=1, keepdims=True)
    yield Feature(f"{nomination.name}:share", scores / np.maximum(total, 1e-9), nomination.reason)
    yield Feature(f"best_by_{nomination.name}", scores.max(axis=1, keepdims=True))


def _by_name(features: list[Feature]) -> Features:
    named: Features = {}
    for feature in features:
        if feature.name in named:
            raise ValueError(f'Two members of the blend give a feature named "{feature.name}".')
        named[feature.name] = feature
    return named
