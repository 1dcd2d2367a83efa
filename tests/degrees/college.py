"""A college that a test describes in a few lines, with one student, who majors in M."""

from dataclasses import dataclass
from datetime import date

import numpy as np

from benchmarks.degrees.product import planner_and_students
from pipeline.planning.degree_plans.advising import advise
from pipeline.planning.degree_plans.tables import degree_tables

AS_OF = date(2025, 10, 1)
"""F25 is running, and S26 is the target term."""
TERMS = [
    {"term_id": "F24", "start_date": date(2024, 8, 25), "end_date": date(2024, 12, 15), "minor": False},
    {"term_id": "S25", "start_date": date(2025, 1, 15), "end_date": date(2025, 5, 10), "minor": False},
    {"term_id": "F25", "start_date": date(2025, 8, 25), "end_date": date(2025, 12, 15), "minor": False},
    {"term_id": "S26", "start_date": date(2026, 1, 15), "end_date": date(2026, 5, 10), "minor": False},
    {"term_id": "U26", "start_date": date(2026, 6, 1), "end_date": date(2026, 8, 1), "minor": True},
    {"term_id": "F26", "start_date": date(2026, 8, 25), "end_date": date(2026, 12, 15), "minor": False},
]
COURSES = "ABCDEFGH"


def rule(rule_id, courses="", **cells):
    """`courses` are one letter each, or whole rows of rule_courses."""
    listings = [{"course_id": course} if isinstance(course, str) else course for course in courses]
    return {"major_id": "M", "rule_id": rule_id} | cells, [{"rule_id": rule_id} | row for row in listings]


def took(course, grade="A", term="S25", **cells):
    return {"course_id": course, "grade": grade, "term_id": term} | cells


def taking(course, term="F25", **cells):
    return {"course_id": course, "term_id": term, "status": "registered"} | cells


def needs(course, required, **cells):
    return {"course_id": course, "required_course_id": required} | cells


def college_rows(rules, record=(), student=None, about=None, **tables):
    """Courses A to H have 3 credits and the numbers 100, 200…, unless `about` says otherwise."""
    personal = {"students": [{"major_id": "M"} | (student or {})], "enrollments": record}
    personal |= {
        name: tables.pop(name) for name in ("overrides", "declarations", "test_scores") if name in tables
    }
    courses = [
        {"course_id": course, "subject": "X", "number": f"{place}00", "hours": 3}
        | (about or {}).get(course, {})
        for place, course in enumerate(COURSES, 1)
    ]
    return {
        "courses": courses,
        "terms": TERMS,
        "degree_rules": [row for row, _ in rules],
        "rule_courses": [row for _, listings in rules for row in listings],
        **{name: [{"student_id": "S"} | row for row in rows] for name, rows in personal.items()},
        **tables,
    }


@dataclass
class Advised:
    statuses: dict
    progress: dict
    plan_rows: list
    counts_toward: dict

    @property
    def status(self):
        return self.statuses["M"]

    @property
    def to_go(self):
        return self.status["status"], self.status["credits_to_go"]

    @property
    def plan(self):
        """The courses of each step, as in "AB C" for A and B, and then C. A dash is a step with none."""
        steps = range(1, max((row["step"] for row in self.plan_rows), default=0) + 1)
        courses = [
            "".join(row["course_id"] for row in self.plan_rows if row["step"] == step) for step in steps
        ]
        return " ".join(own or "-" for own in courses)

    @property
    def critical(self):
        return "".join(row["course_id"] for row in self.plan_rows if row["critical"])


def advised(rules, record=(), ranked="", **more):
    planner, batch = planner_and_students(college_rows(rules, record, **more), AS_OF)
    advice = advise(planner, batch, np.array([[COURSES.index(course) for course in ranked]], int))
    tables = {name: table.to_pylist() for name, table in degree_tables(planner, advice).items()}
    served = advice.counts_toward.tocoo()
    return Advised(
        statuses={row["major_id"]: row for row in tables["degree_status"]},
        progress={row["rule_id"]: row for row in tables["degree_progress"]},
        plan_rows=tables["degree_plans"],
        counts_toward={
            COURSES[course]: planner.rules.ids[cell - 1].as_py()
            for course, cell in zip(served.col, served.data, strict=True)
        },
    )
