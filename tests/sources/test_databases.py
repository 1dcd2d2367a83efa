import socket
import sqlite3
from contextlib import closing
from datetime import date

import openpyxl
import psycopg
import pyarrow.csv
import pyarrow.parquet
import pytest

from pipeline.data.schema import DATE, FLAG, NUMBER, TEXT, WHOLE
from pipeline.demo import generate, write_sqlite
from pipeline.errors import BadInput, Transient
from pipeline.redaction import redact
from pipeline.sources import propose
from pipeline.sources.config import Extraction
from pipeline.sources.readers.database import Database, parse_url
from pipeline.sources.readers.dialects import DIALECTS
from pipeline.sources.readers.opening import Sources
from pipeline.sources.readers.postgres import connection_string


def execute(url, script):
    if url.startswith("sqlite"):
        with closing(sqlite3.connect(url.removeprefix("sqlite:///"))) as connection:
            connection.executescript(f"PRAGMA journal_mode = WAL; {script}")
    else:
        with psycopg.connect(url.replace("+psycopg", "")) as connection:
            connection.execute(script)


@pytest.fixture(params=["sqlite", "postgres"])
def url(request, tmp_path):
    url = (
        f"sqlite:///{tmp_path}/s i s.db"
        if request.param == "sqlite"
        else request.getfixturevalue("postgres_url")
    )
    execute(
        url,
        """CREATE TABLE "Students" ("Student ID" numeric(9, 1), major_id double precision, email text);
        INSERT INTO "Students" VALUES (123, 10, 'a@x'), (124, NULL, 'b@x');
        CREATE TABLE taken (student_id int, course_id char(8), enrolled_at timestamp, grade numeric(4, 1));
        INSERT INTO taken VALUES (123, '007', '2026-01-05 10:00:00', 85), (124, 'a:b 5%', NULL, 72.5);
        CREATE VIEW enrollments AS SELECT * FROM taken""",
    )
    return url


def test_types_become_what_a_person_would_write(export, url):
    assert export.rows("students", "student_id", "major_id", source=url) == [("123", "10"), ("124", None)]
    assert export.rows("enrollments", "course_id", "enrolled_at", "grade", source=url) == [
        ("007", date(2026, 1, 5), "85"),
        ("a:b 5%", None, "72.5"),
    ]


def test_a_query_beside_a_file(export, url):
    export.write(clubs="Member,Club\n123,chess\n")
    tables = {
        "enrollments": {"query": "SELECT * FROM taken WHERE course_id LIKE 'a:b%' -- the odd one\n;"},
        "participations": {
            "source": str(export.path / "clubs.csv"),
            "columns": {"student_id": "member", "activity_id": "club"},
        },
    }
    assert export.extract(source=url, tables=tables).rows == {
        "students": 2,
        "enrollments": 1,
        "participations": 1,
    }


def test_all_tables_show_one_moment(export, url, monkeypatch):
    locate = Database.locate

    def after_a_change(self, request):
        if request.table == "enrollments":
            execute(
                url, "INSERT INTO \"Students\" VALUES (9, 1, ''); INSERT INTO taken VALUES (9, 'c', NULL, 90)"
            )
        return locate(self, request)

    monkeypatch.setattr(Database, "locate", after_a_change)
    assert export.extract(source=url).rows == {"students": 2, "enrollments": 2}
    monkeypatch.undo()
    assert export.extract(source=url).rows == {"students": 3, "enrollments": 3}


def test_a_query_cannot_write(export, url):
    query = "DELETE FROM taken RETURNING *"
    if url.startswith("postgres"):
        execute(url, f"CREATE FUNCTION wipe() RETURNS SETOF taken AS '{query}' LANGUAGE sql")
        query = "SELECT * FROM wipe()"
    assert "only" in str(export.refusal(source=url, tables={"enrollments": {"query": query}}))
    assert export.extract(source=url).rows["enrollments"] == 2


def test_faults_in_several_tables_come_together(export, url):
    tables = {"courses": {"query": "SELECT nothing FROM taken"}, "enrollments": {"table": "takn"}}
    message = str(export.refusal(source=url, tables=tables))
    assert "courses: the database refuses the query" in message and 'Did you mean "taken"' in message
    assert "limits.rows" in str(export.refusal(source=url, limits={"rows": 1}))


