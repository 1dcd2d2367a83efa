"""What the presets for a student system's own database share."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import date, timedelta

from pipeline.academics.grades import LETTERS, Grades
from pipeline.errors import BadInput
from pipeline.sources.config import Selection
from pipeline.sources.findings import Finding, Place
from pipeline.sources.presets.drafting import Draft, Row, as_rows, optional_lookup
from pipeline.sources.readers.database import Database
from pipeline.sources.readers.opening import Sources
from pipeline.sources.readers.raw import plain

NEARBY = timedelta(days=400)
ROUNDING = 0.05
"""Some write a C- as 1.67 grade points, and some as 1.7."""


def schemas_with(sources: Sources, *tables: str) -> list[str]:
    """The schemas that have all these tables. The empty name is that of tables which need no schema named."""
    reader = sources.open()
    if not isinstance(reader, Database):
        return []
    if all(map(reader.has, tables)):
        return [""]
    return [schema for schema in reader.schemas() if all(reader.has(f"{schema}.{table}") for table in tables)]


class StudentSystem:
    """One schema of the source. Queries keep to SQL that Oracle, PostgreSQL and SQL Server share."""

    def __init__(
        self,
        sources: Sources,
        findings: list[Finding],
        preset: str,
        schema: str | None,
        required: tuple[str, ...],
    ) -> None:
        reader = sources.open()
        if not isinstance(reader, Database):
            raise BadInput(
                f"The preset {preset} reads a database. For files, `nextterm init` proposes a mapping."
            )
        self.sources = sources
        self.findings = findings
        self._reader = reader
        self._preset = preset
        schemas = [schema] if schema else schemas_with(sources, required[0])
        if len(schemas) > 1:
            raise BadInput(f"{required[0]} is in {' and '.join(schemas)}. Name one in {preset}.schema_name.")
        self.prefix = f"{schemas[0]}." if schemas and schemas[0] else ""
        """What stands before a table's name in a query."""
        missing = [table for table in required if not reader.has(self.prefix + table)]
        if missing:
            raise BadInput(
                f"The preset {preset} needs {', '.join(missing)}, which this account does not see. "
                f"Grant SELECT on them, or set {preset}.schema_name."
            )

    def has(self, *tables: str, gives: str) -> bool:
        """Whether the account sees these optional tables. If not, a note says what is lost."""
        missing = [table for table in tables if not self._reader.has(self.prefix + table)]
        if missing:
            place = Place(missing[0], ", ".join(missing), self.findings)
            place.say(f"not seen by this account, so there are no {gives}.")
        return not missing

    def rows(self, query: str) -> list[Row]:
        """The distinct rows of a query, by the plain names of its columns."""
        place = Place(self._preset, f"The preset {self._preset}")
        return as_rows(self.sources.read(Selection(query=query), self._preset, None, place).columns)

    def table_rows(self, table: str, columns: Iterable[str]) -> list[Row]:
        """The distinct rows of a table, in those of the columns that it has."""
        return as_rows(self.sources.peek(self.prefix + table, *columns, whole=True))

    def day(self, day: date) -> str:
        """The date as an SQL literal."""
        forms = {"mssql": "'%Y%m%d'", "sqlite": "'%Y-%m-%d'"}
        return day.strftime(forms.get(self._reader.dialect, "DATE '%Y-%m-%d'"))

    def days_of_week(self, tests: Iterable[str]) -> str:
        """An SQL expression for a meeting's days, given the condition for each day from Monday on."""
        letters = [
            f"CASE WHEN {test} THEN '{day}' ELSE '' END" for test, day in zip(tests, "MTWRFSU", strict=True)
        ]
        if self._reader.dialect in ("mssql", "mysql"):
            return f"CONCAT({', '.join(letters)})"
        return " || ".join(letters)


def written_out(**tables: list[Row]) -> dict[str, Draft]:
    """A mapping for each of these tables that has any rows."""
    return {name: {"rows": rows} for name, rows in tables.items() if rows}


