"""The student's own record beside the item's level: how far along they are, and what they could retake."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array, eye_array

from pipeline.academics.history import State
from pipeline.models.blend.member import Feature, Member, Shortlist
from pipeline.models.training_set import TrainingSet


@dataclass(frozen=True)
class RecordMember(Member):
    name = "record"

    level: np.ndarray
    """Where each item's level stands in the order of levels, from 1; 0 for none."""
    prerequisites: np.ndarray
    """How many groups of prerequisites each item has."""

    @classmethod
    def fit(cls, training_set: TrainingSet, config: Any) -> Self:
        facts = training_set.catalogue_items.facts
        level = np.zeros(training_set.items)
        if "level" in facts:
            level = facts["level"] @ np.arange(1, facts["level"].shape[1] + 1)
        groups = training_set.data.course_rules[training_set.target].prerequisites.groups
        return cls(level.astype(np.float32), np.diff(groups).astype(np.float32))

    def features(self, shortlist: Shortlist) -> Iterator[Feature]:
        history = shortlist.batch.histories[shortlist.target]
        unfinished = history.where(history.unsuccessful)
        yield Feature("retake", shortlist.product(unfinished.recent(0.5), self._itself), summed=True)
        passed = shortlist.choices.rows(shortlist.choices.state != State.FAILED)
        yield Feature("retake:passed", shortlist.product(passed, self._itself))

    def cold_features(self, shortlist: Shortlist) -> Iterator[Feature]:
        batch = shortlist.batch
        choices = shortlist.choices
        courses = batch.choices("course")
        yield Feature("student_choices", choices.lengths[:, None])
        yield Feature("student_courses", courses.lengths[:, None])
        yield Feature("student_level", batch.level[:, None])
        yield Feature("student_mark", courses.mean(courses.mark, prior=-1)[:, None])
        yield Feature("student_gpa", np.nan_to_num(batch.gpa, nan=-1)[:, None])

        level = self.level[shortlist.picks]
        level_so_far = choices.mean(self.level[choices.item], prior=-1)[:, None]
        yield Feature("level", level, of_item_alone=True)
        yield Feature("student_stage", level_so_far)
        yield Feature("level_gap", level - level_so_far)
        yield Feature("prerequisites", self.prerequisites[shortlist.picks], of_item_alone=True)

    @cached_property
    def _itself(self) -> csr_array:
        return eye_array(len(self.level), dtype=np.float32, format="csr")
