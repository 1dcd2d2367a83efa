"""From a source's columns and codes to an input table's, still as text."""

from collections.abc import Iterable, Mapping
from difflib import get_close_matches

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.data.coded import Coded, row_keys, runs, spread_runs
from pipeline.data.schema import LAYOUTS
from pipeline.errors import BadInput
from pipeline.ids import positions
from pipeline.sources.config import ColumnMapping, Lookup, TableMapping
from pipeline.sources.findings import Place
from pipeline.sources.mapping.flags import comparable
from pipeline.sources.mapping.frame import AUDIT, EXPORTED, LATEST, SECTION, UNMATCHED, Frame
from pipeline.sources.mapping.scope import Scope, trimmed
from pipeline.sources.readers.opening import Sources
from pipeline.sources.readers.raw import Raw, plain

# Besides IDs, these hold codes that must match another table's or another row's.
_CODE_COLUMNS = ("level", "group", "number", "career", "campus")


def map_table(
    mapping: TableMapping, sources: Sources, place: Place, audit: list[str], unread: set[str]
) -> tuple[Frame, np.ndarray]:
    """The table as text, and which of its rows the mapping's filters keep.

    `audit` names further source columns to carry along, and `unread` standard ones to leave alone.
    """
    layout = LAYOUTS[place.table]
    named = _named_columns(mapping, place.table, audit, unread)
    # An optional column that the mapping does not mention is read under its own name, if it is there.
    mentioned = {*named, *mapping.columns, *mapping.constants, *unread}
    hoped_for = [column for column in layout.optional if column not in mentioned]

    filters = [*mapping.where, *mapping.where_not]
    pointers = [lookup.match for lookup in mapping.lookups.values()]
    needed = [*filters, *_source_names([*named.values(), *pointers])]
    tentative = {column for column in hoped_for if layout.columns[column].tentative}
    wanted = _plain([*needed, *hoped_for])
    raw = sources.read(mapping, place.table, wanted, place, dispensable=_plain(tentative) - _plain(needed))

    found = [column for column in hoped_for if plain(column) in raw.columns]
    _note_near_misses([column for column in hoped_for if column not in found], raw, place)
    recipes = named | {column: ColumnMapping(join=[column]) for column in found}

    scope = Scope(raw, place, f"tables.{place.table}.columns")
    unmatched = _add_lookups(mapping, scope, needed, sources)
    alternatives_given = {*recipes, *mapping.constants} & set(layout.one_of)
    scope.require([*needed, *([] if alternatives_given else layout.one_of[:1])])

    columns = unmatched | {column: scope.make(recipe) for column, recipe in recipes.items()}
    for column, value in mapping.constants.items():
        columns[column] = Coded.constant(value or None, len(raw.lines), pa.string())
    numeric = {column for column, recipe in recipes.items() if scope.is_numeric(recipe)}
    frame = Frame(place, mapping, columns, raw.lines, numeric, raw.modified, tentative)
    kept = scope.selected(mapping)

    for column, recipe in recipes.items():
        if recipe.split:
            frame, origins = _split(frame, column, recipe.split)
            kept = kept[origins]
    for column in sorted(recipes):
        if column.endswith("_id") or column in _CODE_COLUMNS:
            _restore_whole_numbers(frame, column)
    for column in mapping.values.keys() & frame.columns.keys():
        frame.columns[column] = _translate(frame.columns[column], mapping.values[column])
    return frame, kept


def _named_columns(
    mapping: TableMapping, table: str, audit: list[str], unread: set[str]
) -> dict[str, ColumnMapping]:
    """How to make each column that the source must be able to give."""
    layout = LAYOUTS[table]
    named = {}
    for column, declared in layout.columns.items():
        if column in unread or column in mapping.constants:
            continue
        if column in mapping.columns:
            recipe = mapping.columns[column]
            if recipe is not None:
                named[column] = recipe
            elif declared.required:
                raise BadInput(
                    f"tables.{table}.columns.{column} is null, but the table needs it. Name its column."
                )
        elif column == "section_id" and mapping.section:
            named[column] = mapping.section
        elif declared.required or column in mapping.values:
            named[column] = ColumnMapping(join=[column])
    for column in audit:
        named[AUDIT + column] = ColumnMapping(join=[column])
    for column in mapping.latest_by:
        named[LATEST + column] = ColumnMapping(join=[column])
    if mapping.section and named.get("section_id") is not mapping.section:
        named[SECTION] = mapping.section
    if mapping.exported_at:
        named[EXPORTED] = ColumnMapping(join=[mapping.exported_at])
    return named


def _source_names(recipes: Iterable[ColumnMapping]) -> list[str]:
    return [name for recipe in recipes for name in recipe.names]


