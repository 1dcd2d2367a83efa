"""What `schedules`, `course_demand` and the lists' crowding are built from. Each costly step is cached."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from pipeline.academics.catalogue import build_catalogue, pairs
from pipeline.academics.students import StudentBatch
from pipeline.data.schema import Tables
from pipeline.datasets.dataset import Dataset
from pipeline.ids import positions
from pipeline.kernels.eligibility import EligibilityCode
from pipeline.outputs.results import Results
from pipeline.parallel import Pool
from pipeline.planning.degree_plans.needs import CRITICAL, seat_needs
from pipeline.planning.demand.courses import Demand, estimate_demand
from pipeline.planning.enrolments import Enrolments
from pipeline.planning.schedules.proposal import propose, with_room
from pipeline.planning.schedules.registration import Registration
from pipeline.planning.schedules.wish_lists import WishLists, plan_bonuses, requirement_bonuses, wish_lists
from pipeline.serving.blocks import Block
from pipeline.serving.degree_blocks import DegreeBlock, advised_blocks
from pipeline.serving.model import ServingModel
from pipeline.store import step_name

FURTHER_STUDENTS = 2000
"""In one job that looks for further candidates."""


@dataclass(frozen=True)
class Seats:
    snapshot: Tables
    snapshot_name: str
    dataset_name: str
    blocks: list[Block]
    """The students who are owed a list, with the champion for courses."""
    pool: Pool

    @classmethod
    def of(cls, results: Results) -> Seats | None:
        if "course" not in results.blocks:
            return None
        return cls(
            results.snapshot,
            results.manifest.snapshot,
            results.dataset.dataset,
            results.blocks["course"],
            results.pool,
        )

    def demand(self) -> Demand | None:
        rules = self._model.term_rules
        grades = self._model.catalogue.grades
        name = step_name("demand", self.snapshot_name, grades, rules.point_in_time, rules.term)
        kind: type[Demand | None] = Demand | None  # type: ignore[assignment]
        return self.blocks[0].model.store.keep(name, kind, lambda: estimate_demand(self._enrolments))

    def needed_by(self, ids: pa.Array) -> np.ndarray:
        """For each of these courses, the students for whom it is critical in the target term."""
        counts = np.zeros(len(ids), np.int64)
        for block in advised_blocks({"course": self.blocks}, self.dataset_name):
            critical = seat_needs(block.planner, block.advice()) == CRITICAL
            position = positions(ids, block.planner.catalogue.items["course"].ids)
            counts += np.append(critical.sum(axis=0), 0)[position]
        return counts

    def schedules(self, load: float, seed: int, shown: Callable[[pa.Array], np.ndarray]) -> pa.Table | None:
        """For the students that `shown` marks. None where the source has no offerings."""
        if not len(self.snapshot.get("offerings", ())):
            return None
        block = self.blocks[0]
        everyone = block.model.store.shared(block.dataset, Dataset).students
        owed = everyone.ids.take(np.concatenate([each.students for each in self.blocks]))
        listed_courses = self._model.catalogue.items["course"].ids
        registration = Registration.of(self._enrolments, owed.filter(shown(owed)), listed_courses, load, seed)
        if not len(with_room(registration)):
            return registration.rows(np.empty((0, 0), np.int32))
        jobs = [partial(_wish_lists, DegreeBlock(each, self.dataset_name)) for each in self.blocks]
        lists = WishLists.join(self.pool.map("wish lists", jobs))

        def compute() -> np.ndarray:
            return propose(registration, lists, self._look_further)

        # The day is left out, so that a quiet night shares out nothing afresh.
        scoring = (block.model.fitted_model, block.dataset, self._model.term_rules.rules)
        name = step_name("schedules", registration, lists, *scoring, self._model.term_rules.top_n)
        return registration.rows(block.model.store.keep(name, np.ndarray, compute))

    def _look_further(self, students: pa.Array, filled: np.ndarray, bonuses: csr_array) -> WishLists:
        block = self.blocks[0]
        everyone = block.model.store.shared(block.dataset, Dataset).students
        wanting = positions(students, everyone.ids)
        jobs = []
        for start in range(0, len(wanting), FURTHER_STUDENTS):
            span = slice(start, start + FURTHER_STUDENTS)
            jobs.append(
                partial(_further_lists, replace(block, students=wanting[span]), filled, bonuses[span])
            )
        return WishLists.join(self.pool.map("further wishes", jobs))

    @cached_property
    def _model(self) -> ServingModel:
        return self.blocks[0].model.load()

    @cached_property
    def _enrolments(self) -> Enrolments:
        """In tonight's catalogue, since the champion's lacks the courses that were added after its fit."""
        grades = self._model.catalogue.grades
        catalogue = build_catalogue(self.snapshot, grades, economic_bands=False)
        rules = self._model.term_rules
        return Enrolments.read(self.snapshot, catalogue, rules.point_in_time, rules.term)


def _further_lists(block: Block, filled: np.ndarray, bonuses: csr_array) -> WishLists:
    return look_further(block.model.load(), block.batch(), filled, bonuses)


def look_further(
    model: ServingModel, batch: StudentBatch, filled: np.ndarray, bonuses: csr_array
) -> WishLists:
    """Wish lists for some students, from the model's candidates among the courses that have not filled."""
    rules = model.term_rules.rules
    closed = np.where(filled & (rules.closed <= 0), np.int8(EligibilityCode.FULL), rules.closed)
    term_rules = replace(model.term_rules, rules=replace(rules, closed=closed))
    candidates = ServingModel(model.fitted_model, term_rules).candidates(batch)
    return wish_lists(batch, candidates, rules, bonuses)


def _wish_lists(degree_block: DegreeBlock) -> WishLists:
    block = degree_block.block

    def compute() -> WishLists:
        eligibility = block.model.load().term_rules.rules
        return wish_lists(block.batch(), block.candidates(), eligibility, _bonuses(degree_block))

    return block.model.store.keep(block.step_name("wish-lists"), WishLists, compute)


def _bonuses(degree_block: DegreeBlock) -> csr_array:
    """Students by the champion's courses: what each is worth for the student's degree."""
    block = degree_block.block
    model = block.model.load()
    if model.term_rules.degrees is None:
        declared = block.batch().declared.matrix(len(model.catalogue.items["major"]))
        return requirement_bonuses(declared @ model.catalogue.requirements, block.candidates())
    needs = seat_needs(degree_block.planner, degree_block.advice())
    ids = degree_block.planner.catalogue.items["course"].ids
    same_course = pairs(ids, ids, ids, model.catalogue.items["course"].ids)
    return plan_bonuses(needs) @ same_course
