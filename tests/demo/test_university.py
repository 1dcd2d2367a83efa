import re
import sqlite3
from contextlib import closing
from datetime import date

import numpy as np
import pandas as pd
import pytest

from pipeline.data.schema import LAYOUTS
from pipeline.demo import generate, write_sqlite
from pipeline.errors import BadInput

TODAY = date(2026, 10, 1)
NEXT = "2027-spring"


def frames(*arguments):
    return {name: table.to_pandas() for name, table in generate(*arguments).items()}


def rows(frame, *columns):
    return set(frame[list(columns)].itertuples(index=False, name=None))


@pytest.fixture(scope="module", params=[(100, 32, 3), (150, 40, 0), (900, 300, 1)], ids=str)
def sized(request):
    return request.param, frames(*request.param, TODAY)


@pytest.fixture(scope="module")
def large():
    return frames(6000, 300, 0, TODAY)


def test_every_input_table_is_there_in_its_layout():
    tables = generate(150, 40, 0, TODAY)
    assert tables["students"]["gender"].null_count == 0
    tables["students"] = tables["students"].drop_columns("gender")
    assert {name: table.schema for name, table in tables.items()} == {
        name: layout.schema for name, layout in LAYOUTS.items() if name != "audit"
    }
    assert all(len(table) for table in tables.values())


def test_sizes_keys_and_references(sized):
    (students, courses, _), tables = sized
    assert tables["students"].student_id.nunique() == len(tables["students"]) == students
    assert tables["courses"].course_id.nunique() == len(tables["courses"]) == courses
    assert all(re.fullmatch(r"S\d{7}", student) for student in tables["students"].student_id)
    homes = {"student_id": "students", "course_id": "courses", "activity_id": "activities"}
    for key, home in (homes | {"major_id": "majors", "term_id": "terms"}).items():
        for table in tables.values():
            for column in table.filter(regex=f"{key}$"):
                assert set(table[column].dropna()) <= set(tables[home][key])
    attempt = ["student_id", "course_id", "term_id"]
    assert not tables["enrollments"].duplicated([*attempt, "section_id"]).any()
    assert not tables["enrollments"].query("term_id != @NEXT").duplicated(attempt).any()
    assert "CS-101" in set(tables["courses"].course_id)
    assert not tables["participations"].duplicated(["student_id", "activity_id"]).any()
    assert not tables["major_preferences"].duplicated(["student_id", "major_id"]).any()


@pytest.mark.parametrize(
    ("today", "coming", "statuses"),
    [
        (date(2026, 1, 11), "2026-spring", {"2025-fall": "completed", "2026-spring": "registered"}),
        (date(2026, 1, 12), "2026-fall", {"2026-spring": "registered", "2026-summer": "registered"}),
        (date(2026, 5, 10), "2026-fall", {"2026-spring": "in_progress", "2026-summer": "registered"}),
        (date(2026, 5, 11), "2026-fall", {"2026-spring": "completed", "2026-fall": "registered"}),
        (date(2026, 7, 1), "2026-fall", {"2026-summer": "in_progress", "2026-fall": "registered"}),
        (date(2028, 2, 29), "2028-fall", {"2027-fall": "completed", "2028-spring": "in_progress"}),
        (date(1999, 12, 31), "2000-spring", {"1999-fall": "completed", "2000-spring": "registered"}),
    ],
    ids=str,
)
def test_statuses_and_grades_follow_the_calendar(today, coming, statuses):
    tables = frames(2000, 40, 0, today)
    assert tables["terms"].term_id.iloc[-1] == coming
    taken = tables["enrollments"].query("status != 'transferred'")
    assert (taken.grade.notna() == taken.status.isin(["completed", "withdrawn"])).all()
    for term, status in statuses.items():
        assert set(taken[taken.term_id == term].status.replace("withdrawn", "completed")) == {status}


def test_the_coming_term_has_a_course_that_nobody_has_taken():
    tables = frames(900, 300, 1, TODAY)
    first = tables["offerings"].merge(tables["terms"]).groupby("course_id").start_date.min()
    brand_new = set(first.index[first > TODAY])
    assert brand_new
    assert not brand_new & set(tables["enrollments"].query("term_id != @NEXT").course_id)


