"""One run, and the records that its stages leave for each other in the store."""

import json
import re
from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from functools import cached_property
from secrets import token_hex
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeVar

from pydantic import BaseModel

from pipeline.errors import BadInput, check_format
from pipeline.evaluation.comparison import Comparison
from pipeline.evaluation.measuring import StoredDataset
from pipeline.evaluation.preparation import Embedding
from pipeline.evaluation.results import ComparisonResult
from pipeline.models.registry import Recipe
from pipeline.models.training_set import FitContext
from pipeline.monitoring.alerts import Alert
from pipeline.parallel import Pool, Progress
from pipeline.publish.manifest import RUN_ID
from pipeline.publish.publisher import Publisher
from pipeline.settings import Settings
from pipeline.sources.findings import Finding
from pipeline.stages import locks
from pipeline.store import Store

if TYPE_CHECKING:
    from pipeline.tracking.runs import Tracker

FORMAT = 1
STAGES_OF_A_RUN = ("extract", "walks", "embedding", "transe", "similarity", "evaluate", "register", "publish")
R = TypeVar("R", bound="Record")


class Record(BaseModel, frozen=True):
    """A JSON file in the store. It names no student."""

    format: int = FORMAT

    @classmethod
    def read(cls, store: Store, name: str) -> Self | None:
        if (stored := store.read_json(name)) is None:
            return None
        check_format(name, stored["format"], FORMAT)
        text = json.dumps(stored)
        for old, new in {"trained": "fitted_model", "edition": "term_rules", "lessons": "tuning_key"}.items():
            text = text.replace(f'"{old}":', f'"{new}":')
        return cls.model_validate_json(text)

    def write(self, store: Store, name: str) -> None:
        store.write_json(name, self.model_dump(mode="json"))


class Request(BaseModel, frozen=True):
    """What the operator asked of this run."""

    as_of: date
    model: str | None = None
    retune: bool = False
    accept_shrink: bool = False


class TuningKey(BaseModel, frozen=True):
    """What the tuned values and rerankers in use were learned from."""

    name: str
    setup: str
    """A digest of all that makes them stale at once: settings, code, targets and the held-out term."""
    choices: dict[str, int]


class Plan(Record, frozen=True):
    """Left by extract."""

    request: Request
    started_at: datetime
    backfill: bool
    snapshot: str
    rows: dict[str, int]
    findings: list[Finding]
    exported_at: datetime | None
    dataset: str
    term: str | None
    editions: dict[str, str]
    contests: dict[str, Comparison]
    incumbents: dict[str, str]
    """By target, the label of the champion's recipe."""
    skipped: dict[str, str]
    basis: TuningKey
    embeddings: list[Embedding]
    mlflow_run_id: str | None = None
    mlflow_url: str | None = None

    @property
    def metapaths(self) -> list[str]:
        """Those that have spaces to compute tonight."""
        return sorted({job.metapath for job in self.embeddings})


class Evaluated(Record, frozen=True):
    """Left by evaluate."""

    comparisons: dict[str, ComparisonResult]
    mlflow_runs: dict[str, dict[str, str]]


class Champion(BaseModel, frozen=True):
    """What writes one target's table. `trained`, `dataset` and `edition` are names in the store."""

    recipe: Recipe
    fitted_model: str
    dataset: str
    term_rules: str
    version: str
    content: str = ""
    """The tag by which the registry knows this version."""
    fitted_as_of: date
    stale_because: str | None = None
    """Why an earlier night's weights are in use."""


class Registered(Record, frozen=True):
    """Left by register."""

    champions: dict[str, Champion]
    aliases: dict[str, dict[str, str]]
    """By target and alias, the version that publishing points it to."""


class Reviewed(Record, frozen=True):
    """Left by publish."""

    alerts: list[Alert]


class Failed(Record, frozen=True):
    """Left by a stage that failed, until a retry succeeds."""

    stage: str
    cause: str
    at: datetime


class Outdated(Record, frozen=True):
    """Left on an unfinished run by an erasure or a rollback, which its extract knew nothing of."""

    by: str


class Rollback(Record, frozen=True):
    """A rollback that has begun and not ended."""

    NAME: ClassVar[str] = "state/rollback.json"
    to: str


