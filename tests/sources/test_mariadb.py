from datetime import date

import pytest

from pipeline.errors import BadInput, Transient
from pipeline.sources.config import Extraction
from pipeline.sources.readers.database import Database
from pipeline.sources.readers.opening import Sources
from tests.mariadb import running_mariadb

pytestmark = pytest.mark.ops

TABLES = """
CREATE TABLE students (student_id int(6) ZEROFILL, active bit(1), opt_out tinyint(1), campus text, ssn text);
INSERT INTO students VALUES (123, 1, 0, 'Nord', 'x'), (124, 0, 0, 'Süd', 'y'), (125, 1, 1, NULL, 'z');
CREATE TABLE taken (student_id int(6) ZEROFILL, course_id char(8), enrolled_at datetime, grade decimal(4, 1));
INSERT INTO taken VALUES (123, '007', '2026-01-05 10:00:00', 85), (124, 'a:b 5%', '0000-00-00', 72.5);
CREATE VIEW enrollments AS SELECT * FROM taken;
CREATE TABLE offerings (course_id text, term_id int, start_time time);
INSERT INTO offerings VALUES ('007', 202610, '09:30:00')
"""


@pytest.fixture(scope="module")
def server():
    with running_mariadb() as running:
        yield running


@pytest.fixture
def database(server):
    return server.new_database(TABLES)


@pytest.mark.parametrize("scheme", ["mariadb+pymysql", "mysql+pymysql", "mysql"])
def test_types_become_what_a_person_would_write(export, server, database, scheme):
    source = server.url(database).replace("mariadb+pymysql", scheme)
    assert export.rows("students", "student_id", "active", "campus", source=source) == [
        ("000123", True, "Nord"),
        ("000124", False, "Süd"),
    ]
    assert export.rows("offerings", "term_id", "start_time", source=source) == [("202610", "09:30")]
    for mapping in ({}, {"query": "SELECT * FROM taken WHERE course_id LIKE '%';"}):
        columns = ("student_id", "course_id", "enrolled_at", "grade")
        assert export.rows("enrollments", *columns, source=source, tables={"enrollments": mapping}) == [
            ("000123", "007", date(2026, 1, 5), "85"),
            ("000124", "a:b 5%", None, "72.5"),
        ]


def test_column_grants_are_enough_and_an_unseen_opt_out_is_asked_for(export, server, database):
    account = f"{database}@'127.0.0.1'"
    server.execute(
        f"""CREATE USER {account} IDENTIFIED BY 'pw'; GRANT SELECT ON enrollments TO {account};
        GRANT SELECT (student_id, active) ON students TO {account}""",
        database,
    )
    source = server.url(database, user=database, password="pw")
    assert "If one is opt_out, grant that" in export.extract(source=source).findings[0].message
    server.execute(f"GRANT SELECT (opt_out) ON students TO {account}", database)
    assert export.rows("students", "student_id", "campus", source=source) == [
        ("000123", None),
        ("000124", None),
    ]


def test_a_wrong_password_or_database_is_final(export, server, database):
    for source in (server.url(database, password="hunter2"), server.url("nowhere")):
        with pytest.raises(BadInput, match="refuses the login") as caught:
            export.extract(source=source)
        assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("SELECT nothing FROM taken", "Unknown column 'nothing'"),
        ("SELECT * FROM takn", "doesn't exist"),
        ("SELEC 1", "syntax"),
        ("DELETE FROM taken RETURNING *", "READ ONLY"),
        ("SELECT ~0 + student_id AS student_id, course_id FROM taken", "fails on a value"),
    ],
)
def test_a_wrong_query_is_final(export, server, database, query, cause):
    source = server.url(database)
    assert cause in str(export.refusal(source=source, tables={"enrollments": {"query": query}}))
    assert export.extract(source=source).rows["enrollments"] == 2


def test_a_lost_connection_is_worth_a_retry(export, server, database):
    with pytest.raises(Transient, match="failed while it was read"):
        export.extract(source=server.url(database), tables={"enrollments": {"query": "KILL CONNECTION_ID()"}})


def test_all_tables_show_one_moment(export, server, database, monkeypatch):
    locate = Database.locate

    def after_a_change(self, request):
        if request.table == "enrollments":
            server.execute("INSERT INTO taken VALUES (123, 'new', NULL, 90)", database)
        return locate(self, request)

    monkeypatch.setattr(Database, "locate", after_a_change)
    assert export.extract(source=server.url(database)).rows["enrollments"] == 2


def test_tables_of_another_schema(export, server, database):
    source = server.url(server.new_database("DO 1"))
    tables = {"enrollments": {"table": f"{database}.Taken"}}
    assert export.extract(source=source, tables=tables).rows == {"enrollments": 2}
    with Sources(Extraction(source=source)) as sources:
        assert database in sources.open().schemas() and "mysql" not in sources.open().schemas()
