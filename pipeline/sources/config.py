"""Where the input tables come from, how they are mapped, and how strictly they are checked."""

import codecs
import re
from datetime import date
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from pipeline.academics.grades import Grades
from pipeline.config import Config
from pipeline.data.schema import INPUTS, LAYOUTS
from pipeline.errors import suggest
from pipeline.sources.preset_config import Banner, OneRoster, PeopleSoft, Preset


def _as_cell(value: Any) -> Any:
    """YAML types what it can, but a mapping compares text."""
    if value is None:
        return ""
    return str(value).lower() if isinstance(value, bool | date) else value


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


Cell = Annotated[str, BeforeValidator(_as_cell)]
Cells = Annotated[list[Cell], BeforeValidator(_as_list)]
Names = Annotated[list[str], BeforeValidator(_as_list)]


class ColumnMapping(Config):
    """How one column is made. A bare name, or a list of names, stands for `join`."""

    join: Names = Field(default_factory=list)
    """Source columns that together make the value. It is empty if any of them is."""
    separator: str = " "
    """What stands between the joined parts."""
    first_of: Names = Field(default_factory=list)
    """Source columns, of which the first that is not empty gives the value."""
    pattern: str | None = None
    """A regular expression whose first group is the value, such as a course code within a section code."""
    split: str | None = Field(default=None, min_length=1)
    """The separator in a cell that lists several values. Each value becomes a row."""

    @model_validator(mode="after")
    def _is_usable(self) -> Self:
        if bool(self.join) == bool(self.first_of):
            raise ValueError("Give either join or first_of.")
        try:
            if self.pattern is not None and not re.compile(self.pattern).groups:
                raise ValueError("The pattern needs a group in brackets, around the part to keep.")
        except re.error as error:
            raise ValueError(f"The pattern is not a regular expression: {error}.") from None
        return self

    @property
    def names(self) -> list[str]:
        return self.join or self.first_of


def _as_join(value: Any) -> Any:
    return {"join": value} if isinstance(value, str | int | list) else value


Made = Annotated[ColumnMapping, BeforeValidator(_as_join)]


class Selection(Config):
    """Which rows of which table to read."""

    source: str | None = None
    """A file, folder, zip or database for this table alone."""
    table: str | None = None
    """Its name in the source: a file, a glob, a sheet, a table or `schema.view`."""
    query: str | None = None
    """A SELECT statement to read it with, where the source is a database."""
    rows: list[dict[str, Cell]] | None = None
    """The rows themselves, for a short table that the source lacks."""
    where: dict[str, Cells] = Field(default_factory=dict)
    """Keep only rows in which each of these source columns has one of the listed values."""
    where_not: dict[str, Cells] = Field(default_factory=dict)
    """Leave out rows in which any of these source columns has one of the listed values."""

    @model_validator(mode="after")
    def _has_one_origin(self) -> Self:
        if sum(origin is not None for origin in (self.table, self.query, self.rows)) > 1:
            raise ValueError("Give only one of table, query and rows.")
        return self


class Lookup(Selection):
    """A second table whose columns the mapping can then name as `lookup.column`."""

    match: Made
    """The column of the mapped table that points to the lookup."""
    key: Made
    """The column of the lookup that it points to."""
    optional: bool = False
    """Keep rows that match nothing. Otherwise they are set aside."""

    @model_validator(mode="after")
    def _matches_one_value(self) -> Self:
        if self.match.split or self.key.split:
            raise ValueError("A lookup matches one value, so split does not apply. Use pattern.")
        return self


class TableMapping(Selection):
    """How one input table is made from the source."""

    skip: bool = False
    """Do not read this table, though the source has it."""
    columns: dict[str, Made | None] = Field(default_factory=dict)
    """The source of each column. One not listed is read under its own name; null leaves it unread."""
    constants: dict[str, Cell] = Field(default_factory=dict)
    """Columns that have one value in every row."""
    values: dict[str, dict[Cell, Cell]] = Field(default_factory=dict)
    """For each column, the source's codes and what they stand for. Case does not matter."""
    lookups: dict[str, Lookup] = Field(default_factory=dict)
    """Other tables to take columns from, such as the course of each section."""
    latest_by: Names = Field(default_factory=list)
    """Source columns (dates, numbers or sortable codes) that say which of two rows with one key is newer."""
    section: Made | None = None
    """The source column that tells sections apart, and so gives section_id."""
    sequence_from_term: bool = False
    """Order enrollments by their term codes, where those sort in time order and there is no terms table."""
    exported_at: str | None = None
    """A source column whose latest time is the time of the export. By default, the file's own time."""


