import logging
import secrets
from dataclasses import dataclass
from pathlib import Path

import fsspec
import pytest

from pipeline.publish.config import Publishing
from pipeline.publish.publisher import Publisher
from tests.publish.runs import read_folders, read_sql


@pytest.fixture(scope="package")
def s3_server():
    from moto.server import ThreadedMotoServer

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{server.get_host_and_port()[1]}")
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setenv("AWS_ACCESS_KEY_ID", "testing")
        patch.setenv("AWS_SECRET_ACCESS_KEY", "testing")
        fsspec.get_filesystem_class("s3").clear_instance_cache()
        yield
        fsspec.get_filesystem_class("s3").clear_instance_cache()
    server.stop()


@pytest.fixture
def bucket(s3_server):
    name = f"bucket-{secrets.token_hex(4)}"
    fsspec.filesystem("s3").mkdir(name)
    return f"s3://{name}/nextterm"


@dataclass
class Site:
    """A work folder and one destination, which `read` looks at as a consumer would."""

    workdir: Path
    settings: dict

    def publisher(self, **changes):
        return Publisher(self.workdir, Publishing(**self.settings | changes))

    def read(self):
        if "sql" in self.settings:
            return read_sql(self.settings["sql"])
        return read_folders(self.settings.get("object_storage", f"{self.workdir}/tables"))


@pytest.fixture(params=["local", "s3", "sqlite", "postgresql"])
def site(request, tmp_path):
    settings = {
        "local": dict,
        "s3": lambda: {"object_storage": request.getfixturevalue("bucket")},
        "sqlite": lambda: {"sql": f"sqlite:///{tmp_path}/out/tables.db"},
        "postgresql": lambda: {"sql": request.getfixturevalue("postgres_url")},
    }
    return Site(tmp_path / "work", settings[request.param]())
