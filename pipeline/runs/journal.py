"""The work folder's journal: one file for each event, written once and never changed.

What is running, what failed, what was published and what a rollback barred are all read from here.
"""

import logging
import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from secrets import token_hex
from typing import ClassVar

from pydantic import BaseModel, Field, ValidationError

from pipeline.errors import Damaged, check_format
from pipeline.store import Store

log = logging.getLogger(__name__)

FORMAT = 2
FOLDER = "journal"
FILE_NAME = re.compile(r"(?P<number>\d+)~(?P<kind>\w+)~(?P<run_id>[^~]*)~\w+\.json")


class Event(BaseModel, frozen=True):
    """No event names a student or holds a secret."""

    essential: ClassVar[bool] = False
    """Going on without it would be a guess, so a damaged one stops the command."""

    format: int = FORMAT
    at: datetime = Field(default_factory=lambda: datetime.now(UTC))


@dataclass(frozen=True, order=True)
class Entry:
    """What an event's file name says. Events are ordered by number, since a clock can be wrong."""

    number: int
    kind: str
    run_id: str
    """Empty for an event of the work folder itself."""
    file: str


class Journal:
    def __init__(self, folder: Path) -> None:
        self.files = Store(str(folder))
        self._read: dict[str, Event | None] = {}

    def record(self, event: Event, run_id: str = "") -> None:
        # Stages that run side by side may take one number. Their order does not matter.
        number = max((entry.number for entry in self.entries()), default=0) + 1
        file = f"{number:09}~{type(event).__name__}~{run_id}~{token_hex(3)}.json"
        self.files.write(file, event.model_dump_json().encode())

    def entries(self, *kinds: type[Event], run_id: str | None = None, after: int = 0) -> list[Entry]:
        """Oldest first: those of the given kinds and run, by default all, whose number is above `after`."""
        names = {kind.__name__ for kind in kinds}
        found = []
        for match in filter(None, map(FILE_NAME.fullmatch, self.files.names(""))):
            entry = Entry(int(match["number"]), match["kind"], match["run_id"], match[0])
            is_wanted = (not names or entry.kind in names) and run_id in (None, entry.run_id)
            if is_wanted and entry.number > after:
                found.append(entry)
        return sorted(found)

    def last_number(self, kind: type[Event], run_id: str | None = None) -> int:
        """0 if there is no such event."""
        return max((entry.number for entry in self.entries(kind, run_id=run_id)), default=0)

    def latest[E: Event](self, kind: type[E], run_id: str | None = None, after: int = 0) -> E | None:
        entries = self.entries(kind, run_id=run_id, after=after)
        return self.read(kind, entries[-1]) if entries else None

    def read[E: Event](self, kind: type[E], entry: Entry) -> E | None:
        """None, with a line in the log, if its file is damaged."""
        if entry.file not in self._read:
            self._read[entry.file] = self._parse(kind, entry)
        return self._read[entry.file]  # type: ignore[return-value]

    def remove(self, entries: Iterable[Entry]) -> None:
        self.files.remove(*(entry.file for entry in entries))

    def _parse[E: Event](self, kind: type[E], entry: Entry) -> E | None:
        try:
            stored = self.files.read_json(entry.file)
            check_format("The journal", Event.model_validate(stored).format, FORMAT)
            return kind.model_validate(stored)
        except Damaged, ValidationError:
            problem = f"{self.files.path(entry.file)} is damaged."
        if kind.essential:
            raise Damaged(f"{problem} Restore it from a backup, or delete it to go on without what it said.")
        log.warning("%s It is passed over.", problem)
        return None
