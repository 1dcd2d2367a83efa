"""The facts of an accepted source, kept so that the next one can be held to them."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import date
from secrets import token_hex

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel, ValidationError

from pipeline.academics.attempts import finished_rows
from pipeline.academics.catalogue import column_for
from pipeline.academics.grades import Grades
from pipeline.data.coded import Coded
from pipeline.data.schema import INTERACTIONS, RECORD_TABLES, Tables, table_of
from pipeline.errors import Damaged, check_format
from pipeline.ids import distinct, keys, positions
from pipeline.store import Store

FORMAT = 2
COUNTED_TABLES = tuple(name for name in RECORD_TABLES if name != "students")
ENROLLMENT_TEXTS = ["student_id", "course_id", "term_id", "result"]


class Losses(BaseModel, frozen=True):
    """What one night's source had lost, when that was too little to stop it."""

    day: date
    enrollments: int = 0
    students: int = 0
    rows: dict[str, int] = {}
    """The size that each table had before."""


class Overview(BaseModel, frozen=True):
    """The facts that are not about any one student."""

    format: int = FORMAT
    as_of: date
    rows: dict[str, int]
    columns: dict[str, list[str]]
    """By table, those that had any value."""
    salt: str
    opted_out: list[int]
    """Salted hashes, by which those students are recognised without being named."""
    losses: list[Losses] = []

    def has_opted_out(self, ids: pa.Array) -> np.ndarray:
        if not self.opted_out:
            return np.zeros(len(ids), bool)
        return np.isin(_salted(ids, self.salt), np.array(self.opted_out, np.uint64))


@dataclass(frozen=True)
class Baseline:
    overview: Overview
    students: pa.Table
    """Everyone on the roll: `active`, `studies`, and their number of rows in each record table."""
    enrollments: pa.Table
    """Each enrolment that was not dropped, with its `result` and whether it is `finished`."""

    @property
    def ids(self) -> pa.Array:
        return self.students["student_id"].combine_chunks()

    @classmethod
    def of(
        cls,
        tables: Tables,
        grades: Grades,
        as_of: date,
        given: Mapping[str, Collection[str]],
        opted_out: pa.Array,
    ) -> Baseline:
        """`given` names the columns that had values before anyone was left out."""
        salt = token_hex(16)
        overview = Overview(
            as_of=as_of,
            rows={name: len(table) for name, table in tables.items()},
            columns={name: sorted(columns) for name, columns in given.items()},
            salt=salt,
            opted_out=sorted(_salted(opted_out, salt).tolist()),
        )
        return cls(overview, _students(tables), _enrollments(tables, grades, as_of))

    @classmethod
    def load(cls, store: Store, name: str) -> Baseline:
        """Raises `Damaged` if any of its files is missing or damaged."""
        students = store.read_table(f"{name}.students.parquet")
        enrollments = store.read_table(f"{name}.enrollments.parquet", read_dictionary=ENROLLMENT_TEXTS)
        return cls(load_overview(store, name), students, enrollments.unify_dictionaries().combine_chunks())

    def save(self, store: Store, name: str) -> None:
        store.write_table(f"{name}.students.parquet", self.students)
        # Without Arrow's own schema, the dictionaries read back as plain text, which erasure expects.
        store.write_table(
            f"{name}.enrollments.parquet", self.enrollments, store_schema=False, write_statistics=False
        )
        store.write_json(f"{name}.json", self.overview.model_dump(mode="json"))


def load_overview(store: Store, name: str) -> Overview:
    try:
        overview = Overview.model_validate(store.read_json(f"{name}.json"))
    except ValidationError:
        raise Damaged(f"{store.path(name)}.json is missing or damaged.") from None
    check_format("A baseline", overview.format, FORMAT)
    return overview


def filled_columns(tables: Tables) -> dict[str, list[str]]:
    return {
        name: [column for column in table.column_names if table[column].null_count < len(table)]
        for name, table in tables.items()
    }


def _salted(ids: pa.Array, salt: str) -> np.ndarray:
    return keys(pc.binary_join_element_wise(ids, salt, " "))


def _students(tables: Tables) -> pa.Table:
    """The roll is the `students` table or, without one, everyone who has a row."""
    roll = ["students"] if "students" in tables else INTERACTIONS
    ids = distinct(table_of(tables, name)["student_id"] for name in roll)
    students = table_of(tables, "students")
    program = column_for(students, "student_id", ids, "program").fill_null("")
    major = column_for(students, "student_id", ids, "major_id").fill_null("")
    columns = {
        "student_id": ids,
        "active": column_for(students, "student_id", ids, "active").fill_null(True),
        "studies": pc.binary_join_element_wise(program, major, "\n"),
    }
    for name in COUNTED_TABLES:
        table = table_of(tables, name)
        if "until" in table.column_names:
            # An override with an end is meant to go.
            table = table.filter(pc.is_null(table["until"]))
        student = positions(table["student_id"], ids)
        columns[name] = np.bincount(student[student >= 0], minlength=len(ids))
    return pa.table(columns)


def _enrollments(tables: Tables, grades: Grades, as_of: date) -> pa.Table:
    rows = table_of(tables, "enrollments")
    status = rows["status"]
    withdrawn = pa.array(positions(status, pa.array(["withdrawn"])) >= 0)
    result = pc.coalesce(rows["grade"].cast(pa.string()), pc.if_else(withdrawn, "withdrawn", None))
    table = rows.select(ENROLLMENT_TEXTS[:-1]).append_column("result", result)
    table = table.append_column("finished", pa.array(finished_rows(tables, grades, as_of), pa.bool_()))
    table = table.filter(positions(status, pa.array(["dropped", "waitlisted"])) < 0)
    # Parquet stores a whole dictionary, and erasure would miss an ID that no row uses.
    texts = {name: Coded.of(table[name]).as_dictionary() for name in ENROLLMENT_TEXTS}
    return pa.table(texts | {"finished": table["finished"].combine_chunks()})
