"""What the blend learns about items beside its members' weights."""

import numpy as np
from scipy.sparse import csr_array, diags_array
from scipy.sparse.linalg import cg

from pipeline.academics.students import UNDATED, group_means
from pipeline.kernels.neighbours import keep_top, product
from pipeline.kernels.products import unit
from pipeline.models.blend.content import FACETS, Content
from pipeline.models.training_set import TrainingSet
from pipeline.models.transitions import follow_rates, freshness

KEEP = 100


def two_steps(training_set: TrainingSet) -> csr_array:
    """The chance that a walk from an item, through one of its students, ends at another item.

    A student who chose few items weighs more here than in a cosine.
    """
    chances = product(
        training_set.takers,
        unit(training_set.choices.rows()).matrix(training_set.items),
        1 / (training_set.popularity.counts + 3),
    )
    return keep_top(chances, (training_set.items, training_set.items), KEEP)


def usual_order(training_set: TrainingSet) -> np.ndarray:
    """A place for each item on one line, such that what follows an item tends to lie one further on
    (SpringRank: De Bacco, Larremore and Moore, 2018)."""
    follows = training_set.once(lambda: follow_rates(training_set), "follows").astype(np.float64)
    follows = diags_array(np.sqrt(training_set.popularity.counts)) @ follows
    out, into = follows.sum(axis=1), follows.sum(axis=0)
    springs = diags_array(out + into + 0.01) - follows - follows.T
    return cg(springs, into - out, maxiter=100, M=diags_array(1 / springs.diagonal()))[0].astype(np.float32)


def item_traits(training_set: TrainingSet, content: Content) -> dict[str, np.ndarray]:
    """Features of the item alone."""
    choices, facts, students = (
        training_set.choices,
        training_set.data.catalogue.items[training_set.target].facts,
        len(training_set.students),
    )
    fresh, counts = freshness(training_set), np.log1p(training_set.popularity.counts)
    latest = fresh >= 1
    years = np.where(
        choices.time == UNDATED,
        np.nan,
        (choices.time - training_set.students.first_day[choices.student]) / 365,
    )
    if not training_set.data.catalogue.dated:
        years = 1 - (choices.age + 0.5) / choices.lengths[choices.student]

    def mean(values: np.ndarray) -> np.ndarray:
        known = values[~np.isnan(values)]
        return group_means(
            choices.item, values, training_set.items, float(known.mean()) if len(known) else 0, weight=3
        )

    def rank(name: str) -> np.ndarray:
        """Where a fact's value stands in the order of its values, from 1; 0 for none."""
        return (
            facts[name] @ np.arange(1, facts[name].shape[1] + 1)
            if name in facts
            else np.zeros(training_set.items)
        )

    others = content.of_others(counts)
    traits = {
        "popular:count": counts,
        "popular:latest": np.bincount(choices.item[latest], minlength=training_set.items) / students,
        "popular:trend": mean(fresh),
        "popular:latest_share": mean(latest.astype(np.float32)),
        "popular:year": mean(years),
        "popular:mark": mean(choices.mark),
        "popular:breadth": mean(np.log1p(choices.lengths, dtype=np.float32)[choices.student]),
        "level": rank("level"),
        "prerequisites": np.diff(training_set.data.course_rules[training_set.target].prerequisites.groups),
        "others": 0.02 * np.maximum(others, 0).mean(axis=0),
        **{f"others_by_{facet}": part for facet, part in zip(FACETS, others, strict=True)},
    }
    return {name: trait.astype(np.float32) for name, trait in traits.items()}
