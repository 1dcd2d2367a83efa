"""A downstream job that never stops reading."""

from contextlib import contextmanager
from threading import Event, Thread

from tests.publish.runs import whole


@contextmanager
def polling(*reads):
    """Yields the IDs of the runs seen. A read that fails, or finds less than a whole run, fails the test."""
    seen, faults, stop = set(), [], Event()

    def poll():
        while True:
            last = stop.wait(0.1)
            for read in reads:
                try:
                    seen.add(whole(read()))
                except Exception as error:
                    faults.append(error)
            if last:
                return

    thread = Thread(target=poll)
    thread.start()
    try:
        yield seen
    finally:
        stop.set()
        thread.join()
    assert not faults
