"""The input tables, each declared once: its columns, key, references and checks.

In a snapshot, a table that is present has every column listed here, null where the source gave nothing. The
order of tables and columns goes into a snapshot's digest, so add new ones at the end.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import pyarrow as pa
from pyarrow.compute import field

from pipeline.data.layout import DATE, FLAG, NUMBER, TEXT, WHOLE, Column, Layout, RowCheck

Tables = Mapping[str, pa.Table]

STATUSES = ("completed", "in_progress", "registered", "transferred", "withdrawn", "dropped", "waitlisted")
ATTRIBUTES = ("major", "program", "level", "career", "campus", "min_credits", "consent")
ACTIONS = ("allow", "deny", "pin")
OVERRIDE_TARGETS = {"course": "courses", "activity": "activities", "major": "majors", "rule": "degree_rules"}
"""What an override may be about, and the table that its item_id then points to."""
UNITS = ("courses", "rules", "credits", "manual")

_REQUIRED = Column(TEXT, required=True)
_STUDENT = Column(required=True, refers_to="students")
_COURSE = Column(required=True, refers_to="courses")
_MAJOR = Column(required=True, refers_to="majors")
# A rule that was set aside for a mistyped course would silently not apply.
_RULED_COURSE = Column(required=True, refers_to="courses", if_unknown="stop")

LAYOUTS = {
    # One row an attempt. An unfinished one has a row for each of its sections, alike in all else.
    "enrollments": Layout(
        {
            "student_id": _STUDENT,
            "course_id": _COURSE,
            "term_id": Column(refers_to="terms"),
            "enrolled_at": Column(DATE),
            "sequence": Column(WHOLE),
            "status": Column(choices=STATUSES),
            "grade": Column(form="grade"),
            "rating": Column(NUMBER),
            "section_id": Column(tentative=True),
            "credits": Column(NUMBER, form="credits", tentative=True),
        },
        key=("student_id", "course_id", "term_id"),
    ),
    "participations": Layout(
        {
            "student_id": _STUDENT,
            "activity_id": Column(required=True, refers_to="activities"),
            "term_id": Column(refers_to="terms"),
            "joined_at": Column(DATE),
        }
    ),
    "major_preferences": Layout(
        {"student_id": _STUDENT, "major_id": _MAJOR, "rank": Column(WHOLE, required=True, form="rank")},
        key=("student_id", "major_id"),
    ),
    "students": Layout(
        {
            "student_id": _REQUIRED,
            "active": Column(FLAG),
            "opt_out": Column(FLAG),
            "program": Column(),
            # A student is worth a list even when their major is no longer in the catalogue.
            "major_id": Column(refers_to="majors", if_unknown="empty"),
            "level": Column(),
            "gpa": Column(NUMBER),
            "monthly_spend": Column(NUMBER, form="amount"),
            "career": Column(tentative=True),
            "campus": Column(tentative=True),
            "graduates_on": Column(DATE, tentative=True),
            "load": Column(NUMBER, form="credits", tentative=True),
            "catalog_year": Column(WHOLE, form="year", tentative=True),
        },
        key=("student_id",),
    ),
    "courses": Layout(
        {
            "course_id": _REQUIRED,
            "title": Column(),
            "description": Column(),
            "subject": Column(),
            "department": Column(),
            "hours": Column(NUMBER, form="credits"),
            "level": Column(),
            "active": Column(FLAG),
            "repeatable": Column(FLAG),
            "number": Column(tentative=True),
        },
        key=("course_id",),
    ),
    "course_instructors": Layout(
        {"course_id": _COURSE, "instructor_id": Column(required=True, may_be_pending=True)}
    ),
    "course_tags": Layout(
        {"course_id": _COURSE, "relation": _REQUIRED, "value": Column(required=True, may_be_pending=True)}
    ),
    "activities": Layout(
        {"activity_id": _REQUIRED, "title": Column(), "category": Column(), "active": Column(FLAG)},
        key=("activity_id",),
    ),
    "majors": Layout({"major_id": _REQUIRED, "title": Column(), "active": Column(FLAG)}, key=("major_id",)),
    "terms": Layout(
        {
            "term_id": _REQUIRED,
            "start_date": Column(DATE, required=True),
            "end_date": Column(DATE, tentative=True),
            "registration_ends": Column(DATE, tentative=True),
            "minor": Column(FLAG, tentative=True),
        },
        key=("term_id",),
        checks=(
            RowCheck(
                "end_date",
                "an end_date before its start_date",
                field("end_date") < field("start_date"),
                "Correct the dates.",
            ),
        ),
    ),
    # A row is one meeting pattern of a section. The rows of one section all carry its seats.
    "offerings": Layout(
        {
            "course_id": _COURSE,
            "term_id": Column(required=True, refers_to="terms"),
            "seats_left": Column(WHOLE),
            "section_id": Column(tentative=True),
            "component": Column(form="label", tentative=True),
            "days": Column(form="days", tentative=True),
            "start_time": Column(form="time", tentative=True),
            "end_time": Column(form="time", tentative=True),
        },
        key=("course_id", "term_id", "section_id", "component"),
        checks=(
            RowCheck(
                "end_time",
                "an end_time before its start_time",
                field("end_time") < field("start_time"),
                "Write afternoon times as 13:30 or 1:30 PM.",
            ),
        ),
    ),
    "prerequisites": Layout(
        {
            "course_id": _COURSE,
            # Dropping a prerequisite that the catalogue lacks would open its course to everyone.
            "required_course_id": Column(refers_to="courses", if_unknown="keep"),
            "group": Column(),
            "min_grade": Column(form="grade"),
            "concurrent": Column(FLAG),
            "test_id": Column(tentative=True),
            "min_score": Column(NUMBER, form="amount", tentative=True),
        },
        one_of=("required_course_id", "test_id"),
        checks=(
            RowCheck(
                "test_id",
                "both a required_course_id and a test_id",
                field("required_course_id").is_valid() & field("test_id").is_valid(),
                "Give each a row of its own, in one group if either will do.",
            ),
        ),
    ),
    "equivalences": Layout(
        {"course_id": _COURSE, "same_as_course_id": _COURSE, "one_way": Column(FLAG, tentative=True)}
    ),
    "requirements": Layout({"major_id": _MAJOR, "course_id": _COURSE}),
    # Columns that the operator names for the group audit. No model and no record reads this table.
    "audit": Layout({"student_id": _STUDENT, "attribute": _REQUIRED, "value": _REQUIRED}, derived=True),
    "declarations": Layout(
        {
            "student_id": _STUDENT,
            "major_id": Column(required=True, refers_to="majors", may_be_pending=True),
            "catalog_year": Column(WHOLE, form="year"),
        },
        key=("student_id", "major_id"),
    ),
    "restrictions": Layout(
        {
            "course_id": _RULED_COURSE,
            "attribute": Column(required=True, choices=ATTRIBUTES),
            "value": Column(),
            "exclude": Column(FLAG),
        },
        checks=(
            RowCheck(
                "value",
                "no value",
                (field("attribute") != "consent") & field("value").is_null(),
                "Only consent needs none.",
            ),
            RowCheck(
                "exclude",
                "both consent and exclude",
                (field("attribute") == "consent") & field("exclude"),
                "To bar one student, use an override that denies.",
            ),
        ),
        if_incomplete="stop",
    ),
    "antirequisites": Layout(
        {"course_id": _RULED_COURSE, "barred_by_course_id": _RULED_COURSE}, if_incomplete="stop"
    ),
    "test_scores": Layout(
        {
            "student_id": _STUDENT,
            "test_id": _REQUIRED,
            "score": Column(NUMBER, required=True, form="amount", may_be_pending=True),
        }
    ),
    "overrides": Layout(
        {
            "student_id": _STUDENT,
            "item_id": _REQUIRED,
            "action": Column(required=True, choices=ACTIONS),
            "target": Column(choices=tuple(OVERRIDE_TARGETS)),
            "until": Column(DATE),
        },
        checks=(
            RowCheck(
                "action",
                "the target rule and an action other than allow",
                (field("target") == "rule") & (field("action") != "allow"),
                "A degree rule can only be waived.",
            ),
        ),
        if_incomplete="stop",
    ),
    "degree_rules": Layout(
        {
            "major_id": Column(required=True, refers_to="majors", if_unknown="stop"),
            "rule_id": _REQUIRED,
            "parent_rule_id": Column(),
            "title": Column(),
            "unit": Column(choices=UNITS),
            "need": Column(NUMBER),
            "at_most": Column(NUMBER),
            "min_grade": Column(form="grade"),
            "shares": Column(FLAG),
            "catalog_year": Column(WHOLE, form="year"),
        },
        key=("rule_id",),
        if_incomplete="stop",
    ),
    "rule_courses": Layout(
        {
            "rule_id": Column(required=True, refers_to="degree_rules", if_unknown="stop"),
            # An unknown course is reported with the other faults that concern one major alone.
            "course_id": Column(),
            "subject": Column(),
            "number_from": Column(WHOLE),
            "number_to": Column(WHOLE),
            "tag": Column(),
            "exclude": Column(FLAG),
        },
        one_of=("course_id", "subject", "tag"),
        if_incomplete="stop",
    ),
}
INPUTS = tuple(name for name, layout in LAYOUTS.items() if not layout.derived)
"""The tables that a source may give."""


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


def conform(name: str, table: pa.Table, encoded: Collection[str] = ()) -> pa.Table:
    """A well-typed table in its layout: columns in order, and absent ones null. Those that are named are
    dictionary-encoded."""
    columns = {}
    for column in LAYOUTS[name].schema:
        kind = pa.dictionary(pa.int32(), column.type) if column.name in encoded else column.type
        is_given = column.name in table.column_names
        columns[column.name] = table[column.name].cast(kind) if is_given else pa.nulls(len(table), kind)
    return pa.table(columns)


def table_of(tables: Tables, name: str) -> pa.Table:
    """The named table, or an empty one where the source has none."""
    return tables[name] if name in tables else LAYOUTS[name].schema.empty_table()
