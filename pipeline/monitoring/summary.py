"""What monitoring found on one night. No student is in it, and no figure for a group under ten."""

from collections.abc import Iterator
from datetime import date

from pydantic import BaseModel

from pipeline.evaluation.results import Estimate

FEWEST = 10
"""The smallest group of students that a figure is shown for."""
TREND_NIGHTS, AWAITED_TERMS, KEPT_OUTCOMES = 90, 3, 24


class ListHealth(BaseModel):
    """One target's lists, as shares from 0 to 1."""

    fallback: float
    short: float
    coverage: float
    gini: float
    curve: list[float]
    """The share of all recommendations that goes to the most recommended 0%, 2%, 4%... of the open items."""


class Change(BaseModel):
    """Since the night before, among the students who had a list then and are owed one now."""

    churn: float
    fallback_rise: float
    short_rise: float


class Drift(BaseModel):
    distance: float
    period: str
    gainer: str
    """The item whose share grew most."""
    arrived: bool
    """Whether a new term's rows came in tonight."""


class Crowded(BaseModel):
    course: str
    listed: int
    expected: float
    seats: int


class Demand(BaseModel):
    overflow: float
    """The share of expected takers for whom no seat is left."""
    courses: list[Crowded]


class Offline(BaseModel):
    model: str
    metric: str
    estimate: Estimate


class Promise(BaseModel):
    """The last lists that were published for a term before it began."""

    term: str
    start: date
    run_id: str
    as_of: date
    k: int
    offline: dict[str, Offline]


class TermOutcome(BaseModel):
    term: str
    target: str
    run_id: str
    as_of: date
    k: int
    students: int
    metrics: dict[str, Estimate]
    offline: Offline


class Group(BaseModel):
    """A figure is None where too few students stand behind it."""

    name: str
    students: int
    quality: float | None
    fallback: float | None
    head: float | None
    steering: float
    own_gap: float | None
    favoured: str | None
    favoured_by: float | None


class Audit(BaseModel):
    target: str
    attribute: str
    named: bool
    """Named in audit_columns, and so unknown to every model."""
    groups: list[Group]


class Point(BaseModel):
    as_of: date
    term: str | None
    values: dict[str, float]


class Summary(BaseModel):
    """`trend`, `promises` and `outcomes` are handed on from night to night, and so outlive pruned runs."""

    run_id: str
    as_of: date
    term: str | None
    snapshot: str
    top_n: int
    tuning_key: str
    models: dict[str, str]
    rows: dict[str, int]
    export_hours: float | None = None
    unchanged_nights: int = 0
    offline: dict[str, Offline] = {}
    lists: dict[str, ListHealth] = {}
    changes: dict[str, Change] = {}
    drift: dict[str, Drift] = {}
    demand: Demand | None = None
    audits: list[Audit] = []
    trend: list[Point] = []
    promises: list[Promise] = []
    outcomes: list[TermOutcome] = []

    def metrics(self) -> dict[str, float]:
        return {name: float(value) for name, value in self._metrics() if value is not None}

    def extend_trend(self, before: list[Point]) -> None:
        """A day has one point: its last run's."""
        values = {f"{target}/quality": offline.estimate.mean for target, offline in self.offline.items()}
        values |= {name: value for name, value in self.metrics().items() if "/audit/" not in name}
        earlier = [point for point in before if point.as_of < self.as_of]
        self.trend = [*earlier, Point(as_of=self.as_of, term=self.term, values=values)][-TREND_NIGHTS:]

    def _metrics(self) -> Iterator[tuple[str, float | None]]:
        yield "freshness/export_hours", self.export_hours
        yield "freshness/unchanged_nights", self.unchanged_nights
        yield from ((f"rows/{table}", rows) for table, rows in self.rows.items())
        for target, health in self.lists.items():
            yield from ((f"{target}/lists/{name}", value) for name, value in health if name != "curve")
        yield from ((f"{target}/lists/churn", change.churn) for target, change in self.changes.items())
        yield from ((f"{target}/drift", drift.distance) for target, drift in self.drift.items())
        yield "course/seats/overflow", self.demand.overflow if self.demand else None
        for target, outcome in {outcome.target: outcome for outcome in self.outcomes}.items():
            for name, estimate in outcome.metrics.items():
                yield f"{target}/outcome/{name}_at_{outcome.k}", estimate.mean
            yield f"{target}/outcome/offline_estimate", outcome.offline.estimate.mean
        for audit in self.audits:
            # MLflow allows few characters in a name.
            column = "".join(letter if letter.isalnum() else "_" for letter in audit.attribute[:100])
            prefix = f"{audit.target}/audit/{column}"
            qualities = [group.quality for group in audit.groups if group.quality is not None]
            yield f"{prefix}/quality_gap", max(qualities) - min(qualities) if len(qualities) > 1 else None
            yield f"{prefix}/steering", max((group.steering for group in audit.groups), default=None)