def _plain(names: Iterable[str]) -> set[str]:
    return {plain(name) for name in names}


def _add_lookups(
    mapping: TableMapping, scope: Scope, needed: list[str], sources: Sources
) -> dict[str, Coded]:
    """Add each lookup to the scope. Returns the values that match nothing, where that is a fault."""
    unmatched = {}
    for alias, lookup in mapping.lookups.items():
        scope.require(lookup.match.names)
        pointer = scope.make(lookup.match)
        if not lookup.source:
            lookup = lookup.model_copy(update={"source": _source_beside(mapping, sources)})
        taken = [name.removeprefix(f"{alias}.") for name in needed if name.startswith(f"{alias}.")]
        other = _read_lookup(alias, lookup, taken, scope.place, sources)
        rows = _matching_rows(pointer, other, lookup, taken)
        scope.add_lookup(alias, other, rows)
        if not lookup.optional:
            unmatched[UNMATCHED + alias] = pointer.emptied(rows >= 0)
    return unmatched


def _source_beside(mapping: TableMapping, sources: Sources) -> str | None:
    """Where a lookup with no source of its own is: beside its table, unless that is a lone file."""
    lone = mapping.source and len(sources.open(mapping.source).names()) < 2
    return None if lone else mapping.source


def _read_lookup(alias: str, lookup: Lookup, taken: list[str], parent: Place, sources: Sources) -> Scope:
    needed = [*lookup.key.names, *lookup.where, *lookup.where_not, *taken]
    place = Place(parent.table, alias, parent.findings)
    raw = sources.read(lookup, alias, _plain(needed), place)
    scope = Scope(raw, place, f"tables.{place.table}.lookups.{alias}")
    scope.require(needed)
    return scope


def _matching_rows(pointer: Coded, other: Scope, lookup: Lookup, taken: list[str]) -> np.ndarray:
    """The lookup's row for each value of the pointer; -1 where there is none."""
    key = other.make(lookup.key)
    usable = np.flatnonzero(other.selected(lookup) & (key.codes >= 0))
    order, starts = runs(key.codes[usable])
    usable = usable[order]

    content = row_keys([key.codes, *(other.get(name).codes for name in taken)])[usable]
    differs_from_first = content != spread_runs(content[starts], starts, len(usable))
    other.place.rows(
        other.raw.lines[usable[differs_from_first]],
        f"the same {' and '.join(lookup.key.names)} as another row but other values",
        f"Correct them, or narrow {other.setting} with where.",
        column=lookup.key.names[0],
        blocking=True,
    )

    first_rows = usable[starts]
    key_of_value = positions(pointer.values, key.take(first_rows).decode())
    return pointer.spread(np.append(first_rows, -1)[key_of_value], -1)


def _note_near_misses(absent: list[str], raw: Raw, place: Place) -> None:
    unused = {plain(title): title for title in raw.header if plain(title) not in raw.columns}
    for column in sorted(absent):
        if plain(column) in unused:
            continue  # The reader has said why it passed over this one.
        for near in get_close_matches(plain(column), unused, n=1, cutoff=0.8):
            place.say(
                f'the column "{unused[near]}" is not read. If it is {column}, name it under '
                f"tables.{place.table}.columns; if not, set {column} to null there.",
                column=column,
                # Passing over this one would put students who declined into the models.
                blocking=column == "opt_out",
            )


def _restore_whole_numbers(frame: Frame, column: str) -> None:
    """A numeric code column with gaps is often exported as 123.0, which no other table would match."""
    coded = frame.columns[column]
    if pc.all(pc.match_substring_regex(coded.values, r"^(0|[1-9]\d*)\.0$")).as_py():
        frame.columns[column] = coded.recode(pc.utf8_slice_codeunits(coded.values, 0, -2))
        frame.place.say(f'every {column} ends in ".0", and is read without that.', column=column)


def _split(frame: Frame, column: str, separator: str) -> tuple[Frame, np.ndarray]:
    """A row for each value that the column's cells list, and the row that each came from."""
    lists = pc.split_pattern(frame.columns[column].decode().fill_null(""), separator)
    origins = np.asarray(pc.list_parent_indices(lists))
    items = Coded.of(lists.flatten())
    frame = frame.take(origins)
    frame.columns[column] = items.recode(trimmed(items.values.to_pylist()))
    return frame, origins


def _translate(coded: Coded, meanings: Mapping[str, str]) -> Coded:
    loosely = {comparable(code): meaning for code, meaning in meanings.items()}
    # The empty cell comes last, where the code -1 finds it.
    texts = [*coded.values.to_pylist(), ""]
    translated = [meanings.get(text, loosely.get(comparable(text), text)) for text in texts]
    return Coded.of(trimmed(translated)).take(coded.codes)
