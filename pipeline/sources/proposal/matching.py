"""Which of a source's tables and columns seem to be which input tables and columns."""

from dataclasses import dataclass, field

from pipeline.data.schema import INPUTS, INTERACTIONS, LAYOUTS
from pipeline.errors import BadInput
from pipeline.sources.config import Selection
from pipeline.sources.findings import Place
from pipeline.sources.proposal.synonyms import (
    COLUMNS,
    INSTITUTIONS,
    TABLES,
    WITHDRAWAL_DATES,
    WITHDRAWAL_FLAGS,
)
from pipeline.sources.readers.opening import Sources
from pipeline.sources.readers.raw import Raw, plain

MOST_UNNAMED = 30
"""How many tables are opened in the hope that their columns fit, though their names do not."""
_CATALOGUES = ("students", "courses", "activities", "majors", "terms")
_KNOWN_TITLES = {plain(part) for names in COLUMNS.values() for name in names for part in name.split("+")}
_KNOWN_TITLES |= {plain(column) for layout in LAYOUTS.values() for column in layout.columns}
_KNOWN_TITLES |= {
    plain(title) for title in (*WITHDRAWAL_DATES, *WITHDRAWAL_FLAGS, *INSTITUTIONS, "id", "code")
}


@dataclass
class Sample:
    """The header and first rows of one of the source's tables."""

    name: str
    header: list[str] = field(default_factory=list)
    raw: Raw | None = None
    problem: str | None = None
    """Why it cannot be read."""

    def values(self, title: str) -> list[str]:
        """The distinct values of a column."""
        return self.raw.columns[plain(title)].values.to_pylist() if self.raw else []

    def title_among(self, names: tuple[str, ...]) -> str | None:
        """Its column that has one of these names."""
        wanted = {plain(name) for name in names}
        return next((title for title in self.header if plain(title) in wanted), None)


class Matcher:
    def __init__(self, sources: Sources) -> None:
        self._sources = sources
        self._samples: dict[str, Sample] = {}

    def sample(self, name: str) -> Sample:
        if name not in self._samples:
            self._samples[name] = self._read(name)
        return self._samples[name]

    def choose(self, names: list[str]) -> dict[str, Sample]:
        """For each input table, the source's table: by its name, else by its columns."""
        chosen: dict[str, str] = {}
        # Standard names first, since a run reads those tables whatever the mapping says.
        for find in (self._named_alike, self._named_similarly):
            for table in INPUTS:
                free = [name for name in names if name not in chosen.values()]
                found = None if table in chosen else find(table, free)
                if found:
                    chosen[table] = found
        for table in INTERACTIONS:
            free = [name for name in names if name not in chosen.values()]
            found = self._best_by_columns(table, chosen.get(table), free)
            if found:
                chosen[table] = found
        return {table: self.sample(chosen[table]) for table in INPUTS if table in chosen}

    def _named_alike(self, table: str, names: list[str]) -> str | None:
        return next((name for name in names if _bare(name) == plain(table)), None)

    def _named_similarly(self, table: str, names: list[str]) -> str | None:
        words = [plain(word) for word in (table, *TABLES.get(table, ()))]
        for word in words:
            for name in names:
                if _bare(name) == word:
                    return name
        # A longer name, such as vw_enrollments, counts only with the columns to match.
        for word in words:
            for name in names:
                if word in _bare(name) and self._fits(table, name) and not self._is_history(table, name):
                    return name
        return None

    def _best_by_columns(self, table: str, named: str | None, names: list[str]) -> str | None:
        """A table found by a similar name gives way only to one that also says how each course ended."""
        if named and (table != "enrollments" or _bare(named) == table or self._has_results(named)):
            return named
        fitting = [name for name in names[:MOST_UNNAMED] if self._fits(table, name)]
        if named:
            # A table of results is no substitute unless it has all that the other has.
            needed = self._columns(table, named).keys()
            fitting = [name for name in fitting if self._has_results(name)]
            fitting = [name for name in fitting if needed <= self._columns(table, name).keys()]
        return max(fitting, key=lambda name: len(self._columns(table, name)), default=named)

    def _columns(self, table: str, name: str) -> dict[str, list[str]]:
        return match_columns(table, self.sample(name).header)

    def _fits(self, table: str, name: str) -> bool:
        return LAYOUTS[table].required.keys() <= self._columns(table, name).keys()

    def _has_results(self, name: str) -> bool:
        return bool(self._columns("enrollments", name).keys() & {"grade", "status"})

    def _is_history(self, table: str, name: str) -> bool:
        """student_courses is neither the students nor the courses, though it has the ID of each."""
        return table in _CATALOGUES and self._fits("enrollments", name)

    def _read(self, name: str) -> Sample:
        try:
            raw = self._sources.read(Selection(), name, _KNOWN_TITLES, Place(name, name), sample=True)
        except BadInput as error:
            return Sample(name, problem=str(error))
        # With no name recognised, the first row may be a student's, and is not repeated.
        header = [title for title in raw.header if title] if raw.columns else []
        return Sample(name, header, raw)


def match_columns(table: str, header: list[str]) -> dict[str, list[str]]:
    """For each column of the input table that the header seems to have, the titles that make it."""
    columns = LAYOUTS[table].columns
    # Exact names first, so that a synonym never takes a column from its owner.
    guesses = [(column, column) for column in columns]
    guesses += [(column, name) for column in columns for name in _synonyms(table, column)]
    titles = {plain(title): title for title in header}
    taken: set[str] = set()
    found = {}
    for column, name in guesses:
        parts = [plain(part) for part in name.split("+")]
        # The parts of a key, such as a subject and a number, are columns in their own right too.
        is_free = len(parts) > 1 or parts[0] not in taken
        if column not in found and is_free and all(part in titles for part in parts):
            found[column] = [titles[part] for part in parts]
            taken.update(parts)
    return found


def _synonyms(table: str, column: str) -> tuple[str, ...]:
    is_own_id = table in _CATALOGUES and column == LAYOUTS[table].key[0]
    return (*COLUMNS.get(column, ()), *(("code", "id") if is_own_id else ()))


def _bare(name: str) -> str:
    """A table's plain name, without its schema."""
    return plain(name.rpartition(".")[2])
