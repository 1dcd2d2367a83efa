"""What a reader is asked for, and what it hands over: columns of trimmed text, with the line of each row."""

from abc import ABC, abstractmethod
from collections.abc import Sequence, Set
from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal
from typing import Any
from unicodedata import normalize

import numpy as np

from pipeline.data.coded import Coded
from pipeline.errors import BadInput
from pipeline.sources.config import Limits
from pipeline.sources.findings import Place

BATCH_ROWS = 100_000


def plain(name: str) -> str:
    """A name without case, spaces or punctuation: `Student ID` and `student_id` are one."""
    return "".join(filter(str.isalnum, normalize("NFC", name).casefold()))


@dataclass
class Raw:
    header: list[str]
    columns: dict[str, Coded]
    """By plain name."""
    lines: np.ndarray
    numeric: set[str] = field(default_factory=set)
    """Columns that the source held as numbers, whose decimal mark is therefore a point."""
    modified: datetime | None = None


@dataclass(frozen=True)
class ReadRequest:
    table: str
    """Its name in the source."""
    wanted: Set[str] | None
    """Plain column names; None for all."""
    place: Place
    limits: Limits
    query: str | None = None
    sample: bool = False
    """Read no more than the first batch."""
    dispensable: Set[str] = frozenset()
    """Wanted columns to do without, if they cannot be read."""

    def positions(self, header: Sequence[str]) -> dict[str, int]:
        """Where the wanted columns stand, by plain name."""
        names = [plain(title) for title in header]
        found: dict[str, int] = {}
        for position, name in enumerate(names):
            if self.wanted is None and name:
                found.setdefault(name, position)
            elif name in (self.wanted or ()) and names.count(name) > 1:
                self.do_without(header[position], "two columns are named", "Rename or remove one.")
            elif name in (self.wanted or ()):
                found[name] = position
        return found

    def do_without(self, title: str, fault: str, remedy: str) -> None:
        """Note a dispensable column that cannot be read, and refuse any other. The title follows `fault`."""
        if plain(title) not in self.dispensable:
            raise BadInput(f'{fault} "{title.strip()}". {remedy}')
        self.place.say(f'{fault} "{title.strip()}", which is not read. {remedy}')

    def check_rows(self, rows: int) -> None:
        if rows > self.limits.rows:
            raise BadInput(f"it has over {self.limits.rows:,} rows. Export fewer, or raise limits.rows.")

    def long_cell(self, line: int) -> BadInput:
        return BadInput(
            f"a cell at {self.place.unit} {line:,} is longer than {self.limits.cell_bytes:,} bytes. "
            "Look for a quote that is never closed, or raise limits.cell_bytes."
        )


def check_bytes(size: int, limits: Limits) -> None:
    if size > limits.unpacked_bytes:
        raise BadInput(
            f"it holds over {limits.unpacked_bytes:,} bytes. Export less, or raise limits.unpacked_bytes."
        )


class Reader(ABC):
    """One open source. Its errors lack their subject: whoever asked puts the table's label in front."""

    @abstractmethod
    def names(self) -> list[str]:
        """The tables that it holds."""

    @abstractmethod
    def has(self, table: str) -> bool: ...

    @abstractmethod
    def read(self, request: ReadRequest) -> Raw: ...

    @abstractmethod
    def close(self) -> None: ...

    def paths(self) -> dict[str, bool]:
        """Its files, and whether each has been asked for."""
        return {}


def cell_text(cell: Any) -> str:
    """A typed value as a person would write it: 123 and never 123.0."""
    if isinstance(cell, bool):
        return str(cell).lower()
    if isinstance(cell, float):
        return _float_text(cell)
    if isinstance(cell, Decimal):
        digits = f"{cell:f}"
        return digits.rstrip("0").rstrip(".") if "." in digits else digits
    if cell in (b"\x00", b"\x01"):  # A database's BIT(1).
        return str(cell[0])
    if isinstance(cell, bytes):
        return cell.decode(errors="backslashreplace")
    return "" if cell is None else str(cell)


def _float_text(number: float) -> str:
    if np.isnan(number):
        return ""
    if abs(number) >= 1e15:
        # Past 15 digits a float has lost some, and this spelling is refused where an ID is expected.
        return f"{number:.14E}"
    return str(int(number)) if number.is_integer() else repr(number)
