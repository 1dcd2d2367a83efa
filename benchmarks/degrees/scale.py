"""The CPU time of audits and plans on the synthetic university, and how it grows with the students."""

import time

import numpy as np

from benchmarks import rows
from benchmarks.bench import DEFAULTS, SEED, SYNTHETIC, TODAY, Bench
from pipeline.academics.catalogue import build_catalogue
from pipeline.academics.degrees.audit import Auditor
from pipeline.academics.recipients import owed_a_list
from pipeline.academics.students import StudentBatch
from pipeline.data.snapshot import Snapshot
from pipeline.datasets.dataset import build_dataset
from pipeline.datasets.eligibility import term_eligibility
from pipeline.demo import generate
from pipeline.planning.degree_plans.advising import advise
from pipeline.planning.degree_plans.planner import DegreePlanner, build_planner

SIZE, QUICK_SIZE = (60_000, 5000), (600, 80)
"""Students and courses."""
CANDIDATES = 30


def degree_scale(bench: Bench) -> list[rows.Row]:
    planner, students = university(*(QUICK_SIZE if bench.quick else SIZE))
    tenth = students[np.arange(0, len(students), 10)]
    # The first pass compiles.
    cpu_seconds(planner, tenth[:100])
    few = cpu_seconds(planner, tenth)
    everyone = cpu_seconds(planner, students)
    peer = "twelve times a tenth of the students"
    notes = {"data": SYNTHETIC, "target": 1, "students": len(students)}
    return [rows.lower("degree_scale", everyone, 12 * few, peer, "CPU s", **notes)]


def university(students: int, courses: int) -> tuple[DegreePlanner, StudentBatch]:
    """The planner, and the students who are owed a list."""
    tables = Snapshot.of(generate(students, courses, SEED, TODAY)).tables
    catalogue = build_catalogue(tables, DEFAULTS.grades, economic_bands=False)
    encoded = build_dataset(tables, catalogue, TODAY)
    data = encoded.dataset
    eligibility = term_eligibility(tables, data, "course", encoded.term, [])
    planner = build_planner(data, eligibility, encoded.term, DEFAULTS.planning.load)
    assert planner is not None
    return planner, data.students[owed_a_list(tables, data.students.ids, encoded.point_in_time)]


def cpu_seconds(planner: DegreePlanner, students: StudentBatch) -> float:
    """Of all that the stage does. Random courses and majors stand in for a model's."""
    chance = np.random.default_rng(SEED)
    courses = len(planner.runs)
    ranked = (chance.integers(courses, size=(len(students), 1)) + np.arange(CANDIDATES)) % courses
    student = np.repeat(np.arange(len(students)), DEFAULTS.top_n)
    suggested = chance.choice(planner.rules.majors, len(student))
    started = time.process_time()
    advise(planner, students, ranked)
    curricula = planner.rules.curricula_of(suggested, students.catalog_year[student])
    Auditor(planner.rules, students).credits_to_go(student, curricula)
    return time.process_time() - started
