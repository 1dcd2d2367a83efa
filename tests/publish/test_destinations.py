"""The promises that every kind of destination keeps."""

from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest

from pipeline.errors import Transient
from pipeline.store import Store
from tests.publish.runs import publish, student, students_in, switch, whole, write


def test_a_run_arrives_unchanged_and_only_when_switched(site):
    publisher = site.publisher()
    assert [(held.run_id, held.problem) for held in publisher.status()][-1] == (None, None)
    tables = publish(publisher, "a")
    write(publisher, "backfill")
    switch(publisher, "a")
    assert site.read()[1] == tables
    assert {(held.run_id, held.problem) for held in publisher.status()} == {("a", None)}


def test_a_polling_reader_sees_only_whole_runs(site):
    publisher, done, looked, seen = site.publisher(), Event(), Event(), set()
    publish(publisher, "a", students=300)

    def poll():
        try:
            while not done.is_set():
                seen.add(whole(site.read()))
                looked.set()
        finally:
            done.set()

    with ThreadPoolExecutor() as pool:
        reader = pool.submit(poll)
        try:
            write(publisher, "b", students=400, targets=["course", "major"])
            for run_id in "baba":
                switch(publisher, run_id)
                while run_id not in seen and not done.is_set():
                    looked.wait(0.05)
                    looked.clear()
        finally:
            done.set()
        reader.result()
    assert seen == {"a", "b"}


def test_forgetting_reaches_every_run_and_outlasts_a_rollback(site):
    publisher, gone = site.publisher(), {student(0), student(3)}
    everyone = students_in(publish(publisher, "a"))
    publish(publisher, "b")
    publisher.forget([*gone, "a stranger"])
    for run_id in "ba":
        assert whole(site.read()) == run_id
        assert students_in(site.read()[1]) == everyone - gone
        switch(publisher, "a")
    for file in site.workdir.parent.rglob("*"):
        assert not file.is_file() or student(3).encode() not in file.read_bytes(), file


@pytest.mark.parametrize("site", ["local", "sqlite"], indirect=True)
def test_other_users_cannot_read_the_files(site):
    publish(site.publisher(), "a")
    files = [file for file in site.workdir.parent.rglob("*") if file.is_file()]
    assert len(files) > 5
    assert [file for file in files if file.stat().st_mode & 0o007] == []


@pytest.mark.parametrize("site", ["s3"], indirect=True)
def test_a_bucket_that_refuses_deletes_in_silence_is_caught(site, monkeypatch):
    publisher = site.publisher(keep_runs=1)
    for run_id in "ab":
        publish(publisher, run_id, targets=["course"])
    # S3 answers 200 with an error for each key, which s3fs drops.
    monkeypatch.setattr(publisher.destinations[1].store.fs, "rm", lambda *_, **__: None)
    with pytest.raises(Transient, match="refuses to delete"):
        publisher.prune([])


def test_a_failed_upload_leaves_no_parts_behind(bucket):
    store = Store(bucket)
    with pytest.raises(ZeroDivisionError), store.writing("large") as file:
        file.write(bytes(60 * 2**20))
        raise ZeroDivisionError
    assert not store.exists("large")
    assert not store.fs.list_multipart_uploads(bucket.split("/")[2])
