"""Everything that the journal records. A stage passes nothing in memory: it leaves one of these."""

from datetime import date, datetime
from typing import Any

from pydantic import BaseModel

from pipeline.evaluation.comparison import Comparison
from pipeline.evaluation.results import ComparisonResult
from pipeline.models.registry import Recipe
from pipeline.models.steps import Step
from pipeline.monitoring.alerts import Alert
from pipeline.monitoring.summary import Summary
from pipeline.runs.journal import Event
from pipeline.runs.request import Request
from pipeline.sources import Finding


class RunStarted(Event, frozen=True):
    """A run that is started again has a second one, which voids what its stages had left."""

    request: Request
    code_version: str = ""
    settings: dict[str, Any]
    """Those that decide the lists. Every stage uses these, whatever the settings file says by then."""


class StageEnded(Event, frozen=True):
    stage: str
    metapath: str | None = None
    seconds: float
    failure: str | None = None


class FailureLogged(Event, frozen=True):
    """Where MLflow shows a failure, which may have come before the run had any other use for MLflow."""

    mlflow_url: str


class Extracted(Event, frozen=True):
    snapshot: str
    rows: dict[str, int]
    findings: list[Finding]
    exported_at: datetime | None
    mlflow_run_id: str
    mlflow_url: str | None
    inputs: str
    """A digest of all that the run starts from."""


class TuningKey(BaseModel, frozen=True):
    """Names the tuned values and rerankers in use, and says what they were learned from."""

    name: str
    setup: str
    """A digest of the settings, code and targets."""
    choices: dict[str, int]
    """By target, the number of rows."""
    cuts: dict[str, int | None] = {}
    """By target, the first day that evaluation held out."""


class Prepared(Event, frozen=True):
    """`dataset`, `students` and the term rules are names in the store."""

    backfill: bool
    term: str | None
    dataset: str
    students: str
    """The positions in the dataset of those who are owed a list."""
    term_rules: dict[str, str]
    skipped: dict[str, str]
    """For each target that gets no table, the reason."""
    notes: list[str] = []  # noqa: RUF012
    """How the source was read, where that is worth knowing."""
    comparisons: dict[str, Comparison]
    incumbents: dict[str, str]
    """By target, the label of the champion's recipe."""
    tuning_key: TuningKey
    steps: list[Step]
    """The expensive steps that are not in the cache yet."""


class Evaluated(Event, frozen=True):
    results: dict[str, ComparisonResult]
    mlflow_runs: dict[str, dict[str, str]]
    """By target and label."""


class Fit(BaseModel, frozen=True):
    """A fitted model, with tonight's students and rules. The first three are names in the store."""

    fitted_model: str
    dataset: str
    term_rules: str
    recipe: Recipe
    fitted_as_of: date
    fitted_on: list[str]
    """The names of the snapshot and the dataset that the weights were learned from."""
    mlflow_run_id: str
    stale_because: str | None = None
    """Why an earlier night's weights stand in for tonight's."""


class Fitted(Event, frozen=True):
    """A later stage that adds to the term rules leaves another."""

    champions: dict[str, Fit]
    aliased: dict[str, dict[str, Fit]] = {}  # noqa: RUF012
    """By target and alias, the models that are registered whether or not they won."""


class Champion(Fit, frozen=True):
    """The registered model that writes one target's table."""

    version: str
    content: str
    """The tag by which the registry knows this version."""


class Registered(Event, frozen=True):
    champions: dict[str, Champion]
    aliases: dict[str, dict[str, str]]
    """By target and alias, the version that publishing points it to."""


class Reviewed(Event, frozen=True):
    alerts: list[Alert]
    summary: Summary | None
    seconds: float


class Switched(Event, frozen=True):
    """The run became current, by its own publish stage or by a rollback."""


class RollbackBegun(Event, frozen=True):
    """Its run is the one to restore."""


class RollbackEnded(Event, frozen=True):
    pass


class ErasureBegun(Event, frozen=True):
    """Its run, if any, is the one that found new opt-outs."""


class ErasureEnded(Event, frozen=True):
    pass


class ForgottenChanged(Event, frozen=True):
    """By this, a list of forgotten students that is lost, or older than the journal, is noticed."""

    revision: int
