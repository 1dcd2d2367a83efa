"""Independent jobs on Dask: this process's threads, or an existing cluster."""

import ctypes
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from pipeline.errors import Transient

WORKER_SECONDS = 300
T = TypeVar("T")
Progress = Callable[[str, int, int], None]
"""Told what is being done, how many jobs are finished, and how many there are."""
_trim: Callable[[int], int] = getattr(ctypes.CDLL(None), "malloc_trim", int)


@dataclass(frozen=True)
class Pool:
    """The kernels, gensim, LightGBM and BLAS release the GIL, so local threads scale and share one copy
    of the data. A job's arguments are references, and cheap to send to a cluster."""

    workers: int | None = None
    scheduler: str | None = None
    progress: Progress = lambda label, done, total: None

    def map(self, label: str, jobs: Sequence[Callable[[], T]]) -> list[T]:
        """The results in the order of the jobs, which is also the order in which they start."""
        if not jobs:
            return []
        self.progress(label, 0, len(jobs))
        results = dict((self._on_cluster if self.scheduler else self._on_threads)(label, jobs))
        return [results[place] for place in range(len(jobs))]

    def _on_threads(self, label: str, jobs: Sequence[Callable[[], T]]) -> Iterator[tuple[int, T]]:
        import dask.threaded
        from dask.callbacks import Callback
        from dask.system import CPU_COUNT

        finished = iter(range(1, len(jobs) + 1))
        # Dask picks its own order among ready tasks, so each task takes the next job in ours.
        waiting = iter(enumerate(jobs))

        def run_next() -> tuple[int, T]:
            place, job = next(waiting)
            return place, _tidily(job)

        graph = {f"{label}-{place}": (run_next,) for place in range(len(jobs))}
        report = Callback(posttask=lambda *_: self.progress(label, next(finished), len(jobs)))
        limit_blas()
        with ThreadPoolExecutor(self.workers or CPU_COUNT) as threads:
            yield from dask.threaded.get(graph, list(graph), pool=threads, callbacks=[report._callback])

    def _on_cluster(self, label: str, jobs: Sequence[Callable[[], T]]) -> Iterator[tuple[int, T]]:
        from distributed import as_completed

        with self._client(label) as client:
            places = {
                client.submit(partial(_on_worker, job), pure=False, priority=-place): place
                for place, job in enumerate(jobs)
            }
            for done, future in enumerate(as_completed(places, loop=client.loop), 1):
                yield places[future], future.result()
                self.progress(label, done, len(jobs))

    def everywhere(self, job: Callable[[], T], wait: bool = True) -> list[T]:
        """The job's result in this process and on each of a cluster's workers."""
        if not self.scheduler:
            return [job()]
        with self._client("a call to every worker", wait) as client:
            return [job(), *client.run(job).values()]

    @contextmanager
    def _client(self, label: str, wait: bool = True) -> Iterator[Any]:
        from distributed import Client, KilledWorker

        try:
            with Client(self.scheduler, set_as_default=False) as client:
                if wait:
                    client.wait_for_workers(1, timeout=WORKER_SECONDS)
                yield client
        except (OSError, KilledWorker, CancelledError) as error:
            cause = str(error).partition("\n")[0].rstrip(".")
            raise Transient(f"The Dask cluster failed during {label}: {cause}.") from None


def limit_blas() -> None:
    """One thread from here on: BLAS rounds differently for each count, and the jobs fill the cores."""
    import scipy.linalg  # noqa: F401  SciPy's own BLAS can be limited only once it is loaded.
    from threadpoolctl import threadpool_limits

    threadpool_limits(1)


def _on_worker(job: Callable[[], T]) -> T:
    limit_blas()
    return _tidily(job)


def _tidily(job: Callable[[], T]) -> T:
    """glibc would keep what the job freed for this thread alone, which raises the peak by a fifth."""
    result = job()
    _trim(0)
    return result
