import os
import tempfile

import pytest

# Libraries must neither call home nor write there.
os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
os.environ.setdefault("PYSTOW_HOME", os.path.join(tempfile.gettempdir(), f"nextterm-pystow-{os.getuid()}"))
for variable in ("MLFLOW_TRACKING_URI", "NEXTTERM_SOURCE", "NEXTTERM_PUBLISH_SQL"):
    os.environ.pop(variable, None)

pytest_plugins = ["tests.postgres", "tests.nights"]

NEED_OTHER_PROGRAMS = {"postgres_server", "mariadb_server", "browser", "postgres", "postgresql", "mariadb"}
"""Names of fixtures, and values of parameters."""


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """`make test` needs only Python. A test that needs a database server or a browser is for `test-ops`."""
    for item in items:
        parameters = item.callspec.params.values() if hasattr(item, "callspec") else ()
        names = {*item.fixturenames, *(value for value in parameters if isinstance(value, str))}
        if names & NEED_OTHER_PROGRAMS:
            item.add_marker(pytest.mark.ops)
