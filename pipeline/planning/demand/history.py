"""Cutting a source's past into periods, by whatever order in time its rows have."""

import numpy as np

from pipeline.academics.calendar import UNDATED, Calendar
from pipeline.academics.catalogue import column_for, pairs
from pipeline.academics.term_sizes import SAME_SEASON_DAYS, YEAR, usable
from pipeline.data.coded import Coded
from pipeline.data.schema import table_of
from pipeline.datasets.splits import PERIOD_DAYS
from pipeline.ids import draw, keys
from pipeline.kernels.products import offsets
from pipeline.kernels.steps import steps_back
from pipeline.planning.demand.periods import Periods
from pipeline.planning.enrolments import Enrolments

MOST_PERIODS = 16


def past_periods(enrolments: Enrolments, offered_now: np.ndarray) -> Periods | None:
    """None where no past enrolment has a place in time. `offered_now` marks the target term's courses."""
    students = Coded.of(enrolments.rows["student_id"])
    student = students.codes[enrolments.past]
    course = enrolments.course[enrolments.past]
    time = enrolments.time[enrolments.past]
    clock = enrolments.catalogue.items["course"].clock

    if clock == "terms":
        starts, like = _past_terms(enrolments.calendar, time, enrolments.term)
        period = np.where(np.isin(time, starts), np.searchsorted(starts, time), -1)
        offered = _offered_at(starts, enrolments)
    else:
        if clock == "dates":
            age = np.where(time == UNDATED, MOST_PERIODS, (time.max(initial=UNDATED) - time) // PERIOD_DAYS)
        elif clock == "sequence":
            age = _own_steps_back(student, time)
        else:
            # With no order, each student's courses are put in one by lot.
            lot = draw(keys(students.values)[student] ^ keys(enrolments.course_ids)[course], "order")
            age = _own_steps_back(student, (lot * 2**30).astype(np.int32))
        ages = np.unique(age[age < MOST_PERIODS])
        period = len(ages) - 1 - np.searchsorted(ages, age)
        offered = np.zeros((len(ages), len(offered_now)), bool)
        like = np.arange(len(ages) + 1) - 1

    kept = period >= 0
    if not kept.any():
        return None
    programs = column_for(table_of(enrolments.tables, "students"), "student_id", students.values, "program")
    return Periods.of(
        student[kept],
        course[kept],
        period[kept],
        programs=Coded.of(programs).codes,
        offered=np.vstack([offered, offered_now]),
        like=like,
        dated=enrolments.catalogue.dated,
    )


def _offered_at(starts: np.ndarray, enrolments: Enrolments) -> np.ndarray:
    """Starts by courses: whether a term that started then offered the course."""
    calendar = enrolments.calendar
    offerings = table_of(enrolments.tables, "offerings")
    by_term = pairs(offerings["term_id"], calendar.terms, offerings["course_id"], enrolments.course_ids)
    starting_then = (starts[:, None] == calendar.starts).astype(np.float32)
    return starting_then @ by_term > 0


def _past_terms(calendar: Calendar, time: np.ndarray, term: str | None) -> tuple[np.ndarray, np.ndarray]:
    """The starts of the terms to learn from, and `Periods.like`. Terms that start together count as one.

    They are the main terms or, for a minor target term, the minor terms at its time of year.
    """
    target = -1 if term is None else calendar.terms.index(term).as_py()
    if target >= 0:
        target_start = calendar.starts[target]
    else:
        later = calendar.starts[~calendar.minor & (calendar.starts > time.max(initial=UNDATED))]
        target_start = later[0] if len(later) else _start_after_the_last(calendar)
    wanted = ~calendar.minor
    if target >= 0 and calendar.minor[target]:
        wanted = calendar.minor & (_days_apart_in_year(calendar.starts, target_start) <= SAME_SEASON_DAYS)
    starts = np.unique(calendar.starts[wanted & (calendar.starts < target_start)])
    sizes = np.bincount(np.searchsorted(starts, time[np.isin(time, starts)]), minlength=len(starts))
    starts = starts[usable(sizes)][-MOST_PERIODS:]

    every_start = np.append(starts, target_start)
    like = np.full(len(every_start), -1)
    for period, start in enumerate(every_start):
        same_season = _days_apart_in_year(starts, start) <= SAME_SEASON_DAYS
        like[period] = np.flatnonzero(same_season & (starts < start - YEAR // 2)).max(initial=-1)
    return starts, like


def _start_after_the_last(calendar: Calendar) -> int:
    """When the main term after the calendar's last will start."""
    last = calendar.terms[-1].as_py()
    return calendar.main_terms_from(last, 2)[-1].start


def _days_apart_in_year(starts: np.ndarray, day: int) -> np.ndarray:
    apart = np.abs(starts - day) % YEAR
    return np.minimum(apart, YEAR - apart)


def _own_steps_back(student: np.ndarray, time: np.ndarray) -> np.ndarray:
    """For each row, how many later times its student has."""
    by_student = np.argsort(student, kind="stable")
    age = np.empty(len(student), np.int32)
    age[by_student] = steps_back(offsets(np.bincount(student)), time[by_student])
    return age
