"""How a published forecast fared, once its term has begun."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from pipeline.academics.catalogue import Catalogue
from pipeline.academics.point_in_time import PointInTime
from pipeline.data.schema import Tables
from pipeline.ids import positions
from pipeline.planning.demand.intervals import SIZEABLE
from pipeline.planning.enrolments import Enrolments


@dataclass(frozen=True)
class ForecastScore:
    """Over the courses that were offered. Counts are of enrolments beyond those booked at the forecast."""

    term: str
    expected: float
    came: int
    error: float
    """The sum of the courses' misses, as a share of those who came."""
    sizeable: int
    """The courses that expected ten or more."""
    coverage: float | None
    """The share of those whose interval held."""


def score_forecast(
    course_demand: pa.Table, tables: Tables, catalogue: Catalogue, point_in_time: PointInTime
) -> ForecastScore | None:
    """Score an earlier run's table on tonight's source. None until its term has begun and has enrolments."""
    rows = course_demand.filter(course_demand["offered"])
    term = rows["term_id"][0].as_py() if len(rows) else None
    start = None if term is None else point_in_time.calendar.start_of(term)
    if term is None or start is None or start > point_in_time.as_of:
        return None

    ids = catalogue.items["course"].ids
    enrolments = Enrolments.read(tables, catalogue, point_in_time, term=None)
    in_term = positions(enrolments.rows["term_id"], pa.array([term])) >= 0
    enrolled = np.append(enrolments.students_by_course(enrolments.past & in_term), 0)
    came = np.maximum(enrolled[positions(rows["course_id"], ids)] - rows["booked"].to_numpy(), 0)
    if not came.any():
        return None

    # A course that filled shows only that at least so many wanted it, so a higher forecast is no miss.
    filled = came >= rows["seats_left"].to_numpy()
    forecast = rows["expected"].to_numpy()
    expected = np.where(filled, np.minimum(forecast, came), forecast)
    held = (filled | (rows["low"].to_numpy() <= came)) & (came <= rows["high"].to_numpy())
    sizeable = forecast >= SIZEABLE
    return ForecastScore(
        term=term,
        expected=float(expected.sum()),
        came=int(came.sum()),
        error=float(np.abs(expected - came).sum() / came.sum()),
        sizeable=int(sizeable.sum()),
        coverage=float(held[sizeable].mean()) if sizeable.any() else None,
    )
