"""Checks on a folder's files: none that holds an input table goes unread, and no part is stale."""

import re
from difflib import get_close_matches

import numpy as np

from pipeline.data.coded import row_keys, runs, spread_runs
from pipeline.data.schema import INPUTS, LAYOUTS
from pipeline.errors import BadInput
from pipeline.sources.config import Selection, TableMapping
from pipeline.sources.findings import Finding, Place
from pipeline.sources.mapping.frame import Frame
from pipeline.sources.readers.file_names import FileName
from pipeline.sources.readers.opening import Sources
from pipeline.sources.readers.parts import ONE_EXPORT
from pipeline.sources.readers.raw import plain

_OPT_OUTS = re.compile("opt(ed)?outs?")
_IF_NO_INPUT = "If it is no input, list it under checks.ignore_files."


def check_unread(sources: Sources, mappings: dict[str, TableMapping], findings: list[Finding]) -> None:
    """Stop at a file with the name and the columns of an input table. Note a likeness in name alone."""
    # A table that is skipped, or is to come from elsewhere, leaves its namesakes unread on purpose.
    expected = {table: mappings.get(table, TableMapping()) for table in INPUTS}
    expected = {table: mapping for table, mapping in expected.items() if _is_found_by_name(mapping)}
    files = [FileName.of(path) for path in sources.unread_paths()]
    for file in files:
        if any(map(file.is_version_of, INPUTS)):
            continue
        if _OPT_OUTS.search(plain(file.stem)):
            text = f"not read, so its students would get lists. Map it to students.opt_out. {_IF_NO_INPUT}"
            Place("students", file.name, findings).say(text, blocking=True)
        for table, mapping in expected.items():
            if not _is_named_like(file.undated, mapping.table or table):
                continue
            # A standard export has many files that its preset has no use for.
            blocking = not sources.config.preset and _has_columns(sources, file, table, mapping)
            if blocking or (table not in mappings and _is_misspelt(file.undated, table)):
                text = f"not read. If it is {table}, or a part of it, name it in tables.{table}.table."
                Place(table, file.name, findings).say(f"{text} {_IF_NO_INPUT}", blocking=blocking)

    # The tables of a database and the sheets of a workbook are many, and are only pointed out.
    reader = sources.open()
    used = {plain((mapping.table or name).rpartition(".")[2]) for name, mapping in mappings.items()}
    others = [] if len(reader.paths()) > 1 else [name for name in reader.names() if plain(name) not in used]
    for table in (table for table in expected if table not in mappings):
        for name in (name for name in others if _is_misspelt(name, table)):
            text = f"not read. If it is {table}, rename it or set tables.{table}.table."
            Place(table, name, findings).say(text)


def _is_found_by_name(mapping: TableMapping) -> bool:
    names_a_file = bool(mapping.table and FileName.of(mapping.table).suffix)
    return not (mapping.skip or mapping.source or mapping.query or mapping.rows is not None or names_a_file)


def _is_misspelt(name: str, table: str) -> bool:
    return bool(get_close_matches(plain(table), [plain(name)], cutoff=0.85))


def _is_named_like(name: str, table: str) -> bool:
    return plain(table) in plain(name) or _is_misspelt(re.sub(r"\d", "", name), table)


def _has_columns(sources: Sources, file: FileName, table: str, mapping: TableMapping) -> bool:
    """Whether the file has the table's required columns, and is not about something else with that ID."""
    layout = LAYOUTS[table]
    titles = {}
    for column in layout.columns:
        recipe = mapping.columns.get(column)
        titles[column] = {plain(name) for name in (recipe.names if recipe else [column])}
    wanted = set().union(*titles.values())
    try:
        raw = sources.read(Selection(), file.name, wanted, Place(table, file.name), sample=True)
    except BadInput:
        return False
    has_required = all(titles[column] <= raw.columns.keys() for column in layout.required)
    return has_required and (len(raw.columns) > 1 or len(raw.header) == 1)


def check_stale_parts(typed: Frame) -> None:
    """Refuse a row that parts from different exports both hold, where nothing says which is right."""
    place = typed.place
    is_folded = typed.name in ("enrollments", "offerings")
    if not is_folded or typed.mapping.latest_by or not len(typed):
        return
    times = [part.modified for part in place.parts if part.modified]
    if len(times) < len(place.parts) or not times or max(times) - min(times) <= ONE_EXPORT:
        return
    written = np.array([time.timestamp() for time in times])[place.part_of(typed.lines)]
    identity = (*typed.layout.key, "section_id", "enrolled_at", "sequence")
    order, starts = runs(row_keys(map(typed.codes, identity)))
    last_written = spread_runs(np.maximum.reduceat(written[order], starts), starts, len(order))
    outdated = last_written - written[order] > ONE_EXPORT.total_seconds()
    place.rows(
        typed.lines[order[outdated]],
        "a newer version in another part, as when an earlier export leaves a stale part behind",
        f"Remove the stale part or, if parts are added as changes come, set tables.{typed.name}.latest_by.",
        blocking=True,
    )
