"""One run, as the journal tells it."""

import re
from dataclasses import dataclass, field
from datetime import UTC, datetime
from secrets import token_hex

import numpy as np

from pipeline.data.snapshot import Snapshot
from pipeline.errors import BadInput
from pipeline.evaluation.measuring import StoredDataset
from pipeline.models.training_set import FitContext
from pipeline.outputs.manifest import RUN_ID, Manifest
from pipeline.runs.events import (
    ErasureBegun,
    Extracted,
    FailureLogged,
    Fit,
    Prepared,
    RollbackBegun,
    RunStarted,
    StageEnded,
)
from pipeline.runs.journal import Event
from pipeline.runs.request import Request
from pipeline.runs.workspace import Workspace
from pipeline.serving.blocks import Block, StoredModel, blocks_of
from pipeline.settings import Settings


def _new_run_id() -> str:
    return f"{datetime.now(UTC):%Y%m%dT%H%M%SZ}-{token_hex(3)}"


@dataclass(frozen=True)
class Run:
    workspace: Workspace
    run_id: str = field(default_factory=_new_run_id)

    def __post_init__(self) -> None:
        if not re.fullmatch(RUN_ID, self.run_id):
            raise BadInput("A run ID has 1 to 100 letters, digits, dots, dashes and underscores.")

    # Its events.

    @property
    def start_number(self) -> int:
        """The number of the event that last started it; 0 if none has."""
        return self.workspace.journal.last_number(RunStarted, self.run_id)

    def record(self, event: Event) -> None:
        self.workspace.journal.record(event, self.run_id)

    def find[E: Event](self, kind: type[E]) -> E | None:
        """Its latest such event since it was last started."""
        return self.workspace.journal.latest(kind, self.run_id, after=self.start_number - 1)

    def need[E: Event](self, kind: type[E]) -> E:
        event = self.find(kind)
        if event is None:
            raise BadInput(
                f'The journal has no event "{kind.__name__}" of run {self.run_id}. '
                "Start with `nextterm stage extract`, or with `nextterm run`."
            )
        return event

    # What it was asked, and what it works on.

    @property
    def request(self) -> Request:
        return self.need(RunStarted).request

    @property
    def settings(self) -> Settings:
        """The command's own for where things are, and those that the run started with for all else."""
        return self.workspace.settings.with_frozen(self.need(RunStarted).settings)

    @property
    def mlflow_url(self) -> str | None:
        logged = self.find(Extracted) or self.find(FailureLogged)
        return logged.mlflow_url if logged else None

    def snapshot(self, students: list[str] | None = None) -> Snapshot:
        """With `students`, only their rows."""
        return Snapshot.load(self.workspace.store, self.need(Extracted).snapshot, students)

    def dataset(self) -> StoredDataset:
        prepared = self.need(Prepared)
        context = FitContext(self.workspace.store, self.settings.seed, prepared.tuning_key.name)
        return StoredDataset(context, prepared.dataset)

    def model(self, fit: Fit) -> StoredModel:
        return StoredModel(self.workspace.store, fit.fitted_model, fit.term_rules)

    def blocks(self, fit: Fit) -> list[Block]:
        """The students who are owed a list, with that model."""
        students = self.workspace.store.load(self.need(Prepared).students, np.ndarray)
        return blocks_of(self.model(fit), fit.dataset, students)

    # How far it has come.

    def stage_ends(self) -> dict[tuple[str, str | None], StageEnded]:
        """How each stage last ended, by its name and metapath."""
        journal = self.workspace.journal
        ends: dict[tuple[str, str | None], StageEnded] = {}
        for entry in journal.entries(StageEnded, run_id=self.run_id, after=self.start_number):
            end = journal.read(StageEnded, entry)
            if end is None:
                continue
            if end.metapath is None and not end.failure:
                # The whole stage is done, and with it any metapath that had failed.
                ends = {key: other for key, other in ends.items() if key[0] != end.stage or not other.failure}
            ends[end.stage, end.metapath] = end
        return ends

    def finished_stages(self) -> set[str]:
        ends = self.stage_ends().values()
        return {end.stage for end in ends} - {end.stage for end in ends if end.failure}

    @property
    def failure(self) -> StageEnded | None:
        """The latest failure that no retry has mended. Once a run is published, none matters."""
        failures = [end for end in self.stage_ends().values() if end.failure]
        return max(failures, key=lambda end: end.at) if failures and not self.is_finished else None

    def seconds(self) -> dict[str, float]:
        """By stage, summed over its metapaths."""
        seconds: dict[str, float] = {}
        for end in self.stage_ends().values():
            if not end.failure:
                seconds[end.stage] = seconds.get(end.stage, 0) + end.seconds
        return seconds

    @property
    def is_finished(self) -> bool:
        return "publish" in self.finished_stages()

    @property
    def manifest(self) -> Manifest | None:
        """None until its tables are written."""
        return self.workspace.publisher.manifest(self.run_id)

    @property
    def is_current(self) -> bool:
        return self.workspace.publisher.home.current_id() == self.run_id

    def overtaken_by(self, kind: type[RollbackBegun | ErasureBegun]) -> bool:
        """Whether one came after this run had read the source, other than one for this very run."""
        later = self.workspace.journal.entries(kind, after=self.start_number)
        if kind is RollbackBegun:
            later = later[-1:]
        return any(entry.run_id != self.run_id for entry in later)


def all_runs(workspace: Workspace) -> list[Run]:
    """Every run in the journal, in the order in which they last started."""
    newest_first = dict.fromkeys(entry.run_id for entry in reversed(workspace.journal.entries(RunStarted)))
    return [Run(workspace, run_id) for run_id in reversed(newest_first)]


def published_run(workspace: Workspace) -> Run | None:
    """The run that was last made current, even if its tables have been lost since."""
    history = workspace.history()
    return Run(workspace, history[-1]) if history else None
