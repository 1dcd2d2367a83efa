"""One run, and the records that its stages leave for each other in the store."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from functools import cache, cached_property
from pathlib import Path
from secrets import token_hex
from typing import TYPE_CHECKING, Any, Self, TypeVar

from filelock import FileLock, Timeout
from pydantic import BaseModel

from pipeline.errors import BadInput, Transient, check_format
from pipeline.evaluation.comparison import Contest
from pipeline.evaluation.judging import Source
from pipeline.evaluation.preparation import Embedding
from pipeline.evaluation.results import Comparison
from pipeline.models.registry import Recipe
from pipeline.models.task import Workshop
from pipeline.parallel import Pool, Progress
from pipeline.publish.manifest import RUN_ID
from pipeline.publish.publisher import Publisher
from pipeline.settings import Settings
from pipeline.sources.findings import Finding
from pipeline.store import Store

if TYPE_CHECKING:
    from pipeline.tracking.runs import Tracker

FORMAT = 1
R = TypeVar("R", bound="Record")


class Record(BaseModel, frozen=True):
    """A JSON file in the store. It names no student."""

    format: int = FORMAT

    @classmethod
    def read(cls, store: Store, name: str) -> Self | None:
        if (stored := store.read_json(name)) is None:
            return None
        check_format(name, stored["format"], FORMAT)
        return cls.model_validate(stored)

    def write(self, store: Store, name: str) -> None:
        store.write_json(name, self.model_dump(mode="json"))


class Request(BaseModel, frozen=True):
    """What the operator asked of this run."""

    as_of: date
    model: str | None = None
    retune: bool = False
    accept_shrink: bool = False


class Basis(BaseModel, frozen=True):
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
    contests: dict[str, Contest]
    incumbents: dict[str, str]
    """By target, the label of the champion's recipe."""
    skipped: dict[str, str]
    basis: Basis
    embeddings: list[Embedding]
    mlflow_run_id: str | None = None
    mlflow_url: str | None = None


class Evaluated(Record, frozen=True):
    """Left by evaluate."""

    comparisons: dict[str, Comparison]
    mlflow_runs: dict[str, dict[str, str]]


class Champion(BaseModel, frozen=True):
    """What writes one target's table. `trained`, `dataset` and `edition` are names in the store."""

    recipe: Recipe
    trained: str
    dataset: str
    edition: str
    version: str
    fitted_as_of: date
    stale_because: str | None = None
    """Why an earlier night's weights are in use."""


class Registered(Record, frozen=True):
    """Left by register."""

    champions: dict[str, Champion]
    aliases: dict[str, dict[str, str]]
    """By target and alias, the version that publishing points it to."""


class Vetoes(Record, frozen=True):
    """What rollbacks took back, which no later night may bring in unasked."""

    recipes: dict[str, list[Recipe]] = {}
    trained: list[str] = []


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

    def find(self, kind: type[R]) -> R | None:
        return kind.read(self.store, self.path(kind))

    def need(self, kind: type[R]) -> R:
        if (record := self.find(kind)) is None:
            raise BadInput(
                f"Run {self.run_id} lacks the record that is {str(kind.__doc__).lower()} Run that stage first."
            )
        return record

    def leave(self, record: Record) -> None:
        record.write(self.store, self.path(type(record)))

    def path(self, kind: type[Record]) -> str:
        return f"runs/{self.run_id}/{kind.__name__.lower()}.json"

    def source(self, plan: Plan) -> Source:
        return Source(Workshop(self.store, self.settings.seed, plan.basis.name), plan.dataset)

    @property
    def vetoes(self) -> Vetoes:
        return Vetoes.read(self.store, "state/vetoes.json") or Vetoes()

    def note_time(self, stage: str, part: str, seconds: float) -> None:
        self.store.write_json(f"runs/{self.run_id}/times/{stage}.{part}", seconds)

    def times(self) -> dict[str, float]:
        """Seconds by stage, summed over its tasks."""
        times: dict[str, Any] = {}
        for name in self.store.names(folder := f"runs/{self.run_id}/times"):
            stage = name.partition(".")[0]
            times[stage] = times.get(stage, 0) + self.store.read_json(f"{folder}/{name}")
        return times

    @contextmanager
    def locked(self) -> Iterator[None]:
        """One writer in the work folder. The system frees the lock of a process that dies."""
        lock = _lock(self.settings.workdir)
        try:
            lock.acquire(timeout=0)
        except Timeout:
            raise Transient(
                f"Another run holds the lock on {self.settings.workdir}. Try again when it ends."
            ) from None
        try:
            yield
        finally:
            lock.release()


@cache
def _lock(workdir: Path) -> FileLock:
    return FileLock(workdir / ".lock", mode=0o660)
