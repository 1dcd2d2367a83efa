"""Telling a term of the usual size from a summer, a half term or one that is still filling."""

import numpy as np
import pyarrow as pa

from pipeline.data.schema import Tables, table_of
from pipeline.ids import positions

YEAR = 365
NEARBY_DAYS = 400
"""A term is compared with those that start this near, since a university grows and exports thin out."""
SAME_SEASON_DAYS = 30
SUMMER_DAYS = 125
"""Another term starts within this many days of a minor term's start."""
MINOR_SHARE = 1 / 3
FULL_SHARE = 3 / 4


def usual_size(sizes: np.ndarray) -> float:
    """The size of the term that the middle row lies in. However many small terms there are, it stays put."""
    if not sizes.any():
        return 0
    return float(np.quantile(sizes, 0.5, weights=sizes, method="inverted_cdf"))


def usable(sizes: np.ndarray) -> np.ndarray:
    """Which periods, given their numbers of rows, are full enough to measure anything on."""
    return (sizes > 0) & (3 * sizes >= usual_size(sizes))


def infer_minor(
    tables: Tables, terms: pa.Array, starts: np.ndarray, stated: list[bool | None], as_of: int
) -> np.ndarray:
    """Whether each term is minor: as the source states, else by its size. Terms come in order of start."""
    offered_share = _offered_shares(tables, terms, starts)
    enrolled_share = _enrolled_shares(tables, terms, starts, as_of)
    minor = np.zeros(len(terms), bool)
    for term, stated_minor in enumerate(stated):
        if stated_minor is not None:
            minor[term] = stated_minor
        elif offered_share[term] < MINOR_SHARE or enrolled_share[term] < MINOR_SHARE:
            minor[term] = True
        elif enrolled_share[term] >= MINOR_SHARE or offered_share[term] >= FULL_SHARE:
            minor[term] = False
        elif _is_soon_followed(starts, term):
            # Its own rows do not tell yet.
            year_before = _same_term_a_year_before(starts, term)
            minor[term] = year_before is not None and minor[year_before]
    return minor


def _offered_shares(tables: Tables, terms: pa.Array, starts: np.ndarray) -> np.ndarray:
    """Each term's courses on offer, as a share of the usual. NaN where the export does not cover the term."""
    offerings = table_of(tables, "offerings").group_by(["term_id", "course_id"]).aggregate([])
    counts = _rows_by_term(offerings, terms)
    return _shares(counts, starts, _first_to_last(counts))


def _enrolled_shares(tables: Tables, terms: pa.Array, starts: np.ndarray, as_of: int) -> np.ndarray:
    """Each term's enrolments, as a share of the usual. NaN where the term has not begun or is not covered."""
    counts = _rows_by_term(table_of(tables, "enrollments"), terms)
    counts[starts > as_of] = 0
    return _shares(counts, starts, _first_to_last(counts))


def _rows_by_term(rows: pa.Table, terms: pa.Array) -> np.ndarray:
    term = positions(rows["term_id"], terms)
    return np.bincount(term[term >= 0], minlength=len(terms))


def _first_to_last(counts: np.ndarray) -> np.ndarray:
    """The terms that a table covers. Outside them, having no rows says nothing of a term."""
    filled = np.flatnonzero(counts)
    return np.arange(filled[0], filled[-1] + 1) if len(filled) else filled


def _shares(counts: np.ndarray, starts: np.ndarray, covered: np.ndarray) -> np.ndarray:
    shares = np.full(len(counts), np.nan)
    for term in covered:
        nearby = np.abs(starts - starts[term]) <= NEARBY_DAYS
        shares[term] = counts[term] / max(usual_size(counts[nearby]), 1)
    return shares


def _is_soon_followed(starts: np.ndarray, term: int) -> bool:
    days_later = starts - starts[term]
    return bool(np.any((days_later > 0) & (days_later <= SUMMER_DAYS)))


def _same_term_a_year_before(starts: np.ndarray, term: int) -> int | None:
    distance = np.abs(starts - (starts[term] - YEAR))
    nearest = int(distance.argmin())
    return nearest if distance[nearest] <= SAME_SEASON_DAYS else None