class Formats(Config):
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    """How to read 03/04/2026. Needed only where no date in the column settles it."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark. Needed only where no number in the column says what 1,250 means."""
    encoding: str | None = None
    """The encoding of text files, such as gb18030. UTF-8, UTF-16 and Windows-1252 need none set."""

    @field_validator("encoding")
    @classmethod
    def _is_known(cls, name: str | None) -> str | None:
        try:
            "".encode(name or "utf-8")  # Some codecs, such as hex, are not for text.
            return name and codecs.lookup(name).name
        except LookupError:
            raise ValueError(f'"{name}" is not an encoding. Examples: cp1250, gb18030.') from None


class Checks(Config):
    max_set_aside: float = Field(default=0.01, ge=0, le=1)
    """The share of a table's rows that may point to nothing before the run stops."""
    max_shrink: float = Field(default=0.2, ge=0, le=1)
    """The share of its rows that a table may lose since the last good run."""
    max_age_hours: float | None = Field(default=None, gt=0)
    """The greatest age of the export. By default any age is accepted."""
    ignore_files: Names = Field(default_factory=list)
    """Files of the source, by name or glob, that look like input tables and are not."""


class Limits(Config):
    rows: int = Field(default=200_000_000, gt=0)
    """The most rows in one table."""
    cell_bytes: int = Field(default=100_000, gt=0)
    """The longest cell."""
    unpacked_bytes: int = Field(default=8_000_000_000, gt=0)
    """The most that a zip, a gzip or a workbook may unpack to, and the largest text file."""


class Extraction(Config):
    source: str | None = None
    """A folder, zip, workbook, object-storage URL or SQLAlchemy URL that holds the input tables."""
    preset: Preset | None = None
    """A ready mapping: banner, peoplesoft, canvas, oneroster or sds (School Data Sync)."""
    banner: Banner = Field(default_factory=Banner)
    """The local codes of a Banner database."""
    peoplesoft: PeopleSoft = Field(default_factory=PeopleSoft)
    """The local codes of a PeopleSoft database."""
    oneroster: OneRoster = Field(default_factory=OneRoster)
    """How a OneRoster export is read."""
    tables: dict[str, TableMapping] = Field(default_factory=dict)
    """The mapping of each table whose name, columns or codes are not the standard ones."""
    grades: Grades = Field(default_factory=Grades)
    """What grades mean."""
    formats: Formats = Field(default_factory=Formats)
    """How dates, numbers and text are written, where the data cannot show it."""
    checks: Checks = Field(default_factory=Checks)
    """When an extract is refused."""
    limits: Limits = Field(default_factory=Limits)
    """The largest input that is read."""
    audit_columns: list[str] = Field(default_factory=list)
    """Columns of the students source to compare groups by. No model reads them."""

    @field_validator("tables")
    @classmethod
    def _names_are_known(cls, tables: dict[str, TableMapping]) -> dict[str, TableMapping]:
        for name, mapping in tables.items():
            if name not in INPUTS:
                raise ValueError(f'"{name}" is not an input table. {suggest(name, INPUTS)}')
            known = LAYOUTS[name].schema.names
            for column in (*mapping.columns, *mapping.constants, *mapping.values):
                if column not in known:
                    raise ValueError(f'"{column}" is not a column of {name}. {suggest(column, known)}')
            if both := [column for column in mapping.constants if mapping.columns.get(column)]:
                raise ValueError(f"{name}.{both[0]} is under both columns and constants. Keep one.")
            if mapping.sequence_from_term and name != "enrollments":
                raise ValueError(f"sequence_from_term applies to enrollments, not to {name}.")
        return tables
