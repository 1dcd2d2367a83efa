"""A registered model's files: the serving model, where it came from, and the code that runs it."""

import json
from dataclasses import asdict, dataclass
from datetime import date
from pathlib import Path

import pyarrow as pa

from pipeline.academics.calendar import day_number
from pipeline.errors import check_format
from pipeline.packing import pack, unpack
from pipeline.serving.model import ServingModel, Stamp
from pipeline.serving.parts import FORMAT
from pipeline.serving.records import refuse_unknown_ids, tables_of

ABOUT = "about.json"
WEIGHTS = "adviser.safetensors"


@dataclass(frozen=True)
class Bundle:
    """Registered models import this class by name, and call `read` and `answer`. None of that may change."""

    serving_model: ServingModel
    stamp: Stamp
    live: bool
    """Whether the night was for its own day, so that rows entered since count. A backfill ignores them."""

    @classmethod
    def read(cls, folder: Path) -> Bundle:
        about = json.loads((folder / ABOUT).read_text("utf-8"))
        check_format("The model", about["format"], FORMAT)
        weights = (folder / WEIGHTS).read_bytes()
        if about["format"] == FORMAT:
            serving_model = unpack(ServingModel, weights)
        else:
            # Imported here, like `write_code`, since a model's own copy of the code does without it.
            from pipeline.migrations.serving import unpack_earlier_model

            serving_model = unpack_earlier_model(weights)
        stamp = Stamp(about["model_version"], about["run_id"], date.fromisoformat(about["as_of"]))
        return cls(serving_model, stamp, about["live"])

    def write(self, folder: Path) -> None:
        from pipeline.tracking.model_code import write_code

        write_code(folder / "code")
        (folder / WEIGHTS).write_bytes(pack(self.serving_model))
        self.write_about(folder)

    def write_about(self, folder: Path) -> None:
        about = {"format": FORMAT, "live": self.live, **asdict(self.stamp)}
        (folder / ABOUT).write_text(json.dumps(about, default=str), "utf-8")

    def answer(self, students: list[str], records: list[str]) -> pa.Table:
        """The list for each record, under the student ID that stands in the same place."""
        model = self.serving_model
        tables, ids = tables_of(records)
        calendar = model.term_rules.point_in_time.calendar
        refuse_unknown_ids(tables, model.catalogue, calendar, model.term_rules.newer_ids)
        if self.live:
            model = model.on_day(day_number(max(self.stamp.as_of, date.today())))
        return model.answer(tables, ids, pa.array(students, pa.string()), self.stamp)
