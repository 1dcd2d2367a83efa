"""The output tables, and the contract that a run must meet before anyone can read it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.data.schema import DATE, FLAG, NUMBER, TARGETS, TEXT
from pipeline.errors import BadInput
from pipeline.ids import positions
from pipeline.publish.manifest import FORMAT, Manifest
from pipeline.ranking.codes import REASONS, SHORT_REASONS

__all__ = ["FORMAT", "OUTPUTS", "Output", "checked", "table_name"]

COUNT = pa.int32()
NULLABLE = ("because_of", "term_id", "semantic_similarity")


@dataclass(frozen=True)
class Output:
    schema: pa.Schema
    key: tuple[str, str]


def _output(key: tuple[str, str], **columns: pa.DataType) -> Output:
    return Output(pa.schema(pa.field(name, kind, name in NULLABLE) for name, kind in columns.items()), key)


def table_name(target: str) -> str:
    return f"{target}_recommendations"


OUTPUTS = {
    **{
        table_name(name): _output(
            ("student_id", "rank"),
            student_id=TEXT,
            **{target.column: TEXT},
            rank=COUNT,
            score=NUMBER,
            reason_code=TEXT,
            reason=TEXT,
            because_of=TEXT,
            conditional=FLAG,
            term_id=TEXT,
            model=TEXT,
            model_version=TEXT,
            run_id=TEXT,
            as_of=DATE,
        )
        for name, target in TARGETS.items()
    },
    "similar_courses": _output(
        ("course_id", "rank"),
        course_id=TEXT,
        similar_course_id=TEXT,
        rank=COUNT,
        similarity=NUMBER,
        semantic_similarity=NUMBER,
        cf_similarity=NUMBER,
        run_id=TEXT,
    ),
    "short_lists": _output(
        ("student_id", "target"), student_id=TEXT, target=TEXT, listed=COUNT, reason_code=TEXT, run_id=TEXT
    ),
}

# A fault, and the rows or lists that have it.
Faults = Iterator[tuple[str, np.ndarray | pa.ChunkedArray]]


def checked(
    manifest: Manifest, tables: Mapping[str, pa.Table], students: pa.Array | None = None
) -> dict[str, pa.Table]:
    """The tables in their declared schemas. `students`, where given, are those who are owed a list."""
    needed = {"short_lists", *(table_name(target) for target in manifest.targets)}
    if not manifest.targets or not needed <= tables.keys() <= needed | {"similar_courses"}:
        raise _broken("the run", f"it has the tables {sorted(tables)} for the targets {[*manifest.targets]}")
    typed = {name: _typed(name, tables[name]) for name in OUTPUTS if name in tables}
    typed["short_lists"] = typed["short_lists"].sort_by(
        [("student_id", "ascending"), ("target", "ascending")]
    )
    for name, table in typed.items():
        _refuse(name, _value_faults(table, {"run_id": [manifest.run_id]}))
    _refuse("short_lists", _short_faults(typed["short_lists"], manifest))
    if "similar_courses" in typed:
        _refuse("similar_courses", _similar_faults(typed["similar_courses"]))
    for target in manifest.targets:
        table, short = typed[table_name(target)], typed["short_lists"].filter(pc.field("target") == target)
        if not len(table) and not len(short):
            raise _broken(table_name(target), "it lists nobody")
        _refuse(table_name(target), _recommendation_faults(table, target, manifest))
        _refuse(table_name(target), _length_faults(table, short, manifest.top_n, students))
    return typed


def _broken(name: str, fault: str) -> BadInput:
    return BadInput(
        f"The output contract is broken by {name}: {fault}. The published tables are unchanged. "
        "Choose another model with --model, and report this message if it stays."
    )


def _refuse(name: str, faults: Faults) -> None:
    for fault, where in faults:
        if count := np.count_nonzero(np.asarray(where)):
            raise _broken(name, f"{fault} ({count:,} found)")


def _typed(name: str, table: pa.Table) -> pa.Table:
    schema = OUTPUTS[name].schema
    if sorted(table.column_names) != sorted(schema.names):
        raise _broken(name, f"its columns are {table.column_names}, not {schema.names}")
    for field in schema:
        column = table[field.name]
        if column.type != field.type:
            raise _broken(name, f"{field.name} is {column.type}, not {field.type}")
        if column.null_count and not field.nullable:
            raise _broken(name, f"{field.name} has nulls ({column.null_count:,} found)")
    return table.select(schema.names).cast(schema)


def _value_faults(table: pa.Table, allowed: Mapping[str, list]) -> Faults:
    for column, values in allowed.items():
        known = pc.is_in(table[column], pa.array(values, table[column].type))
        yield f"{column} is not {' or '.join(map(str, values))}", pc.invert(known)


def _short_faults(short: pa.Table, manifest: Manifest) -> Faults:
    yield from _value_faults(short, {"target": [*manifest.targets], "reason_code": [*SHORT_REASONS]})
    student, target = short["student_id"], short["target"]
    yield "a key is repeated", pc.and_(pc.equal(student[1:], student[:-1]), pc.equal(target[1:], target[:-1]))
    yield "a full list is called short", short["listed"].to_numpy() >= manifest.top_n


def _similar_faults(table: pa.Table) -> Faults:
    yield from _list_faults(table, "course_id", "similar_course_id", "similarity")
    yield "a course is similar to itself", pc.equal(table["course_id"], table["similar_course_id"])
    for part in ("semantic_similarity", "cf_similarity"):
        yield f"{part} is not finite", pc.invert(pc.is_finite(table[part].drop_null()))


def _recommendation_faults(table: pa.Table, target: str, manifest: Manifest) -> Faults:
    served = manifest.targets[target]
    allowed: dict[str, list] = {
        "reason_code": [*REASONS],
        "model": [served.model],
        "model_version": [served.model_version],
        "as_of": [manifest.as_of],
    }
    yield from _value_faults(table, allowed)
    yield from _list_faults(table, "student_id", TARGETS[target].column, "score")
    yield f"a list is longer than {manifest.top_n}", table["rank"].to_numpy() > manifest.top_n


def _list_faults(table: pa.Table, owner: str, item: str, score: str) -> Faults:
    if not len(table):
        return
    owners, items, scores, ranks = (
        table[owner],
        table[item],
        table[score].to_numpy(),
        table["rank"].to_numpy(),
    )
    yield f"rows are not sorted by {owner}", pc.less(owners[1:], owners[:-1])
    same = np.asarray(pc.equal(owners[1:], owners[:-1]), bool)
    yield "ranks do not run 1, 2, 3…", ranks != np.append(1, np.where(same, ranks[:-1] + 1, 1))
    yield f"{score} is not finite", ~np.isfinite(scores)
    yield f"{score} rises with rank", same & (scores[1:] > scores[:-1])
    known = items.unique().sort()
    place = positions(items, known)
    pairs = np.sort(np.cumsum(ranks == 1, dtype=np.int64) * len(known) + place)
    yield f"a list repeats a {item}", pairs[1:] == pairs[:-1]
    yield f"a tie is not broken by {item}", same & (scores[1:] == scores[:-1]) & (place[1:] < place[:-1])


def _length_faults(table: pa.Table, short: pa.Table, top_n: int, students: pa.Array | None) -> Faults:
    starts = np.flatnonzero(table["rank"].to_numpy() == 1)
    listed, lengths = table["student_id"].take(starts).combine_chunks(), np.diff(starts, append=len(table))
    excused = short["student_id"].combine_chunks()
    yield "a short list has no row in short_lists", (lengths < top_n) & (positions(listed, excused) < 0)
    # A student with no rows is at position -1, where the length is 0.
    actual = np.append(lengths, 0)[positions(excused, listed)]
    yield "short_lists gives the wrong length", actual != short["listed"].to_numpy()
    if students is not None:
        covered = pa.concat_arrays([listed, excused])
        yield "a student has neither a list nor a row in short_lists", positions(students, covered) < 0
        yield "a student who should get no list is named", positions(covered, students) < 0
