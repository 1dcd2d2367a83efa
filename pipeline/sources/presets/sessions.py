"""OneRoster's academic sessions: which are terms, when a class begins, and who left it early."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import date, timedelta

from pipeline.sources.presets.drafting import Row

REMOVED = ["tobedeleted", "inactive"]
"""Exporters still write version 1.0's "inactive" for a removal."""
LONGEST_TERM = timedelta(days=240)
SAME_START = timedelta(days=45)
"""A school year may open on paper some weeks before its first term."""
LAST_DAYS = timedelta(days=14)
"""An enrolment may end with the teaching, and its session only with the exams."""


@dataclass(frozen=True)
class Session:
    id: str
    kind: str
    removed: bool
    start: date | None
    end: date | None

    @property
    def length(self) -> timedelta:
        return self.end - self.start if self.start and self.end else timedelta()

    @property
    def is_year(self) -> bool:
        return self.kind == "schoolyear" or self.length > LONGEST_TERM

    @property
    def is_term(self) -> bool:
        return not (self.is_year or self.removed or self.kind == "gradingperiod")


class Sessions:
    def __init__(self, rows: list[Row], dates: dict[str, date]) -> None:
        self.by_id = {
            row["sourcedId"]: Session(
                id=row["sourcedId"],
                kind=row["type"].lower(),
                removed=row["status"].lower() in REMOVED,
                start=dates.get(row["startDate"]),
                end=dates.get(row["endDate"]),
            )
            for row in rows
        }
        years = [session for session in self.by_id.values() if session.is_year]
        self._opening_terms = {year.id: self._opening_term(year) for year in years}

    def first_term(self, listed: str) -> str:
        """The term in which a class with these sessions begins. It cannot be joined in a later one."""
        first = min(_split(listed), key=lambda name: self.start_of(name) or date.max, default="")
        return self._opening_terms.get(first, first)

    def start_of(self, name: str) -> date | None:
        return self.by_id[name].start if name in self.by_id else None

    def last_day(self, listed: str) -> date | None:
        ends = [self.by_id[name].end for name in _split(listed) if name in self.by_id]
        return max(filter(None, ends), default=None)

    def idle(self, first_terms: set[str]) -> list[str]:
        """The sessions that are no terms, and in which no class begins. None may be the target term."""
        return [
            name for name, session in self.by_id.items() if not session.is_term and name not in first_terms
        ]

    def _opening_term(self, year: Session) -> str:
        """The term with which a year opens, or else the year itself."""
        opening = [
            term
            for term in self.by_id.values()
            if term.is_term and term.start and year.start and abs(term.start - year.start) <= SAME_START
        ]
        return max(opening, key=lambda term: term.length, default=year).id


def early_ends(
    enrollments: list[Row], listed: dict[str, str], sessions: Sessions, dates: dict[str, date], as_of: date
) -> list[Row]:
    """The status of each class and endDate that means leaving early. `listed` has each class's sessions."""
    ends_by_class = defaultdict(set)
    for row in enrollments:
        ends_by_class[row["classSourcedId"]].add(row["endDate"])
    rows = []
    for name, ends in ends_by_class.items():
        of_class = listed.get(name, "")
        first_day = sessions.start_of(sessions.first_term(of_class)) or date.min
        # Where the sessions give no end, the class lasts as long as anyone stays in it.
        last_day = sessions.last_day(of_class) or max(dates.get(end, date.max) for end in ends)
        for end in sorted(ends - {""}):
            left_on = dates[end]
            if left_on <= first_day:
                rows.append({"class": name, "end": end, "status": "dropped"})
            elif left_on <= as_of and last_day - left_on > LAST_DAYS:
                rows.append({"class": name, "end": end, "status": "withdrawn"})
    return rows


def _split(listed: str) -> list[str]:
    return [name.strip() for name in listed.split(",") if name.strip()]
