"""Who a course is kept for: by major, programme, level, career, campus, credits and consent."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.academics.facts import Facts
from pipeline.ids import distinct, positions

ATTRIBUTES = ("major", "program", "level", "career", "campus")
"""Those that are compared with the source's own value for the student."""


@dataclass(frozen=True)
class Restriction:
    """All that one attribute restricts."""

    courses: np.ndarray
    values: pa.Array
    accepted: np.ndarray
    """Values by `courses`. A last row, all false, stands for any other value and for none."""
    excluded: np.ndarray
    """Likewise."""

    def unmet(self, held: Facts) -> np.ndarray:
        """Students by `courses`, given the values that each student holds."""
        values = held.padded(positions(pc.utf8_lower(held.names), pc.utf8_lower(self.values)))
        only_excludes = ~self.accepted.any(axis=0)
        accepted = self.accepted[values].any(axis=1) | only_excludes
        excluded = self.excluded[values].any(axis=1)
        return ~accepted | excluded


@dataclass(frozen=True)
class Restrictions:
    by_attribute: dict[str, Restriction]
    min_credits: np.ndarray
    """For each course; 0 where it asks for none."""
    credit_limit: np.ndarray
    """For each course, the credits from which a student is excluded; infinite where there is no limit."""
    consent: np.ndarray
    """Whether each course needs it."""


def build_restrictions(table: pa.Table, ids: pa.Array) -> Restrictions:
    table = table.filter(pa.array(positions(table["course_id"], ids) >= 0))

    def rows_for(attribute: str) -> pa.Table:
        return table.filter(pc.equal(table["attribute"], attribute))

    by_attribute = {name: _restriction(rows_for(name), ids) for name in ATTRIBUTES if len(rows_for(name))}
    consent = np.zeros(len(ids), bool)
    consent[positions(rows_for("consent")["course_id"], ids)] = True
    return Restrictions(
        by_attribute=by_attribute,
        min_credits=np.nan_to_num(_lowest_credits(rows_for("min_credits"), ids, exclude=False), posinf=0),
        credit_limit=_lowest_credits(rows_for("min_credits"), ids, exclude=True),
        consent=consent,
    )


def _restriction(rows: pa.Table, ids: pa.Array) -> Restriction:
    courses, column = np.unique(positions(rows["course_id"], ids), return_inverse=True)
    values = distinct([rows["value"]])
    # Spellings that differ only in case share the position of the first.
    value = positions(pc.utf8_lower(rows["value"]), pc.utf8_lower(values))
    exclude = np.asarray(rows["exclude"].fill_null(False))
    accepted = np.zeros((len(values) + 1, len(courses)), bool)
    excluded = np.zeros_like(accepted)
    accepted[value[~exclude], column[~exclude]] = True
    excluded[value[exclude], column[exclude]] = True
    return Restriction(courses, values, accepted, excluded)


def _lowest_credits(rows: pa.Table, ids: pa.Array, exclude: bool) -> np.ndarray:
    """Rows are alternatives, so the lowest number decides. It is infinite for a course that has none."""
    rows = rows.filter(pc.equal(rows["exclude"].fill_null(False), exclude))
    lowest = np.full(len(ids), np.inf, np.float32)
    credits = [float(value) for value in rows["value"].to_pylist()]
    np.minimum.at(lowest, positions(rows["course_id"], ids), np.array(credits, np.float32))
    return lowest
