"""The product's audits and plans for tables that are given as rows."""

from datetime import UTC, date, datetime

import pyarrow as pa

from benchmarks.degrees.plain import Row
from pipeline.academics.catalogue import build_catalogue
from pipeline.academics.grades import Grades
from pipeline.academics.students import StudentBatch
from pipeline.data.schema import LAYOUTS
from pipeline.datasets.dataset import build_dataset
from pipeline.datasets.eligibility import term_eligibility
from pipeline.planning.config import Planning
from pipeline.planning.degree_plans.planner import DegreePlanner, build_planner


def planner_and_students(rows: dict[str, list[Row]], as_of: date) -> tuple[DegreePlanner, StudentBatch]:
    tables = {name: pa.Table.from_pylist(own, LAYOUTS[name].schema) for name, own in rows.items()}
    catalogue = build_catalogue(tables, Grades(), economic_bands=False)
    exported_at = datetime(as_of.year, as_of.month, as_of.day, 12, tzinfo=UTC)
    encoded = build_dataset(tables, catalogue, as_of, exported_at=exported_at)
    eligibility = term_eligibility(tables, encoded.dataset, "course", encoded.term, [])
    planner = build_planner(encoded.dataset, eligibility, encoded.term, Planning().load)
    assert planner is not None
    return planner, encoded.dataset.students
