"""The audits and plans of a block of students, computed once and kept in the store."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from pipeline.academics.students import StudentBatch
from pipeline.datasets.dataset import Dataset
from pipeline.planning.degree_plans.advice import DegreeAdvice
from pipeline.planning.degree_plans.advising import advise
from pipeline.planning.degree_plans.needs import course_needs, major_needs, ranked_courses
from pipeline.planning.degree_plans.planner import DegreePlanner
from pipeline.ranking.needs import DegreeNeeds
from pipeline.serving.blocks import Block
from pipeline.serving.model import ServingModel
from pipeline.store import step_name


@dataclass(frozen=True)
class DegreeBlock:
    """Like its block, it holds only names in the store."""

    block: Block
    dataset: str
    """The run's own, in tonight's catalogue. The block's may be in a champion's older one."""

    @property
    def planner(self) -> DegreePlanner:
        planner = self._model.term_rules.degrees
        assert planner is not None
        return planner

    def advice(self) -> DegreeAdvice:
        """Electives follow the block's candidates, if those are courses."""
        ranked = np.empty((len(self.block.students), 0), np.int32)
        if self._model.target == "course":
            ranked = ranked_courses(self.planner, self.block.candidates(), self._model.catalogue)
        name = step_name("degrees", self.planner, self.dataset, self.block.students, ranked)
        return self.block.model.store.keep(
            name, DegreeAdvice, lambda: advise(self.planner, self._batch(), ranked)
        )

    def needs(self) -> DegreeNeeds | None:
        """What the block's lists read. None for activities, and for a source without degree rules."""
        model = self._model
        if model.term_rules.degrees is None:
            return None
        if model.target == "course":
            return course_needs(self.planner, self.advice(), model.catalogue)
        candidates = self.block.candidates()
        inputs = self.planner.rules, self.dataset, self.block.model.fitted_model, self.block.students
        return self.block.model.store.keep(
            step_name("credits-to-go", *inputs, candidates.items),
            DegreeNeeds,
            lambda: major_needs(self.planner, self._batch(), candidates, model.catalogue),
        )

    @property
    def _model(self) -> ServingModel:
        return self.block.model.load()

    def _batch(self) -> StudentBatch:
        return self.block.model.store.shared(self.dataset, Dataset).students[self.block.students]


def advised_blocks(blocks: Mapping[str, list[Block]], dataset: str) -> list[DegreeBlock]:
    """From each target's blocks, those whose `advice` is published. There are none without degree rules."""
    chosen = blocks.get("course") or blocks.get("major") or []
    if not chosen or chosen[0].model.load().term_rules.degrees is None:
        return []
    return [DegreeBlock(block, dataset) for block in chosen]