class Vetoes(Record, frozen=True):
    """What rollbacks took back, which no later night may bring in unasked."""

    NAME: ClassVar[str] = "state/vetoes.json"
    recipes: dict[str, list[Recipe]] = {}
    fitted_model: list[str] = []

    def bars(self, target: str, recipe: Recipe) -> bool:
        return recipe.renewed() in (barred.renewed() for barred in self.recipes.get(target, []))

    def adding(self, champions: Mapping[str, Champion]) -> "Vetoes":
        rest = self.lifting(champions)
        added = {target: [*rest.recipes.get(target, []), entry.recipe] for target, entry in champions.items()}
        fitted_model = [*rest.fitted_model, *(entry.fitted_model for entry in champions.values())]
        return Vetoes(recipes=rest.recipes | added, fitted_model=fitted_model)

    def lifting(self, champions: Mapping[str, Champion]) -> "Vetoes":
        recipes = dict(self.recipes)
        for target in recipes.keys() & champions.keys():
            lifted = champions[target].recipe.renewed()
            recipes[target] = [recipe for recipe in recipes[target] if recipe.renewed() != lifted]
        fits = {entry.fitted_model for entry in champions.values()}
        return Vetoes(recipes=recipes, fitted_model=[name for name in self.fitted_model if name not in fits])


@dataclass(frozen=True)
class Night:
    settings: Settings
    run_id: str = field(default_factory=lambda: f"{datetime.now(UTC):%Y%m%dT%H%M%SZ}-{token_hex(3)}")
    progress: Progress = lambda label, done, total: None

    def __post_init__(self) -> None:
        if not re.fullmatch(RUN_ID, self.run_id):
            raise BadInput("A run ID has 1 to 100 letters, digits, dots, dashes and underscores.")

    @cached_property
    def store(self) -> Store:
        return self.settings.storage

    @cached_property
    def pool(self) -> Pool:
        return Pool(self.settings.workers, self.settings.dask_scheduler, self.progress)

    @cached_property
    def publisher(self) -> Publisher:
        return Publisher(self.settings.workdir, self.settings.publish)

    @cached_property
    def tracker(self) -> "Tracker":
        from pipeline.tracking.runs import Tracker

        return Tracker(self.settings.mlflow, self.settings.workdir)

    @property
    def published(self) -> "Night | None":
        """The run whose tables are current."""
        current = self.publisher.current()
        return Night(self.settings, current.run_id) if current else None

    @property
    def is_current(self) -> bool:
        return (current := self.publisher.current()) is not None and current.run_id == self.run_id

    @property
    def began(self) -> datetime | None:
        if plan := self.find(Plan):
            return plan.started_at
        return failed.at if (failed := self.find(Failed)) else None

    def runs(self) -> list["Night"]:
        """Every run that has records in the store."""
        runs = (Night(self.settings, name) for name in self.store.names("runs") if re.fullmatch(RUN_ID, name))
        return [run for run in runs if any(self.store.exists(run.path(kind)) for kind in (Plan, Failed))]

    def unfinished(self) -> list["Night"]:
        return [run for run in self.runs() if not self.store.exists(f"runs/{run.run_id}/times/publish.all")]

    def find(self, kind: type[R]) -> R | None:
        return kind.read(self.store, self.path(kind))

    def need(self, kind: type[R]) -> R:
        if (record := self.find(kind)) is None:
            origin = str(kind.__doc__).lower()
            raise BadInput(f"Run {self.run_id} lacks the record that is {origin} Run that stage first.")
        return record

    def leave(self, record: Record) -> None:
        record.write(self.store, self.path(type(record)))

    def path(self, kind: type[Record]) -> str:
        return f"runs/{self.run_id}/{kind.__name__.lower()}.json"

    def source(self, plan: Plan) -> StoredDataset:
        return StoredDataset(FitContext(self.store, self.settings.seed, plan.basis.name), plan.dataset)

    @property
    def vetoes(self) -> Vetoes:
        return Vetoes.read(self.store, Vetoes.NAME) or Vetoes()

    def note_time(self, stage: str, part: str, seconds: float) -> None:
        self.store.write_json(f"runs/{self.run_id}/times/{stage}.{part}", seconds)

    def times(self) -> dict[str, float]:
        """Seconds by stage, summed over its tasks."""
        times: dict[str, Any] = {}
        for name in self.store.names(folder := f"runs/{self.run_id}/times"):
            stage = name.partition(".")[0]
            times[stage] = times.get(stage, 0) + self.store.read_json(f"{folder}/{name}")
        return times

    def locked(self) -> AbstractContextManager[None]:
        return locks.writing(self.settings.workdir)
