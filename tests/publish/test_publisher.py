import json
import socket

import fsspec
import pandas as pd
import pytest
from pydantic import ValidationError

from pipeline.errors import BadInput, Transient
from pipeline.publish.config import Publishing
from pipeline.publish.publisher import Publisher
from tests.publish.runs import (
    publish,
    read_folders,
    read_sql,
    student,
    students_in,
    switch,
    whole,
)


@pytest.fixture
def publisher(tmp_path):
    return Publisher(tmp_path, Publishing(keep_runs=1))


def test_current_is_a_folder_of_plain_files(publisher, tmp_path):
    publish(publisher, "a")
    publish(publisher, "b", targets=["course"])
    current = tmp_path / "tables/current"
    manifest = json.loads((current / "manifest.json").read_text())
    assert (manifest["folder"], manifest["previous_run_id"]) == (str(current.resolve()), "a")
    assert manifest["rows"] == {"course_recommendations": 13, "similar_courses": 1, "short_lists": 2}
    assert {file.stem for file in current.iterdir()} == {*manifest["rows"], "manifest", "report"}
    assert pd.read_parquet(current / "course_recommendations.parquet").course_id[0] == "001"
    assert (
        len(publisher.read("a", "activity_recommendations", filters=[("student_id", "=", student(2))])) == 3
    )
    with pytest.raises(BadInput, match="no table"):
        publisher.read("b", "activity_recommendations")


@pytest.mark.parametrize("run_id", ["b", "..", "../current", ""])
def test_switching_to_an_unknown_run_lists_the_kept_ones(publisher, run_id):
    publish(publisher, "a")
    with pytest.raises(BadInput, match="kept: a"):
        switch(publisher, run_id)


def test_a_later_format_is_refused(publisher, tmp_path):
    publish(publisher, "a")
    (tmp_path / "tables/current/manifest.json").write_text('{"format": 3}')
    with pytest.raises(BadInput, match="Upgrade"):
        publisher.current()


def test_pruning_spares_the_current_run_its_fallback_and_strangers(tmp_path, bucket):
    publisher, s3 = (
        Publisher(tmp_path, Publishing(keep_runs=1, object_storage=bucket)),
        fsspec.filesystem("s3"),
    )
    for run_id in "abcde":
        publish(publisher, run_id, targets=["course"])
    switch(publisher, "c")
    s3.pipe({f"{bucket}/runs/killed/short_lists.parquet": b"x", f"{bucket}/runs/theirs/notes.txt": b"x"})
    assert publisher.prune(["b"]) == ["a", "d"]
    assert publisher.home.store.names("runs") == ["b", "c", "e"]
    assert publisher.destinations[1].store.names("runs") == ["b", "c", "e", "theirs"]


def test_one_failing_destination_stops_no_other_and_a_retry_completes(tmp_path, s3_server, postgres_url):
    publisher = Publisher(tmp_path, Publishing(object_storage="s3://made-later/out", sql=postgres_url))
    with pytest.raises(Transient, match="failed in s3://made-later/out"):
        publish(publisher, "a")
    assert [(held.run_id, held.problem) for held in publisher.status()] == [
        ("a", None),
        (None, "should hold run a"),
        ("a", None),
    ]
    fsspec.filesystem("s3").mkdir("made-later")
    publish(publisher, "a")
    assert whole(read_folders("s3://made-later/out")) == whole(read_sql(postgres_url)) == "a"


def test_a_refused_password_is_not_shown_and_erasure_catches_up(tmp_path, postgres_url, postgres_server):
    good = Publisher(tmp_path, Publishing(sql=postgres_url))
    bad = Publisher(tmp_path, Publishing(sql=postgres_url.replace(postgres_server.password, "wrong-secret")))
    publish(good, "a")
    with pytest.raises(Transient, match="password authentication failed") as caught:
        bad.forget([student(3)])
    assert "wrong-secret" not in f"{caught.value} {bad.status()} {bad.config} {bad.config.model_dump_json()}"
    assert student(3) in students_in(read_sql(postgres_url)[1])
    good.prune([])
    assert student(3) not in students_in(read_sql(postgres_url)[1])
    assert not good.pending_erasure().ids


def test_status_does_not_wait_for_a_silent_server(tmp_path, monkeypatch):
    monkeypatch.setattr("pipeline.publish.publisher.STATUS_SECONDS", 0.3)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"postgresql://user:secret@127.0.0.1:{silent.getsockname()[1]}/db"
        assert Publisher(tmp_path, Publishing(sql=url)).status()[1].problem == "no answer in 0.3 seconds"


@pytest.mark.parametrize(
    "settings",
    [
        {"sql": "mysql://user:secret@host/db"},
        {"sql": "postgresql://user:a@secret@host/db"},
        {"sql": "postgresql://user:secret/db"},
        {"sql": "sqlite://"},
        {"sql": "secret"},
        {"object_storage": "s4://bucket"},
        {"object_storage": ""},
        {"keep_runs": 0},
    ],
)
def test_unusable_settings_are_refused_without_their_secret(settings):
    with pytest.raises(ValidationError) as caught:
        Publishing(**settings)
    assert "secret" not in str(caught.value)
