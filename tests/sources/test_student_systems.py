"""The presets for Banner and PeopleSoft, on PostgreSQL tables of their shape."""

from datetime import date

import pytest
import yaml

from pipeline.errors import BadInput
from pipeline.sources import extract, propose
from pipeline.sources.config import Extraction
from tests.sources.student_systems import BANNER, PEOPLESOFT, create

pytestmark = pytest.mark.ops
AS_OF = date(2027, 1, 4)
MEETING = "course_id section_id component seats_left days start_time end_time"
PREREQUISITE = "course_id group required_course_id min_grade concurrent test_id min_score"


class Read:
    def __init__(self, url, as_of=AS_OF, **settings):
        self.extract = extract(Extraction(source=url, **settings), as_of=as_of)

    def __call__(self, table, columns, **where):
        rows = self.extract.snapshot.tables[table].to_pylist()
        return {tuple(row[name] for name in columns.split()) for row in rows if where.items() <= row.items()}


def test_banner(postgres_url):
    create(postgres_url, "saturn", BANNER)
    assert yaml.safe_load(propose(postgres_url))["preset"] == "banner"
    rows = Read(postgres_url, preset="banner")
    assert not rows.extract.set_aside
    # The others are inactive, graduated, long gone and admitted for a later term.
    assert rows("students", "student_id major_id level gpa graduates_on catalog_year", active=True) == {
        ("1", "CS", "SO", 3.5, date(2029, 5, 10), 2025),
        ("2", None, "FR", None, None, None),
    }
    assert rows("declarations", "major_id", student_id="1") == {("CS",), ("MUS",)}
    assert rows("majors", "major_id active") == {("CS", True), ("MUS", False), ("OLD", False)}
    assert rows("enrollments", "student_id course_id term_id status grade") == {
        ("1", "CS 101", "202620", "completed", "B"),
        ("1", "MA 101", "202620", "transferred", "C"),
        ("1", "CS 201", "202720", "registered", None),
        ("2", "MA 101", "202710", "withdrawn", "F"),
        ("2", "CS 201", "202720", "waitlisted", None),
        ("2", "CS 400", "202720", "dropped", None),
        ("2", "ELEC 1XX", None, "transferred", "P"),
    }
    assert rows("courses", "title hours active", course_id="CS 101") == {("Programming", 3, True)}
    assert rows("courses", "course_id", active=False) == {("CIS 100",), ("ELEC 1XX",)}
    assert rows("offerings", MEETING, term_id="202720") == {
        ("CS 201", "3", "main", 9, "MW", "09:00", "09:50"),
        ("CS 201", "4", "LAB", 4, None, None, None),
        ("MA 101", "6", "main", 0, None, None, None),
        ("CS 400", "7", "main", 1, None, None, None),
    }
    assert rows("prerequisites", PREREQUISITE) == {
        ("CS 201", "1", "CS 101", "C", False, None, None),
        ("CS 201", "2", "MA 101", None, True, None, None),
        ("CS 201", "2", None, None, None, "MPT", 70),
        ("CS 400", "1", "CS 300", None, True, None, None),
    }
    assert rows("restrictions", "course_id attribute value exclude") == {
        ("CS 201", "major", "CS", False),
        ("CS 201", "level", "FR", True),
        ("CS 300", "consent", None, None),
        ("CS 400", "consent", None, None),
        ("MA 102", "consent", None, None),
    }
    assert rows("test_scores", "student_id test_id score") == {("2", "MPT", 85)}
    assert rows("equivalences", "course_id same_as_course_id one_way") == {("CIS 100", "CS 101", True)}
    assert rows("antirequisites", "course_id barred_by_course_id") == {("MA 101", "MA 102")}
    assert rows("course_tags", "course_id value") == {("MA 101", "QR")}
    assert rows("course_instructors", "course_id instructor_id") == {("CS 201", "90")}
    assert any(note.message.startswith("scrrcam: not seen") for note in rows.extract.findings)


