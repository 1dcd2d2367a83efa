"""Small synthetic sources as plain rows, and the short way from them to a training set or to lists."""

import csv
import random
from dataclasses import replace
from datetime import date, datetime, time
from uuid import uuid4

import pyarrow as pa

from pipeline.academics.catalogue import build_catalogue
from pipeline.academics.grades import Grades
from pipeline.academics.record import student_ids
from pipeline.data.schema import LAYOUTS
from pipeline.data.snapshot import Snapshot
from pipeline.datasets.dataset import build_dataset
from pipeline.datasets.eligibility import term_eligibility
from pipeline.models.registry import ModelSettings, Recipe
from pipeline.models.training_set import FitContext, TrainingSet
from pipeline.parallel import limit_blas
from pipeline.serving.model import ServingModel, Stamp
from pipeline.serving.parts import FittedModel, TermRules
from pipeline.store import Store

TODAY = date(2026, 3, 1)
TERMS = {
    "T1": date(2023, 9, 1),
    "T2": date(2024, 1, 15),
    "T3": date(2024, 9, 1),
    "T4": date(2025, 1, 15),
    "T5": date(2025, 9, 1),
    "running": date(2026, 1, 15),
    "coming": date(2026, 9, 1),
    "later": date(2027, 1, 15),
}
TERM_ROWS = [{"term_id": term, "start_date": start} for term, start in TERMS.items()]
QUICK = {"fkgcf": {"transe": {"dimension": 16, "epochs": 20}}, "when": {"factors": 8, "rounds": 3}}
GROUPS = "abcd"

# As in a night's jobs, so that results are the same to the last bit.
limit_blas()


def took(student, course, term=None, status=None, grade=None, **more):
    return {
        "student_id": student,
        "course_id": course,
        "term_id": term,
        "status": status,
        "grade": grade,
    } | more


def table_rows(columns, *rows):
    return [dict(zip(columns.split(), row, strict=False)) for row in rows]


class World:
    """A source as one night sees it, with a store of its own so that nothing is shared by accident.

    It was exported on the as-of date, unless `exported_at` is later, which makes the night look back.
    """

    def __init__(self, rows, as_of=TODAY, term=None, seed=0, grades=None, sort=True, exported_at=None):
        self.rows = rows
        self.as_of = as_of
        exported_at = exported_at or datetime.combine(as_of, time(12))
        tables = {
            name: pa.Table.from_pylist(part, LAYOUTS[name].schema) for name, part in rows.items() if part
        }
        self.tables = Snapshot.of(tables).tables if sort else tables
        catalogue = build_catalogue(self.tables, grades or Grades(), economic_bands=True)
        self.encoded = build_dataset(self.tables, catalogue, as_of, term, exported_at)
        self.data = self.encoded.dataset
        self.students = student_ids(self.tables).to_pylist()
        self.context = FitContext(Store(f"memory://{uuid4().hex}"), seed, "tuning")
        self._training_sets = {}

    def items(self, target="course"):
        return self.data.catalogue.items[target].ids.to_pylist()

    def pairs(self, history, target="course"):
        items = self.items(target)
        return {(self.students[s], items[i]) for s, i in zip(history.student, history.item, strict=True)}

    def training_set(self, target="course"):
        return self._training_sets.setdefault(target, TrainingSet(self.data, target, self.context, {}))

    def fit(self, name, target="course", **settings):
        return recipe(name, **settings).fit(self.training_set(target))

    def serving_model(self, name, target="course", top_n=10, blocked=(), **settings):
        seen = replace(self.data, students=self.training_set(target).students)
        fitted_model = FittedModel.from_fit(self.fit(name, target, **settings), seen)
        rules = term_eligibility(self.tables, self.data, target, self.encoded.term, list(blocked))
        return ServingModel(
            fitted_model, TermRules(rules, self.encoded.point_in_time, self.encoded.term, top_n)
        )

    def published(self, name, target="course", **options):
        ids = pa.array(self.students, pa.string())
        serving_model = self.serving_model(name, target, **options)
        return serving_model.answer(self.tables, ids, ids, Stamp("1", "run", self.as_of)).to_pylist()

    def lists(self, name, target="course", **options):
        lists = {}
        for row in self.published(name, target, **options):
            lists.setdefault(row["student_id"], []).append(row[f"{target}_id"])
        return lists


def recipe(name, **settings):
    """The model with quick settings, under which the given ones are laid."""
    return Recipe.of(name, ModelSettings.model_validate(QUICK | {name: QUICK.get(name, {}) | settings}))


def planted(students=400, programs=False, seed=0):
    """Four groups of students, each keeping mostly to its own 20 courses. IDs begin with the group."""
    dice = random.Random(seed)
    courses = {group: [f"{group}-course{number:02}" for number in range(20)] for group in GROUPS}
    everything = [course for own in courses.values() for course in own]
    people, enrollments = [], []
    for number in range(students):
        group = GROUPS[number % len(GROUPS)]
        student = f"{group}-student{number:04}"
        people.append({"student_id": student, "program": group if programs else None})
        taken = dice.sample(courses[group], 9) + dice.sample(sorted({*everything} - {*courses[group]}), 1)
        dice.shuffle(taken)
        for place, course in enumerate(taken):
            grade, rating = dice.choice("AABBC"), dice.randint(1, 5)
            enrollments.append(took(student, course, f"T{place // 2 + 1}", "completed", grade, rating=rating))
    return {
        "students": people,
        "enrollments": enrollments,
        "terms": TERM_ROWS,
        "courses": [{"course_id": course, "department": dice.choice("xyz")} for course in everything],
    }


def own_share(lists, places=3):
    """How many of the first places hold an item of the student's own group."""
    found = [item[0] == student[0] for student, items in lists.items() for item in items[:places]]
    return sum(found) / len(found)


def write_csv(rows, folder):
    folder.mkdir(parents=True)
    for name, table in rows.items():
        columns = list({column: None for row in table for column, value in row.items() if value is not None})
        with open(folder / f"{name}.csv", "w", encoding="utf-8", newline="") as file:
            writer = csv.DictWriter(file, columns, extrasaction="ignore")
            writer.writeheader()
            writer.writerows(table)
    return folder
