"""A registered model's files: the adviser, and where it came from."""

import json
import shutil
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import pyarrow as pa

import pipeline
from pipeline.academics.calendar import day_number
from pipeline.errors import check_format
from pipeline.migrations.serving import unpack_format_1
from pipeline.packing import pack, unpack
from pipeline.serving.model import FORMAT, ServingModel, Stamp
from pipeline.serving.records import tables_of

ABOUT, WEIGHTS = "about.json", "adviser.safetensors"


@dataclass(frozen=True)
class Bundle:
    serving_model: ServingModel
    stamp: Stamp
    live: bool
    """Whether the night was for its own day, so that rows entered since count. A backfill ignores them."""

    @classmethod
    def read(cls, folder: Path) -> "Bundle":
        about = json.loads((folder / ABOUT).read_text("utf-8"))
        check_format("The model", about["format"], FORMAT)
        stamp = Stamp(about["model_version"], about["run_id"], date.fromisoformat(about["as_of"]))
        read = unpack_format_1 if about["format"] == 1 else unpack
        return cls(read(ServingModel, (folder / WEIGHTS).read_bytes()), stamp, about["live"])

    def write(self, folder: Path) -> None:
        shutil.copytree(
            Path(pipeline.__file__).parent,
            folder / "code" / "pipeline",
            ignore=shutil.ignore_patterns("__pycache__", "demo", "sources", "stages", "publish"),
        )
        (folder / WEIGHTS).write_bytes(pack(self.serving_model))
        self.write_about(folder)

    def write_about(self, folder: Path) -> None:
        about = {"format": FORMAT, "live": self.live, **vars(self.stamp)}
        (folder / ABOUT).write_text(json.dumps(about, default=str), "utf-8")

    def answer(self, students: list[str], records: list[str]) -> pa.Table:
        tables, ids = tables_of(records)
        as_of = day_number(max(self.stamp.as_of, date.today())) if self.live else None
        return self.serving_model.answer(tables, ids, pa.array(students, pa.string()), self.stamp, as_of)
