"""A settings file for a source: its preset, or the mapping that its names suggest and a TODO for the rest."""

import re
from dataclasses import dataclass, field

from pipeline.data.schema import INTERACTIONS, LAYOUTS
from pipeline.errors import BadInput
from pipeline.redaction import redact
from pipeline.sources import presets
from pipeline.sources.config import Extraction, TableMapping
from pipeline.sources.findings import Finding
from pipeline.sources.proposal.gaps import gaps
from pipeline.sources.proposal.matching import Matcher, Sample
from pipeline.sources.proposal.tables import as_yaml, grade_lines, listed, one_line, propose_tables
from pipeline.sources.readers.database import Database
from pipeline.sources.readers.file_names import FileName
from pipeline.sources.readers.opening import Sources

GAPS_HEADING = "What this mapping leaves out, and what that costs:"
MOST_SCHEMAS = 50
MOST_HEADERS_SHOWN = 10


@dataclass
class _Mapping:
    lines: list[str]
    gaps: list[str] = field(default_factory=list)


def propose(source: str) -> str:
    """The text of a settings file. It ends with a comment on what is left out, under `GAPS_HEADING`."""
    lines = ["# Proposed from the source's names. Settle each TODO, then run `nextterm validate`."]
    with Sources(Extraction(source=source)) as sources:
        lines += _source_lines(source, is_database=isinstance(sources.open(), Database))
        preset = presets.recognise(sources)
        mapping = _by_preset(source, preset) if preset else _by_names(sources)
    lines += mapping.lines
    if mapping.gaps:
        lines += ["", f"# {GAPS_HEADING}", *(f"# - {gap}" for gap in mapping.gaps)]
    return "\n".join([*lines, ""])


def _source_lines(source: str, is_database: bool) -> list[str]:
    safe = redact(source, "${NEXTTERM_SOURCE_PASSWORD}")
    if safe != source:
        return [
            "# The password is read from the environment variable NEXTTERM_SOURCE_PASSWORD.",
            f"source: {as_yaml(safe)}",
        ]
    name = FileName.of(source)
    if is_database or not name.day:
        return [f"source: {as_yaml(source)}"]
    # Tomorrow's export will have another date in its name.
    stamp = re.compile(r"\D?".join(name.day + name.time))
    any_date = stamp.sub(lambda found: re.sub(r"\d", "?", found[0]), name.name, count=1)
    folder = source.rstrip("/").removesuffix(name.name)
    return [f"source: {as_yaml(folder + any_date)}  # the newest date is read"]


def _by_preset(source: str, preset: str) -> _Mapping:
    lines = [f"preset: {preset}"]
    notes: list[Finding] = []
    with Sources(Extraction.model_validate({"source": source, "preset": preset})) as sources:
        try:
            tables = presets.mappings(sources, notes)
        except BadInput as error:
            return _Mapping([*lines, f"# TODO: {one_line(str(error))}"])
    mapped = {name: _columns_given(table) for name, table in tables.items() if not table.skip}
    return _Mapping(lines, [*gaps(mapped), *(one_line(note.message) for note in notes)])


def _columns_given(table: TableMapping) -> set[str]:
    return {column for column, recipe in table.columns.items() if recipe} | set(table.values)


def _by_names(sources: Sources) -> _Mapping:
    matcher = Matcher(sources)
    names, chosen = _search(sources, matcher)
    tables = propose_tables(chosen)
    lines = ["tables:" if tables else "tables: {}"]
    for table in tables.values():
        lines += table.lines()
    used = {sample.name for sample in chosen.values()}
    unused = [name for name in names if name not in used]
    if not tables.keys() & set(INTERACTIONS):
        lines += _nothing_found([matcher.sample(name) for name in unused[:MOST_HEADERS_SHOWN]])
    if unused:
        lines.append(f"# Not used: {listed(unused)}")
    if "enrollments" in tables:
        lines += grade_lines(tables["enrollments"].codes("grade"))
    mapped = {name: set(table.columns) for name, table in tables.items()}
    if "enrollments" in tables and tables["enrollments"].ordered_by_term:
        mapped["enrollments"].add("sequence")
    if "enrollments" in tables and tables["enrollments"].filtered_by:
        mapped["enrollments"].add("status")
    return _Mapping(lines, gaps(mapped))


def _search(sources: Sources, matcher: Matcher) -> tuple[list[str], dict[str, Sample]]:
    """The names of the tables that were looked at, and those chosen. They may be in another schema."""
    reader = sources.open()
    names = reader.names()
    chosen = matcher.choose(names)
    if chosen.keys() & set(INTERACTIONS) or not isinstance(reader, Database):
        return names, chosen
    schemas = reader.schemas()[:MOST_SCHEMAS]
    by_schema = [[f"{schema}.{name}" for name in reader.names(schema)] for schema in schemas]
    choices = [(own, matcher.choose(own)) for own in by_schema]
    usable = [(own, tables) for own, tables in choices if tables.keys() & set(INTERACTIONS)]
    everything = [name for own in by_schema for name in own]
    return max(usable, key=lambda choice: len(choice[1]), default=(everything, {}))


def _nothing_found(samples: list[Sample]) -> list[str]:
    needed = " and ".join(LAYOUTS["enrollments"].required)
    lines = [
        f"# TODO: no table was recognised as {', '.join(INTERACTIONS)}. One of them is needed.",
        f"# Name yours in tables.enrollments.table, and its {needed} under tables.enrollments.columns.",
    ]
    if not samples:
        lines.append("# The source shows no other tables. In a database, check the account's grants.")
    for sample in samples:
        if sample.problem:
            lines.append(f"# {one_line(sample.problem)}")
        elif sample.header:
            lines.append(f"# {one_line(sample.name)} has: {listed(sample.header)}")
    return lines
