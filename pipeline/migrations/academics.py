"""Format 1 of the calendar, the catalogue and the rules that a model carries.

Such a model goes on giving the lists that it gave, so the rules that came later are switched off in it.
"""

from typing import Any

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from pipeline.academics.calendar import NEVER, UNDATED, Calendar
from pipeline.academics.catalogue import Catalogue
from pipeline.academics.course_rules import CourseRules
from pipeline.academics.eligibility import Eligibility
from pipeline.academics.grades import LETTERS, Grades
from pipeline.academics.point_in_time import PointInTime
from pipeline.academics.prerequisites import ANY_SCORE, Prerequisites
from pipeline.academics.restrictions import build_restrictions
from pipeline.data.schema import table_of
from pipeline.packing import Read, Upgrade

Fields = dict[str, Any]


def _calendar(stored: Fields, read: Read) -> Fields:
    starts = read(np.ndarray, stored["starts"])
    return stored | {
        "stated_ends": np.full_like(starts, UNDATED),
        "registration_ends": starts,
        "minor": np.zeros(len(starts), bool),
    }


def _point_in_time(stored: Fields, read: Read) -> Fields:
    calendar = read(Calendar, stored["calendar"])
    # A backfill hid the grades from the start of the term that was running.
    hidden_from = NEVER if stored["ungraded_from"] is None else stored["ungraded_from"]
    return {
        "calendar": calendar,
        "as_of": stored["as_of"],
        "now": stored["now"],
        "target_start": None,
        "mostly_graded": np.zeros(len(calendar.starts), bool),
        "ended_by_export": calendar.starts >= hidden_from,
        "lapse_days": NEVER,
        "active_since": UNDATED,
    }


def _grades(stored: Fields, read: Read) -> Fields:
    """Every standard letter but F passed, on any scale and whatever the pass mark was."""
    maximum = stored["maximum"]
    scale = {grade.strip().upper(): meaning for grade, meaning in stored["scale"].items()}
    # A number beyond the scale stood for no grade.
    scale = {
        grade: meaning
        for grade, meaning in scale.items()
        if isinstance(meaning, str) or 0 <= meaning <= maximum
    }
    today = Grades.model_validate(stored | {"scale": scale})
    for name, letter in LETTERS.items():
        meaning = today.read(name)
        if name != "F" and name not in scale and (meaning is None or meaning.outcome == "fail"):
            scale[name] = max(letter.mark * maximum / 100 if meaning is None else 0, stored["pass_mark"])
    return stored | {"scale": scale}


def _catalogue(stored: Fields, read: Read) -> Fields:
    courses = len(stored["items"]["course"]["ids"])
    return stored | {
        "credits": np.full(courses, np.nan, np.float32),
        "subjects": pa.nulls(courses, pa.string()),
        "numbers": pa.nulls(courses, pa.string()),
        "tags": csr_array((courses, 0), dtype=np.float32),
        "tag_values": [],
        "never_closes_rows": False,
    }


def _prerequisites(stored: Fields, read: Read) -> Fields:
    marks = read(np.ndarray, stored["min_mark"])
    return stored | {
        "min_grade": [f"{mark:g}%" for mark in marks],
        "test": np.full(len(marks), -1, np.int32),
        "min_score": np.full(len(marks), ANY_SCORE, np.float32),
        "tests": [],
    }


def _course_rules(stored: Fields, read: Read) -> Fields:
    items = len(read(np.ndarray, stored["repeatable"]))
    return stored | {
        "restrictions": build_restrictions(table_of({}, "restrictions"), pa.nulls(items, pa.string())),
        "antirequisites": csr_array((items, items), dtype=np.float32),
    }


def _eligibility(stored: Fields, read: Read) -> Fields:
    return {
        "target": stored["target"],
        "closed": stored["closed"],
        "course_rules": stored["regulations"],
        "advises": False,
    }


UPGRADES: dict[type, Upgrade] = {
    Calendar: _calendar,
    PointInTime: _point_in_time,
    Grades: _grades,
    Catalogue: _catalogue,
    Prerequisites: _prerequisites,
    CourseRules: _course_rules,
    Eligibility: _eligibility,
}
