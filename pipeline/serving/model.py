"""A fitted model with one night's catalogue and rules: all that it takes to turn records into lists."""

from dataclasses import dataclass, fields, replace
from datetime import date
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from pipeline.academics.catalogue import Catalogue
from pipeline.academics.eligibility import Eligibility
from pipeline.academics.record import PointInTime, encode, owed_a_list
from pipeline.academics.students import StudentBatch
from pipeline.data.schema import TARGETS, Tables
from pipeline.errors import NexttermError, check_format
from pipeline.models.base import Recommender
from pipeline.models.registry import MODELS
from pipeline.packing import pack, unpack
from pipeline.ranking.lists import blocks
from pipeline.ranking.reasons import ReasonLinks, find_reasons
from pipeline.serving.wording import Wording

FORMAT = 2


class BrokenModel(NexttermError):
    """A fit that failed, or whose scores are not numbers."""


@dataclass(frozen=True)
class FittedModel:
    """What a fit leaves behind. It holds no student."""

    format: int
    name: str
    state: np.ndarray
    """The model, packed, since its type is known only once `name` has been read."""
    reason_links: dict[str, ReasonLinks]
    catalogue: Catalogue

    @classmethod
    def of(
        cls, model: Recommender, reason_links: dict[str, ReasonLinks], catalogue: Catalogue
    ) -> "FittedModel":
        return cls(FORMAT, model.name, np.frombuffer(pack(model), np.uint8), reason_links, catalogue)

    @cached_property
    def model(self) -> Recommender:
        return unpack(MODELS[self.name], self.state.tobytes())


@dataclass(frozen=True)
class TermRules:
    """What may change from night to night while the weights stay."""

    rules: Eligibility
    point_in_time: PointInTime
    term: str | None
    top_n: int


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
