"""Every table of a source, mapped to the input tables' columns and still as text."""

import logging
from dataclasses import dataclass, field
from datetime import date

import pyarrow as pa

from pipeline.data.schema import INPUTS
from pipeline.errors import BadInput
from pipeline.sources import presets
from pipeline.sources.checks.files import check_unread
from pipeline.sources.config import Extraction, TableMapping
from pipeline.sources.findings import Finding, Place
from pipeline.sources.mapping.frame import Frame
from pipeline.sources.mapping.table import map_table
from pipeline.sources.readers.opening import Sources
from pipeline.sources.withheld import opted_out

log = logging.getLogger(__name__)

# A table comes before those that point to it.
_POINTED_TO = ("terms", "majors", "activities", "courses", "students", "degree_rules")
_ORDER = tuple(dict.fromkeys([*_POINTED_TO, *INPUTS]))


@dataclass
class TextTables:
    frames: dict[str, Frame] = field(default_factory=dict)
    failed: set[str] = field(default_factory=set)
    """The tables that could not be read."""
    opted_out: pa.Array = field(default_factory=lambda: pa.array([], pa.string()))


def read_tables(config: Extraction, as_of: date, spending: bool, findings: list[Finding]) -> TextTables:
    """A table that cannot be read becomes a finding, so that the others are still checked."""
    tables = TextTables()
    unread = set() if spending else {"monthly_spend"}
    with Sources(config, as_of) as sources:
        mappings = _mappings(sources, findings)
        for name in _ORDER:
            if name not in mappings or mappings[name].skip:
                continue
            log.info("Reading %s", name)
            place = Place(name, name, findings)
            audit = config.audit_columns if name == "students" else []
            try:
                frame, kept = map_table(mappings[name], sources, place, audit, unread)
            except BadInput as error:
                tables.failed.add(name)
                for line in str(error).splitlines():
                    findings.append(Finding(table=name, message=line, blocking=True))
                continue
            if "opt_out" in frame.columns:
                tables.opted_out = opted_out(frame, config)
            place.rows(frame.lines[~kept], f"values that the filters of tables.{name} leave out", "Not used.")
            tables.frames[name] = frame.take(kept)
        if config.source and not tables.failed:
            check_unread(sources, mappings, findings)
    if config.audit_columns and "students" not in {*tables.frames, *tables.failed}:
        Place("students", "audit_columns", findings).say(
            "these are columns of the students table, which the source lacks. Add it, or remove the setting.",
            blocking=True,
        )
    return tables


def _mappings(sources: Sources, findings: list[Finding]) -> dict[str, TableMapping]:
    """Those of the settings and the preset, and a plain one for each table that has a standard name."""
    mappings = presets.mappings(sources, findings)
    if sources.config.source or not mappings:
        reader = sources.open()
        mappings = {name: TableMapping() for name in INPUTS if reader.has(name)} | mappings
    return mappings
