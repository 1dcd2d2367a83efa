"""Who may work in a work folder at the same time. The system frees the locks of a process that dies."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from filelock import FileLock, Timeout

from pipeline.errors import Transient


@contextmanager
def writing(workdir: Path) -> Iterator[None]:
    """The run lock: one writer, who may take it again."""
    lock = _run_lock(workdir)
    try:
        lock.acquire(timeout=0)
    except Timeout:
        raise Transient(f"Another run holds the lock on {workdir}. Try again when it ends.") from None
    try:
        yield
    finally:
        lock.release()


@contextmanager
def handling_students(workdir: Path, alone: bool = False) -> Iterator[None]:
    """Shared by all that hold students in memory. Erasure takes it alone, so that nobody writes them back."""
    workdir.mkdir(parents=True, exist_ok=True)
    file = os.open(workdir / ".students.lock", os.O_RDWR | os.O_CREAT, 0o660)
    try:
        try:
            fcntl.flock(file, (fcntl.LOCK_EX if alone else fcntl.LOCK_SH) | fcntl.LOCK_NB)
        except BlockingIOError:
            holder = "Another command" if alone else "`nextterm forget`"
            raise Transient(f"{holder} holds the lock on {workdir}. Try again when it ends.") from None
        yield
    finally:
        os.close(file)


@cache
def _run_lock(workdir: Path) -> FileLock:
    return FileLock(workdir / ".lock", mode=0o660)
