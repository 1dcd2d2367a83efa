"""Independent jobs on Dask: this process's threads, or an existing cluster."""

import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import count
from typing import Any

from pipeline.errors import Transient
from pipeline.memory import return_freed_memory, reuse_freed_memory

WORKER_SECONDS = 300
"""How long a cluster may take to start its first worker."""
LOST_SECONDS = 60
POLL_SECONDS = 0.1
Progress = Callable[[str, int, int], None]
"""Told what is being done, how many jobs are finished, and how many there are."""


@dataclass(frozen=True)
class Pool:
    """The kernels, gensim, LightGBM and BLAS release the GIL, so local threads scale and share one copy
    of the data. A job's arguments are references, and cheap to send to a cluster."""

    workers: int | None = None
    scheduler: str | None = None
    progress: Progress = lambda label, done, total: None

    def map[T](self, label: str, jobs: Sequence[Callable[[], T]]) -> list[T]:
        """The results in the order of the jobs, which is also the order in which they start."""
        if not jobs:
            return []
        self.progress(label, 0, len(jobs))
        return_freed_memory()
        if self.scheduler:
            return self._on_cluster(label, jobs)
        return self._on_threads(label, jobs)

    def _on_threads[T](self, label: str, jobs: Sequence[Callable[[], T]]) -> list[T]:
        import dask.threaded
        from dask.system import CPU_COUNT

        finished = count(1)

        def run(job: Callable[[], T]) -> T:
            result = _freeing_memory(job)
            self.progress(label, next(finished), len(jobs))
            return result

        # Of independent tasks, Dask starts the one with the greatest key first.
        graph = {f"{label}-{len(jobs) - place:09}": (partial(run, job),) for place, job in enumerate(jobs)}
        limit_blas()
        with ThreadPoolExecutor(self.workers or CPU_COUNT) as threads:
            return list(dask.threaded.get(graph, list(graph), pool=threads))

    def _on_cluster[T](self, label: str, jobs: Sequence[Callable[[], T]]) -> list[T]:
        with self._client(label) as client:
            futures = [
                client.submit(partial(_on_worker, job), pure=False, priority=-place)
                for place, job in enumerate(jobs)
            ]
            waiting = futures
            while waiting:
                _wait_for_one(client, waiting)
                waiting = [future for future in waiting if not future.done()]
                self.progress(label, len(jobs) - len(waiting), len(jobs))
            return [future.result(timeout=LOST_SECONDS) for future in futures]

    def everywhere[T](self, job: Callable[[], T], wait: bool = True) -> list[T]:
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


def _wait_for_one(client: Any, futures: list[Any]) -> None:
    """Dask itself would wait for ever on a cluster whose workers have all died, or paused for memory."""
    last_working = time.monotonic()
    while not any(future.done() for future in futures):
        time.sleep(POLL_SECONDS)
        workers = client.scheduler_info(n_workers=-1)["workers"].values()
        if any(worker["status"] == "running" for worker in workers):
            last_working = time.monotonic()
        elif time.monotonic() - last_working > LOST_SECONDS:
            state = "been paused for lack of memory" if workers else "been gone"
            raise TimeoutError(f"every worker has {state} for {LOST_SECONDS:g} seconds")
    for future in futures:
        if future.done() and future.status != "finished":
            future.result()


def _on_worker[T](job: Callable[[], T]) -> T:
    limit_blas()
    return _freeing_memory(job)


def _freeing_memory[T](job: Callable[[], T]) -> T:
    reuse_freed_memory()
    result = job()
    return_freed_memory()
    return result
