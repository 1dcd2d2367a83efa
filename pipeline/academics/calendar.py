"""The terms: when each runs, which are minor, and which one the lists are for."""

from dataclasses import dataclass
from datetime import date, timedelta
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.academics.term_sizes import YEAR, infer_minor
from pipeline.data.schema import Tables, table_of
from pipeline.errors import BadInput, suggest

UNDATED = -(2**30)
"""The day of something that has none, such as transfer credit. It comes before all others."""
NEVER = 2**30
EPOCH = date(1970, 1, 1)
SEASON_DRIFT = 20
"""The days by which a season's start may move from one year to the next."""


class ComingTerm(NamedTuple):
    term_id: str | None
    """None for a term that the source does not list yet."""
    start: int
    season: int


@dataclass(frozen=True)
class Calendar:
    """Terms in order of their start. Days count from 1970."""

    terms: pa.Array
    starts: np.ndarray
    stated_ends: np.ndarray
    """UNDATED where the source gives no `end_date`."""
    registration_ends: np.ndarray
    """The term's start where the source gives none."""
    minor: np.ndarray

    @cached_property
    def next_main_starts(self) -> np.ndarray:
        """When the first main term after each term starts, which is taken to be within a year."""
        main_starts = self.starts[~self.minor]
        following = np.searchsorted(main_starts, self.starts, side="right")
        return np.minimum(np.append(main_starts, NEVER)[following], self.starts + YEAR)

    @cached_property
    def ends(self) -> np.ndarray:
        """Each term's last day."""
        return np.where(self.stated_ends == UNDATED, self.next_main_starts - 1, self.stated_ends)

    @cached_property
    def seasons(self) -> np.ndarray:
        """A number that main terms share if they start at the same time of year; -1 for minor terms."""
        if self.minor.all():
            return np.full(len(self.starts), -1)
        days_apart = np.abs(self.starts[:, None] - self._last_year) % YEAR
        distance = np.minimum(days_apart, YEAR - days_apart)
        return np.where(self.minor, -1, distance.argmin(axis=1))

    @cached_property
    def _last_year(self) -> np.ndarray:
        """The starts of the last year of main terms: one for each season."""
        main_starts = np.unique(self.starts[~self.minor])
        if not len(main_starts):
            return main_starts
        return main_starts[main_starts > main_starts[-1] - YEAR + SEASON_DRIFT]

    def start_of(self, term: str) -> int | None:
        position = self.terms.index(term).as_py()
        return int(self.starts[position]) if position >= 0 else None

    def main_start_before(self, day: int) -> int | None:
        """The start of the last main term to begin before `day`."""
        earlier = self.starts[~self.minor & (self.starts < day)]
        return int(earlier[-1]) if len(earlier) else None

    def main_terms_from(self, term: str, count: int) -> list[ComingTerm]:
        """`term`, then the main terms after it. Past the end of the calendar, its last year repeats."""
        first = self.terms.index(term).as_py()
        coming = [ComingTerm(term, int(self.starts[first]), int(self.seasons[first]))]
        for position in np.flatnonzero(~self.minor):
            start = int(self.starts[position])
            if start > coming[-1].start:
                coming.append(ComingTerm(self.terms[position].as_py(), start, int(self.seasons[position])))
        for years_on in range(1, count + 1):
            for season, last_start in enumerate(self._last_year):
                start = int(last_start) + years_on * YEAR
                if start > coming[-1].start:
                    coming.append(ComingTerm(None, start, season))
        return coming[:count]


def day_number(day: date) -> int:
    return (day - EPOCH).days


def day_numbers(dates: pa.Array | pa.ChunkedArray, missing: int = UNDATED) -> np.ndarray:
    return np.array(dates.cast(pa.int32()).fill_null(missing))


def check_as_of(as_of: date) -> None:
    """Refuse a day that has not come. Tomorrow is let through, since it is today in another time zone."""
    today = date.today()
    if as_of > today + timedelta(days=1):
        raise BadInput(
            f"The as-of date {as_of} is in the future: today is {today}. "
            "Leave it out or, for the lists of a later term, name that term with the setting term."
        )


def build_calendar(tables: Tables, as_of: date) -> Calendar:
    terms = table_of(tables, "terms").sort_by([("start_date", "ascending"), ("term_id", "ascending")])
    ids = terms["term_id"].combine_chunks()
    starts = day_numbers(terms["start_date"])
    return Calendar(
        terms=ids,
        starts=starts,
        stated_ends=day_numbers(terms["end_date"]),
        registration_ends=day_numbers(pc.coalesce(terms["registration_ends"], terms["start_date"])),
        minor=infer_minor(tables, ids, starts, terms["minor"].to_pylist(), day_number(as_of)),
    )


def target_term(tables: Tables, calendar: Calendar, as_of: date, named: str | None) -> str | None:
    """The term that lists are for: the named one, else the first main term still open for registration."""
    offered = set(pc.unique(table_of(tables, "offerings")["term_id"]).to_pylist())
    known = offered.union(calendar.terms.to_pylist())
    if named is not None and known and named not in known:
        raise BadInput(f'The setting term names "{named}", which the source lacks. {suggest(named, known)}')

    term = named or _first_open_main_term(calendar, day_number(as_of), offered)
    if term is None and not len(calendar.terms) and len(offered) == 1:
        return offered.pop()
    if offered and term is None:
        raise BadInput(
            f"The source has offerings, but terms has no main term that starts after {as_of}. "
            "Add the coming term to terms, or name it with the setting term."
        )
    if offered and term not in offered:
        raise BadInput(
            f'offerings has no row for the target term "{term}", so every list would be empty. '
            "Export that term's offerings, or name another with the setting term."
        )
    return term


def _first_open_main_term(calendar: Calendar, day: int, offered: set[str]) -> str | None:
    is_open = ~calendar.minor & (calendar.registration_ends > day)
    if not is_open.any():
        return None
    earliest = is_open & (calendar.starts == calendar.starts[is_open].min())
    terms = calendar.terms.filter(pa.array(earliest)).to_pylist()
    # Of terms that start together, one with offerings is the one that students register for.
    return next((term for term in terms if term in offered), terms[0])
