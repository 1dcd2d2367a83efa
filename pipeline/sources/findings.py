"""What the checks found, in words that are safe to log."""

from dataclasses import dataclass, field
from datetime import datetime

import numpy as np
import pyarrow as pa
from pydantic import BaseModel

from pipeline.errors import BadInput


class Finding(BaseModel, frozen=True):
    table: str
    column: str | None = None
    count: int = 0
    first_line: int | None = None
    message: str
    """Whole in itself: where, what, how many, and the remedy."""
    blocking: bool = False

    def __str__(self) -> str:
        return self.message


class Refused(BadInput):
    """An extract with blocking findings."""

    def __init__(
        self,
        message: str,
        findings: list[Finding] | None = None,
        set_aside: dict[str, pa.Table] | None = None,
    ) -> None:
        super().__init__(message)
        self.findings = findings or []
        self.set_aside = set_aside or {}


@dataclass(frozen=True)
class Part:
    """One of the files of a table that has several. Their lines are numbered on, from one to the next."""

    name: str
    lines_before: int
    modified: datetime | None


@dataclass
class Place:
    """One table in one source, and the list that its findings go to."""

    table: str
    label: str
    """What messages call it, such as its file's name."""
    findings: list[Finding] = field(default_factory=list)
    unit: str = "line"
    parts: list[Part] = field(default_factory=list)

    def part_of(self, lines: np.ndarray) -> np.ndarray:
        """The position in `parts` of the file that holds each line."""
        return np.searchsorted([part.lines_before for part in self.parts], lines) - 1

    def say(self, text: str, *, column: str | None = None, count: int = 0, blocking: bool = False) -> None:
        """Report something about the table as a whole."""
        message = f"{self.label}: {text}"
        self.findings.append(
            Finding(table=self.table, column=column, count=count, message=message, blocking=blocking)
        )

    def rows(
        self, lines: np.ndarray, what: str, then: str, *, column: str | None = None, blocking: bool = False
    ) -> None:
        """Report these lines, if there are any. `what` completes "3 rows with ..."."""
        if not len(lines):
            return
        first = int(lines.min())
        in_file = ""
        if self.parts:
            part = self.parts[int(self.part_of(lines).min())]
            first -= part.lines_before
            in_file = f" of {part.name}"
        rows = "1 row" if len(lines) == 1 else f"{len(lines):,} rows"
        self.findings.append(
            Finding(
                table=self.table,
                column=column,
                count=len(lines),
                first_line=first,
                message=f"{self.label}: {rows} with {what} (first at {self.unit} {first:,}{in_file}). {then}",
                blocking=blocking,
            )
        )
