import errno
import itertools
import os
import subprocess
import sys

import pytest

from pipeline.errors import Transient
from pipeline.publish.config import Publishing
from pipeline.publish.publisher import Publisher
from pipeline.store import Store
from tests.publish.runs import publish, read_folders, switch, whole


def test_sigkill_before_any_write_leaves_whole_runs_and_a_retry_ends_the_same(tmp_path, pytestconfig):
    # Forking is safe only in a process that runs no servers or other threads.
    command = [sys.executable, "-m", "tests.publish.crash", tmp_path]
    done = subprocess.run(command, cwd=pytestconfig.rootpath, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    kills = dict(line.split() for line in done.stdout.splitlines())
    assert kills.keys() == {"publish", "prune", "forget"}
    assert all(int(count) >= 5 for count in kills.values())


@pytest.mark.parametrize("room", range(6))  # Four tables, the report and the manifest.
def test_a_disk_that_fills_at_any_file_leaves_the_old_run(tmp_path, monkeypatch, room):
    publisher, files = Publisher(tmp_path, Publishing()), itertools.count()
    publish(publisher, "a")

    def fsync(_):
        if next(files) >= room:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space left"):
        patch.setattr(os, "fsync", fsync)
        publish(publisher, "b")
    assert whole(read_folders(tmp_path / "tables")) == "a"
    assert publisher.home.store.names("runs") == [run.run_id for run in publisher.runs()]
    publish(publisher, "b")
    assert whole(read_folders(tmp_path / "tables")) == "b"


@pytest.mark.parametrize("site", ["s3"], indirect=True)
def test_an_upload_cut_short_at_any_object_leaves_the_old_run(site, monkeypatch):
    publisher, writing = site.publisher(), Store.writing
    publish(publisher, "a", targets=["course"])
    for lost in ("short_lists.parquet", "report.html", "b/manifest.json", "current/manifest.json"):

        def cut(store, name, lost=lost):
            if not store.local and name.endswith(lost):
                raise ConnectionResetError
            return writing(store, name)

        with monkeypatch.context() as patch, pytest.raises(Transient, match="ConnectionResetError"):
            patch.setattr(Store, "writing", cut)
            publish(publisher, "b", targets=["course"])
        assert whole(site.read()) == "a"
    switch(publisher, "b")
    assert whole(site.read()) == "b"
