"""A fitted model with one night's rules: all that it takes to turn students' records into their lists."""

from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property

import pyarrow as pa

from pipeline.academics.catalogue import Catalogue
from pipeline.academics.recipients import owed_a_list
from pipeline.academics.record import encode
from pipeline.academics.students import StudentBatch
from pipeline.data.schema import Tables
from pipeline.errors import check_format
from pipeline.planning.degree_plans.needs import degree_needs
from pipeline.ranking.candidates import SPARE_CANDIDATES, Candidates
from pipeline.ranking.lists import blocks, student_spans
from pipeline.ranking.needs import DegreeNeeds
from pipeline.serving.columns import item_columns, list_schema
from pipeline.serving.lists import ListMaker, Lists
from pipeline.serving.parts import FORMAT, FittedModel, TermRules
from pipeline.serving.scoring import CandidateFinder
from pipeline.serving.wording import Wording


@dataclass(frozen=True)
class Stamp:
    """The columns that say where a row came from."""

    model_version: str
    run_id: str
    as_of: date


@dataclass(frozen=True)
class ServingModel:
    """A night takes `candidates`, `lists` and `list_table` one at a time. `answer` takes them all."""

    fitted_model: FittedModel
    term_rules: TermRules

    def __post_init__(self) -> None:
        check_format("The model", self.fitted_model.format, FORMAT)

    @property
    def target(self) -> str:
        return self.term_rules.rules.target

    @property
    def catalogue(self) -> Catalogue:
        return self.term_rules.catalogue or self.fitted_model.catalogue

    def candidates(self, batch: StudentBatch, n: int | None = None) -> Candidates:
        """Each student's best n eligible items. By default, enough for lists, plans and schedules."""
        if n is None:
            n = self.term_rules.top_n + (SPARE_CANDIDATES if self.target == "course" else 0)
        finder = CandidateFinder(self.fitted_model, self.term_rules)
        found = [
            finder.find(block, codes, n, asked=n)
            for _, block, codes in blocks(batch, self.catalogue, self.term_rules.rules)
        ]
        return Candidates.join(found) if found else Candidates.blank(batch.ids, n)

    def lists(self, batch: StudentBatch, candidates: Candidates, needs: DegreeNeeds | None = None) -> Lists:
        """The final lists. All the arguments are for the same students, in the same order."""
        candidates.check_students(batch.ids)
        if needs is not None:
            needs.check_students(batch.ids)
        rules = self.term_rules.rules
        made = []
        for span in student_spans(batch, rules) or [slice(0, 0)]:
            block = batch[span]
            block_needs = None if needs is None else needs[span]
            maker = ListMaker(self.term_rules, self.catalogue, block, rules.codes(block), block_needs)
            made.append(maker.lists(candidates[span]))
        return Lists.join(made)

    def list_table(self, lists: Lists, stamp: Stamp) -> pa.Table:
        """A row for each listed item. The model remembers no earlier list, so each is first listed today."""
        columns = item_columns(lists, self.catalogue, self.target) | self.wording.columns(lists)
        columns |= self.provenance(stamp, len(columns["rank"]))
        columns["first_listed"] = columns["as_of"]
        schema = list_schema(self.target)
        return pa.table(columns).select(schema.names).cast(schema)

    def provenance(self, stamp: Stamp, rows: int) -> dict[str, pa.Array]:
        """The columns that are the same in every row."""
        values = {
            "term_id": self.term_rules.term,
            "model": self.fitted_model.name,
            "model_version": stamp.model_version,
            "run_id": stamp.run_id,
            "as_of": stamp.as_of,
        }
        return {name: pa.repeat(value, rows) for name, value in values.items()}

    def recommend(self, batch: StudentBatch, for_planner: StudentBatch | None = None) -> Lists:
        """Candidates, degree plans and lists at once.

        `for_planner` holds the same students in the planner's catalogue, where that is not the model's.
        """
        candidates = self.candidates(batch)
        planner = self.term_rules.degrees
        if planner is None or not len(batch):
            return self.lists(batch, candidates)
        needs = degree_needs(planner, for_planner or batch, candidates, self.catalogue, self.target)
        return self.lists(batch, candidates, needs)

    def encode(self, tables: Tables, ids: pa.Array) -> StudentBatch:
        return encode(tables, ids, self.catalogue, self.term_rules.point_in_time)

    def lists_of(self, tables: Tables, ids: pa.Array) -> Lists:
        """The final lists of some of the students in `tables`, from their rows alone."""
        planner = self.term_rules.degrees
        for_planner = (
            encode(tables, ids, planner.catalogue, self.term_rules.point_in_time) if planner else None
        )
        return self.recommend(self.encode(tables, ids), for_planner)

    def on_day(self, day: int) -> ServingModel:
        """The same model, reading records as they stand on another day."""
        point_in_time = replace(self.term_rules.point_in_time, as_of=day)
        return replace(self, term_rules=replace(self.term_rules, point_in_time=point_in_time))

    def answer(self, tables: Tables, ids: pa.Array, names: pa.Array, stamp: Stamp) -> pa.Table:
        """The lists of the students in `tables`, each under the name that stands where its ID does."""
        owed = owed_a_list(tables, ids, self.term_rules.point_in_time)
        lists = self.lists_of(tables, ids.take(owed))
        return self.list_table(replace(lists, ids=names.take(owed)), stamp)

    @cached_property
    def wording(self) -> Wording:
        return Wording(self.catalogue, self.target)
