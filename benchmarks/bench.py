"""What the rows of one run share: data sets, scratch space, and figures that several rows need."""

import logging
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import Any

import pyarrow.compute as pc

from benchmarks.rows import Row, Unmeasurable, worst
from pipeline import sources
from pipeline.academics.catalogue import build_catalogue
from pipeline.data.snapshot import Snapshot
from pipeline.datasets.dataset import Dataset, build_dataset
from pipeline.datasets.splits import FOLDS
from pipeline.demo import generate
from pipeline.evaluation.measuring import STEPS
from pipeline.ids import distinct, draw, keys
from pipeline.models.training_set import FitContext, Holdout, TrainingSet
from pipeline.settings import Settings
from pipeline.store import Store

log = logging.getLogger("benchmarks")

SYNTHETIC = "synthetic"
SEED, TODAY = 90_417, date(2026, 10, 15)
"""The synthetic university's. No default was chosen on this seed."""
STUDENTS, COURSES = 20_000, 2_000
QUICK_STUDENTS, QUICK_COURSES = 600, 80
DEFAULTS = Settings()
CONFIGS: dict[str, Any] = dict(DEFAULTS.models)


@dataclass(frozen=True)
class Bench:
    data: Path
    scratch: Path
    quick: bool = False
    """Tiny inputs and single repeats, which show that a row runs and measure nothing."""
    _memory: dict[tuple, Any] = field(default_factory=dict, repr=False)

    def once[T](self, compute: Callable[[], T], *key: Any) -> T:
        if key not in self._memory:
            self._memory[key] = compute()
        return self._memory[key]

    def known(self, *key: Any) -> Any:
        """What `once` has computed under this key, or None."""
        return self._memory.get(key)

    def repeats(self, wanted: int) -> int:
        return 1 if self.quick else wanted

    def folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.scratch))

    def source(self, name: str) -> Path:
        if not (self.data / name).is_dir():
            raise Unmeasurable(f"{self.data} has no folder {name}. Give --data the folder of the data sets.")
        return self.data / name

    def dataset(self, name: str, students: int | None = None) -> Dataset:
        """A set as a night reads it; with `students`, a hashed sample of that many."""
        return self.once(lambda: self._read(name, QUICK_STUDENTS if self.quick else students), name, students)

    def _read(self, name: str, students: int | None) -> Dataset:
        if name == SYNTHETIC:
            size = (QUICK_STUDENTS, QUICK_COURSES) if self.quick else (students or STUDENTS, COURSES)
            snapshot = Snapshot.of(generate(*size, SEED, TODAY))
        else:
            snapshot = sources.extract(Settings(source=str(self.source(name)))).snapshot
            if self.quick and "enrollments" in snapshot.tables:
                snapshot = _most_taken(snapshot, 2 * QUICK_COURSES)
            if students:
                snapshot = _sampled(snapshot, students)
        catalogue = build_catalogue(snapshot.tables, DEFAULTS.grades, economic_bands=name == SYNTHETIC)
        return build_dataset(snapshot.tables, catalogue, TODAY).dataset

    def context(self) -> FitContext:
        """With an empty store, so that no step is cached."""
        return FitContext(Store(str(self.folder())), DEFAULTS.seed, "benchmark")

    def training_set(self, data: Dataset, target: str = "course") -> TrainingSet:
        return TrainingSet(data, target, self.context(), CONFIGS)

    def on_both(self, measure: Callable[[Bench, TrainingSet], Row]) -> list[Row]:
        """A speed row: the lower ratio of a real set and the synthetic university."""
        names = [SYNTHETIC] if self.quick else ["xuetangx", SYNTHETIC]
        return [worst({name: measure(self, self.training_set(self.dataset(name))) for name in names})]

    def trials(self, name: str, protocol: str, target: str = "course") -> list[Holdout]:
        """A protocol's splits. Rows that judge quality share them, and so share the fits."""

        def split() -> list[Holdout]:
            training_set = self.training_set(self.dataset(name), target)
            return [held_out(training_set, step) for step in STEPS[protocol][: self.repeats(FOLDS)]]

        return self.once(split, name, protocol, target)


def held_out(training_set: TrainingSet, step: str) -> Holdout:
    """A split with the sample of students that a night measures it on."""
    holdout = training_set.hide(step)
    if holdout is None:
        raise Unmeasurable(f"The data has no {step} split.")
    return holdout.among(DEFAULTS.evaluation.students)


def _sampled(snapshot: Snapshot, students: int) -> Snapshot:
    personal = {name: table for name, table in snapshot.tables.items() if "student_id" in table.column_names}
    ids = distinct(table["student_id"] for table in personal.values())
    kept = pc.field("student_id").isin(ids.take(draw(keys(ids), "benchmark").argsort()[:students]))
    return Snapshot.of(snapshot.tables | {name: table.filter(kept) for name, table in personal.items()})


def _most_taken(snapshot: Snapshot, courses: int) -> Snapshot:
    taken = snapshot.tables["enrollments"]["course_id"].value_counts().sort("descending", by="counts")
    kept = pc.field("course_id").isin(taken.field("values")[:courses])
    about = {name: table for name, table in snapshot.tables.items() if "course_id" in table.column_names}
    return Snapshot.of(snapshot.tables | {name: table.filter(kept) for name, table in about.items()})
