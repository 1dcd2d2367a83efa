"""Demand against seats, and progress toward degrees, from a run's own tables."""

from collections import Counter
from dataclasses import dataclass

import pyarrow as pa

from pipeline.academics.catalogue import Items
from pipeline.ids import positions
from pipeline.monitoring.lists import label
from pipeline.monitoring.summary import DegreeProgress, Demand

MOST_CROWDED = 3


@dataclass(frozen=True)
class CourseDemand:
    course: str
    expected: float
    low: int
    high: int
    needed_by: int
    seats_left: int | None
    """None where there is no limit."""
    offered: bool

    @property
    def without_seat(self) -> float:
        return 0 if self.seats_left is None else max(0, self.expected - self.seats_left)

    @property
    def delayed(self) -> int:
        """The students who need it now to finish on time, and for whom there is no seat."""
        return 0 if self.seats_left is None else max(0, self.needed_by - self.seats_left)


def by_course(course_demand: pa.Table, courses: Items) -> list[CourseDemand]:
    """Every course: those that are offered first, and of them the most crowded."""
    places = positions(course_demand["course_id"], courses.ids)
    figures = course_demand.select(
        ["expected", "low", "high", "needed_by", "seats_left", "offered"]
    ).to_pylist()
    rows = [CourseDemand(label(courses, place), **row) for place, row in zip(places, figures, strict=True)]
    return sorted(rows, key=lambda row: (not row.offered, -row.without_seat, -row.expected))


def demand(courses: list[CourseDemand]) -> Demand | None:
    """None where no offered course has a limit of seats."""
    offered = [course for course in courses if course.offered]
    expected = sum(course.expected for course in offered)
    if not expected or all(course.seats_left is None for course in offered):
        return None
    return Demand(
        overflow=sum(course.without_seat for course in offered) / expected,
        most_crowded=[course.course for course in offered[:MOST_CROWDED] if course.without_seat],
    )


def degree_progress(degree_status: pa.Table) -> DegreeProgress:
    terms_to_go = Counter(degree_status["terms_to_go"].drop_null().to_pylist())
    return DegreeProgress(
        by_status=Counter(degree_status["status"].to_pylist()),
        by_terms_to_go=dict(sorted(terms_to_go.items())),
        without_plan=len(degree_status["problem"].drop_null()),
    )
