"""A settings file for a source, with the mapping that its names suggest and a TODO for the rest."""

import json
from collections.abc import Iterator

from pipeline.academics.grades import Grades
from pipeline.data.schema import FLAG, INPUTS, INTERACTIONS, LAYOUTS, STATUSES
from pipeline.errors import BadInput
from pipeline.redaction import redact
from pipeline.sources import presets
from pipeline.sources.config import Extraction, Selection
from pipeline.sources.findings import Place
from pipeline.sources.mapping.flags import FLAGS
from pipeline.sources.mapping.numbers import read_small
from pipeline.sources.mapping.parsing import NULL_VALUES, STATUS_BY_NAME
from pipeline.sources.presets.synonyms import COLUMNS, STATUS_CODES, TABLES
from pipeline.sources.readers.opening import Sources
from pipeline.sources.readers.raw import Raw, plain

_MOST_CODES, _MOST_UNNAMED = 40, 30
_KNOWN = {plain(part) for names in COLUMNS.values() for name in names for part in name.split("+")}
_KNOWN |= {plain(column) for layout in LAYOUTS.values() for column in layout.schema.names}


def propose(source: str) -> str:
    safe = redact(source, "${NEXTTERM_SOURCE_PASSWORD}")
    lines = ["# Proposed from the source's names. Settle each TODO, then run `nextterm validate`."]
    if safe != source:
        lines.append("# The password is read from the environment variable NEXTTERM_SOURCE_PASSWORD.")
    lines.append(f"source: {_yaml(safe)}")
    with Sources(Extraction(source=source)) as sources:
        if preset := presets.recognise(sources):
            return "\n".join([*lines, f"preset: {preset}", ""])
        names = sources.open().names()
        chosen = _choose(sources, names)
        grades: list[str] = []
        lines.append("tables:" if chosen else "tables: {}")
        for table, (name, header) in chosen.items():
            lines += _table(sources, table, name, header, "terms" in chosen, grades)
    if not chosen.keys() & set(INTERACTIONS):
        lines.append(f"# TODO: no table was recognised as {', '.join(INTERACTIONS)}. One of them is needed.")
    if unused := [name for name in names if name not in {name for name, _ in chosen.values()}]:
        lines.append(f"# Not used: {_listed(unused)}")
    return "\n".join([*lines, *_scale(grades), ""])


def _choose(sources: Sources, names: list[str]) -> dict[str, tuple[str, list[str]]]:
    """For each input table, the source's table and its header: by its name, else by its columns."""
    headers: dict[str, list[str]] = {}

    def header(name: str) -> list[str]:
        if name not in headers:
            try:
                raw = _sample(sources, name, _KNOWN)
                # With no name recognised, the first row may be a student's and is not repeated.
                headers[name] = [title for title in raw.header if title] if raw.columns else []
            except BadInput:
                headers[name] = []
        return headers[name]

    chosen: dict[str, tuple[str, list[str]]] = {}
    for table in INPUTS:
        words = [plain(word) for word in (table, *TABLES.get(table, ()))]
        exact = [name for word in words for name in names if plain(name) == word]
        # A longer name, such as vw_enrollments_2026, counts only with the columns to match.
        longer = [
            name for word in words for name in names if word in plain(name) and _fits(table, header(name))
        ]
        others = {plain(other) for other in INPUTS if other != table}
        for name in exact + [name for name in longer if plain(name) not in others]:
            if name not in {taken for taken, _ in chosen.values()}:
                chosen[table] = name, header(name)
                break
    for table in (table for table in INTERACTIONS if table not in chosen):
        free = [name for name in names if name not in {taken for taken, _ in chosen.values()}][:_MOST_UNNAMED]
        if fitting := [name for name in free if _fits(table, header(name))]:
            name = max(fitting, key=lambda name: len(_match(table, header(name))))
            chosen[table] = name, header(name)
    return chosen


def _sample(sources: Sources, name: str, wanted: set[str]) -> Raw:
    return sources.read(Selection(), name, wanted, Place(name, name), sample=True)


def _match(table: str, header: list[str]) -> dict[str, list[str]]:
    free, found = {plain(title): title for title in header}, {}
    columns = LAYOUTS[table].schema.names
    # Exact names first, so that a synonym never takes a column from its owner.
    for column, name in [
        *zip(columns, columns, strict=True),
        *((c, n) for c in columns for n in _synonyms(table, c)),
    ]:
        parts = [plain(part) for part in name.split("+")]
        if column not in found and all(part in free for part in parts):
            found[column] = [free.pop(part) for part in parts]
    return found


