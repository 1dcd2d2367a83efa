"""The source columns that a mapping can name, and the making of an input column from them."""

import time
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.data.coded import Coded, row_keys
from pipeline.errors import BadInput
from pipeline.sources.config import ColumnMapping, Selection
from pipeline.sources.findings import Place
from pipeline.sources.mapping.flags import comparable, spellings
from pipeline.sources.readers.raw import Raw, plain

# The processor time that a pattern may take over one column.
PATTERN_SECONDS = 1.0
PATTERN_SECONDS_PER_VALUE = 1e-4


class Scope:
    """A table's own columns, and those of its lookups as `lookup.column`."""

    def __init__(self, raw: Raw, place: Place, setting: str) -> None:
        self.raw = raw
        self.place = place
        self.setting = setting
        self._lookups: dict[str, tuple[Scope, np.ndarray]] = {}

    def add_lookup(self, alias: str, lookup: Scope, rows: np.ndarray) -> None:
        """`rows` is the lookup's row for each of this table's; -1 where there is none."""
        self._lookups[alias] = (lookup, rows)

    def require(self, names: Iterable[str]) -> None:
        """Refuse, all at once, the names that are no column."""
        problems = []
        for name in dict.fromkeys(names):
            scope, column, _ = self._resolve(name)
            if plain(column) not in scope.raw.columns:
                problems.append(scope._no_such_column(column))
        if problems:
            raise BadInput("\n".join(problems))

    def get(self, name: str) -> Coded:
        scope, column, rows = self._resolve(name)
        coded = scope.raw.columns[plain(column)]
        if rows is None:
            return coded
        return Coded(np.append(coded.codes, np.int32(-1))[rows], coded.values)

    def is_numeric(self, mapping: ColumnMapping) -> bool:
        resolved = map(self._resolve, mapping.names)
        return all(plain(column) in scope.raw.numeric for scope, column, _ in resolved)

    def make(self, mapping: ColumnMapping) -> Coded:
        """The column that the mapping describes, before any split."""
        parts = [self.get(name) for name in mapping.names]
        made = parts[0] if len(parts) == 1 else _combined(parts, mapping)
        if mapping.pattern:
            made = made.recode(trimmed(self._matched(mapping.pattern, made.values.to_pylist())))
        return made

    def selected(self, selection: Selection) -> np.ndarray:
        """Which rows the filters keep."""
        kept = np.ones(len(self.raw.lines), bool)
        for name, codes in selection.where.items():
            kept &= self._has_one_of(name, codes)
        for name, codes in selection.where_not.items():
            kept &= ~self._has_one_of(name, codes)
        return kept

    def _has_one_of(self, name: str, codes: list[str]) -> np.ndarray:
        coded = self.get(name)
        listed = spellings(codes)
        matches = [comparable(value) in listed for value in coded.values.to_pylist()]
        return coded.spread(matches, null="" in listed)

    def _resolve(self, name: str) -> tuple[Scope, str, np.ndarray | None]:
        alias, dot, column = name.partition(".")
        if dot and alias in self._lookups:
            lookup, rows = self._lookups[alias]
            return lookup, column, rows
        return self, name, None

    def _no_such_column(self, name: str) -> str:
        titles = [title for title in self.raw.header if title]
        if not titles:
            hint = "It is empty, without even a header."
        elif self.raw.columns:
            hint = f"Its columns are: {', '.join(titles[:30])}."
        else:
            # With no column recognised, the "header" may be a student's row, which must not be quoted.
            hint = "`nextterm init` proposes a mapping."
        return (
            f'{self.place.label}: there is no column "{name}". {hint} '
            f"Name the right one under {self.setting}."
        )

    def _matched(self, pattern: str, texts: list[str]) -> list[str | None]:
        """The pattern's first group in each text. One that does not match stays whole, and is not lost."""
        import regex  # Unlike re, it can be stopped while it backtracks.

        compiled = regex.compile(pattern)
        deadline = time.process_time() + PATTERN_SECONDS + PATTERN_SECONDS_PER_VALUE * len(texts)
        found = []
        try:
            for text in texts:
                match = compiled.search(text, timeout=max(deadline - time.process_time(), 0))
                found.append(match[1] if match else text)
        except TimeoutError:
            raise BadInput(
                f"{self.place.label}: the pattern {pattern} under {self.setting} takes too long to match. "
                "Write it without a repeat inside a repeat, such as (a+)+."
            ) from None
        return found


def _combined(parts: list[Coded], mapping: ColumnMapping) -> Coded:
    """Text is put together once for each distinct combination."""
    combinations = row_keys(part.codes for part in parts)
    _, first_rows, combination_of_row = np.unique(combinations, return_index=True, return_inverse=True)
    texts = [part.take(first_rows).decode() for part in parts]
    combined = pc.binary_join_element_wise(*texts, mapping.separator) if mapping.join else pc.coalesce(*texts)
    return Coded.of(combined).take(combination_of_row)


def trimmed(texts: Iterable[str | None]) -> pa.Array:
    """The texts without padding, and null where nothing is left."""
    return pa.array([(text or "").strip() or None for text in texts], pa.string())
