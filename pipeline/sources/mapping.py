"""From a source's columns and codes to the input table's, still as text."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from difflib import get_close_matches

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.data.coded import Coded, row_keys, runs, spread_runs
from pipeline.data.schema import LAYOUTS
from pipeline.errors import BadInput
from pipeline.ids import positions
from pipeline.sources.config import Column, Lookup, Selection, TableMapping
from pipeline.sources.findings import Place
from pipeline.sources.opening import Sources
from pipeline.sources.raw import Raw, plain

# Columns that travel with a table while it is checked, and are not stored in it.
SECTION, EXPORTED, LATEST, AUDIT, UNMATCHED = "@section", "@exported_at", "@latest:", "@audit:", "@unmatched:"
FLAGS = dict.fromkeys(("true", "t", "yes", "y", "1", "1.0"), True)
FLAGS |= dict.fromkeys(("false", "f", "no", "n", "0", "0.0"), False)
# YAML reads a bare yes, no, on or off as true or false, and they must still match the cell.
_YAML_WORDS = {"yes": "true", "on": "true", "no": "false", "off": "false"}


@dataclass
class Frame:
    """One input table on its way from text to checked values."""

    place: Place
    mapping: TableMapping
    columns: dict[str, Coded]
    lines: np.ndarray
    numeric: set[str] = field(default_factory=set)
    modified: datetime | None = None
    unreadable: dict[str, np.ndarray] = field(default_factory=dict)
    """For a freshly parsed table, the cells of each column that were reported as unreadable."""

    def __len__(self) -> int:
        return len(self.lines)

    def take(self, rows: np.ndarray) -> "Frame":
        if rows.dtype == bool and rows.all():
            return self
        columns = {name: coded.take(rows).compact() for name, coded in self.columns.items()}
        return replace(self, columns=columns, lines=self.lines[rows], unreadable={})

    def codes(self, name: str) -> np.ndarray:
        return self.columns[name].codes if name in self.columns else np.full(len(self), -1, np.int32)

    def extras(self, prefix: str) -> dict[str, Coded]:
        return {name.removeprefix(prefix): c for name, c in self.columns.items() if name.startswith(prefix)}


class _Scope:
    """The columns that a mapping can name: its table's, and its lookups' as `lookup.column`."""

    def __init__(self, raw: Raw, place: Place, setting: str) -> None:
        self.raw, self.place, self.setting = raw, place, setting
        self.lookups: dict[str, tuple[_Scope, np.ndarray]] = {}

    def _resolve(self, name: str) -> tuple["_Scope", str, np.ndarray | None]:
        alias, dot, rest = name.partition(".")
        if dot and alias in self.lookups:
            return self.lookups[alias][0], rest, self.lookups[alias][1]
        return self, name, None

    def require(self, names: Iterable[str]) -> None:
        problems = []
        for scope, name, _ in map(self._resolve, dict.fromkeys(names)):
            if plain(name) not in scope.raw.columns:
                problems.append(scope._missing(name))
        if problems:
            raise BadInput("\n".join(problems))

    def _missing(self, name: str) -> str:
        # With no column recognised, the "header" may be a student's row, which must not be quoted.
        header = [title for title in self.raw.header if title] if self.raw.columns else []
        hint = (
            f"Its columns are: {', '.join(header[:30])}." if header else "`nextterm init` proposes a mapping."
        )
        if not any(self.raw.header):
            hint = "It is empty, without even a header."
        remedy = f"Name the right one under {self.setting}."
        return f'{self.place.label}: there is no column "{name}". {hint} {remedy}'

    def get(self, name: str) -> Coded:
        scope, name, rows = self._resolve(name)
        coded = scope.raw.columns[plain(name)]
        return coded if rows is None else Coded(np.append(coded.codes, np.int32(-1))[rows], coded.values)

    def is_numeric(self, column: Column) -> bool:
        return all(plain(name) in scope.raw.numeric for scope, name, _ in map(self._resolve, column.names))

    def make(self, column: Column) -> Coded:
        made, *others = parts = [self.get(name) for name in column.names]
        if others:
            _, rows, codes = np.unique(
                row_keys(p.codes for p in parts), return_index=True, return_inverse=True
            )
            texts = [part.take(rows).decode() for part in parts]
            joined = (
                pc.binary_join_element_wise(*texts, column.separator) if column.join else pc.coalesce(*texts)
            )
            made = Coded.of(joined).take(codes)
        if column.pattern:
            # A value that does not match stays whole, so that nothing is emptied unseen.
            found = [(re.search(column.pattern, text), text) for text in made.values.to_pylist()]
            made = made.recode(_texts(match[1] if match else text for match, text in found))
        return made

    def selected(self, selection: Selection) -> np.ndarray:
        kept = np.ones(len(self.raw.lines), bool)
        for conditions, wanted in ((selection.where, True), (selection.where_not, False)):
            for name, listed in conditions.items():
                coded, folded = self.get(name), set(map(_fold, listed))
                folded |= {word for word, flag in FLAGS.items() if str(flag).lower() in folded}
                kept &= (
                    coded.spread([_fold(v) in folded for v in coded.values.to_pylist()], "" in folded)
                    == wanted
                )
        return kept


def map_table(
    name: str, mapping: TableMapping, sources: Sources, place: Place, audit: list[str], unread: set[str]
) -> tuple[Frame, np.ndarray]:
    """The table as text, and which of its rows the mapping's filters keep."""
    layout, setting = LAYOUTS[name], f"tables.{name}"
    unread = {
        *unread,
        *mapping.constants,
        *(column for column, made in mapping.columns.items() if made is None),
    }
    made = {c: mapping.columns.get(c) or Column(join=[c]) for c in layout.schema.names if c not in unread}
    optional = {c for c in made if c in layout.optional and c not in (*mapping.columns, *mapping.values)}
    if absent := [c for c in layout.required if c not in made and c not in mapping.constants]:
        raise BadInput(f"{setting}.columns.{absent[0]} is null, but the table needs it. Name its column.")
    made |= {AUDIT + column: Column(join=[column]) for column in audit}
    made |= {LATEST + column: Column(join=[column]) for column in mapping.latest_by}
    made |= {SECTION: mapping.section} if mapping.section else {}
    made |= {EXPORTED: Column(join=[mapping.exported_at])} if mapping.exported_at else {}

    matches = [lookup.match for lookup in mapping.lookups.values()]
    used = [*mapping.where, *mapping.where_not, *(n for c in (*made.values(), *matches) for n in c.names)]
    raw = sources.read(mapping, name, set(map(plain, used)), place)
    scope = _Scope(raw, place, f"{setting}.columns")
    absent = [column for column in optional if plain(column) not in raw.columns]
    _note_near_misses(absent, raw, place)
    made = {column: how for column, how in made.items() if column not in absent}

    columns = {}
    for alias, lookup in mapping.lookups.items():
        scope.require(lookup.match.names)
        pointer = scope.make(lookup.match)
        lookup = lookup if lookup.source else lookup.model_copy(update={"source": _shared(mapping, sources)})
        rows = _look_up(alias, lookup, pointer, used, scope, sources)
        if not lookup.optional:
            columns[UNMATCHED + alias] = Coded(np.where(rows < 0, pointer.codes, -1), pointer.values)
    scope.require([*mapping.where, *mapping.where_not, *(n for how in made.values() for n in how.names)])
    columns |= {column: scope.make(how) for column, how in made.items()}
    for column, value in mapping.constants.items():
        columns[column] = Coded.constant(value or None, len(raw.lines), pa.string())
    numeric = {column for column, how in made.items() if scope.is_numeric(how)}
    frame, kept = Frame(place, mapping, columns, raw.lines, numeric, raw.modified), scope.selected(mapping)
    for column, how in made.items():
        if how.split:
            frame, rows = _split(frame, column, how.split)
            kept = kept[rows]
    for column in sorted(c for c in made if c.endswith("_id") or c in ("level", "group")):
        _restore_whole_numbers(frame, column)
    for column in mapping.values.keys() & frame.columns.keys():
        frame.columns[column] = _translate(frame.columns[column], mapping.values[column])
    return frame, kept


