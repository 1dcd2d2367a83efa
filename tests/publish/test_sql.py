import secrets
from pathlib import Path

import pytest
import sqlalchemy as sa

from pipeline.errors import Transient
from pipeline.outputs.registry import OUTPUTS
from tests.publish.runs import open_sql, publish, read_open, student, switch, whole, write

both = pytest.mark.parametrize("site", ["sqlite", "postgresql"], indirect=True)
postgresql = pytest.mark.parametrize("site", ["postgresql"], indirect=True)


def execute(site, *statements):
    with open_sql(site.settings["sql"]) as connection:
        for statement in statements:
            result = connection.execute(sa.text(statement))
        rows = result.all() if result.returns_rows else None
        connection.commit()
    return rows


@both
def test_an_open_transaction_keeps_its_run_and_holds_nothing_up(site):
    publisher = site.publisher()
    tables = publish(publisher, "a")
    with open_sql(site.settings["sql"]) as reader:
        # One table is read before the switch, and the others only after it.
        reader.exec_driver_sql("SELECT * FROM short_lists").all()
        publish(publisher, "b")
        assert whole(site.read()) == "b"
        assert read_open(reader)[1] == tables


@both
def test_views_survive_and_a_skipped_target_is_emptied(site):
    publisher = site.publisher()
    publish(publisher, "a")
    execute(
        site,
        "CREATE VIEW courses AS SELECT DISTINCT run_id FROM course_recommendations",
        "CREATE VIEW clubs AS SELECT * FROM activity_recommendations",
    )
    publish(publisher, "b", targets=["course"])
    assert execute(site, "SELECT * FROM courses") == [("b",)]
    assert execute(site, "SELECT * FROM clubs") == []


@both
def test_someone_elses_table_is_not_overwritten(site):
    publisher = site.publisher()
    publish(publisher, "a")
    execute(site, "DROP TABLE manifest")
    with pytest.raises(Transient, match="nextterm did not write"):
        publish(publisher, "b")
    assert execute(site, "SELECT DISTINCT run_id FROM course_recommendations") == [("a",)]


@postgresql
def test_a_role_with_only_its_own_schema_publishes_and_grants_survive(site):
    owner, reader, schema = f"o{secrets.token_hex(4)}", f"r{secrets.token_hex(4)}", 'Our "50%" Schema'
    quoted = '"Our ""50%"" Schema"'
    execute(
        site,
        f"CREATE ROLE {owner} LOGIN PASSWORD 'p@ss/w'",
        f"CREATE ROLE {reader}",
        f"CREATE SCHEMA {quoted} AUTHORIZATION {owner}",
    )
    url = sa.make_url(site.settings["sql"]).set(drivername="postgres", username=owner, password="p@ss/w")
    publisher = site.publisher(sql=url.render_as_string(hide_password=False), sql_schema=schema)
    publish(publisher, "a")
    execute(
        site,
        f"GRANT USAGE ON SCHEMA {quoted} TO {reader}",
        f"GRANT SELECT ON {quoted}.short_lists TO {reader}",
    )
    publish(publisher, "b")
    publisher.forget([student(0)])
    assert execute(site, f"SET ROLE {reader}", f"SELECT run_id FROM {quoted}.short_lists") == [("b",), ("b",)]


@postgresql
def test_tables_stop_growing(site):
    publisher, sizes = site.publisher(), []
    for run_id in "ab":
        write(publisher, run_id, students=1000, targets=["course"])
    for run_id in "abababab":
        switch(publisher, run_id)
        sizes += execute(site, "SELECT pg_total_relation_size('course_recommendations')")[0]
    assert sizes[-1] < 2.5 * sizes[0]


@postgresql
@pytest.mark.parametrize(
    "change",
    ["ADD CHECK (run_id = 'a')", "ALTER student_id TYPE integer USING substr(student_id, 2)::integer"],
)
def test_a_load_that_fails_late_changes_nothing_and_names_no_student(site, change):
    publisher = site.publisher()
    publish(publisher, "a")
    execute(site, f"ALTER TABLE short_lists {change}")
    with pytest.raises(Transient) as caught:
        publish(publisher, "b")
    assert "S000" not in str(caught.value) and caught.value.__context__ is None
    assert execute(site, "SELECT DISTINCT run_id FROM course_recommendations") == [("a",)]


@pytest.mark.parametrize("site", ["sqlite"], indirect=True)
def test_erasure_is_not_done_while_a_reader_keeps_the_old_pages(site):
    publisher = site.publisher()
    publish(publisher, "a")
    with open_sql(site.settings["sql"]) as reader:
        read_open(reader)
        with pytest.raises(Transient, match="open transaction"):
            publisher.forget([student(3)])
    assert len(publisher.pending_erasure().ids) == 1


@postgresql
def test_a_connection_lost_during_the_load_changes_nothing(site, monkeypatch):
    publisher = site.publisher()
    publish(publisher, "a")
    batches = publisher.home.batches

    def cut(run_id, table):
        yield from batches(run_id, table)
        if table == "short_lists":
            others = "datname = current_database() AND pid <> pg_backend_pid()"
            execute(site, f"SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE {others}")

    with monkeypatch.context() as patch, pytest.raises(Transient, match="failed in PostgreSQL"):
        patch.setattr(publisher.home, "batches", cut)
        publish(publisher, "b")
    assert whole(site.read()) == "a"
    tables = publish(publisher, "b")
    assert site.read()[1] == tables


@postgresql
def test_an_erased_student_is_not_in_the_data_files(site):
    publisher = site.publisher()
    for run_id in "ab":
        publish(publisher, run_id, students=300)

    def files_naming(student_id):
        execute(site, "CHECKPOINT")
        [(folder,)] = execute(
            site,
            "SELECT current_setting('data_directory') || '/base/' || oid FROM pg_database "
            "WHERE datname = current_database()",
        )
        return [file for file in Path(folder).iterdir() if student_id.encode() in file.read_bytes()]

    assert files_naming(student(299))
    publisher.forget([student(299)])
    assert not files_naming(student(299))
    assert files_naming(student(298))


@postgresql
def test_erasure_is_not_done_while_a_rule_keeps_the_rows(site):
    publisher = site.publisher()
    publish(publisher, "a")
    execute(site, "CREATE RULE keep AS ON DELETE TO short_lists DO INSTEAD NOTHING")
    with pytest.raises(Transient, match="short_lists still holds"):
        publisher.forget([student(0)])


@both
def test_a_table_of_an_earlier_release_gains_the_new_columns_and_keeps_its_views(site):
    publisher = site.publisher()
    publish(publisher, "a", targets=["course"])
    later = [column.name for column in OUTPUTS["course_recommendations"].columns if column.added_later]
    execute(site, *(f"ALTER TABLE course_recommendations DROP COLUMN {name}" for name in later))
    execute(site, "CREATE VIEW courses AS SELECT DISTINCT run_id FROM course_recommendations")
    tables = publish(publisher, "b", targets=["course"])
    assert site.read()[1] == tables
    assert execute(site, "SELECT * FROM courses") == [("b",)]
