"""The presets' settings: what differs from one installation to the next."""

from typing import Annotated, Literal

from pydantic import Field

from pipeline.config import Config

Preset = Literal["oneroster", "canvas", "sds", "banner", "peoplesoft"]
# These are written into queries, so they hold nothing that SQL would interpret.
SchemaName = Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_$]*$")]
Code = Annotated[str, Field(pattern=r"^[A-Za-z0-9_ -]+$")]


class OneRoster(Config):
    course_id: Literal["auto", "code", "sourcedId"] = "auto"
    """What identifies a course, also in School Data Sync 2.1. With `auto`, it is the course code if the
    export repeats courses for each school year."""


class Banner(Config):
    schema_name: SchemaName | None = None
    """The schema of the student tables. By default, the one in which SFRSTCR is found."""
    student_id: Literal["pidm", "spriden_id"] = "pidm"
    """What identifies a student: the internal number, which never changes, or the current ID in SPRIDEN."""
    undeclared_majors: list[str] = Field(default=["0000", "UNDC", "UNDE", "UND"])
    """Codes of STVMAJR that stand for no major."""


class PeopleSoft(Config):
    schema_name: SchemaName | None = None
    """The schema of the student tables. By default, the one in which PS_STDNT_ENRL is found."""
    institution: Code | None = None
    """The institution to read. Needed only where the database has several."""
    active_statuses: list[Code] = Field(default=["AC"], min_length=1)
    """The values of PROG_STATUS with which a student gets lists."""
    major_plan_types: list[Code] = Field(default=["MAJ"], min_length=1)
    """The values of ACAD_PLAN_TYPE that are majors."""
    levels: dict[str, str] = Field(default={"10": "FR", "20": "SO", "30": "JR", "40": "SR"})
    """Names for academic levels. SR marks a student who is about to finish."""
