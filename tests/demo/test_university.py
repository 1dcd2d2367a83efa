import re
import sqlite3
from contextlib import closing
from datetime import date

import numpy as np
import pandas as pd
import pytest

from pipeline.academics.grades import Grades
from pipeline.data.schema import LAYOUTS
from pipeline.demo import generate, write_sqlite
from pipeline.errors import BadInput

TODAY = date(2026, 10, 1)
RUNNING, NEXT = "2026-fall", "2027-spring"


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
    assert not tables["enrollments"].duplicated(["student_id", "course_id", "term_id"]).any()
    assert not tables["participations"].duplicated(["student_id", "activity_id"]).any()
    assert not tables["major_preferences"].duplicated(["student_id", "major_id"]).any()


def test_enrolments_obey_the_calendar_and_the_offerings(sized):
    tables = sized[1]
    taken, pair = tables["enrollments"], ("course_id", "term_id")
    assert rows(taken, *pair) <= rows(tables["offerings"], *pair)
    assert ((taken.status == "in_progress") == (taken.term_id == RUNNING)).all()
    assert ((taken.status == "registered") == (taken.term_id == NEXT)).all()
    assert (taken.grade.isna() == taken.term_id.isin([RUNNING, NEXT])).all()
    assert set(taken[taken.term_id == RUNNING].student_id) <= set(
        tables["students"].query("active").student_id
    )
    first = tables["offerings"].merge(tables["terms"]).groupby("course_id").start_date.min()
    brand_new = set(first.index[first > TODAY])
    assert brand_new and not brand_new & set(taken[taken.term_id != NEXT].course_id)


def test_enrolments_obey_prerequisites_and_repeat_only_what_they_may(sized):
    tables, read = sized[1], Grades().read
    rules = {}
    for row in tables["prerequisites"].itertuples():
        rules.setdefault(row.course_id, {}).setdefault(
            row.Index if pd.isna(row.group) else row.group, []
        ).append(row)
    repeatable = set(tables["courses"].query("repeatable").course_id)
    records = {}
    for row in tables["enrollments"].merge(tables["terms"]).itertuples():
        records.setdefault(row.student_id, {}).setdefault(row.course_id, []).append(row)

    def meets(attempt, rule, when):
        if attempt.start_date >= when:
            return rule.concurrent and attempt.start_date == when
        if pd.isna(attempt.grade):
            return True
        mark, outcome = read(attempt.grade)
        return outcome == "pass" and (pd.isna(rule.min_grade) or mark >= read(rule.min_grade)[0])

    for record in records.values():
        for course, attempts in record.items():
            attempts.sort(key=lambda attempt: attempt.start_date)
            assert course in repeatable or all(attempt.grade in ("F", "W") for attempt in attempts[:-1])
            for group in rules.get(course, {}).values():
                earlier = [(row, rule) for rule in group for row in record.get(rule.required_course_id, [])]
                assert any(meets(row, rule, attempts[0].start_date) for row, rule in earlier)
        assert not any(one in record and other in record for one, other in tables["equivalences"].values)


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


def test_a_seed_and_a_term_fix_the_tables():
    first = generate(150, 40, 5, date(2026, 8, 25))
    assert first == generate(150, 40, 5, date(2027, 1, 14))
    assert first["enrollments"] != generate(150, 40, 6, date(2026, 8, 25))["enrollments"]


def test_a_later_term_extends_the_same_history():
    before, after = frames(600, 300, 2, TODAY), frames(600, 300, 2, date(2027, 2, 1))
    stayed = after["students"].student_id
    assert before["students"].student_id.isin(stayed).mean() > 0.9
    for name, item in {"enrollments": "course_id", "participations": "activity_id"}.items():
        old, key = before[name][before[name].student_id.isin(stayed)], ("student_id", item, "term_id")
        assert rows(old, *key) < rows(after[name], *key)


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
