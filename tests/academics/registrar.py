"""A few rows of a source, and what the rules make of them. No model is fitted."""

from datetime import date, datetime, time

import numpy as np
import pyarrow as pa

from pipeline.academics.catalogue import build_catalogue
from pipeline.academics.explanations import why_barred
from pipeline.academics.grades import Grades
from pipeline.academics.history import State
from pipeline.academics.recipients import owed_a_list
from pipeline.data.schema import LAYOUTS
from pipeline.data.snapshot import Snapshot
from pipeline.datasets.dataset import build_dataset
from pipeline.datasets.eligibility import term_eligibility
from tests.worlds import TERM_ROWS, TODAY, took


class Registrar:
    """By default the source was exported on the as-of date, so nothing looks back."""

    def __init__(self, rows, as_of=TODAY, term=None, grades=None, exported_on=None, blocked=()):
        given = {name: pa.Table.from_pylist(part, LAYOUTS[name].schema) for name, part in rows.items()}
        self.tables = Snapshot.of(given).tables
        self.catalogue = build_catalogue(self.tables, grades or Grades(), economic_bands=False)
        exported_at = datetime.combine(exported_on or as_of, time(12))
        self.encoded = build_dataset(self.tables, self.catalogue, as_of, term, exported_at)
        self.data = self.encoded.dataset
        self.blocked = list(blocked)

    def eligibility(self, target="course"):
        return term_eligibility(self.tables, self.data, target, self.encoded.term, self.blocked)

    def student(self, student="s"):
        return self.data.students[np.array([self.data.students.ids.to_pylist().index(student)])]

    def items(self, target="course"):
        return self.catalogue.items[target].ids.to_pylist()

    def offered(self, student="s", target="course"):
        """The items that the student may take, run together, with "?" after each conditional one."""
        codes = self.eligibility(target).codes(self.student(student))[0]
        items = zip(self.items(target), codes, strict=True)
        return "".join(item + "?" * int(code < 0) for item, code in items if code <= 0)

    def why(self, item, target="course"):
        position = self.items(target).index(item)
        return why_barred(self.eligibility(target), self.catalogue, self.student(), position)

    def conditions(self, item):
        """Each of the item's conditions, as course IDs run together."""
        eligibility = self.eligibility()
        items = np.array([[self.items().index(item), -1]])
        found = eligibility.conditions(self.student(), eligibility.codes(self.student()), items)
        return {
            name: "".join(self.items()[course] for course in courses.ravel() if course >= 0)
            for name, courses in vars(found).items()
        }

    def states(self):
        return [State(state).name for state in self.student().histories["course"].state]

    def owed(self):
        ids = self.data.students.ids
        return ids.take(owed_a_list(self.tables, ids, self.encoded.point_in_time)).to_pylist()


def campus(*attempts, student=None, courses="ABC", options=None, **tables):
    """Student s with these attempts, beside a classmate who has passed a course in each past term."""
    classmate = [took("other", courses[-1], f"T{term}", "completed", "B") for term in range(1, 6)]
    classmate.append(took("other", courses[-1], "running", "in_progress"))
    rows = {
        "terms": TERM_ROWS,
        "students": [{"student_id": "s"} | (student or {})],
        "courses": [{"course_id": course, "hours": 3} for course in courses],
        "enrollments": classmate + [row if isinstance(row, dict) else took("s", *row) for row in attempts],
    }
    return Registrar(rows | tables, **options or {})


def passed(course, grade="A", term="T5"):
    return (course, term, "completed", grade)


def needs(course, required=None, **more):
    return {"course_id": course, "required_course_id": required} | more


def override(action, item, **more):
    return {"student_id": "s", "item_id": item, "action": action} | more


def term(name, start, end=None, **more):
    end_date = end and date.fromisoformat(end)
    return {"term_id": name, "start_date": date.fromisoformat(start), "end_date": end_date} | more