def test_banner_with_local_settings(postgres_url):
    create(postgres_url, "saturn", BANNER | {"szbopt": "pidm:int flag\n2 Y"})
    declined = {"table": "saturn.szbopt", "match": "pidm", "key": "szbopt_pidm", "optional": True}
    tables = {
        "enrollments": {"values": {"status": {"RW": "in_progress"}}},
        "restrictions": {"where_not": {"origin": "unreadable"}},
        "students": {"lookups": {"declined": declined}, "columns": {"opt_out": "declined.szbopt_flag"}},
    }
    rows = Read(postgres_url, preset="banner", banner={"student_id": "spriden_id"}, tables=tables)
    assert rows("enrollments", "student_id status", term_id="202720") == {("A01", "in_progress")}
    assert rows("restrictions", "course_id", attribute="consent") == {("CS 400",)}


def test_a_missing_grant_is_named(postgres_url):
    create(postgres_url, "saturn", {name: rows for name, rows in BANNER.items() if name != "shrtrce"})
    with pytest.raises(BadInput, match="needs shrtrce"):
        Read(postgres_url, preset="banner")


def test_peoplesoft(postgres_url):
    create(postgres_url, "sysadm", PEOPLESOFT)
    assert yaml.safe_load(propose(postgres_url))["preset"] == "peoplesoft"
    rows = Read(postgres_url, preset="peoplesoft")
    assert not rows.extract.set_aside
    assert rows("students", "student_id active career major_id level gpa graduates_on catalog_year") == {
        ("01", True, "UGRD", "CS", "JR", 3.2, date(2027, 12, 15), 2026),
        ("02", True, "GRAD", None, "GR", None, None, 2026),
        ("03", False, "UGRD", None, None, None, None, 2026),
    }
    assert rows("declarations", "student_id major_id") == {("01", "CS"), ("01", "MUS")}
    assert rows("majors", "major_id active") == {("CS", True), ("MUS", False), ("OLD", False)}
    assert rows("enrollments", "student_id course_id status grade") == {
        ("01", "001", "completed", "B"),
        ("01", "002", "registered", None),
        ("02", "003", "waitlisted", None),
        ("02", "004", "transferred", "P"),
        ("02", "002", "transferred", "P"),
        ("03", "001", "withdrawn", None),
        ("03", "002", "dropped", None),
    }
    assert rows("courses", "course_id title subject active repeatable") == {
        ("001", "Programming", "CS", True, False),
        ("002", "Structures", "CS", True, False),
        ("003", "Seminar", "CS", True, True),
        ("004", "Punchcards", "CS", False, False),
    }
    assert rows("terms", "start_date end_date", term_id="2271") == {(date(2027, 1, 11), date(2027, 5, 12))}
    assert rows("offerings", MEETING, term_id="2271") == {
        ("002", "12", "main", 20, "TR", "13:30", "14:45"),
        ("002", "13", "LAB", 0, None, None, None),
        ("003", "15", "main", 5, None, None, None),
    }
    assert rows("prerequisites", PREREQUISITE) == {
        ("002", "1", "001", "C-", False, None, None),
        ("002", "1", None, None, None, "AP CS", 4),
    }
    assert rows("restrictions", "attribute value exclude", course_id="002") == {
        *(("level", level, False) for level in ("JR", "SR", "GR")),
        ("major", "MUS", True),
        ("career", "UGRD", False),
    }
    assert rows("restrictions", "course_id", attribute="consent") == {("003",)}
    assert rows("test_scores", "student_id test_id score") == {("03", "AP CS", 5)}
    assert rows("equivalences", "course_id same_as_course_id") == {("001", "004")}
    assert rows("course_tags", "course_id value") == {("001", "GE QR")}
    assert rows("course_instructors", "course_id instructor_id") == {("002", "T1")}


def test_one_of_several_institutions_must_be_chosen(postgres_url):
    classes = PEOPLESOFT["ps_class_tbl"] + "\n900 2271 A 1 1 99 COL A E LEC O 9 0 N"
    create(postgres_url, "sysadm", PEOPLESOFT | {"ps_class_tbl": classes})
    assert "TODO: Set peoplesoft.institution to one of those that have classes: COL, UNI." in propose(
        postgres_url
    )
    rows = Read(
        postgres_url, preset="peoplesoft", peoplesoft={"institution": "UNI", "active_statuses": ["LA"]}
    )
    assert rows("students", "student_id", active=True) == {("03",)}
    assert not rows("offerings", "term_id", course_id="900")
