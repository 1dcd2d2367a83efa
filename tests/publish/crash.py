"""Run as a program: kills a publisher before each of its writes in turn, and checks what is left."""

import itertools
import os
import shutil
import signal
import sys
from pathlib import Path

import pyarrow as pa
import sqlalchemy as sa

from pipeline.publish.config import Publishing
from pipeline.publish.publisher import Publisher
from tests.publish.runs import publish, read_folders, read_sql, student, students_in, switch, whole

GONE = student(3)
ACTIONS = {
    "publish": lambda publisher: publish(publisher, "d", targets=["course"]),
    "prune": lambda publisher: publisher.prune(["b"]),
    "forget": lambda publisher: publisher.forget([GONE]),
}


def killed_at(step, action):
    """Whether the action, in a process of its own, got as far as that write."""
    if not (child := os.fork()):
        steps = itertools.count()

        def tick(*_):
            if next(steps) == step:
                os.kill(os.getpid(), signal.SIGKILL)

        writes = ("os.rename", "os.symlink", "os.remove", "os.rmdir")
        sys.addaudithook(lambda event, _: event in writes and tick())
        sa.event.listen(sa.Engine, "commit", tick)
        action()
        os._exit(0)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert status in (0, -signal.SIGKILL)
    return bool(status)


def main(name, root):
    live, saved = root / "live", root / "saved"
    sql = f"sqlite:///{live}/out.db"
    publisher = Publisher(live, Publishing(sql=sql, keep_runs=1))

    def views():
        return [read_folders(live / "tables"), read_sql(sql)]

    def files():
        return sorted(
            file for file in live.rglob("*") if file.parent != live / "tables" and ".db" not in file.name
        )

    for run_id in "abc":
        publish(publisher, run_id, targets=["course"])
    shutil.copytree(live, saved, symlinks=True)
    ACTIONS[name](publisher)
    undisturbed = [tables for _, tables in views()], files()

    for step in itertools.count():
        shutil.rmtree(live)
        shutil.copytree(saved, live, symlinks=True)
        if not killed_at(step, lambda: ACTIONS[name](publisher)):
            return step
        for manifest, tables in views():
            if name == "forget":
                assert students_in(tables) | {GONE} == set(map(student, range(6)))
            else:
                assert whole((manifest, tables)) in "cd"
        for run in publisher.runs():
            assert all(len(publisher.read(run.run_id, table)) for table in run.rows)
        if len(publisher.pending_erasure().ids):
            switch(publisher, "a")
            assert not any(GONE in students_in(tables) for _, tables in views())
            switch(publisher, "c")
        if name == "publish" and publisher.manifest("d"):
            switch(publisher, "d")
        else:
            ACTIONS[name](publisher)
        assert all(whole(view) for view in views())
        assert ([tables for _, tables in views()], files()) == undisturbed
        assert name != "forget" or not any(
            GONE.encode() in file.read_bytes() for file in live.rglob("*") if file.is_file()
        )


if __name__ == "__main__":
    pa.set_cpu_count(1)
    for name in ACTIONS:
        print(name, main(name, Path(sys.argv[1], name)))
