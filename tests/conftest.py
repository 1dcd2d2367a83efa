import os
import tempfile

# Libraries must neither call home nor write there.
os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
os.environ.setdefault("PYSTOW_HOME", os.path.join(tempfile.gettempdir(), f"nextterm-pystow-{os.getuid()}"))
for variable in ("MLFLOW_TRACKING_URI", "NEXTTERM_SOURCE", "NEXTTERM_PUBLISH_SQL"):
    os.environ.pop(variable, None)

pytest_plugins = ["tests.postgres", "tests.nights"]
