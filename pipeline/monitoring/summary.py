"""What monitoring found on one night. No student is in it, and no group under ten is described."""

from collections.abc import Iterator
from datetime import date

from pydantic import BaseModel

from pipeline.evaluation.results import Estimate
from pipeline.planning.demand.scoring import ForecastScore

Metrics = Iterator[tuple[str, float | None]]
TREND_NIGHTS = 90
AWAITED_TERMS = 3
KEPT_OUTCOMES = 24


class ListHealth(BaseModel):
    """One target's lists, as shares from 0 to 1."""

    fallback: float
    short: float
    coverage: float
    gini: float
    can_be_full: bool = False
    """The catalogue is large enough for a short list to be a fault."""
    curve: list[float]
    """The share of all recommendations that goes to the most recommended 0%, 2%, 4%... of the open items."""


class Change(BaseModel):
    """Since the reference night, among the students who had a list then and are owed one now."""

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


class Demand(BaseModel):
    overflow: float
    """The share of the further enrolments expected for which no seat is left."""
    most_crowded: list[str]


class DegreeProgress(BaseModel):
    """Counts are of declared majors and minors, so a student may count twice."""

    by_status: dict[str, int]
    by_terms_to_go: dict[int, int]
    without_plan: int


class Downgrade(BaseModel):
    """A champion that is clearly worse than the one it replaced."""

    model: str
    replaced: str
    loss: float
    """As a share of the replaced model's NDCG."""


class Effect(BaseModel):
    """One measure in a trial: each arm's mean, and the 95% interval of their difference."""

    shown: float
    holdout: float
    low: float
    high: float


class TrialResult(BaseModel):
    trial: str
    term: str
    shown: int
    holdout: int
    """The students in each arm."""
    detectable: float
    """The least rise in the share who take a listed course that the trial would find four times in five."""
    effects: dict[str, Effect] = {}
    """Empty until the term is under way."""


class CourseMap(BaseModel):
    dots: list[tuple[float, float, str, int]]
    """Across and down from 0 to 1, the course, and its subject's place in the legend."""
    legend: list[str]
    courses: int


class Offline(BaseModel):
    model: str
    metric: str
    estimate: Estimate


class AwaitedTerm(BaseModel):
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


class TrendPoint(BaseModel):
    as_of: date
    term: str | None
    values: dict[str, float]


class Summary(BaseModel):
    """`trend`, `awaited`, `outcomes` and `forecasts` are handed on each night, and so outlive pruned runs."""

    run_id: str
    as_of: date
    term: str | None
    snapshot: str
    top_n: int
    tuning_key: str
    models: dict[str, str]
    rows: dict[str, int]
    reference_run: str | None = None
    """The run that the next is compared with: this one, unless a fault that it found is to stay in view."""
    export_hours: float | None = None
    unchanged_nights: int = 0
    offline: dict[str, Offline] = {}
    downgrades: dict[str, Downgrade] = {}
    lists: dict[str, ListHealth] = {}
    changes: dict[str, Change] = {}
    drift: dict[str, Drift] = {}
    demand: Demand | None = None
    degrees: DegreeProgress | None = None
    audits: list[Audit] = []
    trials: list[TrialResult] = []
    course_map: CourseMap | None = None
    trend: list[TrendPoint] = []
    awaited: list[AwaitedTerm] = []
    outcomes: list[TermOutcome] = []
    forecasts: list[ForecastScore] = []

    def metrics(self) -> dict[str, float]:
        """By their names in MLflow."""
        found = [*self._of_source(), *self._of_lists(), *self._of_outcomes(), *self._of_audits()]
        return {name: float(value) for name, value in found if value is not None}

    def extend_trend(self, before: list[TrendPoint]) -> None:
        """A day has one point: its last run's."""
        values = {f"{target}/quality": offline.estimate.mean for target, offline in self.offline.items()}
        values |= {name: value for name, value in self.metrics().items() if "/audit/" not in name}
        earlier = [point for point in before if point.as_of < self.as_of]
        self.trend = [*earlier, TrendPoint(as_of=self.as_of, term=self.term, values=values)][-TREND_NIGHTS:]

    def _of_source(self) -> Metrics:
        yield "freshness/export_hours", self.export_hours
        yield "freshness/unchanged_nights", self.unchanged_nights
        for table, rows in self.rows.items():
            yield f"rows/{table}", rows
        for target, drift in self.drift.items():
            yield f"{target}/drift", drift.distance

    def _of_lists(self) -> Metrics:
        for target, health in self.lists.items():
            for name in ("fallback", "short", "coverage", "gini"):
                yield f"{target}/lists/{name}", getattr(health, name)
        for target, change in self.changes.items():
            yield f"{target}/lists/churn", change.churn
        if self.demand:
            yield "course/seats/overflow", self.demand.overflow

    def _of_outcomes(self) -> Metrics:
        """Of each kind, the latest."""
        for target, outcome in {outcome.target: outcome for outcome in self.outcomes}.items():
            for name, estimate in outcome.metrics.items():
                yield f"{target}/outcome/{name}_at_{outcome.k}", estimate.mean
            yield f"{target}/outcome/offline_estimate", outcome.offline.estimate.mean
        for forecast in self.forecasts[-1:]:
            yield "course/forecast/error", forecast.error
            yield "course/forecast/coverage", forecast.coverage
        for trial in self.trials[-1:]:
            yield "trial/detectable", trial.detectable
        for measure, effect in {
            name: each for trial in self.trials for name, each in trial.effects.items()
        }.items():
            yield f"trial/{measure}/effect", effect.shown - effect.holdout
            for name, value in effect:
                yield f"trial/{measure}/{name}", value

    def _of_audits(self) -> Metrics:
        for audit in self.audits:
            # MLflow allows few characters in a name.
            column = "".join(letter if letter.isalnum() else "_" for letter in audit.attribute[:100])
            prefix = f"{audit.target}/audit/{column}"
            qualities = [group.quality for group in audit.groups if group.quality is not None]
            if len(qualities) > 1:
                yield f"{prefix}/quality_gap", max(qualities) - min(qualities)
            yield f"{prefix}/steering", max((group.steering for group in audit.groups), default=None)
