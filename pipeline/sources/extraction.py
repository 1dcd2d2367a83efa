"""One extract: read every table, remove who must be left out, check the rest and report it all at once."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from difflib import get_close_matches

import numpy as np
import pyarrow as pa

from pipeline.data.coded import Coded
from pipeline.data.snapshot import Snapshot
from pipeline.errors import BadInput, Transient
from pipeline.ids import distinct
from pipeline.sources import presets, soundness
from pipeline.sources.config import INPUTS, Extraction, TableMapping
from pipeline.sources.dates import Ambiguous, read_times
from pipeline.sources.findings import Finding, Place, Refused
from pipeline.sources.folding import fold
from pipeline.sources.mapping import AUDIT, EXPORTED, FLAGS, Frame, map_table
from pipeline.sources.opening import Sources
from pipeline.sources.parsing import NULL_VALUES, Parser, in_code_order
from pipeline.sources.quoting import Quoter
from pipeline.sources.raw import plain
from pipeline.sources.references import CATALOGUES, set_aside
from pipeline.sources.soundness import INTERACTIONS

log = logging.getLogger(__name__)

# Catalogues come before the tables that point to them.
_ORDER = tuple(dict.fromkeys(["terms", "majors", "activities", "courses", "students", *INPUTS]))


@dataclass(frozen=True)
class Extract:
    snapshot: Snapshot
    rows: dict[str, int]
    """Rows in the snapshot, plus those of students who were left out, so that leaving is not shrinking."""
    findings: list[Finding]
    set_aside: dict[str, pa.Table]
    exported_at: datetime | None


def extract(
    config: Extraction,
    *,
    previous: dict[str, int] | None = None,
    accept_shrink: bool = False,
    forgotten: Callable[[pa.Array], np.ndarray] | None = None,
    spending: bool = False,
) -> Extract:
    """Raises `Refused` with every blocking finding, or `Transient` where a later try may do."""
    findings: list[Finding] = []
    frames, failed, declined = _read(config, findings, spending)
    exported_at = _exported_at(frames, config)
    if not failed:
        _check_age(exported_at, config)
    parser = Parser(config, Quoter(frames.values()))
    soundness.check_empty(frames, failed, findings)
    left_out = _leave_out(frames, declined, forgotten, findings)

    known: dict[str, pa.Array] = {}
    aside: dict[str, pa.Table] = {}
    for name, text in frames.items():
        typed = parser.parse(text)
        if name in CATALOGUES.values() and len(text) + left_out[name]:
            known[name] = typed.columns[next(c for c, table in CATALOGUES.items() if table == name)].values
        typed, strays = set_aside(text, typed, known, parser.quoter, config.checks.max_set_aside)
        if strays is not None:
            aside[name] = strays
        frames[name] = typed = fold(typed, config.grades)
        if typed.mapping.sequence_from_term and "term_id" in typed.columns:
            typed.columns["sequence"] = in_code_order(typed.columns["term_id"])

    rows = {name: count for name, frame in frames.items() if (count := len(frame) + left_out[name])}
    soundness.check_order(frames, failed)
    soundness.check_cycles(frames)
    if previous:
        earlier = {name: count for name, count in previous.items() if name in INPUTS and name not in failed}
        soundness.check_shrink(rows, earlier, config.checks.max_shrink, accept_shrink, findings)

    findings = list({finding.message: finding for finding in findings}.values())
    if blocking := [finding.message for finding in findings if finding.blocking]:
        heading = [f"The extract has {len(blocking)} problems:"] if len(blocking) > 1 else []
        # Without the students table, nobody knows whose rows must not be written down.
        raise Refused("\n".join(heading + blocking), findings, {} if "students" in failed else aside)
    tables = {name: frame.columns for name, frame in frames.items()}
    if "students" in frames and config.audit_columns:
        tables["audit"] = _audit(frames["students"])
    return Extract(Snapshot.of_coded(tables), rows, findings, aside, exported_at)


def _read(
    config: Extraction, findings: list[Finding], spending: bool
) -> tuple[dict[str, Frame], set[str], pa.Array]:
    """The tables as text, the names of those that could not be read, and the students who opted out."""
    frames, failed, declined = {}, set(), pa.array([], pa.string())
    with Sources(config) as sources:
        mappings = presets.mappings(sources, findings)
        if config.source or not mappings:
            source = sources.open()
            mappings = {n: TableMapping() for n in INPUTS if source.has(n)} | mappings
            _note_unread(source.names(), mappings, findings)
        for name in (name for name in _ORDER if name in mappings and not mappings[name].skip):
            log.info("Reading %s", name)
            place, mapping = Place(name, name, findings), mappings[name]
            audit = config.audit_columns if name == "students" else []
            try:
                frame, kept = map_table(
                    name, mapping, sources, place, audit, set() if spending else {"monthly_spend"}
                )
            except BadInput as error:
                failed.add(name)
                findings += [
                    Finding(table=name, message=line, blocking=True) for line in str(error).splitlines()
                ]
                continue
            if "opt_out" in frame.columns:
                declined = _opted_out(frame, config)
            place.rows(frame.lines[~kept], f"values that the filters of tables.{name} leave out", "Not used.")
            frames[name] = frame.take(kept)
    if config.audit_columns and "students" not in {*frames, *failed}:
        text = (
            "these are columns of the students table, which the source lacks. Add it, or remove the setting."
        )
        Place("students", "audit_columns", findings).say(text, blocking=True)
    return frames, failed, declined


def _note_unread(names: list[str], mappings: dict[str, TableMapping], findings: list[Finding]) -> None:
    used = {plain((mapping.table or name).rsplit(".", 1)[0]) for name, mapping in mappings.items()}
    unused = {plain(name): name for name in names if plain(name) not in used}
    for table in (table for table in INPUTS if table not in mappings):
        for near in get_close_matches(plain(table), unused, n=1, cutoff=0.85):
            text = f"not read. If it is {table}, rename it or set tables.{table}.table."
            Place(table, unused[near], findings).say(text)


def _opted_out(students: Frame, config: Extraction) -> pa.Array:
    """Anyone with a row that does not clearly say no, whether or not a filter keeps that row."""
    answer = students.columns["opt_out"]
    # These rows are about to go, and a code that nobody mapped must be reported before they do.
    alone = replace(students, columns={name: students.columns[name] for name in ("student_id", "opt_out")})
    Parser(config, Quoter([students])).parse(alone)
    texts = answer.values.to_pylist()
    yes = answer.spread([FLAGS.get(text.lower(), text.upper() not in NULL_VALUES) for text in texts])
    return students.columns["student_id"].take(yes).compact().values


def _leave_out(
    frames: dict[str, Frame],
    declined: pa.Array,
    forgotten: Callable[[pa.Array], np.ndarray] | None,
    findings: list[Finding],
) -> dict[str, int]:
    """Remove those students from `frames`. Returns how many rows each table lost."""
    personal = {name: frame for name, frame in frames.items() if "student_id" in frame.columns}
    erased = pa.array([], pa.string())
    if forgotten and personal:
        everyone = distinct(frame.columns["student_id"].values for frame in personal.values())
        erased = everyone.filter(np.asarray(forgotten(everyone), bool))
    for who, why, column in ((declined, "opted out", "opt_out"), (erased, "asked to be forgotten", None)):
        if len(who):
            text = f"{len(who):,} {why}, and none of their rows is kept."
            Place("students", "students", findings).say(text, column=column, count=len(who))
    lost = dict.fromkeys(frames, 0)
    for name, frame in personal.items():
        frames[name] = frame.take(~frame.columns["student_id"].among(pa.concat_arrays([declined, erased])))
        lost[name] = len(frame) - len(frames[name])
    return lost


def _exported_at(frames: dict[str, Frame], config: Extraction) -> datetime | None:
    """The oldest time that a mapping points to, or else the time of the main interaction file."""
    stated = []
    for frame in frames.values():
        if EXPORTED in frame.columns and len(frame):
            try:
                times = read_times(frame.columns[EXPORTED].values, config.formats.date_order)
            except Ambiguous:
                times = []
            if not any(times):
                text = "its exported_at column holds no clear time. Name another, or set formats.date_order."
                frame.place.say(text, column=frame.mapping.exported_at, blocking=True)
            stated.append(max(filter(None, times), default=datetime.now(UTC)))
    return min(stated, default=next((frames[name].modified for name in INTERACTIONS if name in frames), None))


def _check_age(exported_at: datetime | None, config: Extraction) -> None:
    if (most := config.checks.max_age_hours) is None:
        return
    if exported_at is None:
        raise BadInput(
            "checks.max_age_hours is set, but the source does not say when it was exported. "
            "Name a column that does in tables.enrollments.exported_at."
        )
    if (hours := (datetime.now(UTC) - exported_at).total_seconds() / 3600) > most:
        raise Transient(
            f"The export dates from {exported_at:%Y-%m-%d %H:%M} UTC, {hours:,.1f} hours ago, and "
            f"checks.max_age_hours is {most:g}. Run again when the new export has arrived."
        )


def _audit(students: Frame) -> dict[str, Coded]:
    ids = students.columns["student_id"].decode()
    table = pa.concat_tables(
        pa.table({"student_id": ids, "attribute": pa.repeat(name, len(ids)), "value": coded.decode()})
        for name, coded in students.extras(AUDIT).items()
    ).drop_null()
    return {name: Coded.of(table[name]) for name in table.column_names}
