"""A fitted model with one night's catalogue and rules: all that it takes to turn records into lists."""

from dataclasses import dataclass, fields, replace
from datetime import date
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from pipeline.academics.record import encode, owed_a_list
from pipeline.academics.students import StudentBatch
from pipeline.data.schema import TARGETS, Tables
from pipeline.errors import check_format
from pipeline.ranking.candidates import SPARE_CANDIDATES, Candidates
from pipeline.ranking.lists import blocks
from pipeline.ranking.needs import DegreeNeeds
from pipeline.ranking.reasons import find_reasons
from pipeline.serving.columns import list_schema
from pipeline.serving.lists import Lists, final_lists
from pipeline.serving.parts import FORMAT, FittedModel, TermRules
from pipeline.serving.scoring import BrokenModel, best_items
from pipeline.serving.wording import Wording

__all__ = ["FORMAT", "BrokenModel", "FittedModel", "Lists", "ServingModel", "Stamp", "TermRules"]


@dataclass(frozen=True)
class Recommendations:
    """Arrays of students by places; an item of -1 ends a short list."""

    items: np.ndarray
    scores: np.ndarray
    conditional: np.ndarray
    codes: np.ndarray
    because: np.ndarray

    @classmethod
    def join(cls, parts: list["Recommendations"]) -> "Recommendations":
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))


@dataclass(frozen=True)
class Stamp:
    """The columns that say where a row came from."""

    model_version: str
    run_id: str
    as_of: date


@dataclass(frozen=True)
class ServingModel:
    fitted_model: FittedModel
    term_rules: TermRules

    def __post_init__(self) -> None:
        check_format("The model", self.fitted_model.format, FORMAT)

    @property
    def target(self) -> str:
        return self.term_rules.rules.target

    def candidates(self, batch: StudentBatch, n: int | None = None) -> Candidates:
        """Each student's best n eligible items. By default, enough for lists, plans and schedules."""
        n = n or self.term_rules.top_n + SPARE_CANDIDATES * (self.target == "course")
        rules = self.term_rules.rules
        found = [
            best_items(self.fitted_model, block, codes, n)
            for _, block, codes in blocks(batch, self.fitted_model.catalogue, rules)
        ]
        return Candidates.join(found or [Candidates.blank(batch.ids, n)])

    def lists(self, batch: StudentBatch, candidates: Candidates, needs: DegreeNeeds | None = None) -> Lists:
        """The final lists. All the arguments are for the same students, in the same order."""
        candidates.check_students(batch.ids)
        return final_lists(candidates, self.term_rules.top_n)

    def list_table(self, lists: Lists, stamp: Stamp) -> pa.Table:
        """A row for each listed item, in the columns of `list_schema`."""
        listed = lists.items >= 0
        ranked = Recommendations(
            lists.items, lists.scores, lists.conditional, lists.reason_codes, lists.because
        )
        table = self.table(lists.ids, ranked, stamp)
        schema = list_schema(self.target)
        columns = {name: table[name] for name in table.column_names} | {
            "title": self.fitted_model.catalogue.items[self.target].titles.take(lists.items[listed]),
            "chance": pa.array(lists.chances[listed], from_pandas=True),
            "first_listed": table["as_of"],
            "crowded": np.zeros(len(table), bool),
        }
        return pa.table(
            [columns.get(name, pa.nulls(len(table))) for name in schema.names], schema.names
        ).cast(schema)

    def recommend(self, batch: StudentBatch) -> Recommendations:
        fitted_model, model, n = self.fitted_model, self.fitted_model.model, self.term_rules.top_n
        parts = [
            Recommendations(
                *(np.empty((0, n), kind) for kind in (np.int32, np.float32, bool, np.int8, np.int32))
            )
        ]
        for _, block, standing in blocks(batch, fitted_model.catalogue, self.term_rules.rules):
            items, scores, drivers = model.top_with_drivers(
                block, standing, n, list(fitted_model.reason_links)
            )
            short = np.flatnonzero(items[:, -1] < 0)
            if not np.isfinite(scores).all() or ((standing[short] <= 0).sum() != (items[short] >= 0).sum()):
                raise BrokenModel(
                    f"The {model.name} model for {self.target} gives scores that are not numbers."
                )
            reasons = find_reasons(
                fitted_model.reason_links, drivers, model.popularity, fitted_model.catalogue, block, items
            )
            parts.append(
                Recommendations(items, scores, np.take_along_axis(standing, items, axis=1) < 0, *reasons)
            )
        return Recommendations.join(parts)

    def encode(self, tables: Tables, ids: pa.Array, as_of: int | None = None) -> StudentBatch:
        point_in_time = self.term_rules.point_in_time
        return encode(
            tables,
            ids,
            self.fitted_model.catalogue,
            replace(point_in_time, as_of=as_of or point_in_time.as_of),
        )

    def answer(
        self, tables: Tables, ids: pa.Array, names: pa.Array, stamp: Stamp, as_of: int | None = None
    ) -> pa.Table:
        """The lists of the students in `tables`, each under the name that stands where its ID does."""
        owed = owed_a_list(tables, ids)
        return self.table(names.take(owed), self.recommend(self.encode(tables, ids, as_of)[owed]), stamp)

    def table(self, students: pa.Array, recommendations: Recommendations, stamp: Stamp) -> pa.Table:
        listed = recommendations.items >= 0
        student, place = np.nonzero(listed)

        def every_row(value: Any, kind: pa.DataType) -> pa.Array:
            return pa.repeat(pa.scalar(value, kind), len(student))

        texts = {"term_id": self.term_rules.term, "model": self.fitted_model.name}
        texts |= {"model_version": stamp.model_version, "run_id": stamp.run_id}
        return pa.table(
            {
                "student_id": students.take(student),
                TARGETS[self.target].column: self.fitted_model.catalogue.items[self.target].ids.take(
                    recommendations.items[listed]
                ),
                "rank": (place + 1).astype(np.int32),
                "score": recommendations.scores[listed].astype(np.float64),
                **self._wording.columns(recommendations.codes[listed], recommendations.because[listed]),
                "conditional": recommendations.conditional[listed],
                **{name: every_row(text, pa.string()) for name, text in texts.items()},
                "as_of": every_row(stamp.as_of, pa.date32()),
            }
        )

    @cached_property
    def _wording(self) -> Wording:
        return Wording(self.fitted_model.catalogue)
