"""A fitted model with one night's catalogue and rules: all that it takes to turn records into lists."""

from dataclasses import dataclass, fields, replace
from datetime import date
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from pipeline.errors import NexttermError, check_format
from pipeline.models.base import Recommender
from pipeline.models.registry import MODELS
from pipeline.packing import pack, unpack
from pipeline.ranking.lists import blocks
from pipeline.ranking.reasons import Ground, find_reasons
from pipeline.ranking.rules import Rules
from pipeline.ranking.wording import Wording
from pipeline.snapshot.catalogue import Catalogue
from pipeline.snapshot.cohort import Cohort
from pipeline.snapshot.encoding import Moment, encode, owed_a_list
from pipeline.snapshot.schema import TARGETS, Tables

FORMAT = 1


class BrokenModel(NexttermError):
    """A fit that failed, or whose scores are not numbers."""


@dataclass(frozen=True)
class Trained:
    """What a fit leaves behind. It holds no student."""

    format: int
    name: str
    state: np.ndarray
    """The model, packed, since its type is known only once `name` has been read."""
    grounds: dict[str, Ground]
    catalogue: Catalogue

    @classmethod
    def of(cls, model: Recommender, grounds: dict[str, Ground], catalogue: Catalogue) -> "Trained":
        return cls(FORMAT, model.name, np.frombuffer(pack(model), np.uint8), grounds, catalogue)

    @cached_property
    def model(self) -> Recommender:
        return unpack(MODELS[self.name], self.state.tobytes())


@dataclass(frozen=True)
class Edition:
    """What may change from night to night while the weights stay."""

    rules: Rules
    moment: Moment
    term: str | None
    top_n: int


@dataclass(frozen=True)
class Advice:
    """Arrays of students by places; an item of -1 ends a short list."""

    items: np.ndarray
    scores: np.ndarray
    conditional: np.ndarray
    codes: np.ndarray
    because: np.ndarray

    @classmethod
    def join(cls, parts: list["Advice"]) -> "Advice":
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))


@dataclass(frozen=True)
class Stamp:
    """The columns that say where a row came from."""

    model_version: str
    run_id: str
    as_of: date


@dataclass(frozen=True)
class Adviser:
    trained: Trained
    edition: Edition

    def __post_init__(self) -> None:
        check_format("The model", self.trained.format, FORMAT)

    @property
    def target(self) -> str:
        return self.edition.rules.target

    def advise(self, cohort: Cohort) -> Advice:
        trained, model, n = self.trained, self.trained.model, self.edition.top_n
        parts = [
            Advice(*(np.empty((0, n), kind) for kind in (np.int32, np.float32, bool, np.int8, np.int32)))
        ]
        for _, block, standing in blocks(cohort, trained.catalogue, self.edition.rules):
            items, scores, drivers = model.top_with_drivers(block, standing, n, list(trained.grounds))
            short = np.flatnonzero(items[:, -1] < 0)
            if not np.isfinite(scores).all() or ((standing[short] <= 0).sum() != (items[short] >= 0).sum()):
                raise BrokenModel(
                    f"The {model.name} model for {self.target} gives scores that are not numbers."
                )
            reasons = find_reasons(
                trained.grounds, drivers, model.popularity, trained.catalogue, block, items
            )
            parts.append(Advice(items, scores, np.take_along_axis(standing, items, axis=1) < 0, *reasons))
        return Advice.join(parts)

    def encode(self, tables: Tables, ids: pa.Array, as_of: int | None = None) -> Cohort:
        moment = self.edition.moment
        return encode(tables, ids, self.trained.catalogue, replace(moment, as_of=as_of or moment.as_of))

    def answer(
        self, tables: Tables, ids: pa.Array, names: pa.Array, stamp: Stamp, as_of: int | None = None
    ) -> pa.Table:
        """The lists of the students in `tables`, each under the name that stands where its ID does."""
        owed = owed_a_list(tables, ids)
        return self.table(names.take(owed), self.advise(self.encode(tables, ids, as_of)[owed]), stamp)

    def table(self, students: pa.Array, advice: Advice, stamp: Stamp) -> pa.Table:
        listed = advice.items >= 0
        student, place = np.nonzero(listed)

        def every_row(value: Any, kind: pa.DataType) -> pa.Array:
            return pa.repeat(pa.scalar(value, kind), len(student))

        texts = {"term_id": self.edition.term, "model": self.trained.name}
        texts |= {"model_version": stamp.model_version, "run_id": stamp.run_id}
        return pa.table(
            {
                "student_id": students.take(student),
                TARGETS[self.target].column: self.trained.catalogue.items[self.target].ids.take(
                    advice.items[listed]
                ),
                "rank": (place + 1).astype(np.int32),
                "score": advice.scores[listed].astype(np.float64),
                **self._wording.columns(advice.codes[listed], advice.because[listed]),
                "conditional": advice.conditional[listed],
                **{name: every_row(text, pa.string()) for name, text in texts.items()},
                "as_of": every_row(stamp.as_of, pa.date32()),
            }
        )

    @cached_property
    def _wording(self) -> Wording:
        return Wording(self.trained.catalogue)
