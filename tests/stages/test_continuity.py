"""History does not un-happen, and ordinary life passes. Each source is held to one published night."""

import shutil

import pytest

from pipeline.runs.events import Evaluated
from tests.nights import AS_OF

FIRST_ROWS = (
    "(SELECT rowid FROM enrollments WHERE status = 'completed' ORDER BY rowid * 7919 % 1009 LIMIT {})"
)
NEAR_THE_END = "(SELECT student_id FROM students ORDER BY 1 LIMIT 1 OFFSET 204)"
PERSONAL_TABLES = ("students", "enrollments", "overrides", "test_scores")


def without_students(query):
    made = f"CREATE TABLE leaving AS {query}"
    gone = [f"DELETE FROM {table} WHERE student_id IN leaving" for table in PERSONAL_TABLES]
    return [made, *gone, "DROP TABLE leaving"]


BREAKS = {
    "a past term": (["DELETE FROM enrollments WHERE term_id = '2025-spring'"], "term 2025-spring had"),
    "the running term": (["DELETE FROM enrollments WHERE term_id = '2026-spring'"], "term 2026-spring had"),
    "a few in every term": (
        [f"DELETE FROM enrollments WHERE rowid IN {FIRST_ROWS.format(80)}"],
        "finished ones",
    ),
    "the end of a sorted file": (
        [f"DELETE FROM enrollments WHERE student_id > {NEAR_THE_END}"],
        "cut short",
    ),
    "the end of the students": (
        without_students(f"SELECT student_id FROM students WHERE student_id > {NEAR_THE_END}"),
        "cut short",
    ),
    "every other student": (
        without_students("SELECT student_id FROM students WHERE rowid % 5 < 3"),
        "are gone",
    ),
    "some grades": (
        [f"UPDATE enrollments SET grade = NULL WHERE rowid IN {FIRST_ROWS.format(80)}"],
        "ungraded",
    ),
    "other grades": (
        ["UPDATE enrollments SET grade = 'A' WHERE grade IN ('B', 'C', 'B+', 'B-')"],
        "grades have changed",
    ),
    "a dropped column": (["ALTER TABLE students DROP COLUMN opt_out"], "column opt_out"),
    "a renamed column": (["ALTER TABLE students RENAME COLUMN active TO xyz"], "column active"),
    "a blank column": (["UPDATE offerings SET seats_left = NULL"], "column seats_left"),
    "no ends": (["UPDATE overrides SET until = NULL"], "column until"),
    "no grades": (["UPDATE enrollments SET grade = NULL"], "column grade"),
    "nobody opts out": (["UPDATE students SET opt_out = 0"], "no longer say so"),
    "everybody opts out": (["UPDATE students SET opt_out = 1 WHERE rowid % 2 = 0"], "opted out in one night"),
    "everybody is active": (["UPDATE students SET active = 1"], "active again"),
    "a table of rules": (["DROP TABLE prerequisites"], "prerequisites"),
    "other IDs": (
        [f"UPDATE {table} SET student_id = substr(student_id, 2)" for table in PERSONAL_TABLES],
        "same people",
    ),
    "shuffled IDs": (
        [
            "CREATE TABLE swap AS SELECT student_id AS old, lead(student_id, 1, student_id) OVER () AS new "
            "FROM students",
            "UPDATE enrollments SET student_id = (SELECT new FROM swap WHERE old = student_id)",
            "DROP TABLE swap",
        ],
        "same people",
    ),
}
ORDINARY = {
    "add and drop": ["DELETE FROM enrollments WHERE term_id >= '2026' AND rowid % 6 = 0"],
    "grades arrive": [
        "UPDATE enrollments SET grade = 'B', status = 'completed' WHERE term_id = '2026-spring'"
    ],
    "a few corrections": [
        f"UPDATE enrollments SET grade = 'C' WHERE rowid IN {FIRST_ROWS.format(20)}",
        f"DELETE FROM enrollments WHERE rowid IN {FIRST_ROWS.format(5)}",
    ],
    "a class graduates": without_students(
        "SELECT student_id FROM enrollments GROUP BY 1 ORDER BY count(*) DESC LIMIT 80"
    ),
    "alumni are purged": without_students("SELECT student_id FROM students WHERE NOT active"),
    "one student opts back in": ["UPDATE students SET opt_out = 0 WHERE rowid = 60"],
    "overrides run out": ["DELETE FROM overrides WHERE until IS NOT NULL"],
    "an override is used up": ["DELETE FROM overrides WHERE rowid = (SELECT min(rowid) FROM overrides)"],
}


def validate(site, *options, status=0):
    return site("validate", "--as-of", AS_OF, *options, status=status).err


@pytest.mark.parametrize("fault", BREAKS)
def test_a_break_is_named_and_can_be_accepted(running_site, fault):
    statements, words = BREAKS[fault]
    running_site.change(*statements)
    message = validate(running_site, status=2)
    assert words in message
    assert "--accept-shrink" in message
    assert not [student for student in running_site.students() if student in message]
    validate(running_site, "--accept-shrink")


@pytest.mark.parametrize("change", ORDINARY)
def test_ordinary_life_passes(running_site, change):
    running_site.change(*ORDINARY[change])
    assert "Accepted" not in validate(running_site)


def test_small_losses_add_up_across_nights(running_site):
    site = running_site
    for _ in range(8):
        site.change(f"DELETE FROM enrollments WHERE rowid IN {FIRST_ROWS.format(20)}")
        if site.attempt("refresh", "--as-of", AS_OF):
            break
    assert "in 30 days" in site.status()["unfinished_runs"][-1]["failure"]
    assert len(site.status()["kept_runs"]) > 2


def test_the_check_and_the_champion_outlive_the_store(running_site):
    site = running_site
    lists = site.lists()
    shutil.rmtree(site.workdir / "store")
    backup = shutil.copy(site.workdir / "sis.db", site.workdir / "good")
    site.change("DROP TABLE prerequisites")
    site.run(status=2)
    assert site.lists() == lists
    shutil.move(backup, site.workdir / "sis.db")
    site.run()
    assert "ease was named" in site.printed.out
    assert site.published.need(Evaluated).results["course"].verdict.incumbent == "ease"


def test_a_missing_baseline_is_a_stop(running_site):
    site = running_site
    shutil.rmtree(site.workdir / "baselines")
    site.change("DELETE FROM enrollments WHERE term_id = '2025-spring'")
    assert "term 2025-spring had" in validate(site, status=2), "The snapshot stands in."
    shutil.rmtree(site.workdir / "store")
    assert "cannot be compared" in validate(site, status=2)
    shutil.rmtree(site.workdir / "journal")
    assert "cannot be compared" in validate(site, status=2)
    validate(site, "--accept-shrink")
