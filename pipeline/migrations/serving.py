"""Format 1 of a serving model and of its two parts."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from pipeline.academics.recipients import owed_a_list
from pipeline.academics.students import StudentBatch
from pipeline.data.schema import Tables
from pipeline.kernels.eligibility import EligibilityCode
from pipeline.kernels.products import Rows
from pipeline.migrations import academics, recommenders
from pipeline.migrations.fields import renaming
from pipeline.models.registry import MODELS
from pipeline.packing import Read, Upgrade, pack, unpack
from pipeline.ranking.codes import REASONS
from pipeline.ranking.lists import blocks
from pipeline.ranking.reasons import ReasonLinks
from pipeline.serving.citations import ReasonFinder
from pipeline.serving.columns import list_schema
from pipeline.serving.lists import unsuccessful_courses
from pipeline.serving.model import ServingModel, Stamp
from pipeline.serving.parts import FORMAT, FittedModel, TermRules
from pipeline.serving.wording import MODEL_PHRASES, named_by

LINKS_TO_THE_RECORD = ("retake", "requirement")
"""The blend's links to something other than a student's choices. Lists now say these for every model."""
PHRASES = MODEL_PHRASES | {
    "counts_toward_major": "Counts toward your major, {name}",
    "retake": "You can take {name} again",
    "popular_in_program": "Popular in your programme",
    "popular": "Popular with other students",
    "available": "Open to you",
}


def unpack_format_1[T](kind: type[T], data: bytes) -> T:
    return unpack(kind, data, UPGRADES)


def unpack_earlier_model(data: bytes) -> ServingModel:
    """A registered model of an earlier format."""
    return unpack_format_1(Format1Model, data)


@dataclass(frozen=True)
class Format1Model(ServingModel):
    """It answers with the rows, reasons and columns that it was published with."""

    reason_links: dict[str, ReasonLinks]

    def answer(self, tables: Tables, ids: pa.Array, names: pa.Array, stamp: Stamp) -> pa.Table:
        owed = owed_a_list(tables, ids, self.term_rules.point_in_time)
        batch = self.encode(tables, ids)[owed]
        names = names.take(owed)
        columns = list_schema(self.target)
        schema = pa.schema(list(columns)[: columns.get_field_index("as_of") + 1])
        parts = [schema.empty_table()]
        for span, block, codes in blocks(batch, self.catalogue, self.term_rules.rules):
            rows = self._rows(block, codes, names[span], stamp)
            parts.append(rows.select(schema.names).cast(schema))
        return pa.concat_tables(parts)

    def _rows(self, batch: StudentBatch, codes: np.ndarray, names: pa.Array, stamp: Stamp) -> pa.Table:
        model = self.fitted_model.model
        kinds = list(self.reason_links)
        items, scores, drivers = model.top_with_drivers(batch, codes, self.term_rules.top_n, kinds)
        finder = ReasonFinder(self.reason_links, model.popularity, self.catalogue)
        citable = {kind: self._citable(batch, kind) for kind in kinds}
        reasons = finder.strongest(citable, items, drivers, finder.popular(batch, items))

        listed = items >= 0
        student, place = np.nonzero(listed)
        reason_codes = pa.array(REASONS).take(reasons.codes[listed])
        because = reasons.because[listed]
        item_names = [name for items in self.catalogue.items.values() for name in items.names.to_pylist()]
        sentences = [
            PHRASES[code].format(name=item_names[cited])
            for code, cited in zip(reason_codes.to_pylist(), because, strict=True)
        ]
        columns = {
            "student_id": names.take(student),
            f"{self.target}_id": self.catalogue.items[self.target].ids.take(items[listed]),
            "rank": place + 1,
            "score": scores[listed],
            "reason_code": reason_codes,
            "reason": sentences,
            "because_of": named_by(self.wording.ids, because),
            "conditional": codes[student, items[listed]] == EligibilityCode.CONDITIONAL,
        }
        return pa.table(columns | self.provenance(stamp, len(student)))

    def _citable(self, batch: StudentBatch, kind: str) -> Rows:
        if kind == "requirement":
            return batch.declared
        if kind == "retake":
            return unsuccessful_courses(batch)
        links = self.reason_links[kind]
        return batch.choices(links.source).recent(links.decay)


def _format_1_model(stored: dict[str, Any], read: Read) -> dict[str, Any]:
    return {
        "fitted_model": stored["trained"],
        "term_rules": stored["edition"],
        "reason_links": stored["trained"]["grounds"],
    }


def _fitted_model(stored: dict[str, Any], read: Read) -> dict[str, Any]:
    packed = read(np.ndarray, stored["state"]).tobytes()
    recommender = unpack_format_1(MODELS[stored["name"]], packed)
    reason_links = {
        kind: links for kind, links in stored["grounds"].items() if kind not in LINKS_TO_THE_RECORD
    }
    return {
        "format": FORMAT,
        "name": stored["name"],
        "state": np.frombuffer(pack(recommender), np.uint8),
        "reason_links": reason_links,
        "catalogue": stored["catalogue"],
    }


def _reason_links(stored: dict[str, Any], read: Read) -> dict[str, Any]:
    return {name: part for name, part in stored.items() if name != "through"}


UPGRADES: dict[type, Upgrade] = {
    **academics.UPGRADES,
    **recommenders.UPGRADES,
    Format1Model: _format_1_model,
    FittedModel: _fitted_model,
    ReasonLinks: _reason_links,
    TermRules: renaming(moment="point_in_time"),
}
