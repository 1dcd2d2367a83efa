"""A work folder, and the services that its settings name."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from pipeline.parallel import Pool, Progress
from pipeline.publish.publisher import Publisher
from pipeline.runs import locks
from pipeline.runs.events import RollbackBegun, RollbackEnded, Switched
from pipeline.runs.journal import FOLDER, Journal
from pipeline.runs.vetoes import Vetoes
from pipeline.settings import Settings
from pipeline.store import Store

if TYPE_CHECKING:
    from pipeline.tracking.runs import Tracker


@dataclass(frozen=True)
class Workspace:
    settings: Settings
    progress: Progress = lambda label, done, total: None

    @property
    def folder(self) -> Path:
        return self.settings.workdir

    @cached_property
    def files(self) -> Store:
        """The work folder itself, which holds all that must last."""
        return Store(str(self.folder))

    @cached_property
    def store(self) -> Store:
        """Snapshots, models and cached steps. The next night can do without any of them."""
        return self.settings.storage

    @cached_property
    def journal(self) -> Journal:
        return Journal(self.folder / FOLDER)

    @cached_property
    def pool(self) -> Pool:
        return Pool(self.settings.workers, self.settings.dask_scheduler, self.progress)

    @cached_property
    def publisher(self) -> Publisher:
        return Publisher(self.folder, self.settings.publish)

    @cached_property
    def tracker(self) -> Tracker:
        from pipeline.tracking.runs import Tracker

        return Tracker(self.settings.mlflow, self.folder)

    def locked(self) -> AbstractContextManager[None]:
        return locks.writing(self.folder)

    @property
    def vetoes(self) -> Vetoes:
        return self.journal.latest(Vetoes) or Vetoes()

    def history(self) -> list[str]:
        """The run that each switch made current, oldest first. Some may have been pruned since."""
        switched = [entry.run_id for entry in self.journal.entries(Switched)]
        current = self.publisher.home.current_id()
        # A kill may have come between the switch and its event.
        if current and switched[-1:] != [current]:
            switched.append(current)
        return switched

    def rollback_target(self) -> str | None:
        """The kept run that was current before this one, passing over runs that were rolled back."""
        line: list[str] = []
        for run_id in self.history():
            if run_id in line:
                del line[line.index(run_id) :]
            line.append(run_id)
        kept = [run_id for run_id in line[:-1] if self.publisher.manifest(run_id)]
        return kept[-1] if kept else None

    def unfinished_rollback(self) -> str | None:
        """The run that a rollback set out to restore, if it was cut short and nothing has replaced it."""
        begun = self.journal.entries(RollbackBegun, after=self.journal.last_number(RollbackEnded))
        return begun[-1].run_id if begun else None
