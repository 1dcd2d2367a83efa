"""The input tables, as a snapshot holds them.

A table that is present has every column listed here, null where the source gave nothing.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import pyarrow as pa

Tables = Mapping[str, pa.Table]

TEXT, NUMBER, WHOLE, FLAG, DATE = pa.string(), pa.float64(), pa.int64(), pa.bool_(), pa.date32()
STATUSES = ("completed", "in_progress", "registered", "transferred", "withdrawn", "dropped", "waitlisted")


@dataclass(frozen=True)
class Layout:
    required: dict[str, pa.DataType]
    optional: dict[str, pa.DataType]

    @property
    def schema(self) -> pa.Schema:
        return pa.schema(self.required | self.optional)


LAYOUTS = {
    "enrollments": Layout(
        {"student_id": TEXT, "course_id": TEXT},
        {
            "term_id": TEXT,
            "enrolled_at": DATE,
            "sequence": WHOLE,
            "status": TEXT,
            "grade": TEXT,
            "rating": NUMBER,
            "section_id": TEXT,
            "credits": NUMBER,
        },
    ),
    "participations": Layout({"student_id": TEXT, "activity_id": TEXT}, {"term_id": TEXT, "joined_at": DATE}),
    "major_preferences": Layout({"student_id": TEXT, "major_id": TEXT, "rank": WHOLE}, {}),
    "students": Layout(
        {"student_id": TEXT},
        {
            "active": FLAG,
            "opt_out": FLAG,
            "program": TEXT,
            "major_id": TEXT,
            "level": TEXT,
            "gpa": NUMBER,
            "monthly_spend": NUMBER,
            "career": TEXT,
            "campus": TEXT,
            "graduates_on": DATE,
            "load": NUMBER,
            "catalog_year": WHOLE,
        },
    ),
    "courses": Layout(
        {"course_id": TEXT},
        {
            "title": TEXT,
            "description": TEXT,
            "subject": TEXT,
            "department": TEXT,
            "hours": NUMBER,
            "level": TEXT,
            "active": FLAG,
            "repeatable": FLAG,
            "number": TEXT,
        },
    ),
    "course_instructors": Layout({"course_id": TEXT, "instructor_id": TEXT}, {}),
    "course_tags": Layout({"course_id": TEXT, "relation": TEXT, "value": TEXT}, {}),
    "activities": Layout({"activity_id": TEXT}, {"title": TEXT, "category": TEXT, "active": FLAG}),
    "majors": Layout({"major_id": TEXT}, {"title": TEXT, "active": FLAG}),
    "terms": Layout(
        {"term_id": TEXT, "start_date": DATE}, {"end_date": DATE, "registration_ends": DATE, "minor": FLAG}
    ),
    "offerings": Layout(
        {"course_id": TEXT, "term_id": TEXT},
        {
            "seats_left": WHOLE,
            "section_id": TEXT,
            "component": TEXT,
            "days": TEXT,
            "start_time": TEXT,
            "end_time": TEXT,
        },
    ),
    "prerequisites": Layout(
        {"course_id": TEXT},
        {
            "required_course_id": TEXT,
            "group": TEXT,
            "min_grade": TEXT,
            "concurrent": FLAG,
            "test_id": TEXT,
            "min_score": NUMBER,
        },
    ),
    "equivalences": Layout({"course_id": TEXT, "same_as_course_id": TEXT}, {"one_way": FLAG}),
    "requirements": Layout({"major_id": TEXT, "course_id": TEXT}, {}),
    # Columns that the operator names for the group audit. No model and no record reads this table.
    "audit": Layout({"student_id": TEXT, "attribute": TEXT, "value": TEXT}, {}),
    "declarations": Layout({"student_id": TEXT, "major_id": TEXT}, {"catalog_year": WHOLE}),
    "restrictions": Layout({"course_id": TEXT, "attribute": TEXT}, {"value": TEXT, "exclude": FLAG}),
    "antirequisites": Layout({"course_id": TEXT, "barred_by_course_id": TEXT}, {}),
    "test_scores": Layout({"student_id": TEXT, "test_id": TEXT, "score": NUMBER}, {}),
    "overrides": Layout(
        {"student_id": TEXT, "item_id": TEXT, "action": TEXT}, {"target": TEXT, "until": DATE}
    ),
    "degree_rules": Layout(
        {"major_id": TEXT, "rule_id": TEXT},
        {
            "parent_rule_id": TEXT,
            "title": TEXT,
            "unit": TEXT,
            "need": NUMBER,
            "at_most": NUMBER,
            "min_grade": TEXT,
            "shares": FLAG,
            "catalog_year": WHOLE,
        },
    ),
    "rule_courses": Layout(
        {"rule_id": TEXT},
        {
            "course_id": TEXT,
            "subject": TEXT,
            "number_from": WHOLE,
            "number_to": WHOLE,
            "tag": TEXT,
            "exclude": FLAG,
        },
    ),
}


@dataclass(frozen=True)
class Target:
    """What is recommended: the tables and columns that hold it."""

    column: str
    catalogue: str
    interactions: str
    date_column: str | None


TARGETS = {
    "course": Target("course_id", "courses", "enrollments", "enrolled_at"),
    "activity": Target("activity_id", "activities", "participations", "joined_at"),
    "major": Target("major_id", "majors", "major_preferences", None),
}
INTERACTIONS = tuple(target.interactions for target in TARGETS.values())
RECORD_TABLES = ("students", *INTERACTIONS, "declarations", "test_scores", "overrides")
"""The tables that make up a student's record."""


def conform(name: str, table: pa.Table) -> pa.Table:
    """A well-typed table in its layout: columns in order, and absent ones null."""
    schema = LAYOUTS[name].schema
    columns = [
        table[field.name].cast(field.type)
        if field.name in table.column_names
        else pa.nulls(len(table), field.type)
        for field in schema
    ]
    return pa.table(columns, schema=schema)


def table_of(tables: Tables, name: str) -> pa.Table:
    """The named table, or an empty one where the source has none."""
    return tables[name] if name in tables else LAYOUTS[name].schema.empty_table()
