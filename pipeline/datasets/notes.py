"""What an operator should know of how a source was read."""

import numpy as np

from pipeline.academics.history import State
from pipeline.academics.recipients import exclusions
from pipeline.data.schema import Tables, table_of
from pipeline.datasets.dataset import Encoded
from pipeline.datasets.eligibility import retired_courses
from pipeline.ids import distinct

RULE_TABLES = {
    "prerequisites": "prerequisites",
    "restrictions": "restrictions",
    "antirequisites": "antirequisites",
    "equivalences": "equivalent courses",
    "offerings": "what is offered and has seats",
    "test_scores": "placement tests",
    "declarations": "second majors",
    "overrides": "waivers, dismissals and pins",
}
COMPARED_COLUMNS = {name: name for name in ("program", "level", "career", "campus")} | {"major": "major_id"}
"""The column of `students` that each attribute of a restriction is compared with."""


def rules_not_applied(tables: Tables) -> str | None:
    """One line on the rules that registration may apply and that this source has no table for."""
    missing = [
        rule if rule == table else f"{rule} ({table})"
        for table, rule in RULE_TABLES.items()
        if table not in tables
    ]
    if not missing or "enrollments" not in tables:
        return None
    return f"Rules that cannot be applied, for want of their tables: {'; '.join(missing)}."


def record_notes(tables: Tables, encoded: Encoded) -> list[str]:
    """A line for each thing that was inferred, and changes who gets what."""
    notes = [
        _terms_passed_over(encoded),
        _lapsed_rows(encoded),
        _long_absent(tables, encoded),
        _retired(tables, encoded),
        _several_institutions(encoded),
    ]
    return [note for note in notes if note] + _rules_nobody_meets(tables, encoded)


def _terms_passed_over(encoded: Encoded) -> str | None:
    calendar = encoded.dataset.calendar
    point_in_time = encoded.point_in_time
    passed_over = calendar.minor & (calendar.registration_ends > point_in_time.as_of)
    if point_in_time.target_start is not None:
        passed_over &= calendar.starts < point_in_time.target_start
    if not passed_over.any():
        return None
    terms = ", ".join(calendar.terms.take(np.flatnonzero(passed_over)).to_pylist())
    return f"Minor terms get no lists: {terms}. Set terms.minor, or name one with the setting term."


def _lapsed_rows(encoded: Encoded) -> str | None:
    lapsed = np.count_nonzero(encoded.dataset.students.histories["course"].state == State.LAPSED)
    if not lapsed:
        return None
    return (
        f"Enrolments that have lapsed: {lapsed:,}. They are still incomplete or ungraded "
        f"{encoded.point_in_time.lapse_days} days after their term (grades.lapse_days), "
        "and count as not passed."
    )


def _long_absent(tables: Tables, encoded: Encoded) -> str | None:
    absent = exclusions(tables, encoded.dataset.students.ids, encoded.point_in_time).long_absent
    if not absent.any():
        return None
    return (
        f"Students who have no row in the source's last two years, and so get no list: {absent.sum():,}. "
        "Give students.active to decide this yourself."
    )


def _retired(tables: Tables, encoded: Encoded) -> str | None:
    retired = retired_courses(tables, encoded.dataset)
    if not retired.any():
        return None
    return (
        f"Courses that nobody has taken for two years, and so are taken to be retired: {retired.sum():,}. "
        "Give offerings or courses.active to decide this yourself."
    )


def _several_institutions(encoded: Encoded) -> str | None:
    institutions = encoded.dataset.institutions
    if institutions is None:
        return None
    return (
        f"The courses fall into {institutions.max() + 1} large sets that have next to no student in common. "
        "Each is taken for an institution, and its students are offered no other's courses."
    )


def _rules_nobody_meets(tables: Tables, encoded: Encoded) -> list[str]:
    """A restriction whose column is empty bars every student, which is safe but seldom meant."""
    students = encoded.dataset.students
    notes = []
    for attribute in distinct([table_of(tables, "restrictions")["attribute"]]).to_pylist():
        if attribute in COMPARED_COLUMNS and not len(students.attributes[attribute].code):
            column = COMPARED_COLUMNS[attribute]
            notes.append(f"Nobody meets the restrictions by {attribute}, since students.{column} is empty.")
        credits = students.histories["course"].credits
        if attribute == "min_credits" and credits is not None and np.isnan(credits).all():
            notes.append("Nobody meets the restrictions by min_credits, since courses.hours is empty.")
    return notes
