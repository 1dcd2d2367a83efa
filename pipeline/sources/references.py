"""Rows that point to nothing are set aside and counted."""

import numpy as np
import pyarrow as pa

from pipeline.data.coded import Coded
from pipeline.data.schema import LAYOUTS
from pipeline.sources.mapping import UNMATCHED, Frame
from pipeline.sources.quoting import Quoter

CATALOGUES = {
    "student_id": "students",
    "course_id": "courses",
    "required_course_id": "courses",
    "same_as_course_id": "courses",
    "activity_id": "activities",
    "major_id": "majors",
    "term_id": "terms",
}


def set_aside(
    text: Frame, typed: Frame, known: dict[str, pa.Array], quoter: Quoter, most: float
) -> tuple[Frame, pa.Table | None]:
    """The typed rows that stay, and the others as they were written, each with its line and reason.

    `known` holds the IDs of each catalogue table that the source has.
    """
    name = text.place.table
    faults = _faults(text, typed, known)
    reasons, leaving = np.full(len(text), -1), np.zeros(len(text), bool)
    for number, (column, what, bad) in enumerate(faults):
        reasons[bad & (reasons < 0)] = number
        if (name, column) == ("students", "major_id"):
            # A student is worth a list even when their declared major is no longer in the catalogue.
            major = typed.columns[column]
            typed.columns[column] = Coded(np.where(bad, -1, major.codes), major.values)
        elif column != "required_course_id" or what.startswith("no "):
            # A prerequisite that the catalogue lacks stays, or its course would open to everyone.
            leaving |= bad
    rows = np.flatnonzero(reasons >= 0)
    if not len(rows):
        return typed, None
    share = len(rows) / len(text)
    for number, (column, what, _) in enumerate(faults):
        bad = reasons == number
        if not bad.any():
            continue
        kept = "without it" if name == "students" else "as a prerequisite that nobody meets"
        then = "Set aside." if leaving[bad].any() else f"Listed with the rows set aside, and kept {kept}."
        if share > most:
            then = (
                f"In all, {share:.1%} of the table points to nothing, and checks.max_set_aside "
                f"allows {most:.1%}. Correct the export or the mapping, or raise that setting."
            )
        quoted = "" if what.startswith("no ") or column[0] == "@" else quoter.quote(text, column, bad)
        column = column.removeprefix(UNMATCHED)
        text.place.rows(text.lines[bad], what + quoted, then, column=column, blocking=share > most)
    written = {
        c: text.columns[c].take(rows).decode() for c in LAYOUTS[name].schema.names if c in text.columns
    }
    written |= {f"{alias} lookup": c.take(rows).decode() for alias, c in text.extras(UNMATCHED).items()}
    why = pa.array([what for _, what, _ in faults]).take(reasons[rows])
    return typed.take(~leaving), pa.table({"line": text.lines[rows], "reason": why, **written})


def _faults(text: Frame, typed: Frame, known: dict[str, pa.Array]) -> list[tuple[str, str, np.ndarray]]:
    name = text.place.table
    faults = [
        (UNMATCHED + alias, f"a reference that is not in {alias}", coded.codes >= 0)
        for alias, coded in text.extras(UNMATCHED).items()
    ]
    for column in LAYOUTS[name].required:
        # A value that could not be read is null too, but is reported already.
        empty = typed.codes(column) < 0
        faults.append((column, f"no {column}", empty & ~typed.unreadable.get(column, np.False_)))
    for column, catalogue in CATALOGUES.items():
        if catalogue in known and catalogue != name and column in typed.columns:
            coded = typed.columns[column]
            stray = (coded.codes >= 0) & ~coded.among(known[catalogue])
            faults.append((column, f"a value of {column} that is not in {catalogue}", stray))
    return faults