def _shared(mapping: TableMapping, sources: Sources) -> str | None:
    """Where a lookup with no source of its own is: beside its table, unless that is a lone file."""
    lone = mapping.source and len(sources.open(mapping.source).names()) < 2
    return None if lone else mapping.source


def _look_up(
    alias: str, lookup: Lookup, pointer: Coded, used: list[str], scope: _Scope, sources: Sources
) -> np.ndarray:
    """Add the lookup to the scope. Returns its row for each of the table's; -1 where there is none."""
    taken = [name.removeprefix(f"{alias}.") for name in used if name.startswith(f"{alias}.")]
    own = [*lookup.key.names, *lookup.where, *lookup.where_not, *taken]
    place = Place(scope.place.table, alias, scope.place.findings)
    setting = f"tables.{place.table}.lookups.{alias}"
    other = _Scope(sources.read(lookup, alias, set(map(plain, own)), place), place, setting)
    other.require(own)
    key = other.make(lookup.key)
    usable = np.flatnonzero(other.selected(lookup) & (key.codes >= 0))
    order, starts = runs(key.codes[usable])
    usable = usable[order]
    content = row_keys([key.codes, *(other.get(name).codes for name in taken)])[usable]
    place.rows(
        other.raw.lines[usable[content != spread_runs(content[starts], starts, len(usable))]],
        f"the same {' and '.join(lookup.key.names)} as another row but other values",
        f"Correct them, or narrow {setting} with where.",
        column=lookup.key.names[0],
        blocking=True,
    )
    first = usable[starts]
    rows = pointer.spread(np.append(first, -1)[positions(pointer.values, key.take(first).decode())], -1)
    scope.lookups[alias] = other, rows
    return rows


def _note_near_misses(absent: list[str], raw: Raw, place: Place) -> None:
    unused = {plain(title): title for title in raw.header if plain(title) not in raw.columns}
    for column in sorted(absent):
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
    lists = pc.split_pattern(frame.columns[column].decode().fill_null(""), separator)
    rows, items = np.asarray(pc.list_parent_indices(lists)), Coded.of(lists.flatten())
    frame = frame.take(rows)
    frame.columns[column] = items.recode(_texts(items.values.to_pylist()))
    return frame, rows


def _translate(coded: Coded, meanings: Mapping[str, str]) -> Coded:
    folded = {_fold(code): meaning for code, meaning in meanings.items()}
    texts = [*coded.values.to_pylist(), ""]
    return Coded.of(_texts(meanings.get(text, folded.get(_fold(text), text)) for text in texts)).take(
        coded.codes
    )


def _texts(values: Iterable[str | None]) -> pa.Array:
    return pa.array([(value or "").strip() or None for value in values], pa.string())


def _fold(text: str) -> str:
    text = text.strip().casefold()
    return _YAML_WORDS.get(text, text)
