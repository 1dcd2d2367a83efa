"""What the checks found, in words that are safe to log."""

from dataclasses import dataclass, field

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


@dataclass
class Place:
    """One table in one source, and the list that its findings go to."""

    table: str
    label: str
    findings: list[Finding] = field(default_factory=list)
    unit: str = "line"

    def say(self, text: str, *, column: str | None = None, count: int = 0, blocking: bool = False) -> None:
        message = f"{self.label}: {text}"
        self.findings.append(
            Finding(table=self.table, column=column, count=count, message=message, blocking=blocking)
        )

    def rows(
        self, lines: np.ndarray, what: str, then: str, *, column: str | None = None, blocking: bool = False
    ) -> None:
        """Report these lines, if there are any. `what` completes "3 rows with ..."."""
        if not (count := len(lines)):
            return
        first = int(lines.min())
        rows = "1 row" if count == 1 else f"{count:,} rows"
        message = f"{self.label}: {rows} with {what} (first at {self.unit} {first:,}). {then}"
        self.findings.append(
            Finding(
                table=self.table,
                column=column,
                count=count,
                first_line=first,
                message=message,
                blocking=blocking,
            )
        )