def test_the_awkward_cases_are_present(large):
    taken, students, rules = large["enrollments"], large["students"], large["prerequisites"]
    assert {"P", "W", "F", "A"} <= set(taken.grade)
    assert taken.duplicated(["student_id", "course_id"]).any()
    assert students.opt_out.any() and not students.active.all() and not large["courses"].active.all()
    seen = {*taken.student_id, *large["participations"].student_id, *large["major_preferences"].student_id}
    assert set(students.query("active").student_id) - seen
    assert rules.concurrent.any() and rules.min_grade.notna().any() and rules.group.notna().any()
    assert (large["offerings"].query("term_id == @NEXT").seats_left == 0).any()
    assert students.groupby("program").major_id.nunique().min() > 1
    seats = large["offerings"].query("term_id == @NEXT").groupby(["component", "course_id"]).seats_left.sum()
    assert ((seats["lecture"] == 0) & (seats["lab"] > 0)).any()


def test_even_a_tiny_university_has_a_rule_of_every_kind():
    tables = frames(240, 40, 0, TODAY)
    attributes = {"major", "program", "level", "career", "campus", "min_credits", "consent"}
    assert set(tables["restrictions"].attribute) == attributes
    assert tables["restrictions"].exclude.any()
    assert set(tables["equivalences"].one_way) == {True, False}
    assert tables["prerequisites"].test_id.notna().any()
    assert set(tables["overrides"].action) == {"allow", "deny", "pin"}
    assert set(tables["overrides"].target) == {"course", "activity", "major", "rule"}
    assert set(tables["offerings"].component) == {"lecture", "lab"}
    for name in ("degree_rules", "rule_courses", "terms", "declarations", "offerings"):
        assert tables[name].notna().any().all(), name


def association(one, other):
    """Chi-squared for each degree of freedom: about 1 where the two are unrelated."""
    seen = pd.crosstab(one, other).to_numpy()
    expected = np.outer(seen.sum(1), seen.sum(0)) / seen.sum()
    return ((seen - expected) ** 2 / expected).sum() / np.prod(np.array(seen.shape) - 1)


def test_activities_follow_each_planted_trait_and_not_gender(large):
    choices = large["major_preferences"].pivot(index="student_id", columns="rank", values="major_id")
    joined = large["participations"].merge(large["students"]).join(choices, on="student_id")
    for trait in (joined[1], joined[2], pd.qcut(joined.monthly_spend, 4), pd.qcut(joined.gpa, 4)):
        assert association(joined.activity_id, trait) > 2
    assert association(joined.activity_id, joined.gender) < 1.5
    clubs = large["participations"].merge(large["activities"])
    pairs = clubs.merge(clubs, on="student_id").query("activity_id_x < activity_id_y")
    assert association(pairs.category_x, pairs.category_y) > 2


def test_a_seed_and_the_calendar_fix_the_tables():
    first = generate(150, 40, 5, date(2026, 8, 25))
    assert first == generate(150, 40, 5, date(2026, 12, 15))
    assert first["enrollments"] != generate(150, 40, 6, date(2026, 8, 25))["enrollments"]


@pytest.mark.parametrize("courses", [40, 300])
@pytest.mark.parametrize("later", [date(2027, 2, 1), date(2027, 9, 1)], ids=str)
def test_a_later_term_extends_the_same_history(courses, later):
    before = frames(600, courses, 2, TODAY)
    after = frames(600, courses, 2, later)
    stayed = after["students"].student_id
    assert before["students"].student_id.isin(stayed).mean() > 0.85
    finished = before["enrollments"].dropna(subset="grade")
    for name, old, key in [
        ("enrollments", before["enrollments"], ("course_id", "term_id")),
        ("enrollments", finished, ("course_id", "term_id", "grade", "section_id")),
        ("participations", before["participations"], ("activity_id", "term_id")),
    ]:
        kept = old[old.student_id.isin(stayed)]
        assert rows(kept, "student_id", *key) < rows(after[name], "student_id", *key)


@pytest.mark.parametrize(("students", "courses", "named"), [(99, 40, "students"), (150, 31, "courses")])
def test_too_small_a_university_is_refused(students, courses, named):
    with pytest.raises(BadInput, match=f"--{named} from"):
        generate(students, courses, 0, TODAY)


def test_sqlite_holds_the_same_rows_and_replaces_the_file(tmp_path):
    path, tables = tmp_path / "sis.db", generate(150, 40, 0, TODAY)
    path.write_text("not a database")
    write_sqlite(tables, path)
    with closing(sqlite3.connect(path)) as database:
        for name, table in tables.items():
            plain = [
                [str(v) if isinstance(v, date) else v for v in row.values()] for row in table.to_pylist()
            ]
            assert [list(row) for row in database.execute(f"SELECT * FROM {name}")] == plain
    assert [file.name for file in tmp_path.iterdir()] == ["sis.db"]
    assert not path.stat().st_mode & 0o007
