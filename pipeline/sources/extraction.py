"""One extract: read every table, remove who must be left out, check the rest and report it all at once."""

from dataclasses import dataclass, field
from datetime import date, datetime

import pyarrow as pa

from pipeline.data.coded import Coded
from pipeline.data.schema import INPUTS, INTERACTIONS, LAYOUTS
from pipeline.data.snapshot import Snapshot
from pipeline.ids import distinct
from pipeline.sources.checks.files import check_stale_parts
from pipeline.sources.checks.leavers import find_leavers
from pipeline.sources.checks.references import References, without_idle_rows
from pipeline.sources.checks.rules import (
    check_cycles,
    check_degree_rules,
    check_grade_scale,
    check_rows,
    check_spellings,
)
from pipeline.sources.checks.tables import check_age, check_empty, check_order, check_shrink, export_time
from pipeline.sources.config import Extraction
from pipeline.sources.findings import Finding, Refused
from pipeline.sources.mapping.deduplication import deduplicate
from pipeline.sources.mapping.frame import AUDIT, Frame
from pipeline.sources.mapping.parsing import Parser, in_code_order
from pipeline.sources.mapping.quoting import Quoter
from pipeline.sources.reading import read_tables
from pipeline.sources.withheld import Recogniser, Withheld, gone_since_opting_out

_POINTED_TO = {column.refers_to for layout in LAYOUTS.values() for column in layout.columns.values()}


@dataclass(frozen=True)
class Extract:
    snapshot: Snapshot
    rows: dict[str, int]
    """Rows in the snapshot, plus those of students who were left out, so that leaving is not shrinking."""
    findings: list[Finding]
    set_aside: dict[str, pa.Table]
    exported_at: datetime | None
    """None for a database, unless a column gives it."""
    opted_out: pa.Array
    """The IDs of the students who opted out. They must not be stored as they are."""
    given: dict[str, set[str]]
    """For each table, the columns in which the source had a value, before anyone was left out."""


@dataclass
class _Checked:
    frames: dict[str, Frame] = field(default_factory=dict)
    set_aside: dict[str, pa.Table] = field(default_factory=dict)


def extract(
    config: Extraction,
    *,
    as_of: date | None = None,
    previous: dict[str, int] | None = None,
    accept_shrink: bool = False,
    forgotten: Recogniser | None = None,
    had_opted_out: Recogniser | None = None,
    spending: bool = False,
) -> Extract:
    """Read and check the source, as of today unless `as_of` is given.

    `previous` is the `rows` of the last good extract, and `had_opted_out` knows its `opted_out`. Raises
    `Refused` with every blocking finding, or `Transient` where a later try may do.
    """
    as_of = as_of or date.today()
    findings: list[Finding] = []
    text = read_tables(config, as_of, spending, findings)
    given = {name: _given_columns(frame) for name, frame in text.frames.items() if len(frame)}
    exported_at = export_time(text.frames, config.formats.date_order)
    if not text.failed:
        check_age(exported_at, config.checks.max_age_hours)
    check_empty(text.frames, text.failed, findings)

    opted_out = distinct([text.opted_out, gone_since_opting_out(text.frames, had_opted_out)])
    withheld = Withheld(opted_out, forgotten)
    quoter = Quoter(text.frames.values(), withheld.among)
    left_out = withheld.remove_from(text.frames, findings)
    references = References({}, quoter, withheld, config.checks.max_set_aside)
    checked = _check_each(text.frames, set(given), references, config, as_of)

    check_order(checked.frames, text.failed)
    check_cycles(checked.frames)
    check_spellings(checked.frames)
    counts = {name: len(frame) + left_out[name] for name, frame in checked.frames.items()}
    rows = {name: count for name, count in counts.items() if count}
    if previous:
        comparable = {name: count for name, count in previous.items() if name in set(INPUTS) - text.failed}
        check_shrink(rows, comparable, config.checks.max_shrink, accept_shrink, findings)

    # Without the students table, nobody knows whose rows must not be written down.
    _refuse_if_blocking(_once_each(findings), {} if "students" in text.failed else checked.set_aside)
    tables = {name: frame.columns for name, frame in checked.frames.items()}
    if config.audit_columns:
        tables["audit"] = _audit(checked.frames["students"])
    snapshot = Snapshot.of_coded(tables)
    check_degree_rules(checked.frames, snapshot.tables, config.grades, as_of)
    return Extract(snapshot, rows, _once_each(findings), checked.set_aside, exported_at, opted_out, given)


def _given_columns(text: Frame) -> set[str]:
    return {name for name in text.layout.columns if text.filled(name).any()}


def _check_each(
    frames: dict[str, Frame], filled: set[str], references: References, config: Extraction, as_of: date
) -> _Checked:
    """Type, check and deduplicate each table in turn. `filled` names those that came with rows."""
    checked = _Checked()
    parser = Parser(config, references.quoter)
    known = references.known
    for name in list(frames):
        text = without_idle_rows(frames.pop(name))  # Popped, so that only one table is held twice.
        typed = parser.parse(text)
        check_grade_scale(typed, config.grades)
        check_rows(typed)
        check_stale_parts(typed)
        if name in _POINTED_TO and name in filled:
            known[name] = typed.columns[typed.layout.key[0]].values
        if name in INTERACTIONS and "students" in known:
            leavers = find_leavers(typed, known["students"], checked.frames.get("terms"), as_of)
            known["students"] = distinct([known["students"], leavers])
            if len(leavers):
                note = f"{len(leavers):,} of its students are not in students, and are taken to have left."
                typed.place.say(f"{note} They are learned from, and get no list.", count=len(leavers))
        typed, faulty = references.check(text, typed)
        if faulty is not None:
            checked.set_aside[name] = faulty
        typed = deduplicate(typed, config.grades)
        if typed.mapping.sequence_from_term and "term_id" in typed.columns:
            typed.columns["sequence"] = in_code_order(typed.columns["term_id"])
        checked.frames[name] = typed
    return checked


def _once_each(findings: list[Finding]) -> list[Finding]:
    """A file that serves several tables repeats its findings."""
    return list({finding.message: finding for finding in findings}.values())


def _refuse_if_blocking(findings: list[Finding], set_aside: dict[str, pa.Table]) -> None:
    blocking = [finding.message for finding in findings if finding.blocking]
    if blocking:
        heading = [f"The extract has {len(blocking)} problems:"] if len(blocking) > 1 else []
        raise Refused("\n".join(heading + blocking), findings, set_aside)


def _audit(students: Frame) -> dict[str, Coded]:
    """The audit columns as one row for each student and attribute."""
    ids = students.columns["student_id"].decode()
    parts = [
        pa.table({"student_id": ids, "attribute": pa.repeat(name, len(ids)), "value": coded.decode()})
        for name, coded in students.extras(AUDIT).items()
    ]
    table = pa.concat_tables(parts).drop_null()
    return {name: Coded.of(table[name]) for name in table.column_names}
