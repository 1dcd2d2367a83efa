from datetime import date
from types import SimpleNamespace

import pyarrow as pa
import pytest

from pipeline.errors import BadInput
from pipeline.outputs import building
from pipeline.outputs.registry import OUTPUTS
from tests.publish.runs import make_run, student

COURSES = "course_recommendations"


def checked(manifest, tables, students=range(6)):
    owed = pa.array(map(student, students))
    results = SimpleNamespace(manifest=manifest, as_of=manifest.as_of, students=owed, tables=tables)
    return {name: building.checked(OUTPUTS[name], table, results) for name, table in tables.items()}


def refusal(manifest, tables, students=range(6)):
    with pytest.raises(BadInput) as caught:
        checked(manifest, tables, students)
    assert "S000" not in str(caught.value)
    return str(caught.value)


def test_a_good_run_passes_whatever_its_chunks_and_column_order():
    manifest, tables = make_run("a")
    untidy = {
        name: pa.Table.from_batches(table.select(table.column_names[::-1]).to_batches(2))
        for name, table in tables.items()
    }
    untidy["short_lists"] = untidy["short_lists"].take([3, 0, 2, 1])
    assert checked(manifest, untidy) == tables


# In a recommendation table, rows 1 to 3 are one list, and rows 2 and 3 tie.
@pytest.mark.parametrize(
    ("table", "row", "column", "value", "fault"),
    [
        (COURSES, 3, "rank", 4, "ranks do not run"),
        (COURSES, 2, "rank", 1, "key is repeated"),
        (COURSES, 0, "rank", 0, "ranks do not run"),
        (COURSES, 1, "score", float("inf"), "not finite"),
        (COURSES, 3, "score", float("nan"), "not finite"),
        (COURSES, 3, "score", 0.2, "rises"),
        (COURSES, 3, "course_id", "001", "repeats"),
        (COURSES, 3, "course_id", "000", "tie"),
        (COURSES, 0, "student_id", student(9), "should get no list"),
        (COURSES, 0, "reason_code", "because", "reason_code"),
        (COURSES, 0, "reason", None, "nulls"),
        (COURSES, 0, "run_id", "b", "another run"),
        (COURSES, 0, "model", "when", "model is not"),
        (COURSES, 0, "model_version", "7", "model_version"),
        (COURSES, 0, "as_of", date(2020, 1, 1), "as_of"),
        ("short_lists", 3, "student_id", student(2), "neither full nor"),
        ("short_lists", 3, "student_id", student(0), "repeated"),
        ("short_lists", 3, "listed", 2, "neither full nor"),
        ("short_lists", 3, "listed", 3, "called short"),
        ("short_lists", 3, "target", "major", "target"),
        ("short_lists", 3, "reason_code", "popular", "reason_code"),
        ("similar_courses", 0, "similar_course_id", "001", "itself"),
        ("similar_courses", 0, "rank", 2, "ranks do not run"),
        ("similar_courses", 0, "semantic_similarity", float("nan"), "not finite"),
    ],
)
def test_one_wrong_cell_is_refused(table, row, column, value, fault):
    manifest, tables = make_run("a")
    rows = tables[table].to_pylist()
    rows[row][column] = value
    assert fault in refusal(manifest, tables | {table: pa.Table.from_pylist(rows, tables[table].schema)})


def test_wrong_shapes_are_refused():
    manifest, tables = make_run("a")
    courses = tables[COURSES]
    assert "its columns" in refusal(manifest, tables | {COURSES: courses.drop_columns("reason")})
    assert "neither full nor" in refusal(manifest, {name: table[:0] for name, table in tables.items()})
    assert "longer than top_n" in refusal(manifest.model_copy(update={"top_n": 2}), tables)


def test_exactly_the_students_who_are_owed_a_list_are_named():
    manifest, tables = make_run("a")
    assert "neither full nor" in refusal(manifest, tables, range(7))
    assert "should get no list" in refusal(manifest, tables, range(5))


def test_a_table_may_be_empty_where_short_lists_says_why():
    manifest, tables = make_run("a", targets=["course"])
    tables |= {COURSES: tables[COURSES][:0], "short_lists": tables["short_lists"][:1]}
    assert checked(manifest, tables, range(1)) == tables
