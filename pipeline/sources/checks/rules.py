"""Rows and rules that are readable, but cannot be what was meant."""

import numpy as np
import pyarrow as pa

from pipeline.academics.checks import Prerequisite, impossible_cycles, misfit_scale
from pipeline.academics.grades import Grades
from pipeline.sources.mapping.frame import Frame

MOST_STEPS_SHOWN = 8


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
    for name, column in typed.layout.columns.items():
        if column.form != "grade" or name not in typed.columns:
            continue
        coded = typed.columns[name]
        highest = misfit_scale(coded, grades)
        if highest is not None:
            numeric = coded.spread([grade[0].isdigit() for grade in coded.values.to_pylist()])
            typed.report(
                name,
                numeric,
                f"a numeric {name}, nearly all at most {highest:g} and so failing on a scale that goes up to "
                f"{grades.maximum:g}",
                "Set grades.maximum to the best grade, and grades.pass_mark to the lowest that passes.",
            )


def check_cycles(frames: dict[str, Frame]) -> None:
    """Refuse prerequisites that no order of study gets through."""
    if "prerequisites" not in frames:
        return
    prerequisites = frames["prerequisites"]
    columns = ("course_id", "required_course_id", "group", "concurrent")
    rules = [Prerequisite(*row) for row in _rows(prerequisites, columns)]
    equivalences = _rows(frames.get("equivalences"), ("course_id", "same_as_course_id"))
    cycle = impossible_cycles(rules, equivalences)
    steps = ", ".join(f"{rules[row].course} needs {rules[row].required}" for row in cycle[:MOST_STEPS_SHOWN])
    prerequisites.place.rows(
        prerequisites.lines[cycle],
        f"a place in a cycle that nobody could satisfy: {steps}",
        "Remove one, add an alternative, or mark them concurrent.",
        column="required_course_id",
        blocking=True,
    )


def _rows(frame: Frame | None, columns: tuple[str, ...]) -> list[tuple]:
    if frame is None:
        return []
    return list(zip(*(frame.column(name).decode().to_pylist() for name in columns), strict=True))
