"""A cluster that can do no more work ends the stage, with an error that is worth a retry."""

import time
from functools import partial

import pytest
from distributed import LocalCluster, get_worker
from distributed.core import Status

from pipeline.errors import Transient
from pipeline.parallel import Pool

pytestmark = pytest.mark.ops


@pytest.mark.parametrize("fault", ["gone", "paused"])
def test_a_cluster_with_no_working_worker_is_given_up(monkeypatch, fault):
    def stop_working():
        worker = get_worker()
        if fault == "gone":
            # Its nanny would bring back a worker that had crashed, but not one that has closed.
            worker.loop.add_callback(worker.close)
        else:
            worker.loop.add_callback(setattr, worker, "status", Status.paused)
        time.sleep(1)

    monkeypatch.setattr("pipeline.parallel.LOST_SECONDS", 2)
    alone = {"n_workers": 1, "threads_per_worker": 1, "memory_limit": None}
    with LocalCluster(
        host="127.0.0.1", dashboard_address="127.0.0.1:0", worker_dashboard_address="127.0.0.1:0", **alone
    ) as cluster:
        jobs = [stop_working, *[partial(time.sleep, 0.1)] * 5]
        with pytest.raises(Transient, match=f"every worker has been {fault}"):
            Pool(scheduler=cluster.scheduler_address).map("jobs", jobs)
