"""Removing students' rows from a Parquet file, wherever it is kept."""

import logging

import pyarrow as pa
import pyarrow.compute as pc

from pipeline.errors import Damaged, Transient
from pipeline.store import Store

log = logging.getLogger(__name__)

STUDENT_COLUMN = "student_id"


def students_in(store: Store, name: str) -> pa.Array:
    """The students whom the file names, if any."""
    if STUDENT_COLUMN not in store.read_footer(name).schema.names:
        return pa.array([], pa.string())
    return store.read_table(name, columns=[STUDENT_COLUMN])[STUDENT_COLUMN].unique().drop_null()


def erase_from(store: Store, name: str, students: pa.Array) -> int | None:
    """Rewrite the file without the students, check that they are gone, and return how many rows are left.

    A damaged file may still hold them, and is of no use to anyone. It is removed, which gives None.
    """
    try:
        if _names_any(store, name, students):
            _rewrite(store, name, students)
            if _names_any(store, name, students):
                raise Transient(f"{name} still holds the erased students after it was replaced.")
        return store.read_footer(name).num_rows
    except Damaged as damage:
        log.warning("%s It is removed, since it may hold the students.", damage)
        store.remove(name)
        return None


def _names_any(store: Store, name: str, students: pa.Array) -> bool:
    return bool(pc.any(pc.is_in(students_in(store, name), students)).as_py())


def _rewrite(store: Store, name: str, students: pa.Array) -> None:
    group_rows = store.read_footer(name).row_group(0).num_rows
    table = store.read_table(name)
    others = table.filter(pc.invert(pc.is_in(table[STUDENT_COLUMN], students)))
    store.write_table(name, others, row_group_size=group_rows)