def test_an_account_with_only_the_mapped_columns_of_another_schema(export, postgres_url, postgres_server):
    database = postgres_url.rsplit("/", 1)[1]
    execute(
        postgres_url,
        f"""CREATE SCHEMA sis; CREATE TYPE state AS ENUM ('completed');
        CREATE TABLE sis.reg (student_id uuid, course_id text, status state, credits int);
        INSERT INTO sis.reg VALUES ('{"0" * 32}', 'c', 'completed', 3);
        CREATE ROLE {database} LOGIN PASSWORD 'p@ss ''w'; GRANT USAGE ON SCHEMA sis TO {database};
        GRANT SELECT (student_id, course_id, status) ON sis.reg TO {database}""",
    )
    source = f"postgres://{database}:p%40ss%20'w@127.0.0.1:{postgres_server.port}/{database}"
    rows = export.rows(
        "enrollments", "student_id", "status", source=source, tables={"enrollments": {"table": "SIS.REG"}}
    )
    assert rows == [("00000000-0000-0000-0000-000000000000", "completed")]


@pytest.mark.parametrize("row", [1, 50_000])
def test_a_failing_value_is_not_quoted(export, postgres_url, row):
    student = f"(CASE n WHEN {row} THEN 'jsecret' ELSE '1' END)::int"
    query = f"SELECT {student} AS student_id, 'c' AS course_id FROM generate_series(1, 50000) n"
    message = str(export.refusal(source=postgres_url, tables={"enrollments": {"query": query}}))
    assert "fails on a value" in message and "jsecret" not in message


@pytest.mark.parametrize("cause", ["pg_cancel_backend", "pg_terminate_backend"])
def test_an_interrupted_read_is_worth_a_retry(export, postgres_url, cause):
    course = f"CASE n WHEN 50000 THEN {cause}(pg_backend_pid())::text ELSE 'c' END"
    query = f"SELECT n AS student_id, {course} AS course_id FROM generate_series(1, 90000) n"
    with pytest.raises(Transient, match="failed while it was read"):
        export.extract(source=postgres_url, tables={"enrollments": {"query": query}})


def test_a_wrong_password_is_final_and_a_closed_port_is_not(export, postgres_url, postgres_server):
    with pytest.raises(BadInput, match="refuses the login") as caught:
        export.extract(source=postgres_url.replace(postgres_server.password, "hunter2"))
    assert "hunter2" not in str(caught.value)
    with socket.socket() as closed, pytest.raises(Transient, match="cannot be reached"):
        closed.bind(("127.0.0.1", 0))
        export.extract(source=f"postgresql://u:p@127.0.0.1:{closed.getsockname()[1]}/d")


def test_money_is_not_read_in_cents(export, postgres_url):
    execute(
        postgres_url,
        """CREATE TABLE students AS SELECT 's' AS student_id, 1250.5::numeric::money AS monthly_spend;
        CREATE SCHEMA sis; CREATE TABLE enrollments AS SELECT 's' AS student_id, 'c' AS course_id""",
    )
    assert export.rows("students", "monthly_spend", options={"spending": True}, source=postgres_url) == [
        (1250.5,)
    ]
    with Sources(Extraction(source=postgres_url)) as sources:
        assert sources.open().schemas() == ["public", "sis"]


@pytest.mark.parametrize(
    ("query", "host", "port"),
    [
        ("host=a&host=b", "a,b", None),
        ("host=a:5433&host=b", "a,b", "5433,"),
        ("host=a,b&port=1,2", "a,b", "1,2"),
    ],
)
def test_several_hosts_reach_libpq_as_a_list(query, host, port):
    options = psycopg.conninfo.conninfo_to_dict(connection_string(parse_url(f"postgresql://u@/d?{query}")))
    assert (options["host"], options.get("port")) == (host, port)


@pytest.mark.parametrize(
    ("dialect", "message", "final"),
    [
        (
            "mssql",
            "('28000', \"[28000] [SQL Server]Login failed for user 'u'. (18456) (SQLDriverConnect)\")",
            True,
        ),
        ("mssql", "((18456, b\"Login failed for user 'u'.\"),)", True),
        ("mssql", "('HYT00', '[HYT00] Login timeout expired (0) (SQLDriverConnect)')", False),
        ("oracle", "ORA-01017: invalid username/password; logon denied", True),
        ("oracle", "DPY-6005: cannot connect to database", False),
    ],
)
def test_a_refused_login_is_final_on_other_databases(dialect, message, final):
    assert isinstance(
        DIALECTS[dialect].connecting_error(Exception(message)), BadInput if final else Transient
    )