def grouped(rows: Iterable[Row], key: Callable[[Row], str]) -> dict[str, list[Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[key(row)].append(row)
    return dict(groups)


def in_force(versions: list[Row], effective: str, moment: str) -> list[Row]:
    """The rows of the newest version that is in effect at the moment, a term code or an ISO date."""
    begun = [row for row in versions if row[effective][: len(moment)] <= moment]
    newest = max((row[effective] for row in begun), default=None)
    return [row for row in begun if row[effective] == newest]


@dataclass(frozen=True)
class Term:
    id: str
    start: date
    end: date | None
    sections: int

    @classmethod
    def of(cls, row: Row) -> Term:
        start = date.fromisoformat(row["starts"][:10])
        end = date.fromisoformat(row["ends"][:10]) if row["ends"] else start
        return cls(row["code"], start, end if end > start else None, int(row["sections"]))

    @property
    def academic_year(self) -> int:
        return self.start.year if self.start.month >= 7 else self.start.year - 1


class Terms:
    def __init__(self, rows: list[Row], sources: Sources) -> None:
        """Each row has `code`, `starts`, `ends` and its number of `sections`."""
        dated = [Term.of(row) for row in rows if row["starts"]]
        if not dated:
            raise BadInput(
                "The student system has no terms with dates. Check the schema and the institution."
            )
        self.all = sorted(dated, key=lambda term: (term.start, term.id))
        self.as_of = sources.as_of
        # The settings of a whole run can name the target term. Those of a bare extract cannot.
        named = [term for term in self.all if term.id == getattr(sources.config, "term", None)]
        self.coming = named[0] if named else self._next_main_term()
        """The term whose catalogue and rules are read, since registration for it goes by them."""

    def _next_main_term(self) -> Term:
        nearby = [term.sections for term in self.all if abs(term.start - self.as_of) <= NEARBY]
        main = [term for term in self.all if 3 * term.sections >= max(nearby, default=0)]
        to_come = [term for term in main if term.start > self.as_of]
        return to_come[0] if to_come else main[-1]

    def rows(self) -> list[Row]:
        return [
            {"term_id": term.id, "start_date": str(term.start), "end_date": str(term.end or "")}
            for term in self.all
        ]

    def lookup(self, pointer: str) -> Draft:
        """Gives a term's `id`, its academic `year`, and its `end` if that is still to come."""
        rows = [
            {
                "id": term.id,
                "year": str(term.academic_year),
                "end": str(term.end) if term.end and term.end >= self.as_of else "",
            }
            for term in self.all
        ]
        return optional_lookup(pointer, "id", rows=rows)


def letter_for(points: float) -> str:
    """The best standard letter that these grade points reach."""
    return [name for name, letter in LETTERS.items() if letter.points <= max(points, 0) + ROUNDING][-1]


def lowest_letter_with(points: float) -> str:
    """The `min_grade` that asks for these grade points. Empty where any pass will do."""
    reaching = [name for name, letter in LETTERS.items() if letter.points >= points - ROUNDING]
    return "" if points <= 0 else next(iter(reaching), "A+")


def local_grades(definitions: list[Row], grades: Grades) -> dict[str, str]:
    """A standard grade for each code that the settings do not know, from the system's own table of grades.

    Each row has `code`, `points`, and the flags `passed`, `counted` (in the GPA) and `pending`. Of several
    definitions of one code, the least favourable holds.
    """
    worst_first = ["F", "W", "I", *list(LETTERS)[1:], "P"]
    return {
        code: min((_standard_grade(row, grades) for row in rows), key=worst_first.index)
        for code, rows in grouped(definitions, lambda row: row["code"]).items()
        if plain(code) and not grades.read(code)
    }


def _standard_grade(definition: Row, grades: Grades) -> str:
    if definition["pending"] == "Y":
        return "I"
    if definition["passed"] != "Y":
        return "F" if definition["counted"] == "Y" else "W"
    letter = letter_for(float(definition["points"] or 0))
    meaning = grades.read(letter)
    return letter if meaning and meaning.outcome == "pass" else "P"


def literal(*codes: str) -> str:
    """The codes as SQL strings, with commas between them."""
    return ", ".join("'" + code.replace("'", "''") + "'" for code in codes)
