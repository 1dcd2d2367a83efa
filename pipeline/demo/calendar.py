"""The academic year: spring, a short summer term, and fall."""

from dataclasses import dataclass
from datetime import date, timedelta

import pyarrow as pa

STUDY_TERMS = 8
COHORTS = 14  # One joins each main term: five have graduated, eight are studying and one is about to start.
REGISTRATION_CLOSES = timedelta(days=3)  # Before the first day of classes.


@dataclass(frozen=True)
class Term:
    """Main terms are numbered two a year from the year 0. A summer has the number of its spring."""

    number: int
    term_id: str
    start: date
    end: date
    minor: bool = False

    @property
    def registration_ends(self) -> date:
        return self.start - REGISTRATION_CLOSES


def main_term(number: int) -> Term:
    """The spring or fall with this number."""
    year, is_fall = divmod(number, 2)
    if is_fall:
        return Term(number, f"{year}-fall", date(year, 8, 25), date(year, 12, 15))
    return Term(number, f"{year}-spring", date(year, 1, 15), date(year, 5, 10))


def summer_term(year: int) -> Term:
    """The minor term between that year's spring and fall."""
    return Term(2 * year, f"{year}-summer", date(year, 6, 1), date(year, 8, 5), minor=True)


def terms_on_record(today: date) -> list[Term]:
    """In order of time. The last is the coming term: the main term that students are registering for."""
    coming = 2 * today.year
    while main_term(coming).registration_ends <= today:
        coming += 1
    terms: list[Term] = []
    for number in range(coming + 1 - COHORTS, coming + 1):
        year, is_fall = divmod(number, 2)
        if is_fall and terms:
            terms.append(summer_term(year))
        terms.append(main_term(number))
    return terms


def term_ids(terms: list[Term]) -> pa.Array:
    """The terms' IDs, by position."""
    return pa.array([term.term_id for term in terms])


def terms_table(terms: list[Term]) -> pa.Table:
    """The input table `terms`."""
    return pa.table(
        {
            "term_id": term_ids(terms),
            "start_date": [term.start for term in terms],
            "end_date": [term.end for term in terms],
            "registration_ends": [term.registration_ends for term in terms],
            "minor": [term.minor for term in terms],
        }
    )
