"""Degree rules as arrays. They hold no student, so a served model may carry them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from pipeline.kernels.degrees.formulation import RuleTree
from pipeline.kernels.degrees.lots import Choices

NO_RULES, TOO_EARLY = -1, -2
"""In place of a curriculum: the major has no rules, or has them only for later catalogue years."""


@dataclass(frozen=True)
class DegreeRules:
    """A curriculum is the rules of one major in one catalogue year."""

    # For each rule.
    ids: pa.Array
    titles: pa.Array

    # For each curriculum, in order of major and year.
    majors: np.ndarray
    """Positions in the catalogue."""
    years: np.ndarray
    problems: pa.Array
    """Null, or why its rules have no clear meaning."""

    # For each course of the catalogue.
    family: np.ndarray
    """The first of its two-way equivalents, which stands for them all in the rules."""
    credits: np.ndarray
    repeatable: np.ndarray

    # The fields of `tree` and `choices`, which packing cannot store as named tuples.
    tree_arrays: dict[str, np.ndarray]
    choice_arrays: dict[str, np.ndarray]

    @cached_property
    def tree(self) -> RuleTree:
        return RuleTree(**self.tree_arrays)

    @cached_property
    def choices(self) -> Choices:
        return Choices(**self.choice_arrays)

    @cached_property
    def rule_majors(self) -> np.ndarray:
        """Each rule's major."""
        return np.repeat(self.majors, np.diff(self.tree.first_rule))

    @cached_property
    def auditable(self) -> np.ndarray:
        """For each curriculum. It can be indexed with NO_RULES and TOO_EARLY too."""
        return np.append(np.asarray(self.problems.is_null()), [False, False])

    def curricula_of(self, majors: np.ndarray, years: np.ndarray) -> np.ndarray:
        """For each major, the latest curriculum that is not after the year; the latest of all for a NaN."""
        span = 2**32
        own_years = np.where(np.isnan(years), span // 2, years).astype(np.int64)
        keys = self.majors.astype(np.int64) * span + self.years
        latest = np.searchsorted(keys, majors.astype(np.int64) * span + own_years, side="right") - 1
        found = np.append(self.majors, -1)[latest] == majors
        return np.where(np.isin(majors, self.majors), np.where(found, latest, TOO_EARLY), NO_RULES)

    def name(self, rule: int) -> str:
        """The rule as a message quotes it: its ID, and its title if it has one."""
        title = self.titles[rule].as_py()
        return f'"{self.ids[rule].as_py()}"' + (f" ({title})" if title else "")
