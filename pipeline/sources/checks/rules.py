"""Rows and rules that are readable, but cannot be what was meant."""

from datetime import date

import numpy as np
import pyarrow as pa

from pipeline.academics.checks import Prerequisite, impossible_cycles, scale_problem
from pipeline.academics.grades import Grades
from pipeline.data.schema import Tables
from pipeline.sources.mapping.frame import Frame
from pipeline.sources.readers.raw import plain

MOST_STEPS_SHOWN = 8
MOST_DEGREE_FAULTS_SHOWN = 100
_STUDENT_COLUMNS = {
    "major": "major_id",
    "program": "program",
    "level": "level",
    "career": "career",
    "campus": "campus",
}


def check_rows(typed: Frame) -> None:
    """Apply the checks that the table declares. A tentative column loses its faulty cells."""
    checks = typed.layout.checks
    if not checks or not len(typed):
        return
    table = typed.to_table().append_column("row", pa.array(np.arange(len(typed))))
    for check in checks:
        bad = np.zeros(len(typed), bool)
        bad[table.filter(check.where)["row"].to_numpy()] = True
        bad &= ~typed.unreadable.get(check.column, np.False_)
        typed.report(check.column, bad, check.fault, check.remedy)
        if bad.any() and check.column in typed.tentative:
            typed.columns[check.column] = typed.columns[check.column].emptied(bad)


def check_grade_scale(typed: Frame, grades: Grades) -> None:
    """Refuse grades that evidently belong to another scale than the one in the settings."""
    if "grade" not in typed.columns:
        return
    problem = scale_problem(typed.columns["grade"], grades)
    if problem:
        typed.place.say(problem, column="grade", blocking=True)


def check_spellings(frames: dict[str, Frame]) -> None:
    """Refuse a rule whose value no student has, where some have it spelt a little differently."""
    if "restrictions" in frames and "students" in frames:
        restrictions = frames["restrictions"]
        for attribute, column in _STUDENT_COLUMNS.items():
            rows = restrictions.column("attribute").among(pa.array([attribute]))
            _check_spelling(restrictions, "value", rows, frames["students"], column)
    if "prerequisites" in frames and "test_scores" in frames:
        tests = frames["prerequisites"].filled("test_id")
        _check_spelling(frames["prerequisites"], "test_id", tests, frames["test_scores"], "test_id")


def _check_spelling(rules: Frame, name: str, rows: np.ndarray, facts: Frame, column: str) -> None:
    spellings = set(facts.column(column).values.to_pylist())
    loosely = {plain(spelling) for spelling in spellings}
    asked = rules.column(name)
    misspelt = [value not in spellings and plain(value) in loosely for value in asked.values.to_pylist()]
    rules.place.rows(
        rules.lines[rows & asked.spread(misspelt)],
        f"a {name} that differs from one of {facts.name}.{column} only in case or punctuation",
        f"Spell them alike, or map one under tables.{rules.name}.values.{name}.",
        column=name,
        blocking=True,
    )


def check_cycles(frames: dict[str, Frame]) -> None:
    """Refuse prerequisites that no order of study gets through."""
    if "prerequisites" not in frames:
        return
    prerequisites = frames["prerequisites"]
    columns = ("course_id", "required_course_id", "group", "concurrent")
    rules = [Prerequisite(*row) for row in _rows(prerequisites, columns)]
    equivalences = _rows(frames.get("equivalences"), ("course_id", "same_as_course_id", "one_way"))
    cycle = impossible_cycles(rules, equivalences)
    steps = ", ".join(f"{rules[row].course} needs {rules[row].required}" for row in cycle[:MOST_STEPS_SHOWN])
    prerequisites.place.rows(
        prerequisites.lines[cycle],
        f"a place in a cycle that nobody could satisfy: {steps}",
        "Remove one, add an alternative, or mark them concurrent.",
        column="required_course_id",
        blocking=True,
    )


def check_degree_rules(frames: dict[str, Frame], tables: Tables, grades: Grades, as_of: date) -> None:
    """Point out faulty degree rules. They spoil only their own major's audit, so they stop nothing."""
    if "degree_rules" not in tables:
        return
    # Imported here, since they bring the solver with them.
    from pipeline.academics.calendar import build_calendar
    from pipeline.academics.catalogue import build_catalogue
    from pipeline.academics.course_rules import build_course_rules
    from pipeline.academics.degrees.faults import rule_faults

    # Without a catalogue, the courses are those that the other tables mention.
    needed = ("courses", "course_tags", "majors", "equivalences") if "courses" in tables else tables
    given = {name: tables[name] for name in needed if name in tables}
    # In the frames' order, so that a fault's row leads to its line.
    given |= {name: frames[name].to_table() for name in ("degree_rules", "rule_courses") if name in tables}
    catalogue = build_catalogue(given, grades, economic_bands=False)
    course_rules = build_course_rules(given, catalogue, build_calendar(given, as_of), "course")
    faults = rule_faults(given, catalogue, course_rules)
    for fault in faults[:MOST_DEGREE_FAULTS_SHOWN]:
        frame = frames[fault.table]
        frame.place.rows(frame.lines[[fault.row]], "a fault", fault.message)
    unshown = len(faults) - MOST_DEGREE_FAULTS_SHOWN
    if unshown > 0:
        frames["degree_rules"].place.say(f"the degree rules have {unshown:,} more faults.", count=unshown)


def _rows(frame: Frame | None, columns: tuple[str, ...]) -> list[tuple]:
    if frame is None:
        return []
    return list(zip(*(frame.column(name).decode().to_pylist() for name in columns), strict=True))