@pytest.mark.parametrize(
    ("dialect", "message", "said"),
    [
        (
            "mssql",
            "('42S22', \"[42S22] Invalid column name 'x'. (207) (SQLExecDirectW)\")",
            "refuses the query",
        ),
        ("mssql", "(245, b\"Conversion failed when converting the varchar value 'jsecret'\")", "on a value"),
        ("mssql", "('40001', '[40001] Transaction was deadlocked. (1205) (SQLFetch)')", "while it was read"),
        ("oracle", 'ORA-00904: "X": invalid identifier', "refuses the query"),
        (
            "oracle",
            "ORA-01722: unable to convert string value containing 'jsecret' to a number",
            "on a value",
        ),
        ("oracle", "ORA-01555: snapshot too old", "while it was read"),
    ],
)
def test_errors_of_other_databases_are_told_apart(dialect, message, said):
    error = DIALECTS[dialect].reading_error(Exception(message))
    assert said in str(error) and "jsecret" not in str(error)
    assert isinstance(error, Transient) == (said == "while it was read")


def test_an_sqlite_column_of_several_types_loses_no_row_in_any_batch(export, tmp_path, monkeypatch):
    monkeypatch.setattr("pipeline.sources.readers.alchemy.BATCH_ROWS", 2)
    url = f"sqlite:///{tmp_path}/mixed.db"
    ids = ["1", "2", "3", "'04'", "'5x'", "6.0", "7.5", "8", "x'39'"]
    rows = ", ".join(f"({student}, 'c')" for student in ids)
    execute(url, f"CREATE TABLE enrollments (student_id, course_id); INSERT INTO enrollments VALUES {rows}")
    found = [student for (student,) in export.rows("enrollments", "student_id", source=url)]
    assert found == ["04", "1", "2", "3", "5x", "6", "7.5", "8", "9"]

    execute(url, "INSERT INTO enrollments VALUES ('jsecret' || CAST(x'ff' AS text), 'c')")
    message = str(export.refusal(source=url))
    assert "fails on a value" in message and "jsecret" not in message


def test_a_missing_sqlite_file_is_not_created(export):
    with pytest.raises(BadInput, match="does not exist"):
        export.extract(source=f"sqlite:///{export.path}/none.db")
    assert not list(export.path.iterdir())


def test_a_proposal_holds_no_password(postgres_url, postgres_server):
    execute(postgres_url, "CREATE TABLE vw_registrations (emplid text, crse_id text)")
    text = propose(postgres_url)
    assert postgres_server.password not in text and 'student_id: "emplid"' in text


@pytest.mark.parametrize(
    "text",
    [
        "postgresql://me:hunter2@host/db",
        "postgresql://me:a@b/hunter2@host/db",
        "could not open mysql://host/db?ssl=1&password=hunter2&x=1",
        "mssql+pyodbc:///?odbc_connect=UID%3Dme%3BPWD%3Dhunter2",
        "host=h password='a hunter2' user=me",
    ],
)
def test_redact(text):
    assert "hunter2" not in redact(text) and "***" in redact(text)


def test_the_demo_has_one_digest_from_every_kind_of_source(export, postgres_url, tmp_path):
    tables = generate(100, 40, 1, date(2026, 10, 1))
    types = {TEXT: "text", NUMBER: "numeric", WHOLE: "bigint", FLAG: "boolean", DATE: "date"}
    write_sqlite(tables, tmp_path / "sis.db")
    (tmp_path / "parquet").mkdir()
    book = openpyxl.Workbook(write_only=True)
    with psycopg.connect(postgres_url.replace("+psycopg", "")) as connection:
        for name, table in tables.items():
            pyarrow.csv.write_csv(table, export.path / f"{name}.csv")
            pyarrow.parquet.write_table(
                table[::-1], tmp_path / "parquet" / f"{name}.parquet", row_group_size=50
            )
            sheet = book.create_sheet(name)
            sheet.append(table.column_names)
            columns = ", ".join(f'"{field.name}" {types[field.type]}' for field in table.schema)
            with connection.execute(f"CREATE TABLE {name} ({columns})").copy(
                f"COPY {name} FROM STDIN"
            ) as copy:
                for row in table.to_pylist():
                    copy.write_row(list(row.values()))
                    sheet.append(list(row.values()))
    book.save(tmp_path / "sis.xlsx")
    sources = [postgres_url, export.path, *(tmp_path / name for name in ("sis.db", "parquet", "sis.xlsx"))]
    found = [export.extract({"spending": True}, source=str(source)) for source in sources]
    assert len({one.snapshot.digest for one in found}) == 1
    assert found[0].rows == {name: len(table) for name, table in tables.items() if len(table)}
