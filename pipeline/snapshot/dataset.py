"""A snapshot in the form that models learn from."""

from dataclasses import dataclass, replace
from datetime import date

import numpy as np

from pipeline.snapshot.calendar import Calendar, build_calendar, day_number, target_term
from pipeline.snapshot.catalogue import Catalogue
from pipeline.snapshot.cohort import Cohort, State
from pipeline.snapshot.encoding import Moment, encode, student_ids, written_later
from pipeline.snapshot.regulations import Regulations, build_regulations
from pipeline.snapshot.schema import TARGETS, Tables


@dataclass(frozen=True)
class Dataset:
    """It holds nothing that describes only today (the date, seats, who is active), so its digest stays
    the same through quiet nights."""

    catalogue: Catalogue
    calendar: Calendar
    regulations: dict[str, Regulations]
    cohort: Cohort


@dataclass(frozen=True)
class Encoded:
    dataset: Dataset
    moment: Moment
    term: str | None


def build_dataset(tables: Tables, catalogue: Catalogue, as_of: date, term: str | None = None) -> Encoded:
    """What a night on `as_of` knows. An older model's catalogue gives tonight's data in its positions."""
    calendar, today = build_calendar(tables), day_number(as_of)
    term = target_term(tables, calendar, as_of, term)
    backfill = written_later(tables, calendar, today)
    moment = Moment(calendar, today, None, calendar.running(today) if backfill else None)
    cohort = encode(tables, student_ids(tables), catalogue, moment)
    if catalogue.dated:
        courses = cohort.histories["course"]
        latest = int(np.max(courses.time, where=courses.state < State.UPCOMING, initial=0))
        start = calendar.start_of(term) if term else None
        moment = replace(moment, now=latest + 1 if start is None else start)
    regulations = {target: build_regulations(tables, catalogue, calendar, target) for target in TARGETS}
    return Encoded(Dataset(catalogue, calendar, regulations, replace(cohort, now=moment.now)), moment, term)


def visible_to(target: str, cohort: Cohort, catalogue: Catalogue) -> Cohort:
    """The cohort less what would give the target's label away."""
    if target != "major":
        return cohort
    telling = np.append(catalogue.names_major, False)[cohort.program]
    return replace(
        cohort, major=np.full_like(cohort.major, -1), program=np.where(telling, -1, cohort.program)
    )