def _synonyms(table: str, column: str) -> tuple[str, ...]:
    own_key = column == LAYOUTS[table].schema.names[0] and table in (
        "students",
        "courses",
        "activities",
        "majors",
        "terms",
    )
    return (*COLUMNS.get(column, ()), *(("code", "id") if own_key else ()))


def _fits(table: str, header: list[str]) -> bool:
    return LAYOUTS[table].required.keys() <= _match(table, header).keys()


def _table(
    sources: Sources, table: str, name: str, header: list[str], has_terms: bool, grades: list[str]
) -> Iterator[str]:
    layout, found = LAYOUTS[table], _match(table, header)
    yield f"  {table}:"
    yield f"    table: {_yaml(name)}"
    yield "    columns:" if found else "    columns: {}"
    for column in layout.schema.names:
        if parts := found.get(column):
            guessed = (
                "" if [plain(part) for part in parts] == [plain(column)] else "  # guessed from its name"
            )
            yield f"      {column}: {_yaml(parts[0] if len(parts) == 1 else parts)}{guessed}"
        elif column in layout.required:
            yield f"      # TODO {column}: required, and no column's name suggests it"
    if absent := [column for column in layout.optional if column not in found]:
        yield f"      # Optional, not found: {', '.join(absent)}"
    if unused := [title for title in header if not any(title in parts for parts in found.values())]:
        yield f"      # Not read: {_listed(unused)}"
    if table == "enrollments" and "term_id" in found and not has_terms:
        yield "    # TODO: there is no terms table. If the term codes sort in time order, uncomment:"
        yield "    # sequence_from_term: true"
    if not found:
        return
    sample = _sample(sources, name, {plain(parts[0]) for parts in found.values()})
    students = (
        sample.columns[plain(found["student_id"][0])].values.to_pylist() if "student_id" in found else []
    )

    def codes(column: str) -> list[str]:
        texts = sample.columns[plain(found[column][0])].values.to_pylist()
        texts = [text for text in texts if text.upper() not in NULL_VALUES]
        words = {text for text in texts if read_small(text) is None}
        return [] if len(words) > _MOST_CODES or words & set(students) else texts

    grades += codes("grade") if "grade" in found else []
    unknown = {
        c: [t for t in codes(c) if t.lower() not in FLAGS]
        for c in found
        if layout.schema.field(c).type == FLAG
    }
    unknown |= (
        {"status": [t for t in codes("status") if plain(t) not in STATUS_BY_NAME]}
        if "status" in found
        else {}
    )
    yield from _values({column: texts[:_MOST_CODES] for column, texts in unknown.items() if texts})


def _values(unknown: dict[str, list[str]]) -> Iterator[str]:
    if unknown:
        yield "    values:"
    for column, texts in unknown.items():
        yield f"      {column}:"
        choices = ", ".join(STATUSES) if column == "status" else "true, false"
        guesses = (
            STATUS_CODES
            if column == "status"
            else {"active": "true", "inactive": "false"}
            if column == "active"
            else {}
        )
        for text in texts:
            # A code mapped to itself is still unknown, so `validate` keeps asking for it.
            meaning = guesses.get(plain(text))
            remark = "guessed" if meaning else f"TODO: one of {choices}"
            yield f"        {_yaml(text)}: {meaning or _yaml(text)}  # {remark}"


def _scale(grades: list[str]) -> Iterator[str]:
    numbers = [number for text in grades if (number := read_small(text)) is not None]
    if numbers and not 100 / 3 < max(numbers) <= 100:
        yield f"# TODO: numeric grades go up to {max(numbers):g}."
        yield "# Set grades.maximum to the best grade and grades.pass_mark to the lowest that passes."
    if unknown := [text for text in grades if read_small(text) is None and not Grades().read(text)]:
        yield "# TODO: give each of these grades a number, or one of pass, fail, withdrawn, pending, audit."
        yield from ("# grades:", "#   scale:", *(f"#     {_yaml(text)}:" for text in unknown))


def _yaml(value: str | list[str]) -> str:
    """JSON is YAML, and keeps 007, NO and line breaks as the text they are."""
    return json.dumps(value, ensure_ascii=False)


def _listed(names: list[str]) -> str:
    return " ".join(", ".join(names[:60]).split()) + (
        f" and {len(names) - 60:,} more" if len(names) > 60 else ""
    )
