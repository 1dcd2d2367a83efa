"""Dask workers with the store on object storage. test_scheduler.py has it on a shared folder."""

import io
import json

import boto3
import pyarrow.parquet as pq
import pytest
from moto.server import ThreadedMotoServer

from tests.nights import AS_OF, nextterm
from tests.tiny import current_lists, write_site

pytestmark = pytest.mark.ops


@pytest.fixture
def s3(stack, monkeypatch):
    for name, value in stack.s3.items():
        monkeypatch.setenv(name, value)
    server = ThreadedMotoServer("127.0.0.1", stack.s3_port, verbose=False)
    server.start()
    yield boto3.Session().resource("s3", "us-east-1").create_bucket(Bucket="store")
    server.stop()


def test_a_night_an_erasure_and_pruning_with_the_store_on_s3(stack, s3, undisturbed, tmp_path):
    site = write_site(
        tmp_path,
        store="s3://store/nextterm",
        dask_scheduler=stack.local("tcp://dask-scheduler:8786"),
        mlflow={"tracking_uri": stack.local("http://mlflow:5000"), "model_prefix": "cluster"},
    )
    unused = s3.put_object(Key=f"nextterm/datasets/{'0' * 24}", Body=b"")
    nextterm("run", "--workdir", site, "--as-of", AS_OF, "--model", "blend")
    assert current_lists(site) == undisturbed
    assert not (site / "store").exists()
    assert unused.key not in [each.key for each in s3.objects.all()]

    def stored_students():
        found = (each for each in s3.objects.all() if each.key.endswith("/enrollments.parquet"))
        tables = (pq.read_table(io.BytesIO(each.get()["Body"].read())) for each in found)
        return {student for table in tables for student in table["student_id"].to_pylist()}

    before, rows = stored_students(), undisturbed["course_recommendations"]
    gone, other = sorted({row[0] for row in rows} & before)[:2]
    nextterm("forget", gone, "--workdir", site)
    assert stored_students() == before - {gone}
    assert not [each.key for each in s3.objects.all() if "/datasets/" in each.key or "/cache/" in each.key]
    assert json.loads(nextterm("records", other, "--workdir", site).stdout)


def test_a_store_that_the_workers_cannot_see_is_named(stack, tmp_path):
    site = write_site(
        tmp_path, store="memory://store", dask_scheduler=stack.local("tcp://dask-scheduler:8786")
    )
    assert "cannot see the store" in nextterm("run", "--workdir", site, "--as-of", AS_OF, status=2).stderr
